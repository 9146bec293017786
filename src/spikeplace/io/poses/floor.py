"""Finding the floor among a file's three axes, and the heading on it.

A robot on a floor moves in one plane and turns about that plane's normal, so both the positions and the
rotations show the vertical. Neither shows which end of it is up: that is taken from convention here, and
checked against the events in `mapping.turning`.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.poses import Poses, UpSource, wrapped
from spikeplace.io.poses import travel
from spikeplace.io.poses.raw import RawPoses

X, Y, Z = np.eye(3)
# For each axis that may point up: where the map's x and y then point. Seen from above, none is mirrored.
FLOORS = {"z": (X, Y), "-z": (Y, X), "y": (X, -Z), "-y": (X, Z), "x": (Y, Z), "-x": (Y, -Z)}
UPS = {name: np.cross(*floor) for name, floor in FLOORS.items()}

STILL_M = 0.005  # a smaller spread of positions is a tracker's noise
MIN_WIDTH = 0.05  # of a path's length; a narrower path is a line, which lies in many planes
MAX_THICKNESS = 0.1  # of its width, for it to lie in a plane; twice that where the rotations agree
MIN_TURNING = 0.05  # how much turning shortens the mean of a level axis; this is about 18 degrees each way
MAX_WOBBLE = 0.15  # how much the mean of the vertical axis may be shortened, relative to that
# A smaller tilt is a slope or a drift, and is left alone so that all trips in one frame are read alike.
MAX_SLOPE = {"z": np.radians(10), "y": np.radians(4), "x": np.radians(4)}
STEADY = 0.7  # the share of the travel along one axis of the body that makes it the forward one
MAX_HEIGHT_SHARE, HEIGHT_LIMITS_M = 0.03, (0.05, 1.0)  # of a path's extent, on one floor
MAX_TILT = np.radians(6)
MAX_ROTATIONS = 10_000  # enough to show how a body stands


class Floor(NamedTuple):
    xy: np.ndarray
    yaw: np.ndarray | None  # NaN where unknown
    up: str
    up_source: UpSource
    on_floor: bool


class Body(NamedTuple):
    quaternions: np.ndarray  # [n, 4]
    rotations: np.ndarray  # [m, 3, 3] of some of the known ones, evenly spaced from the first on
    mean: np.ndarray  # [3, 3] of those
    direction: np.ndarray  # [3] of travel, in its own axes


def on_the_floor(raw: RawPoses, up: str | None) -> Floor:
    """The planar poses, from raw ones in metres. `up` is the user's word for the axis that points up."""
    if up is not None and (up := str(up).lower().removeprefix("+")) not in UPS:
        raise SpikeplaceError(f"--up {up} is not an axis: give one of {', '.join(UPS)}")
    flat = raw.position.shape[1] == 2
    if flat and up not in (None, "z", "-z"):
        raise SpikeplaceError(
            f"has only x and y, so --up {up} cannot hold: give z or -z, or add the column z"
        )
    position = np.asfortranarray(np.pad(raw.position, [(0, 0), (0, 1)]) if flat else raw.position)
    body = _body(position, raw.quaternions)
    normal = None if flat or raw.level else _normal(position, body)
    source: UpSource = "stated"
    if up is None:
        up, source = (raw.ups or ("z",))[0], "stated" if raw.level else "planar"
        if not flat and not raw.level:
            up, source = _likely_up(position, body, normal, raw.ups)

    if normal is None and up[-1] == "y" and up not in raw.ups:
        normal = _above_line(position)
    axes = _levelled(up, normal)  # rows: the map's x, y and up, in the file's axes
    xy, height = np.hsplit(position @ axes.T, [2])
    yaw, compass = raw.yaw, raw.compass
    if yaw is not None and up != "z":
        yaw, compass = (np.pi / 2 - yaw, None) if up == "-z" else (None, yaw)
    if yaw is None and body is not None:
        yaw = travel.bearings(body.quaternions, _forward(body, axes[2]), axes[:2])
    if yaw is None and compass is not None:
        yaw = travel.as_yaw(xy, compass)
    return Floor(xy, yaw, up, source, _stays_level(xy, height, body, axes[2]))


def turned_over(poses: Poses) -> Poses:
    """The same poses, had the other end of their vertical axis been taken as up."""
    up = poses.up[1:] if poses.up[0] == "-" else f"-{poses.up}"
    change = np.array(FLOORS[up]) @ np.array(FLOORS[poses.up]).T
    yaw = poses.yaw
    if yaw is not None:
        yaw = np.angle([1, 1j] @ change @ [np.cos(yaw), np.sin(yaw)])
    return replace(poses, xy=poses.xy @ change.T, yaw=None if yaw is None else wrapped(yaw), up=up)


