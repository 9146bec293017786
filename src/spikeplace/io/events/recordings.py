"""Opening any recording."""

import json
import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Recording, Sensor
from spikeplace.core.files import PathLike
from spikeplace.core.screen import Screen
from spikeplace.io.events import (
    aachen,
    aedat2,
    aedat4,
    arrays,
    event_stream,
    hdf5,
    images,
    prophesee,
    ros,
    text,
)
from spikeplace.io.folders import listed
from spikeplace.io.formats import format_of
from spikeplace.io.simulated import TRIP_EVENTS, TRIP_FRAMES, TRIP_SETTINGS
from spikeplace.io.streams import ANY_SENSOR, MIN_EPOCH_NS, Stream, blaming, salvaged, say_cut

log = logging.getLogger(__name__)

MAX_FRAME_MS = 3_600_000
MIN_BLANK_ROWS = 8
READERS: dict[str, Callable[[Path, str | int | None], Stream]] = {
    "aedat4": aedat4.open_events,
    "aedat2": aedat2.open_events,
    "npy": arrays.open_events,
    "prophesee": prophesee.open_events,
    "event_stream": event_stream.open_events,
    "hdf5": hdf5.open_events,
    "ros": ros.open_events,
    "text": text.open_events,
}


def read(
    source: PathLike | Recording,
    *,
    sensor: str | tuple[int, int] | None = None,
    camera: str | int | None = None,
    frame_ms: float | None = None,
    pictures: bool = False,
    default_sensor: Sensor | None = None,
    default_frame_us: int | None = None,
) -> Recording:
    """Open a recording as a stream of event arrays, or of frames.

    `sensor` gives the size where the file does not, `camera` picks one of several by name or number,
    and `frame_ms` is the period of frames. `pictures` asks for the camera's grey frames in place of
    its events. The defaults are a map's, for what neither the file nor the caller says.
    """
    if isinstance(source, Recording):
        return source
    path = Path(source)
    if frame_ms is not None and not 0.001 <= frame_ms <= MAX_FRAME_MS:
        raise SpikeplaceError(f"--frame-ms {frame_ms:g} is not a period: give 0.001 to {MAX_FRAME_MS} ms")
    frame_us = None if frame_ms is None else round(frame_ms * 1000)
    given = None if sensor is None else Sensor.parse(sensor)
    if (path / TRIP_EVENTS).is_file():
        path /= TRIP_EVENTS
    with blaming(path):
        kind = format_of(path)
        if kind == "npy" and len(arrays.read_header(path).shape) == 3:
            return images.open_frames(path, partial(arrays.frames, path), frame_us or default_frame_us)
        if kind == "folder":
            return _open_folder(path, frame_us, default_frame_us, pictures)
        if kind not in READERS:
            raise SpikeplaceError(
                "is in no known format: give AEDAT, RAW, DAT, ES, HDF5, .npy, UTF-8 text, a ROS bag or images"
            )
        if not pictures:
            stream = READERS[kind](path, camera)
            if path.name == TRIP_EVENTS and (settings := path.with_name(TRIP_SETTINGS)).is_file():
                size = Sensor.parse(json.loads(settings.read_bytes()).get("sensor", aachen.SENSOR))
                stream = stream._replace(sensor=size, sensor_source="the simulator's camera")
            return _open_events(path, stream, given, default_sensor)
        if kind == "aedat4":
            return replace(aedat4.open_pictures(path, camera), events=partial(read, path, camera=camera))
        if path.name == TRIP_EVENTS and path.with_name(TRIP_FRAMES).is_dir():
            return _open_folder(path.with_name(TRIP_FRAMES), frame_us, default_frame_us, pictures)
        raise SpikeplaceError(
            "has no camera frames: give an AEDAT4 file, images, or a trip simulated with frames"
        )


def _open_folder(
    folder: Path, frame_us: int | None, default_frame_us: int | None, pictures: bool
) -> Recording:
    if not pictures and (samples := listed(folder, (".npy",))) and _is_pickled(samples[0]):
        return aachen.open_samples(folder, samples)
    if not (files := listed(folder, images.SUFFIXES)):
        wanted = "images" if pictures else "images, Aachen samples, ROS bag or events.npy"
        raise SpikeplaceError(f"holds no {wanted}: give the recording's own file or folder")
    recording = images.open_folder(folder, files, frame_us, default_frame_us, pictures)
    if pictures and folder.name == TRIP_FRAMES and (events := folder.with_name(TRIP_EVENTS)).is_file():
        return replace(recording, events=partial(read, events, default_sensor=recording.sensor))
    return recording


def _is_pickled(file: Path) -> bool:
    with blaming(file):
        return arrays.read_header(file).dtype.hasobject


def _open_events(path: Path, stream: Stream, given: Sensor | None, default: Sensor | None) -> Recording:
    if given and stream.sensor and given != stream.sensor and stream.sensor_source == "header":
        raise SpikeplaceError(f"its header says {stream.sensor}, not {given}: leave out --sensor")
    if given and given != stream.sensor:
        sensor, source = given, "--sensor"
    elif stream.sensor:
        sensor, source = stream.sensor, stream.sensor_source
    elif default:
        sensor, source = default, "the map"
    else:
        sensor, source = _inferred(path, stream), "inferred from the events"
        log.warning("%s: has no size; inferred %s from its events (--sensor gives another)", path, sensor)
    return Recording(
        path, sensor, lambda: salvaged(path, _checked(path, stream, sensor)), sensor_source=source
    )


def _checked(path: Path, stream: Stream, sensor: Sensor) -> Iterator[np.ndarray]:
    """Valid packets, none of them empty, without the blank rows of a table that was never filled."""
    first_us, blanks, screen = None, 0, Screen(sensor, str(path))
    for raw in stream.packets():
        if not len(events := screen(raw)):
            continue
        if first_us is None:
            first_us = events["t"][0]
            if events["t"].min() > MIN_EPOCH_NS:
                raise SpikeplaceError(f"t = {first_us} looks like nanoseconds: save t in microseconds")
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
