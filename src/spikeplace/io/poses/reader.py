"""Opening any pose file, array or table."""

import logging
import os
from pathlib import Path
from typing import Any

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.poses import Poses
from spikeplace.io.formats import format_of
from spikeplace.io.poses import arrays, faults, gnss, ros, text, units
from spikeplace.io.poses.floor import on_the_floor
from spikeplace.io.poses.raw import RawPoses
from spikeplace.io.poses.travel import lengths
from spikeplace.io.streams import blaming

log = logging.getLogger(__name__)

MAX_TEXT_BYTES = 256 << 20
MAX_MAGNITUDE = 1e12  # of a time in seconds, or a coordinate
MAX_ZIGZAG = 3.0  # sorting by time makes a path this much longer only if it mixes two runs
IN_MEMORY = Path("poses")  # the name that messages give an array or a table


def read_poses(
    source: Any,
    *,
    rate_hz: float | None = None,
    unit: str | None = None,
    time_unit: str | None = None,
    up: str | None = None,
    body: str | int | None = None,
    odometry: bool = False,
) -> Poses:
    """Read a planar trajectory in seconds and metres, from a path, an array or a table of named columns.

    `rate_hz`, `unit` (m, cm, mm, ft, latlon or lonlat), `time_unit` (s, ms, us or ns) and `up` (such as z or
    -y) serve where the file leaves them open. `body` picks one of several rigid bodies, ROS topics or frames;
    `odometry` prefers a bag's wheel odometry.
    """
    if isinstance(source, Poses):
        return source
    path = Path(source) if isinstance(source, str | os.PathLike) else IN_MEMORY
    with blaming(path), np.errstate(all="ignore"):
        if rate_hz is not None and not (
            isinstance(rate_hz, int | float | np.number) and 0 < rate_hz < np.inf
        ):
            raise SpikeplaceError(f"--pose-rate {rate_hz} is not a rate: give rows a second, above 0")
        if path is IN_MEMORY:
            raw = arrays.read_raw(source, rate_hz)
        else:
            raw = _read_raw(path, body, rate_hz, odometry)
        return _settled(path, raw, rate_hz, unit, time_unit, up)


def _read_raw(path: Path, body: str | int | None, rate_hz: float | None, odometry: bool) -> RawPoses:
    kind = format_of(path)
    if kind == "ros":
        return ros.read_raw(path, body, odometry)
    if kind == "npy":
        return arrays.read_raw(np.load(path, mmap_mode="r"), rate_hz)
    if kind != "text":
        raise SpikeplaceError(
            "is not a pose file: give UTF-8 text (TUM, or a CSV with columns t,x,y), NMEA, GPX or a ROS bag"
        )
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise SpikeplaceError(f"is over {MAX_TEXT_BYTES >> 20} MB: export fewer columns, or a lower rate")
    lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    if gnss.is_gpx(lines):
        return gnss.read_gpx(path)
    if gnss.is_nmea(lines):
        return gnss.read_nmea(path, lines)
    return text.read_raw(path, lines, body, rate_hz)


def _settled(
    path: Path, raw: RawPoses, rate_hz: float | None, unit: str | None, time_unit: str | None, up: str | None
) -> Poses:
    """Seconds, metres, usable rows in strictly rising time, and then the floor."""
    step = 0 if raw.t is None or raw.time_unit or time_unit else units.counting_step(raw.t)
    frame_hz = step * (rate_hz or raw.rate_hz or 0)  # KITTI-360 numbers its frames, as do many loggers
    if raw.t is None:
        t = _counted(raw, rate_hz, unit)
    else:
        t = raw.t / frame_hz if frame_hz else units.in_seconds(raw.t, raw.time_unit, time_unit)
    if raw.unit in units.DEGREES or str(unit).lower() in units.DEGREES:
        compass = raw.compass if raw.yaw is None else raw.yaw
        raw = raw._replace(yaw=None, compass=compass, ups=("z",), level=True)
    raw = raw._replace(position=units.in_metres(raw, unit))
    rows = _usable(path, t, raw.position)
    t, raw = t[rows], raw.rows(rows)
    if (gone := faults.lost(t, raw.position)).any():
        t, raw = t[~gone], raw.rows(~gone)
    floor = on_the_floor(raw, up)
    if not (raw.unit or unit):
        units.check_metres(t, floor.xy)
    if may_count_frames := bool(step and not frame_hz):
        units.check_seconds(t, floor.xy)
    if gone.any():
        log.warning("%s: left out %d poses that were written while tracking was lost", path, gone.sum())
    yaw = floor.yaw
    if yaw is not None and not (known := np.isfinite(yaw)).all():
        yaw = np.interp(t, t[known], np.unwrap(yaw[known])) if known.any() else None
    return Poses(
        t,
        floor.xy,
        yaw,
        clocked=raw.t is not None,
        source=str(path),
        on_floor=floor.on_floor,
        up=floor.up,
        up_source=floor.up_source,
        lost=int(gone.sum()),
        rate_assumed=rate_hz is None and (raw.t is None or bool(frame_hz)),
        may_count_frames=may_count_frames,
    )


def _counted(raw: RawPoses, rate_hz: float | None, unit: str | None) -> np.ndarray:
    """Times for a file that has none. Bare x and y come from motion capture, which often counts in mm."""
    needs_unit = not (unit or raw.unit) and raw.yaw is None and raw.quaternions is None
    rate_hz = rate_hz or raw.rate_hz
    if needs_unit:
        raise SpikeplaceError(
            "has no time column: give its rate and its unit, such as --pose-rate 100 --pose-unit mm"
        )
    if rate_hz is None:
        raise SpikeplaceError("has no time column: give its rows a second, such as --pose-rate 100")
    return np.arange(len(raw.position)) / rate_hz


def _usable(path: Path, t: np.ndarray, position: np.ndarray) -> np.ndarray | slice:
    """The rows with a position and a time of their own, in the order of time."""
    good = np.flatnonzero((abs(t) < MAX_MAGNITUDE) & (lengths(position) < MAX_MAGNITUDE))
    if len(good) == len(t) > 1 and (t[1:] > t[:-1]).all():
        return slice(None)
    rows = good[np.unique(t[good], return_index=True)[1]]
    if len(rows) < 2:
        raise SpikeplaceError(f"has {len(rows)} usable poses: give a file with at least two")
    back = np.flatnonzero(np.diff(t[good]) < 0)
    if len(back) and _length(position[rows]) > MAX_ZIGZAG * _length(position[good]):
        raise SpikeplaceError(
            f"its time restarts after {t[good[back[0]]]:.2f} s, so two runs overlap: split the file there"
        )
    if len(rows) < len(t):
        empty, repeated = len(t) - len(good), len(good) - len(rows)
        log.warning(
            "%s: left out %d rows without a position and %d with a repeated time", path, empty, repeated
        )
    return rows


def _length(position: np.ndarray) -> float:
    return float(lengths(np.diff(position, axis=0)).sum())
