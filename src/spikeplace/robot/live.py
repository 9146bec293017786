"""Localizing a stream that does not wait: a camera, a topic, or a file at its real speed.

One thread cuts the stream into windows, which is cheap, and the caller's thread encodes them.
Windows that wait too long between the two are dropped, so that a fix is never stale.
"""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import EVENT, Frame, Recording
from spikeplace.core.samples import Fix
from spikeplace.core.screen import Tally
from spikeplace.runtime.binning.timeline import HORIZON_US
from spikeplace.runtime.binning.windows import Window, Windower, windows
from spikeplace.runtime.localizer import Localizer
from spikeplace.runtime.odometry import MAX_READINGS, MAX_SKEW_S

log = logging.getLogger(__name__)

MAX_WAIT_S = 0.3
SILENCE_S = 0.5  # events may be this late before their windows are taken to be empty
POLL_S = 0.05  # how long a wait may last before it looks whether to stop
WARN_EVERY_S = 5.0


class Arrival(NamedTuple):
    window: Window
    at: float  # when it was complete, by time.monotonic
    lost_events: int = 0  # so far


Arrivals = Iterable[Arrival | None]
"""None says that nothing has come yet, and lets the reader see whether it should stop."""


class Reading(NamedTuple):
    """A fix, and how the stream was doing when it was made."""

    fix: Fix
    events_per_s: float
    latency_s: float  # the position's age, without any delay before the events reached this process
    dropped: int  # samples, so far
    lost_events: int = 0  # so far: they came after their sample had been given out, or had faulty times


def replayed(recording: Recording, period_us: int) -> Arrivals:
    """A file's windows, each when a camera would have completed it."""
    offset_s = None
    for window in windows(recording, period_us):
        if offset_s is None or window.restarted:
            offset_s = time.monotonic() - window.start_us / 1e6
        at = offset_s + _complete_s(window)
        while (wait_s := at - time.monotonic()) > 0:
            time.sleep(min(wait_s, POLL_S))
            yield None
        yield Arrival(window, at)


def arriving(stream: Recording, period_us: int) -> Arrivals:
    """A live stream's windows. Its empty packets mark a silence, through which time goes on.

    A source that has stalled looks silent too. The events that it then sends for windows that have gone
    out empty are lost, and are counted.
    """
    windower, offset_s = Windower(period_us, stream.sensor, str(stream.path)), None
    lost = Tally(str(stream.path), "events lost because the source stalled or their times are faulty")
    heard = time.monotonic()
    for packet in stream:
        now = time.monotonic()
        if len(packet):
            heard, ready = now, windower.push(packet)
            lost.add(windower.dropped.total() - lost.count)
            for window in ready:
                offset_s = now - _complete_s(window)
                yield Arrival(window, now, lost.count)
        elif offset_s is not None and now - heard > SILENCE_S:
            for window in windower.advance(round((now - offset_s - SILENCE_S) * 1e6)):
                yield Arrival(window, now, lost.count)
        yield None
    yield from (Arrival(window, time.monotonic(), lost.count) for window in windower.finish())


def _complete_s(window: Window) -> float:
    horizon_us = 0 if isinstance(window.data, Frame) else HORIZON_US
    return (window.start_us + window.period_us + horizon_us) / 1e6


