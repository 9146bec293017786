"""Tables of poses whose columns have names: plain CSV, EuRoC, PX4, GNSS logs and ROS-to-CSV tools."""

import re

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import POLARITY_FIELDS
from spikeplace.io import tables
from spikeplace.io.poses import travel
from spikeplace.io.poses.tracks import Track
from spikeplace.io.tables import RADIANS, Column

QUATERNION = ("qx", "qy", "qz", "qw")
POSITION_NAMES = (
    "{}",
    "position_{}",
    "t{}",
    "p{}",
    "p_{}",
    "pos_{}",
    "pos{}",
    "{}_pos",
    "pose_{}",
    "p_rs_r_{}",
)
ROTATION_NAMES = ("q{}", "q_{}", "q_rs_{}", "quat_{}")
NAMES = {
    "t": ("headerstamp", *tables.TIME_NAMES, "sec", "secs", "time_stamp", "utc"),
    "whole_s": ("stampsec",),
    "rest_ns": ("stampnanosec", "nsec", "nsecs", "nanosec"),
    "x": (*(name.format("x") for name in POSITION_NAMES), "easting", "east"),
    "y": (*(name.format("y") for name in POSITION_NAMES), "northing", "north"),
    "z": tuple(name.format("z") for name in POSITION_NAMES),
    "yaw": ("yaw", "theta"),
    "compass": ("heading", "course", "bearing"),
    "north": ("northing", "north"),
    "valid": ("xy_valid",),
    "px4": ("timestamp_sample", "ref_timestamp", "z_valid", "xy_valid"),
    "polarity": POLARITY_FIELDS,
    **{role: tuple(name.format(role[1]) for name in ROTATION_NAMES) for role in QUATERNION},
}
GLOBE_NAMES = {
    "t": NAMES["t"],
    "whole_s": NAMES["whole_s"],
    "rest_ns": NAMES["rest_ns"],
    "x": ("latitude", "lat"),
    "y": ("longitude", "lon", "lng", "long"),
    "compass": (*NAMES["yaw"], *NAMES["compass"]),
}
# Tools that flatten a ROS message name a column by its whole path, each with its own prefix and separator.
PATH = r"(?<![\w./])[\w./]*?"
SHORT_NAMES = [
    (re.compile(pattern, re.IGNORECASE), name)
    for pattern, name in (
        (PATH + r"(?:position|translation)[./_]([xyz])\b", r"position_\1"),
        (PATH + r"(?:orientation|rotation)[./_]([xyzw])\b", r"q\1"),
        (PATH + r"stamp[./_]secs?\b", "stampsec"),
        (PATH + r"stamp[./_](?:nsecs?|nanosec)\b", "stampnanosec"),
        (r"\bfield\.[\w.]*header\.stamp\b", "headerstamp[ns]"),  # rostopic echo -p
        (PATH + r"header[./_]stamp\b", "headerstamp"),
        (PATH + r"[./](latitude|longitude|child_frame_id)\b", r"\1"),
        *((rf"\bposition\[{n}\]", axis) for n, axis in enumerate("xyz")),  # PX4
        *((rf"\bq\[{n}\]", "q" + axis) for n, axis in enumerate("wxyz")),
    )
]
MAX_BARE_RADIANS = 45  # seven turns
Columns = dict[str, Column]


def shortened(line: str) -> str:
    """A header with ROS's and PX4's long names replaced by those in NAMES."""
    if len(re.findall("[a-df-zA-DF-Z]", line[:4000])) < 2:
        return line
    line = line[:4000]
    for pattern, name in SHORT_NAMES:
        line = pattern.sub(name, line)
    return line


def find_columns(lines: list[str], delimiter: str) -> tuple[int, Columns]:
    """The first line of data, and the columns' roles; or 0 and none."""
    head = list(map(shortened, lines[: tables.HEAD_LINES]))
    begin, columns = tables.find_header(head, delimiter, NAMES)
    if "polarity" in columns:
        raise SpikeplaceError("holds events, not poses: give the pose file here")
    if not columns:
        begin, columns = tables.find_header(head, delimiter, GLOBE_NAMES)
        columns |= {role: Column(columns[role].position, "latlon") for role in "xy" if columns}
    if "whole_s" in columns:  # the header's stamp, and not the time at which the message was recorded
        columns["t"] = Column(columns.pop("whole_s").position, "s")
    return begin, columns


def read_track(columns: Columns, values: dict[str, np.ndarray]) -> Track:
    if "z" in values and not np.isfinite(values["z"]).any():
        del values["z"]
    axes = [axis for axis in "xyz" if axis in values]
    units = {columns[axis].unit for axis in axes} - {""}
    if len(units) > 1:
        raise SpikeplaceError("its coordinates are in different units: save all in one")
    unit = min(units, default="")
    if unit in RADIANS:
        raise SpikeplaceError(f"its x and y are in {unit}: head the columns latitude and longitude")
    position = np.stack([values[axis] for axis in axes], axis=1)
    t, time_unit = values.get("t"), columns["t"].unit if "t" in columns else ""
    if t is not None and "rest_ns" in values:
        t, time_unit = t + values["rest_ns"] / 1e9, "s"
    track = Track(
        t, position, quaternions(values), compass=values.get("compass"), unit=unit, time_unit=time_unit
    )
    if "px4" in values:  # north, east and down, in microseconds since the autopilot started
        if "valid" in values and (valid := values["valid"] > 0).sum() > 1:
            position[~valid] = np.nan
        yaw = values.get("yaw", values.get("compass"))
        return track._replace(yaw=yaw, unit=unit or "m", time_unit=time_unit or "us", ups=("-z",), level=True)
    if "yaw" not in values:
        return track
    # Beside north and east, a yaw may well count clockwise from north.
    yaw = travel.as_yaw(position[:, :2], values["yaw"]) if "north" in values else None
    return track._replace(yaw=_radians(values["yaw"], columns["yaw"].unit, position) if yaw is None else yaw)


def quaternions(values: dict[str, np.ndarray]) -> np.ndarray | None:
    return np.stack([values[role] for role in QUATERNION], axis=1) if set(QUATERNION) <= set(values) else None


def _radians(yaw: np.ndarray, unit: str, position: np.ndarray) -> np.ndarray:
    """Without a unit it is radians, unless only degrees fit the path. Large values may be many laps."""
    if unit:
        return yaw * tables.scale(unit, RADIANS)
    largest = np.abs(yaw[np.isfinite(yaw)]).max(initial=0)
    if largest > MAX_BARE_RADIANS:
        raise SpikeplaceError(
            f"its yaw reaches {largest:.0f}, with no unit: head it `yaw (deg)` or `yaw (rad)`"
        )
    as_is, converted = (travel.alignment(position[:, :2], angle).real for angle in (yaw, np.radians(yaw)))
    return np.radians(yaw) if largest > 2 * np.pi and as_is < 0.5 and converted > 0.995 else yaw
