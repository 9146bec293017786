"""Events, frames and the recordings that stream them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np

from spikeplace.core.errors import SpikeplaceError

EVENT = np.dtype([("t", "<i8"), ("x", "<u2"), ("y", "<u2"), ("p", "u1")])
"""One event: time in microseconds, column, row, and polarity (1 is ON, 0 is OFF)."""

MAX_SENSOR_SIDE = 4096
MAX_TIME_US = 1 << 61
POLARITY_FIELDS = ("p", "on", "polarity", "ps", "pol", "pols", "polarities", "polarity_bit", "polarity_bits")
FIELD_NAMES = {
    "t": (
        "t",
        "time",
        "timestamp",
        "ts",
        "stamp",
        "timestamps",
        "times",
        "time_stamp",
        "seconds",
        "datetime",
    ),
    "x": ("x", "xs", "x_coordinate", "x_coordinates", "x_pos", "col", "column", "u"),
    "y": ("y", "ys", "y_coordinate", "y_coordinates", "y_pos", "row", "v"),
    "p": POLARITY_FIELDS,
}
"""What the four fields may be called in any file or array, in lower case, the surest first."""


class OutsideError(SpikeplaceError):
    """An event lies outside the sensor."""


class Sensor(NamedTuple):
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"

    @classmethod
    def parse(cls, size: str | tuple[int, int]) -> Sensor:
        """From text such as "346x260", or from (width, height)."""
        text = "x".join(map(str, size)) if isinstance(size, tuple | list | np.ndarray) else str(size)
        match = re.fullmatch(r"\s*(\d{1,9})\s*[xX]\s*(\d{1,9})\s*", text)
        if not match or not all(0 < int(side) <= MAX_SENSOR_SIDE for side in match.groups()):
            raise SpikeplaceError(
                f"{text!r} is not a sensor size: it must be WIDTHxHEIGHT, such as 346x260, "
                f"with sides from 1 to {MAX_SENSOR_SIDE}"
            )
        return cls(int(match[1]), int(match[2]))


class Frame(NamedTuple):
    """Event counts without polarity, or a grey picture. One frame is one sample."""

    start_us: int
    period_us: int
    pixels: np.ndarray  # [height, width]


class Columns(NamedTuple):
    """Events as four equally long columns of whole numbers. With `tick_us`, t is floats in that unit."""

    t: np.ndarray
    x: np.ndarray
    y: np.ndarray
    p: np.ndarray
    offset_us: int = 0  # to be added to t
    tick_us: float | None = None


Packet = np.ndarray | Frame


@dataclass(frozen=True)
class Recording:
    """A stream of packets that can be iterated any number of times."""

    path: Path
    sensor: Sensor
    packets: Callable[[], Iterator[Packet]]
    frame_us: int | None = None  # set where the packets are frames
    sensor_source: str = "header"
    events: Callable[[], Recording] | None = None  # for pictures, the events on the same clock
    labels: Callable[[], tuple[np.ndarray, np.ndarray]] | None = None  # seconds, and published Aachen cells
    lens: Any = None  # the camera's calibration, as `io.lens.read_optics` takes it

    def __iter__(self) -> Iterator[Packet]:
        return self.packets()


def as_events(packet: np.ndarray | Columns, sensor: Sensor) -> np.ndarray:
    """A reader's or driver's structured array as a checked, contiguous EVENT array.

    The result shares the packet's memory where the layouts match.
    """
    if isinstance(packet, np.ndarray) and packet.ndim == 1:
        _, same_layout = _layout(packet.dtype)
        if same_layout and packet.flags.c_contiguous:
            events = packet if packet.dtype is EVENT else packet.view(EVENT)
            if _all_valid(events, sensor.width, sensor.height):
                return events
    return _from_columns(as_columns(packet), sensor)


def as_columns(packet: np.ndarray | Columns) -> Columns:
    if isinstance(packet, Columns):
        return packet
    if not isinstance(packet, np.ndarray) or packet.ndim != 1:
        raise SpikeplaceError("events must be a one-dimensional NumPy array with fields t, x, y and p")
    t, x, y, p = (packet[name] for name in _layout(packet.dtype)[0])
    return Columns(t, x, y, p)


def _from_columns(columns: Columns, sensor: Sensor) -> np.ndarray:
    events = np.empty(len(columns.t), EVENT)
    t, x, y, p = map(_for_kernel, columns[:4])
    t = t if columns.tick_us else _whole("t", t)
    if _interleave(t, x, y, p, columns.offset_us, columns.tick_us, events, *sensor):
        return events
    if columns.tick_us and not (abs(t) < MAX_TIME_US / columns.tick_us).all():
        raise SpikeplaceError("an event's time is missing, or out of all range: leave such rows out")
    x, y, p = map(_whole, "xyp", (x, y, p), strict=True)
    for name, column, side, size in (("x", x, "width", sensor.width), ("y", y, "height", sensor.height)):
        if column.min() < 0 or column.max() >= size:
            raise OutsideError(
                f"an event has {name} = {column.min() if column.min() < 0 else column.max()}, "
                f"but the sensor's {side} is {size} ({sensor}): give the camera's true size with --sensor"
            )
    raise SpikeplaceError(
        f"polarity runs from {p.min()} to {p.max()}: it must be 0/1, -1/+1 or boolean; check the columns"
    )


def _for_kernel(column: np.ndarray) -> np.ndarray:
    """The same numbers in a type that Numba takes."""
    if column.dtype.kind == "f":
        return column.astype(np.float64, copy=False)
    return column if column.dtype.isnative else column.astype(np.int64)


def _whole(name: str, column: np.ndarray) -> np.ndarray:
    if column.dtype.kind != "f":
        return _for_kernel(column)
    with np.errstate(invalid="ignore"):
        whole = column.astype(np.int64)
    if (wrong := whole != column).any():
        raise SpikeplaceError(
            f"an event has {name} = {column[wrong][0]}: give whole numbers, with t in microseconds"
        )
    return whole


@lru_cache(maxsize=32)
def _layout(dtype: np.dtype) -> tuple[tuple[str, ...], bool]:
    """The names of the four fields, and whether they lie in memory as EVENT's do."""
    fields = dict(dtype.fields or {})
    spelled = {str(name).lower(): name for name in fields}
    names = tuple(next((spelled[n] for n in known if n in spelled), "") for known in FIELD_NAMES.values())
    if not all(name and fields[name][0].kind in "biuf" for name in names):
        raise SpikeplaceError(
            "events need the numeric fields t (microseconds), x, y and p, "
            f"but these have {', '.join(dtype.names or ['no fields'])}"
        )
    wanted = (("<i8", "<u8"), ("<u2", "<i2"), ("<u2", "<i2"), ("|u1", "|i1", "|b1"))
    return names, dtype.itemsize == EVENT.itemsize and all(
        fields[name][0] in types and fields[name][1] == offset
        for name, types, offset in zip(names, wanted, (0, 8, 10, 12), strict=True)
    )


