"""The CSV exports of Vicon Tracker and OptiTrack Motive, whose headers take several rows."""

from collections.abc import Callable

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.io import tables
from spikeplace.io.poses.named import quaternions
from spikeplace.io.poses.raw import RawPoses
from spikeplace.io.streams import choose
from spikeplace.io.tables import RADIANS, Column

VICON_NAMES = ("tx", "ty", "tz", "rx", "ry", "rz", "rw")
VICON_SECTIONS = ("Devices", "Joints", "Model Outputs", "Objects", "Segments", "Trajectories")

Read = Callable[..., dict[str, np.ndarray]]
"""Takes the first line of data, the columns by role and perhaps the end; gives their values."""


def vicon(lines: list[str], head: list[list[str]], at: int, body: str | int | None, read: Read) -> RawPoses:
    """Above the header stand the rate and the bodies' names, and below it the units."""
    from scipy.spatial.transform import Rotation

    starts = [index for index, name in enumerate(head[at - 1]) if name] or [0]
    names = [head[at - 1][index].split(":")[-1] for index in starts]
    chosen = choose(names, body, "bodies", "--body")
    span = range(starts[chosen], [*starts, len(head[at])][chosen + 1])
    units = [*head, []][at + 1] + [""] * len(head[at])
    columns = {head[at][i].lower(): Column(i, units[i]) for i in span if head[at][i].lower() in VICON_NAMES}
    if not {"tx", "ty"} <= columns.keys() or not tables.is_number(head[at - 2][0]):
        raise SpikeplaceError("lacks a frame rate, or the columns TX and TY: export Objects from Tracker")
    sections = (n for n in range(at + 2, len(lines)) if lines[n].startswith(VICON_SECTIONS))
    end = next(sections, len(lines))
    values = read(at + 2, {"frame": Column(0)} | columns, end)
    turns = quaternions({"q" + name[1:]: column for name, column in values.items() if name[0] == "r"})
    if turns is None and {"rx", "ry", "rz"} <= columns.keys():
        vectors = np.stack([values[name] for name in ("rx", "ry", "rz")], axis=1)
        vectors *= tables.scale(columns["rx"].unit or "rad", RADIANS)
        turns = Rotation.from_rotvec(np.where(abs(vectors) < 1e6, vectors, 0.0)).as_quat()
    rate_hz = float(head[at - 2][0].replace(",", "."))
    position = np.stack([values[name] for name in ("tx", "ty", "tz") if name in values], axis=1)
    unit = columns["tx"].unit or "mm"
    return RawPoses(
        (values["frame"] - 1) / rate_hz, position, turns, unit=unit, time_unit="s", ups=("z", "y")
    )


def motive(head: list[list[str]], at: int, body: str | int | None, read: Read) -> RawPoses:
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
    if not {"x", "y", "z"} <= columns.keys():
        raise SpikeplaceError(
            "has no rigid body's position: export Rigid Bodies from Motive, with the header"
        )
    values = read(at + 1, {"t": Column(1)} | columns)
    unit = next((row[row.index("length units") + 1] for row in lower if "length units" in row[:-1]), "m")
    position = np.stack([values[axis] for axis in "xyz"], axis=1)
    return RawPoses(values["t"], position, quaternions(values), unit=unit, time_unit="s", ups=("y", "z"))
