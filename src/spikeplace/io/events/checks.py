"""From a reader's stream to a recording: settling its unit of time and its size, and checking its events."""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Recording, Sensor
from spikeplace.core.screen import Screen
from spikeplace.io.events import times
from spikeplace.io.streams import ANY_SENSOR, Hints, Stream, salvaged, say_cut

log = logging.getLogger(__name__)

MIN_BLANK_ROWS = 8


def open_stream(path: Path, stream: Stream, hints: Hints, given: Sensor | None) -> Recording:
    """`given` is the user's size. Without one, that of the hints is the map's."""
    guessed = stream.tick_us is None and not hints.tick_us
    if stream.tick_us is None:
        tick_us = hints.tick_us or times.guess_tick_us(salvaged(path, stream.packets()))
        stream = stream._replace(tick_us=tick_us)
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
    if guessed and stream.tick_us == 1:
        stream = stream._replace(packets=partial(times.watched, path, stream.packets, sensor))
    return Recording(
        path, sensor, lambda: salvaged(path, _checked(path, stream, sensor)), sensor_source=source
    )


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
            filled = int(np.flatnonzero(events != events[-1]).max(initial=-1)) + 1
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
