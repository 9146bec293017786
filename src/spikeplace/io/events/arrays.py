"""NumPy arrays. Files are read a piece at a time: a memory map would keep every page that it has touched."""

import io
import math
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Sensor
from spikeplace.io.events.layouts import Array, is_transposed, open_arrays, sliced
from spikeplace.io.streams import Hints, Opener, Stream, records, say_cut

MAX_HEADER_BYTES = 1 << 14


class Header(NamedTuple):
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype
    offset: int


def read_header(path: Path) -> Header:
    with path.open("rb") as file:
        return _header(file)


def open_events(path: Path, hints: Hints) -> Stream:
    shape, fortran_order, dtype, offset = read_header(path)
    array = stored(partial(path.open, "rb"))
    if len(shape) == 1 or (len(shape) == 2 and not fortran_order and not is_transposed(shape)):
        # Row after row, so a file that is cut short has a good part.
        array = array._replace(pieces=lambda _: records(path, offset, np.dtype((dtype, shape[1:])), shape[0]))
    return open_arrays({"/": array}, None)


def open_memory(source: Any, hints: Hints) -> Stream:
    """An array, or columns by name: a dict, an opened `.npz`, or a table of pandas, polars or Arrow."""
    if isinstance(source, np.ndarray):
        given = {"": source}
    else:
        names = source if isinstance(source, Mapping) else getattr(source, "column_names", source.columns)
        given = {name: np.asarray(source[name]) for name in names}
    arrays = {f"/{name}": Array(a.shape, a.dtype, partial(sliced, a)) for name, a in given.items()}
    return open_arrays(arrays, hints.camera)


def stored(opener: Opener) -> Array:
    """The array in a `.npy` file, which may lie in an archive."""
    with opener() as file:
        shape, fortran_order, dtype, offset = _header(file)
    rows, *row = shape[::-1] if is_transposed(shape) else shape or (1,)

    def values(skipped: int, width: int, step: int) -> Iterator[np.ndarray]:
        with opener() as file:
            file.seek(offset + skipped * dtype.itemsize)
            for begin in range(0, rows, step):
                count = min(step, rows - begin) * width
                yield np.frombuffer(bytearray(file.read(count * dtype.itemsize)), dtype, count)

    def pieces(step: int) -> Iterator[np.ndarray]:
        if len(shape) == 2 and fortran_order != is_transposed(shape):  # column after column
            columns = (values(column * rows, 1, step) for column in range(row[0]))
            return (np.stack(piece).T for piece in zip(*columns, strict=True))
        return (piece.reshape(-1, *row) for piece in values(0, math.prod(row), step))

    return Array(shape, dtype, pieces)


def _header(file: IO[bytes]) -> Header:
    head = io.BytesIO(file.read(MAX_HEADER_BYTES))
    read = npy.read_array_header_1_0 if npy.read_magic(head) == (1, 0) else npy.read_array_header_2_0
    return Header(*read(head), head.tell())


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
