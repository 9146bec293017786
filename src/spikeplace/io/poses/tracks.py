"""Poses as a file has them, before units, gaps and order are settled."""

from typing import NamedTuple

import numpy as np


class Track(NamedTuple):
    t: np.ndarray | None  # [n] seconds, or None where the file has no times
    xy: np.ndarray  # [n, 2], NaN where the body was not seen
    yaw: np.ndarray | None = None  # [n] radians
    unit: str = ""  # of xy, where the file says


def heading(quaternions: np.ndarray) -> np.ndarray:
    """The direction of a body's x axis, or of its z axis where x points up, from [n, 4] as x, y, z, w."""
    x, y, z, w = (quaternions / np.linalg.norm(quaternions, axis=1, keepdims=True)).T
    upright = np.abs(2 * (x * z - w * y)) > np.sqrt(0.5)
    if upright.sum() > len(upright) / 2:
        return np.arctan2(y * z - w * x, x * z + w * y)
    return np.arctan2(2 * (x * y + w * z), 1 - 2 * (y * y + z * z))
