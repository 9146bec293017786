"""Finding the events among a file's named arrays, be it HDF5, NumPy or parquet.

They may be four columns side by side, one array of records, or one array of numbers [events, 4].
"""

import math
import posixpath
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import EVENT, Columns, Sensor, as_columns
from spikeplace.io.events import fields, times
from spikeplace.io.streams import NotEventsError, RawEvents, Stream, choose
from spikeplace.io.tables import Column

STEP_BYTES = 1 << 20
MAX_STEP_EVENTS = 1 << 22
MAX_EVENT_BYTES = 256
NUMBERS = "biufmM"  # NumPy's kinds, dates among them
UNIT_KEYS = ("time_unit", "time_units", "timestamp_unit", "t_unit")


class Array(NamedTuple):
    """One array of a file, unread."""

    shape: tuple[int, ...]
    dtype: np.dtype
    pieces: Callable[[int], Iterator[np.ndarray]]  # given the rows in each
    chunk_rows: int = 1  # so many are compressed together
    unreadable: str = ""  # why, and the way out


Notes = Callable[[str], Any]
"""The value of an attribute or a one-number array by its path, such as `/events/width`; or None."""


def is_transposed(shape: tuple[int, ...]) -> bool:
    """Whether it is [4, events], which the formats offer as [events, 4]."""
    return len(shape) == 2 and shape[0] in fields.WIDTHS and shape[1] > max(fields.WIDTHS)


def sliced(array: Any, rows: int) -> Iterator[np.ndarray]:
    if is_transposed(array.shape):
        return (array[:, begin : begin + rows].T for begin in range(0, array.shape[1], rows))
    return (array[begin : begin + rows] for begin in range(0, len(array), rows))


def open_arrays(
    arrays: Mapping[str, Array], camera: str | int | None, notes: Notes = lambda _: None
) -> Stream:
    """`arrays` go by their paths, which begin with a slash."""
    groups: dict[str, list[str]] = {}
    for name, array in arrays.items():
        if array.dtype.kind in NUMBERS and array.shape and array.shape[1:] in ((), (1,)):
            groups.setdefault(posixpath.dirname(name), []).append(name)
    columns = {
        group: names for group, names in groups.items() if fields.by_name(map(posixpath.basename, names))
    }
    single = [name for name, array in arrays.items() if _are_records(array)]
    if not columns and not single:  # boxes and quaternions have four columns too
        single = [name for name, array in arrays.items() if _are_rows(array)]
        alone = sum(math.prod(array.shape) > 2 for array in arrays.values()) <= 1  # but for notes of its size
        single = [name for name in single if "event" in name.lower() or alone]
    if not (found := [*columns, *single]):
        held = ", ".join(_described(name, array) for name, array in list(arrays.items())[:5]) or "nothing"
        raise NotEventsError(
            f"holds {held}: save events as t, x, y and p in columns or a structured array, or as [events, 4]"
        )
    where = found[choose(found, camera, "cameras", "--camera")]
    for name in columns.get(where, [where]):
        if arrays[name].unreadable:
            raise SpikeplaceError(arrays[name].unreadable)
    if where in columns:
        roles = fields.by_name(map(posixpath.basename, columns[where])) or {}
        names = [columns[where][roles[role].position] for role in "txyp"]
        packets = _of_columns([arrays[name] for name in names])
        t_name, t_dtype = names[0], arrays[names[0]].dtype
    else:
        array, t_name = arrays[where], where
        roles = fields.by_name(array.dtype.names or ()) or fields.by_value(_head(array))
        packets = _of_one(array, roles)
        t_dtype = array.dtype[roles["t"].position] if array.dtype.names else array.dtype
    fields.refuse_split_time(roles["t"], " ".join(columns.get(where) or arrays[where].dtype.names or ()))
    unit = notes(f"{t_name}/units") or notes(f"{t_name}/unit") or roles["t"].unit
    unit = unit or _nearest(notes, where, *UNIT_KEYS)
    offset = _nearest(notes, where, "t_offset")
    if offset is not None and not unit and t_dtype.kind == "f" and _has_fractions(next(packets(), None)):
        raise SpikeplaceError(
            "has a t_offset, but its times are not whole microseconds: give t a `units` attribute,"
            " or add the offset to t and remove it"
        )
    if t_dtype.kind in "mM" or (not unit and (offset is not None or where == "/CD/events")):
        unit = "us"  # dates are converted as they are read, and DSEC and Metavision fix their unit
    tick_us = times.tick_us_of(str(unit)) if unit else None
    if offset is not None:
        packets = partial(_shifted, packets, round(offset * (tick_us or 1)))
    return Stream(packets, _sensor(arrays, notes, where), tick_us=tick_us)


