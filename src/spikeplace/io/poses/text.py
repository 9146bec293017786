"""Poses in text tables: TUM, EuRoC, CSV, and the exports of Vicon Tracker and OptiTrack Motive."""

import logging
from pathlib import Path

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import POLARITY_FIELDS
from spikeplace.io import tables
from spikeplace.io.poses.tracks import Track, heading
from spikeplace.io.streams import choose, say_cut
from spikeplace.io.tables import RADIANS, SECONDS, Column

log = logging.getLogger(__name__)

QUATERNION = ("qx", "qy", "qz", "qw")
ROS_FIELDS = ("", "pose_", "field_pose_", "field_pose_pose_")
POSITION_NAMES = (
    "{}",
    "t{}",
    "p{}",
    "pos_{}",
    "{}_pos",
    "p_rs_r_{}",
    *(f + "position_{}" for f in ROS_FIELDS),
)
ROTATION_NAMES = ("q{}", "q_{}", "q_rs_{}", *(field + "orientation_{}" for field in ROS_FIELDS))
NAMES = {
    "t": ("field_header_stamp", *tables.TIME_NAMES),
    "x": (*(name.format("x") for name in POSITION_NAMES), "easting", "east"),
    "y": (*(name.format("y") for name in POSITION_NAMES), "northing", "north"),
    "yaw": ("yaw", "theta"),
    "polarity": POLARITY_FIELDS,
    **{role: tuple(name.format(role[1]) for name in ROTATION_NAMES) for role in QUATERNION},
}
VICON_NAMES = ("tx", "ty", "rx", "ry", "rz", "rw")
VICON_SECTIONS = ("Devices", "Joints", "Model Outputs", "Objects", "Segments", "Trajectories")
MAX_BARE_RADIANS = 45  # seven turns
Columns = dict[str, Column]


def read_table(path: Path, lines: list[str], body: str | int | None, has_rate: bool) -> Track:
    delimiter = tables.find_delimiter(lines)
    lines, cut = tables.without_cut_line(lines, delimiter)
    if cut:
        say_cut(path, "its last line is unfinished")
    head = [tables.split(line, delimiter) for line in lines[: tables.HEAD_LINES]]
    for number, cells in enumerate(head):
        first = [cell.lower() for cell in cells[:2]]
        if first == ["frame", "sub frame"] and number >= 2:
            return _vicon(path, lines, delimiter, head, number, body)
        if first == ["frame", "time (seconds)"] and number >= 3:
            return _motive(path, lines, delimiter, head, number, body)
    begin, columns = _plain_columns(lines, delimiter, head, has_rate)
    values = _values(path, lines, delimiter, begin, columns)
    t = values.get("t")
    if t is not None:
        unit, typical = columns["t"].unit, np.median(t[np.isfinite(t)]) if np.isfinite(t).any() else 0.0
        t = t / (round(1 / tables.scale(unit, SECONDS)) if unit else _ticks_per_s(typical))
    yaw = _quaternion_heading(values)
    if "yaw" in values:
        yaw = values["yaw"] * tables.scale(columns["yaw"].unit or _angle_unit(values["yaw"]), RADIANS)
    if len({columns["x"].unit, columns["y"].unit} - {""}) > 1:
        raise SpikeplaceError("x and y are in different units: save both in one")
    return Track(t, np.stack([values["x"], values["y"]], axis=1), yaw, columns["x"].unit)


def _angle_unit(yaw: np.ndarray) -> str:
    """Of a column that names none. Large values may be degrees, or radians of many laps."""
    yaw = yaw[np.isfinite(yaw)]
    if np.abs(yaw).max(initial=0) > MAX_BARE_RADIANS:
        raise SpikeplaceError(
            f"its yaw reaches {np.abs(yaw).max():.0f}, with no unit: head it `yaw (deg)` or `yaw (rad)`"
        )
    return "rad"


def _ticks_per_s(t: float) -> int:
    """Seconds, unless a finer unit makes `t` a date after 1973."""
    return next((ticks for ticks in (10**9, 10**6, 10**3) if abs(t) / ticks > 1e8), 1)


def _plain_columns(
    lines: list[str], delimiter: str, head: list[list[str]], has_rate: bool
) -> tuple[int, Columns]:
    """The first line of data, and the columns' roles: by their names, or else by how many there are."""
    begin, columns = tables.find_header(lines, delimiter, NAMES)
    if "polarity" in columns:
        raise SpikeplaceError("holds events, not poses: give the pose file here")
    if columns:
        return begin, columns
    begin = next((number for number, cells in enumerate(head) if tables.is_data(cells)), 0)
    width = tables.usual_width(head)
    if width == 2 or (width == 3 and has_rate):
        roles = "x y"
    elif width in (8, 17) and delimiter == "," and len(head[begin][0]) == 19:
        roles = "t x y z qw qx qy qz"  # EuRoC
    else:
        roles = {3: "t x y", 8: "t x y z qx qy qz qw"}.get(width, "")
    titled = begin and len(head[begin - 1]) == width and all(head[begin - 1]) and delimiter != " "
    if not roles or (titled and not lines[begin - 1].startswith("#")):
        raise SpikeplaceError(
            "has no columns named x and y, and is not TUM text: save it as UTF-8 with the header t,x,y"
        )
    return begin, {role: Column(index) for index, role in enumerate(roles.split()) if role != "z"}


