"""AEDAT4, from iniVation's DV: the events or the frames of one camera."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numba
import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import EVENT, Frame, Recording, Sensor
from spikeplace.io.events.aedat4_packets import Container
from spikeplace.io.events.flatbuffer import Table
from spikeplace.io.events.images import period_us
from spikeplace.io.streams import Hints, Stream, choose, salvaged

KINDS = {"events": b"EVTS", "frame": b"FRME"}
PADDED_EVENT = np.dtype(EVENT.descr, align=True)  # 16 bytes
TIME, FORMAT, WIDTH, HEIGHT, PIXELS = 0, 5, 6, 7, 10  # the fields of a frame that we read
PIXEL_FORMATS = {0: ("u1", 1), 2: ("<u2", 1), 16: ("u1", 3), 18: ("<u2", 3), 24: ("u1", 4), 26: ("<u2", 4)}
"""The type and the channels of each, by OpenCV's number. Colours are blue, green, red and alpha."""
LUMA = (0.299, 0.587, 0.114)


def open_events(path: Path, hints: Hints) -> Stream:
    container = Container(path)
    stream, sensor = _stream(container, "events", hints.camera)
    return Stream(partial(container.read, stream, KINDS["events"], _events), sensor)


def open_pictures(path: Path, camera: str | int | None) -> Recording:
    """A DAVIS's own frames, in grey, each centred on its time."""
    container = Container(path)
    stream, sensor = _stream(container, "frame", camera)

    def pictures() -> Iterator[tuple[int, np.ndarray]]:
        batches = container.read(stream, KINDS["frame"], lambda tables: list(map(_picture, tables)))
        return salvaged(path, chain.from_iterable(batches))

    frame_us = period_us([t_us for t_us, _ in islice(pictures(), 16)])
    if frame_us is None:
        raise SpikeplaceError("has fewer than two camera frames: record with frames switched on")

    def frames() -> Iterator[Frame]:
        return (Frame(t_us - frame_us // 2, frame_us, pixels) for t_us, pixels in pictures())

    return Recording(path, sensor, frames, frame_us)


def _stream(container: Container, kind: str, camera: str | int | None) -> tuple[int, Sensor]:
    """The number and the size of the camera's stream of that kind."""

    def info(number: int, key: str) -> str:
        return container.streams[number].findtext(f"node[@name='info']/attr[@key='{key}']", "")

    numbers = sorted(
        number
        for number, node in container.streams.items()
        if node.findtext("attr[@key='typeIdentifier']") == KINDS[kind].decode()
    )
    if not numbers:
        raise SpikeplaceError(f"has no {kind} stream: record with that output switched on")
    number = numbers[choose([info(n, "source") or "unnamed" for n in numbers], camera, "cameras", "--camera")]
    return number, Sensor.parse(f"{info(number, 'sizeX')}x{info(number, 'sizeY')}")


def _events(tables: list[Table]) -> np.ndarray:
    spans = [table.span(0, PADDED_EVENT.itemsize) for table in tables]
    events = np.empty(sum(end - begin for begin, end in spans) // PADDED_EVENT.itemsize, EVENT)
    _gather(np.frombuffer(tables[0].buffer, np.uint8), np.array(spans), events)
    return events


@numba.njit(cache=True, nogil=True)
def _gather(buffer: np.ndarray, spans: np.ndarray, events: np.ndarray) -> None:
    count = 0
    for packet in range(len(spans)):
        padded = buffer[spans[packet, 0] : spans[packet, 1]].view(PADDED_EVENT)
        for i in range(len(padded)):
            event, source = events[np.uint64(count + i)], padded[i]
            event.t, event.x, event.y, event.p = source.t, source.x, source.y, source.p != 0
        count += len(padded)


def _picture(table: Table) -> tuple[int, np.ndarray]:
    """Its time in microseconds, and its grey pixels."""
    if (number := table.number(FORMAT, "b")) not in PIXEL_FORMATS:
        raise ValueError(f"unknown pixel format {number}")
    dtype, channels = PIXEL_FORMATS[number]
    shape = table.number(HEIGHT, "H"), table.number(WIDTH, "H"), channels
    pixels = np.frombuffer(table.vector(PIXELS), dtype).reshape(shape)
    grey = pixels[..., 0] if channels == 1 else (pixels[..., 2::-1] @ LUMA).round()
    return table.number(TIME, "q"), grey.astype(dtype)
