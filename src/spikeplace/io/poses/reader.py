"""Opening any pose file."""

import logging
from pathlib import Path

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.files import PathLike
from spikeplace.core.poses import Poses
from spikeplace.io import tables
from spikeplace.io.formats import format_of
from spikeplace.io.poses import nmea, ros
from spikeplace.io.poses.text import read_table
from spikeplace.io.poses.tracks import Track
from spikeplace.io.streams import blaming

log = logging.getLogger(__name__)

MAX_TEXT_BYTES = 256 << 20
MAX_MAGNITUDE = 1e12  # of a time in seconds, or a coordinate


def read_poses(
    source: PathLike | Poses,
    *,
    rate_hz: float | None = None,
    unit: str | None = None,
    body: str | int | None = None,
    odometry: bool = False,
) -> Poses:
    """Read a planar trajectory in seconds and metres.

    `rate_hz` and `unit` (m, cm or mm) serve where the file has no times or names no unit.
    `body` picks one of several rigid bodies or ROS topics; `odometry` prefers a bag's wheel odometry.
    """
    if isinstance(source, Poses):
        return source
    path = Path(source)
    with blaming(path), np.errstate(all="ignore"):
        return _tidy(path, _read_track(path, body, rate_hz is not None, odometry), rate_hz, unit)


def _read_track(path: Path, body: str | int | None, has_rate: bool, odometry: bool) -> Track:
    kind = format_of(path)
    if kind == "ros":
        return ros.read_track(path, body, odometry)
    if kind != "text":
        raise SpikeplaceError(
            "is not a pose file: give TUM text, a CSV with columns t,x,y, NMEA or a ROS bag"
        )
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise SpikeplaceError(f"is over {MAX_TEXT_BYTES >> 20} MB: export fewer columns, or a lower rate")
    lines = path.read_text(encoding="utf-8-sig", errors="replace").split("\n")
    if nmea.is_nmea(lines):
        return nmea.read_track(path, lines)
    return read_table(path, lines, body, has_rate)


def _tidy(path: Path, track: Track, rate_hz: float | None, unit: str | None) -> Poses:
    """Metres, and finite rows in strictly rising time."""
    t, xy, yaw, stated_unit = track
    if t is None:
        if rate_hz is None or not (unit or stated_unit):
            raise SpikeplaceError(
                "has no time column: give its rate and its unit, such as --pose-rate 100 --pose-unit mm"
            )
        if not 0 < rate_hz < np.inf:
            raise SpikeplaceError(f"--pose-rate {rate_hz} is not a rate: give rows a second, above 0")
        t = np.arange(len(xy)) / rate_hz
    metres = tables.scale(stated_unit or unit or "m", tables.METRES)
    if unit and tables.scale(unit, tables.METRES) != metres:
        raise SpikeplaceError(f"says that it is in {stated_unit}, not {unit}: leave out --pose-unit")
    good = np.flatnonzero((abs(t) < MAX_MAGNITUDE) & (abs(xy) < MAX_MAGNITUDE).all(axis=1))
    times, first = np.unique(t[good], return_index=True)
    if len(times) < 2:
        raise SpikeplaceError(f"has {len(times)} usable poses: give a file with at least two")
    if len(times) < len(t):
        empty, repeated = len(t) - len(good), len(good) - len(times)
        log.warning(
            "%s: left out %d rows without a position and %d with a repeated time", path, empty, repeated
        )
    rows = good[first]
    if yaw is not None:
        known = np.isfinite(yaw := yaw[rows])
        if not known.all():
            yaw = np.interp(times, times[known], np.unwrap(yaw[known])) if known.any() else None
    return Poses(times, xy[rows] * metres, yaw, clocked=track.t is not None, source=str(path))
