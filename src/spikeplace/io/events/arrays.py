"""NumPy files, read a piece at a time: a memory map would keep every page that it has touched."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib import format as npy

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Sensor
from spikeplace.io.streams import Stream, records, say_cut

MAX_HEADER_BYTES = 1 << 14
MAX_EVENT_BYTES = 256


class Header(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype
    offset: int


def read_header(path: Path) -> Header:
    with path.open("rb") as file:
        head = io.BytesIO(file.read(MAX_HEADER_BYTES))
    read = npy.read_array_header_1_0 if npy.read_magic(head) == (1, 0) else npy.read_array_header_2_0
    return Header(*read(head), head.tell())


def open_events(path: Path, camera: str | int | None) -> Stream:
    shape, _, dtype, offset = read_header(path)
    if dtype.hasobject or not dtype.names or len(shape) != 1 or dtype.itemsize > MAX_EVENT_BYTES:
        raise SpikeplaceError(
            f"holds {dtype.name} of shape {list(shape)}: save events as a structured array "
            "with fields t, x, y and p, or count frames as [frames, height, width]"
        )
    return Stream(lambda: records(path, offset, dtype, shape[0]))


def frames(path: Path) -> Iterator[np.ndarray]:
    """The [height, width] slices of a three-dimensional array."""
    (total, height, width), fortran_order, dtype, offset = read_header(path)
    Sensor.parse((width, height))
    if dtype.kind not in "biuf":
        raise SpikeplaceError(f"holds {dtype.name}: save count frames as numbers")
    if fortran_order:  # each frame is spread over the whole file
        yield from map(np.ascontiguousarray, np.load(path, mmap_mode="r"))
        return
    present = min(total, (path.stat().st_size - offset) // (height * width * dtype.itemsize))
    with path.open("rb") as file:
        file.seek(offset)
        for _ in range(present):
            yield np.fromfile(file, dtype, height * width).reshape(height, width)
    if present < total:
        say_cut(path, f"{present:,} of {total:,} frames are there")