class Live:
    """Iterating gives a `Reading` for every sample that was not dropped, until the stream ends or `stop`.

    If the stream fails, its error is raised after the last reading. `replay` paces a file.
    """

    def __init__(
        self,
        localizer: Localizer,
        stream: Recording,
        *,
        replay: bool = False,
        max_wait_s: float | None = None,
    ) -> None:
        if stream.frame_us is None and localizer.site.preset.binning.pictures:
            raise SpikeplaceError(
                f"{stream.path}: gives events, and this map needs pictures; use another map"
            )
        max_wait_s = MAX_WAIT_S if max_wait_s is None else max_wait_s
        if not max_wait_s > 0:
            raise SpikeplaceError(f"--max-wait {max_wait_s:g} is not a time; give seconds above 0, or inf")
        self.localizer, self.dropped = localizer, 0
        self._stream, self._source, self._max_wait_s = stream, replayed if replay else arriving, max_wait_s
        self._waiting: deque[Arrival] = deque()
        self._odometry: deque[tuple[float, float, float, float, float | None]] = deque(maxlen=MAX_READINGS)
        self._hints: deque[tuple[float, float, float, str | None]] = deque(maxlen=1)
        self._changed = threading.Condition()
        self._stopping = self._ended = False
        self._error: Exception | None = None
        self._warned = (-math.inf, 0)  # the time of the last warning, and the count that it gave

    def stop(self) -> None:
        """End the stream. Any thread, or a signal handler, may call this."""
        self._stopping = True

    def push_odometry(self, t: float, x: float, y: float, yaw: float | None = None) -> None:
        """As `Localizer.push_odometry`, from any thread."""
        self._odometry.append((time.monotonic(), t, x, y, yaw))

    def hint(self, x: float, y: float, yaw: float, room: str | None = None) -> None:
        """As `Localizer.hint`, from any thread."""
        self._hints.append((x, y, yaw, room))

    def __iter__(self) -> Iterator[Reading]:
        warm_up(self.localizer, self._stream.frame_us)
        reader = threading.Thread(target=self._read, daemon=True)
        reader.start()
        arrival = None
        try:
            for arrival in iter(self._next, None):
                self._pass_odometry(arrival)
                if self._hints:
                    self.localizer.hint(*self._hints.pop())
                yield from self._readings(self.localizer.push_window(arrival.window), arrival)
                self._warn()
            if arrival:
                yield from self._readings(self.localizer.finish(), arrival)
        finally:
            self.stop()
            reader.join()
        if self._error:
            raise self._error

    def _read(self) -> None:
        try:
            for arrival in self._source(self._stream, self.localizer.site.preset.binning.sample_us):
                if self._stopping:
                    break
                if arrival:
                    with self._changed:
                        self._waiting.append(arrival)
                        self._drop_stale()
                        self._changed.notify()
        except Exception as error:
            self._error = error
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify()

    def _next(self) -> Arrival | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._ended)
            self._drop_stale()
            return self._waiting.popleft() if self._waiting and not self._stopping else None

    def _drop_stale(self) -> None:
        waiting, oldest = self._waiting, time.monotonic() - self._max_wait_s
        while len(waiting) > 1 and waiting[0].at < oldest:
            self.dropped += 1
            # The filter allows for the time that has passed. A sequence needs every sample, and starts again.
            if waiting.popleft().window.restarted or self.localizer.sequence:
                waiting[0] = waiting[0]._replace(window=waiting[0].window._replace(restarted=True))

    def _pass_odometry(self, arrival: Arrival) -> None:
        """Hold back what came after this window and is not due: it would seem to be on another clock."""
        waiting, due_s = self._odometry, arrival.window.start_us / 1e6 + MAX_SKEW_S
        while waiting and (waiting[0][0] <= arrival.at or waiting[0][1] <= due_s):
            self.localizer.push_odometry(*waiting.popleft()[1:])

    def _readings(self, fixes: list[Fix], newest: Arrival) -> Iterator[Reading]:
        data = newest.window.data
        events = float(data.pixels.sum()) if isinstance(data, Frame) else len(data)
        for fix in fixes:
            latency_s = time.monotonic() - newest.at + max(_complete_s(newest.window) - fix.t, 0)
            yield Reading(
                fix, events * 1e6 / newest.window.period_us, latency_s, self.dropped, newest.lost_events
            )

    def _warn(self) -> None:
        now, (then, said) = time.monotonic(), self._warned
        if self.dropped > said and now - then > WARN_EVERY_S:
            self._warned = now, self.dropped
            log.warning("%s: falling behind; %d samples dropped so far", self._stream.path, self.dropped)


def warm_up(like: Localizer, frame_us: int | None) -> None:
    """Load or compile the kernels on a made-up scene, so that the first real samples need not wait."""
    localizer = Localizer(like.site, matcher=like.matcher, sequence=like.sequence, lens=like.optics)
    width, height = localizer.sensor
    rows, columns = np.ogrid[:height, :width]
    # Patches all over the view, or the filter would take the camera to stand still and skip its kernels.
    scene = (4 * rows // height + 4 * columns // width) % 3 == 0
    events = np.zeros(scene.sum(), EVENT)
    events["y"], events["x"] = np.nonzero(scene)
    for sample in range(2):
        events["t"] = sample * like.site.preset.binning.sample_us
        localizer.push(Frame(sample * frame_us, frame_us, scene) if frame_us else events)
    localizer.finish()
