"""Cutting a stream into equal windows of time. All faults of time are mended here."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import EVENT, MAX_TIME_US, Frame, Packet, Recording, Sensor
from spikeplace.core.screen import Screen
from spikeplace.runtime.binning import timeline
from spikeplace.runtime.binning.timeline import (
    DUE,
    FILLED,
    FLOOR,
    HORIZON_US,
    MAX_SILENCE_US,
    NEVER,
    NOW,
    OFFSET,
)

log = logging.getLogger(__name__)

MAX_WINDOW_EVENTS = 30_000_000
STEP_EVENTS = 1 << 17
NO_EVENTS = np.empty(0, EVENT)


class Window(NamedTuple):
    start_us: int
    period_us: int
    data: np.ndarray | Frame  # the events of [start_us, start_us + period_us), in any order
    restarted: bool  # the clock jumped, so this window does not follow the one before


class Windower:
    """Packets in, windows out, the same however the stream is cut into packets.

    Windows lie on multiples of the period, and come out once the stream is HORIZON_US past their end.
    `timeline` has the rule for late events, strays, wraps and restarts.
    """

    def __init__(self, period_us: int, sensor: Sensor, name: str = "event stream") -> None:
        if period_us < 1:
            raise SpikeplaceError(f"a window of {period_us} us is empty: give a positive period")
        self.period_us, self.sensor, self.name = int(period_us), sensor, name
        self.restarts = 0
        self._screen = Screen(sensor, name)
        self._state = np.zeros(8, np.int64)
        self._state[NOW] = NEVER
        self._kept = NO_EVENTS  # the good events; windows are views of it, so a full one is replaced
        self._first = 0  # in `_kept`, of the first event whose window is still open
        self._held = NO_EVENTS  # from a jump in time on, until enough events have come to judge it
        self._start_us: int | None = None  # of the oldest open window
        self._restarted = False
        self._ready: list[Iterable[Window]] = []
        self._said = 0  # how many dropped events have been reported

    @property
    def dropped(self) -> Counter[str]:
        """Events left out: `late` ones, past the horizon, and `stray` ones, far from their neighbours."""
        return +Counter(late=int(self._state[timeline.LATE]), stray=int(self._state[timeline.STRAY]))

    @property
    def wraps(self) -> int:
        return int(self._state[timeline.WRAPPED])

    def push(self, packet: Packet) -> Iterator[Window]:
        """Take a packet, which is not needed afterwards, and give the windows that it completes."""
        if isinstance(packet, Frame):
            return iter([Window(packet.start_us, packet.period_us, packet, False)])
        events = self._screen(packet)
        if len(events) <= STEP_EVENTS:
            self._take(events, NEVER)
        else:
            for begin in range(0, len(events), STEP_EVENTS):
                self._take(events[begin : begin + STEP_EVENTS], NEVER)
        return self._drain()

    @property
    def now_us(self) -> int | None:
        """The time of the newest event, with faulty times left out and wraps undone."""
        return None if self._state[NOW] == NEVER else int(self._state[NOW])

    def advance(self, t_us: int) -> Iterator[Window]:
        """Say that the clock has reached `t_us` with no more events, and get the windows up to then."""
        t_us = int(t_us)
        if not abs(t_us) < MAX_TIME_US:
            raise SpikeplaceError(f"{t_us} is not a time in microseconds: give the camera's clock")
        now, offset = self._state[[NOW, OFFSET]].tolist()
        # The caller may give the camera's own time, or that time with its wraps undone.
        t_us = min(t_us, t_us + offset, key=lambda t: abs(t - now))
        self._take(NO_EVENTS, t_us)
        if self._state[NOW] == NEVER:
            self._begin_segment(t_us)
        elif t_us > self._state[NOW] + MAX_SILENCE_US:
            self._begin_segment(t_us - self.period_us)
        self._close_until(t_us)
        self._state[NOW] = max(self._state[NOW], t_us)
        return self._drain()

    def finish(self) -> Iterator[Window]:
        """End the stream, and get the last windows."""
        self._take(NO_EVENTS, np.iinfo(np.int64).max)
        self._end_segment()
        if (total := self.dropped.total()) > self._said:
            self._said = total
            causes = ", ".join(f"{count:,} {cause}" for cause, count in self.dropped.items())
            log.warning("%s: dropped events with faulty times: %s", self.name, causes)
        return self._drain()

    def _take(self, events: np.ndarray, settled_us: int) -> None:
        if len(self._held):
            events = np.concatenate([self._held, events])
        self._make_room(len(events))
        i = 0
        while True:
            i, reason = timeline.admit(events, i, self._kept, self._state, settled_us)
            if reason == timeline.EXHAUSTED:
                break
            if reason == timeline.NEW_SEGMENT:
                self._begin_segment(int(events["t"][i]))
            else:
                self._close_until(int(self._state[NOW]) - HORIZON_US)
        self._held = events[i:].copy() if i < len(events) else NO_EVENTS

    def _make_room(self, count: int) -> None:
        if self._state[FILLED] + count <= len(self._kept):
            return
        waiting = self._waiting()
        if len(waiting) > MAX_WINDOW_EVENTS:
            raise SpikeplaceError(
                f"over {MAX_WINDOW_EVENTS:,} events fall in one window of {self.period_us / 1000:g} ms: "
                "check that t is in microseconds, and that it advances"
            )
        size = min(max(3 * (len(waiting) + count), 4 * STEP_EVENTS), MAX_WINDOW_EVENTS + 2 * STEP_EVENTS)
        self._kept = np.empty(size, EVENT)
        self._kept[: len(waiting)].view(np.uint8)[:] = waiting.view(np.uint8)  # as bytes it is one memcpy
        self._first, self._state[FILLED] = 0, len(waiting)

    def _waiting(self) -> np.ndarray:
        return self._kept[self._first : self._state[FILLED]]

    def _begin_segment(self, t_us: int) -> None:
        if self._state[NOW] != NEVER:
            if not self.restarts:
                jump_s = (self._state[NOW] / 1e6, t_us / 1e6)
                log.warning("%s: time jumps from %.3f s to %.3f s; a new segment starts", self.name, *jump_s)
            self.restarts += 1
            self._end_segment()
            self._restarted = True
        self._state[[NOW, OFFSET, FLOOR, DUE]] = t_us, 0, NEVER, t_us + HORIZON_US

    def _end_segment(self) -> None:
        if len(waiting := self._waiting()):
            self._close_until(int(waiting["t"].max()) + self.period_us)
        self._start_us, self._state[NOW] = None, NEVER

    def _close_until(self, t_us: int) -> None:
        """Close every window that ends by `t_us`."""
        period_us = self.period_us
        start_us = self._start_us
        if start_us is None:
            start_us = int(self._waiting()["t"].min(initial=self._state[NOW])) // period_us * period_us
        while start_us + period_us <= t_us:
            waiting = self._waiting()
            count = timeline.split_before(waiting, start_us + period_us)
            self._ready.append([Window(start_us, period_us, waiting[:count], self._restarted)])
            self._first += count
            self._restarted = False
            start_us += period_us
            if not count:  # a silence may be long, so its other windows are made lazily
                end_us = int(waiting["t"].min(initial=t_us)) // period_us * period_us
                starts = range(start_us, end_us, period_us)
                self._ready.append(Window(start, period_us, NO_EVENTS, False) for start in starts)
                start_us = end_us
        self._start_us = self._state[FLOOR] = start_us
        self._state[DUE] = start_us + period_us + HORIZON_US

    def _drain(self) -> Iterator[Window]:
        ready, self._ready = self._ready, []
        return chain.from_iterable(ready)


def windows(recording: Recording, period_us: int) -> Iterator[Window]:
    """Every window of a recording."""
    windower, packet = Windower(period_us, recording.sensor, str(recording.path)), None
    for packet in recording:
        try:
            ready = windower.push(packet)
        except SpikeplaceError as error:
            raise SpikeplaceError(f"{recording.path}: {error}") from error
        yield from ready
    if packet is None:
        raise SpikeplaceError(f"{recording.path}: holds no events; check the recording")
    yield from windower.finish()
