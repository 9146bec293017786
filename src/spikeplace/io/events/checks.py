"""From a reader's stream to a recording: settling its unit of time and its size, and checking its events."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Recording, Sensor, as_columns
from spikeplace.core.screen import Screen
from spikeplace.io.events import times
from spikeplace.io.streams import ANY_SENSOR, Hints, RawEvents, Stream, salvaged, say_cut

log = logging.getLogger(__name__)

MIN_BLANK_ROWS = 8
SHORT_US = (5_000, 100_000)  # a trip of so many milliseconds would be less than one sample


def open_stream(path: Path, stream: Stream, hints: Hints, given: Sensor | None) -> Recording:
    """`given` is the user's size. Without one, that of the hints is the map's."""
    if stream.tick_us is None:
        tick_us = hints.tick_us or times.guess_tick_us(salvaged(path, stream.packets()))
        stream = stream._replace(tick_us=tick_us)
        if tick_us == 1 and not hints.tick_us:
            stream = stream._replace(packets=partial(_doubting_short, path, stream.packets))
    elif hints.tick_us not in (None, stream.tick_us):
        log.warning("%s: has its own unit of time, so --time-unit is not used for it", path)
    if given and stream.sensor and given != stream.sensor and stream.sensor_source == "header":
        raise SpikeplaceError(f"its header says {stream.sensor}, not {given}: leave out --sensor")
    if given and given != stream.sensor:
        sensor, source = given, "--sensor"
    elif stream.sensor:
        sensor, source = stream.sensor, stream.sensor_source
    elif hints.sensor:
        sensor, source = hints.sensor, "the map"
    else:
        sensor, source = _inferred(path, stream), "inferred from the events"
        log.warning("%s: has no size; inferred %s from its events (--sensor gives another)", path, sensor)
    return Recording(
        path, sensor, lambda: salvaged(path, _checked(path, stream, sensor)), sensor_source=source
    )


def _doubting_short(path: Path, packets: Callable[[], Iterator[RawEvents]]) -> Iterator[RawEvents]:
    """Sparse events in whole milliseconds look just like a very short clip in microseconds."""
    ends: list[float] = []
    for packet in packets():
        if len(t := as_columns(packet).t):
            ends = [*(ends[:1] or [float(t[0])]), float(t[-1])]
        yield packet
    if ends and SHORT_US[0] < (span_us := ends[1] - ends[0]) < SHORT_US[1]:
        log.warning("%s: lasts only %.0f ms; if t is not in us, give --time-unit", path, span_us / 1000)


def _checked(path: Path, stream: Stream, sensor: Sensor) -> Iterator[np.ndarray]:
    """Valid packets, none of them empty, without the blank rows of a table that was never filled."""
    first_us, blanks, screen = None, 0, Screen(sensor, str(path))
    for raw in stream.packets():
        if not len(events := screen(times.in_microseconds(raw, stream.tick_us or 1))):
            continue
        if first_us is None:
            first_us = events["t"][0]
        last_us, *address = events[-1].item()
        if last_us <= first_us and not any(address):
            filled = np.flatnonzero(events != events[-1]).max(initial=-1) + 1
            if blanks or len(events) - filled >= MIN_BLANK_ROWS:
                blanks += len(events) - filled
                events = events[:filled]
        if len(events):
            yield events
    if blanks:
        say_cut(path, f"{blanks:,} events are all zeros")


def _inferred(path: Path, stream: Stream) -> Sensor:
    width = height = 0
    for events in salvaged(path, _checked(path, stream, ANY_SENSOR)):
        width, height = max(width, int(events["x"].max()) + 1), max(height, int(events["y"].max()) + 1)
    if not width:
        raise SpikeplaceError("holds no events, and no size: check the recording, or give --sensor")
    return Sensor(width, height)