def _vicon(
    path: Path, lines: list[str], delimiter: str, head: list[list[str]], at: int, body: str | int | None
) -> Track:
    """Above the header stand the rate and the bodies' names, and below it the units."""
    from scipy.spatial.transform import Rotation

    starts = [index for index, name in enumerate(head[at - 1]) if name] or [0]
    names = [head[at - 1][index].split(":")[-1] for index in starts]
    chosen = choose(names, body, "bodies", "--body")
    span = range(starts[chosen], [*starts, len(head[at])][chosen + 1])
    units = head[at + 1] + [""] * len(head[at])
    columns = {head[at][i].lower(): Column(i, units[i]) for i in span if head[at][i].lower() in VICON_NAMES}
    if not {"tx", "ty"} <= columns.keys() or not tables.is_number(head[at - 2][0]):
        raise SpikeplaceError("lacks a frame rate, or the columns TX and TY: export Objects from Tracker")
    sections = (n for n in range(at + 2, len(lines)) if lines[n].startswith(VICON_SECTIONS))
    end = next(sections, len(lines))
    values = _values(path, lines[:end], delimiter, at + 2, {"frame": Column(0)} | columns)
    yaw = _quaternion_heading({"q" + name[1:]: column for name, column in values.items() if name[0] == "r"})
    if yaw is None and {"rx", "ry", "rz"} <= columns.keys():
        vectors = np.stack([values[name] for name in ("rx", "ry", "rz")], axis=1)
        vectors *= tables.scale(columns["rx"].unit or "rad", RADIANS)
        yaw = heading(Rotation.from_rotvec(np.where(abs(vectors) < 1e6, vectors, 0.0)).as_quat())
    t = (values["frame"] - 1) / float(head[at - 2][0].replace(",", "."))
    return Track(t, np.stack([values["tx"], values["ty"]], axis=1), yaw, columns["tx"].unit or "mm")


def _motive(
    path: Path, lines: list[str], delimiter: str, head: list[list[str]], at: int, body: str | int | None
) -> Track:
    """Each column has a type, a name, a quantity and an axis, in rows one above the other."""
    lower = [[cell.lower() for cell in row] for row in head[: at + 1]]
    labelled = {row[1]: number for number, row in enumerate(lower) if len(row) > 1}
    kinds, bodies = lower[labelled.get("type", at)], head[labelled["name"]] if "name" in labelled else []
    stacks = list(zip(kinds, bodies, lower[at - 1], lower[at], strict=False))
    names = list(dict.fromkeys(name for kind, name, _, _ in stacks if kind == "rigid body"))
    chosen = names[choose(names, body, "bodies", "--body")] if names else None
    columns = {
        ("q" if quantity == "rotation" else "") + axis: Column(index)
        for index, (kind, name, quantity, axis) in enumerate(stacks)
        if (kind, name) == ("rigid body", chosen) and quantity in ("rotation", "position")
    }
    if not {"x", "z"} <= columns.keys():
        raise SpikeplaceError(
            "has no rigid body's position: export Rigid Bodies from Motive, with the header"
        )
    values = _values(path, lines, delimiter, at + 1, {"t": Column(1)} | columns)
    unit = next((row[row.index("length units") + 1] for row in lower if "length units" in row[:-1]), "m")
    # Y is up, so the floor is x and -z. The same turn of axes applies to a quaternion's vector part.
    if "qw" in values:
        values["qy"], values["qz"] = -values["qz"], values["qy"]
    return Track(
        values["t"], np.stack([values["x"], -values["z"]], axis=1), _quaternion_heading(values), unit
    )


def _quaternion_heading(values: dict[str, np.ndarray]) -> np.ndarray | None:
    if not set(QUATERNION) <= values.keys():
        return None
    return heading(np.stack([values[role] for role in QUATERNION], axis=1))


def _values(
    path: Path, lines: list[str], delimiter: str, begin: int, columns: Columns
) -> dict[str, np.ndarray]:
    indices = [column.position for column in columns.values()]
    rows, skipped = tables.read_rows(lines[begin:], delimiter, indices, begin + 1)
    if skipped:
        log.warning("%s: skipped %d lines that are not rows of numbers", path, skipped)
    return dict(zip(columns, rows.T, strict=True))
