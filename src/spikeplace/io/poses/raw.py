"""Poses as a file has them, before units, order and the floor are settled."""

from typing import NamedTuple

import numpy as np


class RawPoses(NamedTuple):
    t: np.ndarray | None  # [n], or None where the file has no times
    position: np.ndarray  # [n, 2] or [n, 3], NaN where the body was not seen
    quaternions: np.ndarray | None = None  # [n, 4] as x, y, z, w; they turn the body's axes into the world's
    yaw: np.ndarray | None = None  # [n] radians, anticlockwise from +x if z is up
    compass: np.ndarray | None = None  # [n] a heading whose zero, sense and unit the file leaves open
    unit: str = ""  # of the position, where the file says; "latlon" for degrees north and east
    time_unit: str = ""  # where the file says
    ups: tuple[str, ...] = ()  # the axes that this format may have pointing up, the usual one first
    level: bool = False  # the first of `ups` is up, whatever the motion suggests
    rate_hz: float | None = None  # the format's usual one, only to describe a file without times

    def rows(self, index: np.ndarray | slice) -> RawPoses:
        return RawPoses._make(f[index] if isinstance(f, np.ndarray) else f for f in self)