def _body(position: np.ndarray, quaternions: np.ndarray | None) -> Body | None:
    """None without rotations, or where every row has 0 0 0 1, as GNSS in TUM's layout does."""
    if quaternions is None or not (travel.lengths(quaternions[:, :3]) > 0).any():
        return None
    known = np.flatnonzero(travel.are_rotations(quaternions))
    if not len(known):
        return None
    rotations = travel.matrices(quaternions[known[:: 1 + len(known) // MAX_ROTATIONS]])
    return Body(quaternions, rotations, rotations.mean(axis=0), travel.in_body(position, quaternions))


def _normal(position: np.ndarray, body: Body | None) -> np.ndarray | None:
    """The vertical, pointing either way, if the motion shows it."""
    variances, axes = np.linalg.eigh(np.cov(position.T))
    (thickness, width, length), normal = np.sqrt(variances.clip(min=0)), axes[:, 0]
    wide = width > max(MIN_WIDTH * length, STILL_M)
    if body is not None:
        world, (kept, level, _), _ = np.linalg.svd(body.mean)
        if 1 - level > MIN_TURNING and 1 - kept < MAX_WOBBLE * (1 - level):
            agree = wide and thickness < 2 * MAX_THICKNESS * width and abs(normal @ world[:, 0]) > np.cos(0.1)
            return normal if agree else world[:, 0]
    return normal if wide and thickness < MAX_THICKNESS * width else None


def _above_line(position: np.ndarray) -> np.ndarray | None:
    """The direction nearest to y that is square to a straight path. It is not y if the camera is tilted."""
    variances, axes = np.linalg.eigh(np.cov(position.T))
    normal = Y - axes[1, 2] * axes[:, 2]
    return normal / np.linalg.norm(normal) if variances[1] < MIN_WIDTH**2 * variances[2] else None


def _likely_up(
    position: np.ndarray, body: Body | None, normal: np.ndarray | None, ups: tuple[str, ...]
) -> tuple[str, UpSource]:
    if normal is not None:
        axis = "xyz"[np.argmax(abs(normal))]
    else:  # the first of the usual axes along which the body moves no more than along the others
        spread = dict(zip("xyz", position.std(axis=0), strict=True))
        usual = [*ups, "z", "y"]
        least = min(spread.values())
        limit = max(STILL_M, 2 * least, 0.4 * max(spread.values()))
        axis = next((name for name in usual if spread[name] <= limit), min(usual, key=spread.__getitem__))
    if axis in ups:
        return axis, "stated"
    if axis != "y":
        return axis, "convention" if axis == "z" else "guess"
    # Visual SLAM takes its first camera as the frame: y down and z ahead, or in OpenGL y up and z behind.
    from_origin = np.linalg.norm(position[0]) < 0.01 * np.ptp(position, axis=0).max()
    if body is None:
        return "-y" if from_origin else "y", "guess"
    ahead = _forward(body, Y) @ Z
    from_camera = from_origin and np.allclose(body.rotations[0], np.eye(3), atol=0.05)
    down = ahead > 0 or (from_camera and ahead == 0)
    return "-y" if down else "y", "convention" if from_camera and ahead else "guess"


def _levelled(up: str, normal: np.ndarray | None) -> np.ndarray:
    """The floor's axes for this `up`, tilted by the least turn that lays them in the plane of the motion."""
    axes = np.array([*FLOORS[up], UPS[up]])
    cosine = 1.0 if normal is None else normal @ axes[2]
    if normal is None or not 0.5 < abs(cosine) < np.cos(MAX_SLOPE[up[-1]]):
        return axes
    from scipy.spatial.transform import Rotation

    return Rotation.align_vectors(normal * np.sign(cosine), axes[2])[0].apply(axes)


def _forward(body: Body, up: np.ndarray) -> np.ndarray:
    """The body's axis that it travels along; otherwise x, or z where the body is a camera."""
    upright = np.argmax(abs(body.mean.T @ up))
    direction = body.direction.copy()
    direction[upright] = 0
    axis = int(np.argmax(abs(direction) * [1.05, 1, 1]))
    if np.linalg.norm(direction) < STEADY:
        return X if upright == 2 else Z
    if axis == 0 and upright == 2:
        return X  # a robot's frame, even if it reverses all the way
    return np.eye(3)[axis] * np.sign(direction[axis])


def _stays_level(xy: np.ndarray, height: np.ndarray, body: Body | None, up: np.ndarray) -> bool:
    allowed_m = np.clip(MAX_HEIGHT_SHARE * np.hypot(np.ptp(xy[:, 0]), np.ptp(xy[:, 1])), *HEIGHT_LIMITS_M)
    if np.ptp(np.quantile(height, [0.05, 0.95])) > allowed_m:
        return False
    if body is None:
        return True
    usual = up @ body.mean  # in the body's axes
    cosines = np.einsum("nij,ij->n", body.rotations, np.outer(up, usual / np.linalg.norm(usual)))
    return bool(np.quantile(cosines, 0.05) > np.cos(MAX_TILT))