@numba.njit(cache=True, nogil=True)
def _all_valid(events: np.ndarray, width: int, height: int) -> bool:
    for i in range(len(events)):
        event = events[np.uint64(i)]
        if (width - 1 - event.x) | (height - 1 - event.y) | (1 - event.p) < 0:
            return False
    return True


@numba.njit(cache=True, nogil=True)
def _interleave(
    t: np.ndarray,
    x: np.ndarray,
    y: np.ndarray,
    p: np.ndarray,
    offset_us: int,
    tick_us: float | None,
    events: np.ndarray,
    width: int,
    height: int,
) -> bool:
    """Fill `events`, and say whether all are valid."""
    for i in range(len(events)):
        column, row, polarity = np.int64(x[i]), np.int64(y[i]), np.int64(p[i])
        if column != x[i] or row != y[i] or polarity != p[i]:
            return False
        # Unsigned, a negative address is huge.
        if np.uint64(column) >= np.uint64(width) or np.uint64(row) >= np.uint64(height):
            return False
        if not -1 <= polarity <= 1:
            return False
        if tick_us is None:
            t_us = np.int64(t[i])
        elif abs(t[i] * tick_us) < MAX_TIME_US:
            t_us = np.int64(np.rint(t[i] * tick_us))
        else:
            return False
        event = events[i]
        event.t, event.x, event.y, event.p = t_us + offset_us, column, row, polarity > 0
    return True
