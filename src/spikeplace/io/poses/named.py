"""Tables of poses whose columns have names: plain CSV, EuRoC, PX4, GNSS logs and ROS-to-CSV tools."""

import re

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import POLARITY_FIELDS
from spikeplace.io import tables
from spikeplace.io.poses import travel
from spikeplace.io.poses.raw import RawPoses
from spikeplace.io.poses.units import DATES_S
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
    "p_rs_r_{}",  # EuRoC
    "p_ws_w_{}",  # OKVIS
    "p_g_i{}",  # maplab
    "field_{}",  # rostopic echo -p, of a Pose2D
    "field_point_{}",
)
ROTATION_NAMES = (
    "q{}",
    "q_{}",
    "q_rs_{}",
    "q_ws_{}",
    "q_g_i{}",
    "quat_{}",
    "quaternion_{}",
    "ori_{}",
    "rot_{}",
)
OTHER_TIMES = ("sec", "secs", "time_stamp", "utc", "rosbagtimestamp", "ros_time", "sim_time", "elapsed_time")
# Some tools write a time in two columns: whole seconds, and the rest in one of these units.
REST_TICKS = {"rest_ns": 1e9, "rest_us": 1e6}
NAMES = {
    "t": ("headerstamp", *tables.TIME_NAMES, *OTHER_TIMES),
    "stamp_s": ("stampsec",),
    "whole_s": ("sec", "secs"),
    "rest_ns": ("stampnanosec", "nsec", "nsecs", "nanosec", "time_nsec", "time_nanosec"),
    "rest_us": ("usec", "usecs"),
    "x": (*(name.format("x") for name in POSITION_NAMES), "easting", "east"),
    "y": (*(name.format("y") for name in POSITION_NAMES), "northing", "north"),
    "z": tuple(name.format("z") for name in POSITION_NAMES),
    "yaw": ("yaw", "theta", "field_theta"),
    "compass": ("heading", "course", "bearing"),
    "north": ("northing", "north"),
    "valid": ("xy_valid",),
    "px4": ("timestamp_sample", "ref_timestamp", "z_valid", "xy_valid"),
    "polarity": POLARITY_FIELDS,
    **{role: tuple(name.format(role[1]) for name in ROTATION_NAMES) for role in QUATERNION},
}
GLOBE_NAMES = {
    **{role: NAMES[role] for role in ("t", "stamp_s", "whole_s", *REST_TICKS)},
    "x": ("latitude", "lat", "gps_lat"),
    "y": ("longitude", "lon", "lng", "long", "gps_lon"),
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
        # bag2csv gives each field of the message a column, and a nested field an empty one before its own.
        (r"\b(position|translation),x,y,z\b", r"\1,position_x,position_y,position_z"),
        (r"\b(orientation|rotation),x,y,z,w\b", r"\1,qx,qy,qz,qw"),
        # After a position, a bare x, y, z and w are its quaternion.
        (r"(?<=z)(\W+)x\1y\1z\1w\b", r"\1qx\1qy\1qz\1qw"),
        (r"(?<=z)(\W+)w\1x\1y\1z\b", r"\1qw\1qx\1qy\1qz"),
        (r"\b(linear|angular),x,y,z\b", r"\1,\1_x,\1_y,\1_z"),
        *((rf"\bposition\[{n}\]", axis) for n, axis in enumerate("xyz")),  # PX4
        *((rf"\bq\[{n}\]", "q" + axis) for n, axis in enumerate("wxyz")),
    )
]
GLOBE_RADIANS = "latlon in radians"
MAX_BARE_RADIANS = 45  # seven turns
FOLLOWS = 0.995  # the mean cosine between a heading and the travel, where they agree to a few degrees
Columns = dict[str, Column]


def shortened(line: str) -> str:
    """A header with ROS's and PX4's long names replaced by those in NAMES."""
    if not tables.LETTER.search(line, 0, 4000):
        return line
    line = line[:4000]
    for pattern, name in SHORT_NAMES:
        line = pattern.sub(name, line)
    return line


def find_columns(lines: list[str], delimiter: str) -> tuple[int, Columns]:
    """The first line of data, and the columns' roles; or 0 and none."""
    head = list(map(shortened, lines[: tables.HEAD_LINES]))
    begin, columns = tables.find_header(head, delimiter, NAMES)
    if columns.pop("polarity", None) and not columns.keys() & {"z", "yaw"}:  # beside those, p is a pitch
        raise SpikeplaceError("holds events, not poses: give the pose file here")
    if not columns:
        begin, columns = tables.find_header(head, delimiter, GLOBE_NAMES)
        if columns:
            unit = GLOBE_RADIANS if RADIANS.get(columns["x"].unit) == 1 else "latlon"
            columns |= {role: Column(columns[role].position, unit) for role in "xy"}
    # The header's stamp is preferred to the time at which the message was recorded.
    stamp, whole = columns.pop("stamp_s", None), columns.pop("whole_s", None)
    if seconds := stamp or (whole if columns.keys() & REST_TICKS else None):
        columns["t"] = Column(seconds.position, "s")
    return begin, columns


def read_raw(columns: Columns, values: dict[str, np.ndarray]) -> RawPoses:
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
    if unit == GLOBE_RADIANS:
        position, unit = np.degrees(position), "latlon"
    t, time_unit = _times(columns, values)
    raw = RawPoses(
        t, position, quaternions(values), compass=values.get("compass"), unit=unit, time_unit=time_unit
    )
    if "px4" in values:  # north, east and down, in microseconds since the autopilot started
        if "valid" in values and (valid := values["valid"] > 0).sum() > 1:
            position[~valid] = np.nan
        yaw = values.get("yaw", values.get("compass"))
        return raw._replace(yaw=yaw, unit=unit or "m", time_unit=time_unit or "us", ups=("-z",), level=True)
    if "yaw" not in values:
        return raw
    # Beside north and east, a yaw may well count clockwise from north.
    yaw = travel.as_yaw(position[:, :2], values["yaw"]) if "north" in values else None
    return raw._replace(yaw=_radians(values["yaw"], columns["yaw"].unit, position) if yaw is None else yaw)


def _times(columns: Columns, values: dict[str, np.ndarray]) -> tuple[np.ndarray | None, str]:
    """The times, and their unit where it is known. A rest is added only to whole seconds."""
    if "t" not in values:
        return None, ""
    t, unit = values["t"], columns["t"].unit
    for role, ticks in REST_TICKS.items():
        if role in values and not (t % 1 > 0).any() and not (t > DATES_S[1]).any():
            return t + values[role] / ticks, "s"
    return t, unit


def quaternions(values: dict[str, np.ndarray]) -> np.ndarray | None:
    if values.keys() & QUATERNION == {"qz", "qw"}:  # all that a turn on the floor needs
        values = values | dict.fromkeys(("qx", "qy"), np.zeros_like(values["qz"]))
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
    as_is = travel.alignment(position[:, :2], yaw)
    if as_is.real > FOLLOWS:
        return yaw
    converted, fixed = (travel.alignment(position[:, :2], angle) for angle in (np.radians(yaw), 0 * yaw))
    if largest > 2 * np.pi and as_is.real < 0.5 and converted.real > FOLLOWS:
        return np.radians(yaw)
    # Any small number, read as degrees, points along x. So degrees must also explain how the path bends.
    explains = max(1 - abs(converted), 1e-9) < 0.5 * (1 - max(abs(as_is), abs(fixed)))
    return np.radians(yaw) if explains and converted.real > travel.ALONG else yaw
