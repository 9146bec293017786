"""Opening any recording."""

import json
import numbers
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Recording, Sensor
from spikeplace.core.files import PathLike, as_path
from spikeplace.io.events import (
    aachen,
    aedat2,
    aedat4,
    archives,
    arrays,
    event_stream,
    hdf5,
    images,
    parquet,
    prophesee,
    ros,
    text,
    times,
)
from spikeplace.io.events.checks import open_stream
from spikeplace.io.folders import listed
from spikeplace.io.formats import format_of
from spikeplace.io.simulated import TRIP_EVENTS, TRIP_FRAMES, TripFiles
from spikeplace.io.streams import Hints, Stream, blaming

MAX_FRAME_MS = 3_600_000
READERS: dict[str, Callable[[Path, Hints], Stream]] = {
    "aedat4": aedat4.open_events,
    "aedat2": aedat2.open_events,
    "npy": arrays.open_events,
    "prophesee": prophesee.open_events,
    "event_stream": event_stream.open_events,
    "hdf5": hdf5.open_events,
    "parquet": parquet.open_events,
    "zip": archives.open_zip,
    "gzip": archives.open_gzip,
    "ros": ros.open_events,
    "text": text.open_events,
}


def read(
    source: PathLike | Recording | np.ndarray | Mapping[str, np.ndarray],
    *,
    sensor: str | tuple[int, int] | None = None,
    camera: str | int | None = None,
    time_unit: str | None = None,
    frame_ms: float | None = None,
    pictures: bool = False,
    default_sensor: Sensor | None = None,
    default_frame_us: int | None = None,
) -> Recording:
    """Open a recording as a stream of event arrays, or of frames.

    `source` is a file or folder, or events in memory. Where it does not say, `sensor` gives its size,
    `time_unit` (s, ms, us or ns) the unit of its times, and `frame_ms` the period of its frames. `camera`
    picks one of several by name or number. `pictures` asks for the camera's grey frames in place of its
    events. The defaults are a map's, for what neither the file nor the caller says.
    """
    if isinstance(source, Recording):
        return source
    if frame_ms is not None and not (
        isinstance(frame_ms, numbers.Real) and 0.001 <= frame_ms <= MAX_FRAME_MS
    ):
        raise SpikeplaceError(f"--frame-ms {frame_ms} is not a period: give 0.001 to {MAX_FRAME_MS} ms")
    if time_unit not in (None, *times.UNITS):
        raise SpikeplaceError(f"--time-unit {time_unit} is not known: give {', '.join(times.UNITS)}")
    frame_us = None if frame_ms is None else round(frame_ms * 1000)
    given = None if sensor is None else Sensor.parse(sensor)
    hints = Hints(camera, given or default_sensor, None if time_unit is None else times.tick_us_of(time_unit))
    if isinstance(source, np.ndarray | Mapping) or hasattr(source, "columns"):
        return _open_memory(source, hints, given, frame_us or default_frame_us, pictures)
    path = as_path(source, "a recording")
    if (path / TRIP_EVENTS).is_file():
        path /= TRIP_EVENTS
    with blaming(path):
        kind = format_of(path)
        if kind == "npy" and len(arrays.read_header(path).shape) == 3:
            return images.open_frames(path, partial(arrays.frames, path), frame_us or default_frame_us)
        if kind == "folder":
            parts = [] if pictures else listed(path, (".npz",))
            if parts and all(part.stem.isdigit() for part in parts):
                return open_stream(path, archives.open_numbered(parts, hints), hints, given)
            return _open_folder(path, frame_us, default_frame_us, pictures)
        if kind not in READERS:
            raise SpikeplaceError(
                "is in no known format: give AEDAT, RAW, DAT, ES, HDF5, NumPy, parquet, UTF-8 text, "
                "a ROS bag or images"
            )
        if not pictures:
            stream = READERS[kind](path, hints)
            if path.name == TRIP_EVENTS and (trip := TripFiles(path.parent)).finished:
                size = Sensor.parse(json.loads(trip.conditions.read_bytes()).get("sensor", aachen.SENSOR))
                stream = stream._replace(sensor=size, sensor_source="the simulator's camera", tick_us=1.0)
            return open_stream(path, stream, hints, given)
        if kind == "aedat4":
            return replace(aedat4.open_pictures(path, camera), events=partial(read, path, camera=camera))
        if path.name == TRIP_EVENTS and path.with_name(TRIP_FRAMES).is_dir():
            return _open_folder(path.with_name(TRIP_FRAMES), frame_us, default_frame_us, pictures)
        raise SpikeplaceError(
            "has no camera frames: give an AEDAT4 file, images, or a trip simulated with frames"
        )


def _open_memory(
    source: Any, hints: Hints, given: Sensor | None, frame_us: int | None, pictures: bool
) -> Recording:
    name = Path(type(source).__name__.replace("ndarray", "array"))
    with blaming(name):
        if isinstance(source, np.ndarray) and source.ndim == 3 and source.dtype.kind in "biuf":
            Sensor.parse(source.shape[:0:-1])
            return images.open_frames(name, lambda: iter(source), frame_us)
        if pictures:
            raise SpikeplaceError("has no camera frames: give an array [frames, height, width]")
        return open_stream(name, arrays.open_memory(source, hints), hints, given)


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