def _has_fractions(packet: RawEvents | None) -> bool:
    return packet is not None and bool((as_columns(packet).t % 1 > 0).any())


def _shifted(packets: Callable[[], Iterator[RawEvents]], offset_us: int) -> Iterator[RawEvents]:
    return (as_columns(packet)._replace(offset_us=offset_us) for packet in packets())


def _are_records(array: Array) -> bool:
    roles = fields.by_name(array.dtype.names or ())
    plain = len(array.shape) == 1 and not array.dtype.hasobject and array.dtype.itemsize <= MAX_EVENT_BYTES
    return bool(roles and plain and all(array.dtype[c.position].kind in NUMBERS for c in roles.values()))


def _are_rows(array: Array) -> bool:
    wide = len(array.shape) == 2 and array.shape[1] in fields.WIDTHS
    return array.dtype.kind in "iuf" and (wide or is_transposed(array.shape))


def _head(array: Array) -> np.ndarray:
    return next(array.pieces(fields.HEAD_ROWS), np.empty((0, 4)))


def _of_columns(columns: list[Array]) -> Callable[[], Iterator[RawEvents]]:
    if len({column.shape[0] for column in columns}) > 1:
        raise SpikeplaceError("its t, x, y and p are not equally long: save it again")
    rows = _step_rows(columns[0], columns[0].dtype.itemsize)

    def packets() -> Iterator[RawEvents]:
        for t, x, y, p in zip(*(column.pieces(rows) for column in columns), strict=True):
            if not len(t) == len(x) == len(y) == len(p):
                raise EOFError("a column ends early")
            yield Columns(_undated(t.ravel()), x.ravel(), y.ravel(), p.ravel())

    return packets


def _of_one(array: Array, roles: dict[str, Column]) -> Callable[[], Iterator[RawEvents]]:
    names: tuple[str, ...] = array.dtype.names or ()
    positions = [roles[role].position for role in "txyp"]
    rows = _step_rows(array, array.dtype.itemsize * (1 if names else len(positions)))
    # Records that are laid out as events are passed on without a copy.
    as_it_is = names[:4] in (EVENT.names, ("t", "x", "y", "on")) and array.dtype[0].kind in "iu"

    def packets() -> Iterator[RawEvents]:
        for piece in array.pieces(rows):
            t, x, y, p = (piece[names[i]] if names else piece[:, i] for i in positions)
            yield piece if as_it_is else Columns(_undated(t), x, y, p)

    return packets


def _step_rows(array: Array, row_bytes: int) -> int:
    """Whole chunks at a time, so that none is decompressed twice."""
    return min(-(-(STEP_BYTES // row_bytes) // array.chunk_rows) * array.chunk_rows, MAX_STEP_EVENTS)


def _undated(t: np.ndarray) -> np.ndarray:
    return t.astype(f"{t.dtype.kind}8[us]").view(np.int64) if t.dtype.kind in "mM" else t


def _nearest(notes: Notes, where: str, *keys: str) -> Any:
    """The first of these notes on the events' own group, or else on one above it."""
    paths = (
        str(group / key) for group in [PurePosixPath(where), *PurePosixPath(where).parents] for key in keys
    )
    return next((value for value in map(notes, paths) if value is not None), None)


def _sensor(arrays: Mapping[str, Array], notes: Notes, where: str) -> Sensor | None:
    width, height = (_nearest(notes, where, side) for side in ("width", "height"))
    if width and height:
        return Sensor.parse((int(width), int(height)))
    if geometry := _nearest(notes, where, "geometry"):  # Metavision
        return Sensor.parse(geometry)
    pictures = arrays.get(posixpath.join(posixpath.dirname(where), "image_raw"))  # MVSEC
    shape = pictures.shape if pictures else ()
    return Sensor.parse((shape[2], shape[1])) if len(shape) >= 3 else None


def _described(name: str, array: Array) -> str:
    kind = f"fields {' '.join(array.dtype.names)}" if array.dtype.names else array.dtype.name
    return " ".join(f"{name[1:40]} {kind[:60]} {list(array.shape)}".split())
