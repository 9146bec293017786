"""Comparing a body's heading with the way that it travels."""

import numpy as np

STRIDES, MAX_LAG = 200, 25  # steps span several rows, so that noise does not hide their direction
MAX_STEPS = 2000
ALONG = 0.9  # the mean cosine between a heading and the travel, above which one follows the other


def lengths(vectors: np.ndarray) -> np.ndarray:
    """Of each row. For short rows this is several times quicker than `np.linalg.norm`."""
    return np.sqrt(np.einsum("ni,ni->n", vectors, vectors))


def strides(position: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Steps [m, axes] along a path, and the row in the middle of each.

    Their lengths are weights that add up to 1: a standstill counts for nothing, and a jump as one step.
    """
    lag = int(np.clip(len(position) // STRIDES, 1, MAX_LAG))
    starts = np.arange(0, len(position) - lag, 1 + len(position) // MAX_STEPS)
    steps = np.nan_to_num(position[starts + lag] - position[starts], posinf=0, neginf=0)
    if (moved := lengths(steps)).any():
        weights = np.minimum(moved, np.quantile(moved[moved > 0], 0.95)) ** 2
        steps *= (weights / weights.sum() / moved.clip(min=1e-300))[:, None]
    return steps, starts + lag // 2


def are_rotations(quaternions: np.ndarray) -> np.ndarray:
    """False where a quaternion is missing, or all zeros."""
    size = lengths(quaternions)
    return (size > 1e-6) & (size < 1e6)


def matrices(quaternions: np.ndarray) -> np.ndarray:
    """Rotations [n, 3, 3]. They are NaN where a quaternion is missing or all zeros, which SciPy refuses."""
    scale = np.sqrt(2) / np.where(are_rotations(quaternions), lengths(quaternions), np.nan)
    x, y, z, w = (part * scale for part in quaternions.T)
    rotations = np.empty((3, 3, len(x)))
    rotations[0] = 1 - y * y - z * z, x * y - z * w, x * z + y * w
    rotations[1] = x * y + z * w, 1 - x * x - z * z, y * z - x * w
    rotations[2] = x * z - y * w, y * z + x * w, 1 - x * x - y * y
    return rotations.transpose(2, 0, 1)


def bearings(quaternions: np.ndarray, body_axis: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Where an axis of the body points, as angles between the two axes of `floor`; NaN as in `matrices`."""
    # A quaternion (u, w) turns v to (w w - u.u) v + 2 (u.v) u + 2 w (u x v), times its squared length.
    u, w = quaternions.T[:3], quaternions[:, 3]
    turned = np.outer(floor @ body_axis, w * w - np.einsum("in,in->n", u, u)) + 2 * (body_axis @ u) * (
        floor @ u
    )
    along_x, along_y = turned + 2 * w * (np.cross(body_axis, floor) @ u)
    return np.where(are_rotations(quaternions), np.arctan2(along_y, along_x), np.nan)


def in_body(position: np.ndarray, quaternions: np.ndarray) -> np.ndarray:
    """The mean direction of travel [3] in the body's axes. Its length is 1 if it never changes."""
    steps, middles = strides(position)
    return np.einsum("nij,ni->j", np.nan_to_num(matrices(quaternions[middles])), steps)


def alignment(xy: np.ndarray, yaw: np.ndarray) -> complex:
    """The mean direction of travel, seen from the heading: 1 is straight ahead, and 1j to the left."""
    steps, middles = strides(xy)
    return complex(np.nansum(steps @ [1, 1j] * np.exp(-1j * yaw[middles])))


def as_yaw(xy: np.ndarray, compass: np.ndarray) -> np.ndarray | None:
    """A heading in degrees or radians, in either sense and from any axis, if it follows the travel."""
    radians = (sense * unit * compass for unit in (1, np.pi / 180) for sense in (1, -1))
    readings = [angle + quarters * np.pi / 2 for angle in radians for quarters in range(4)]
    best = max(readings, key=lambda yaw: alignment(xy, yaw).real)
    return best if alignment(xy, best).real > ALONG else None
