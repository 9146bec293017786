"""HDF5: groups of columns t, x, y and p as in DSEC, or tables of x, y, seconds and p as in MVSEC."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numba
import numpy as np

from spikeplace.core.errors import SpikeplaceError, import_extra
from spikeplace.core.events import EVENT, Columns, Sensor
from spikeplace.io.streams import RawEvents, Stream, choose

ROW = np.dtype([(name, np.float64) for name in ("x", "y", "t_s", "p")])
STEP_BYTES = 1 << 21
MAX_STEP_EVENTS = 1 << 22


def open_events(path: Path, camera: str | int | None) -> Stream:
    h5py = import_extra("h5py", "formats", "reading HDF5")
    import_extra("hdf5plugin", "formats", "reading HDF5")  # registers Blosc, which DSEC is compressed with
    with h5py.File(path, "r") as file:
        shapes: dict[str, tuple[int, ...] | None] = {}
        file.visititems(lambda name, item: shapes.update({f"/{name}": getattr(item, "shape", None)}))
    groups = [name[:-2] for name in shapes if name.endswith("/t")]
    columns = [
        group or "/" for group in groups if all(shapes.get(f"{group}/{c}") is not None for c in "txyp")
    ]
    tables = [
        name for name, shape in shapes.items() if name.endswith("/events") and shape and shape[1:] == (4,)
    ]
    if not columns + tables:
        raise SpikeplaceError(
            "has neither events/t, x, y and p (DSEC) nor davis/left/events (MVSEC): save it as one"
        )
    name = (columns + tables)[choose(columns + tables, camera, "cameras", "--camera")]
    pictures = shapes.get(name.removesuffix("events") + "image_raw") or ()

    def packets() -> Iterator[RawEvents]:
        with h5py.File(path, "r") as file:
            yield from (_table if name in tables else _columns)(file[name])

    return Stream(packets, Sensor.parse((pictures[2], pictures[1])) if len(pictures) >= 3 else None)


def _columns(group: Any) -> Iterator[RawEvents]:
    columns = [group[name] for name in "txyp"]
    if len({column.shape for column in columns}) > 1 or columns[0].ndim != 1:
        raise SpikeplaceError("its t, x, y and p are not equally long lists: save it again")
    offset_us = int(np.ravel(group.parent["t_offset"][()])[0]) if "t_offset" in group.parent else 0
    for rows in _steps(columns[0]):
        t, x, y, p = (column[rows] for column in columns)
        yield Columns(t, x, y, p, offset_us)


def _table(table: Any) -> Iterator[RawEvents]:
    for rows in _steps(table):
        values = table[rows].astype(np.float64, copy=False)
        events = np.empty(len(values), EVENT)
        if _convert(values.view(ROW).ravel(), events):
            yield events
        else:  # the general checks say what is wrong
            x, y, t_s, p = values.T
            yield Columns(np.rint(t_s * 1e6), x, y, p)


@numba.njit(cache=True, nogil=True)
def _convert(rows: np.ndarray, events: np.ndarray) -> bool:
    """Fill `events` from ROWs, and say whether every value fitted."""
    for i in range(len(events)):
        event, x, y, t_s, p = events[i], rows[i].x, rows[i].y, rows[i].t_s, rows[i].p
        if not (0 <= x < 65536 and 0 <= y < 65536 and 0 <= t_s < 1e12 and abs(p) <= 1):
            return False
        event.t, event.x, event.y, event.p = np.int64(t_s * 1e6 + 0.5), np.int32(x), np.int32(y), p > 0
    return True


def _steps(dataset: Any) -> Iterator[slice]:
    """Whole chunks at a time, so that none is decompressed twice."""
    chunk = dataset.chunks[0] if dataset.chunks else 1
    rows = STEP_BYTES * len(dataset) // max(dataset.nbytes, 1) or 1
    step = min(-(-rows // chunk) * chunk, MAX_STEP_EVENTS)
    return (slice(begin, begin + step) for begin in range(0, len(dataset), step))
