"""The floor plan of each kind of room, and the loop that is driven in it."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy.interpolate import CubicSpline

from spikeplace.sim.conditions import RoomName

Point = tuple[float, float]
Points = TypeVar("Points", complex, np.ndarray)  # one or many, as x + 1j * y
LOOP_STEP_M = 0.01


@dataclass(frozen=True)
class Room:
    """What all worlds of one kind share. Lengths are metres."""

    low: Point  # opposite corners of the outer walls
    high: Point
    height_m: float
    waypoints: tuple[Point, ...]  # anticlockwise, where the loop does not cross itself
    furniture: int
    partitions: tuple[tuple[Point, Point], ...] = ()
    tile_m: float = 0.0  # 0 is carpet

    def loop(self) -> np.ndarray:
        """Points [n, 2] about `LOOP_STEP_M` apart on a smooth closed curve through the waypoints."""
        points = np.array([*self.waypoints, self.waypoints[0]])
        along_m = np.r_[0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()]
        return CubicSpline(along_m, points, bc_type="periodic")(np.arange(0, along_m[-1], LOOP_STEP_M))


# The arena is in the coordinates of the Aachen-Indoor-VPR routes, so that they need no fitting.
_CROSS = (-0.4, -1.3)
_ARENA_LOOP = (
    (0.6, 0.05), (0.42, 0.8), (0.2, 1.6), (-0.5, 1.93), (-1.15, 1.6), (-1.48, 0.7), (-1.66, -0.25),
    (-2.15, -1.2), (-1.95, -2.0), (-1.2, -2.6), (-0.98, -3.4), (-0.35, -3.83), (0.25, -3.35),
    (0.6, -2.42), (1.45, -2.12), (1.78, -1.35), (1.45, -0.55),
)  # fmt: skip
_PASSAGE_LOOP = (
    (0, -0.35), (1.5, -0.35), (3, -0.35), (3.6, -0.3), (3.9, 0), (3.6, 0.3), (3, 0.35), (1.5, 0.35),
    (0, 0.35), (-1.5, 0.35), (-3, 0.35), (-3.6, 0.3), (-3.9, 0), (-3.6, -0.3), (-3, -0.35), (-1.5, -0.35),
)  # fmt: skip
_EIGHT_LOOP = (
    (0, 0), (1, -0.95), (2, -1.25), (2.9, -0.7), (2.9, 0.7), (2, 1.25), (1, 0.95),
    (0, 0), (-1, -0.95), (-2, -1.25), (-2.9, -0.7), (-2.9, 0.7), (-2, 1.25), (-1, 0.95),
)  # fmt: skip

ROOMS: dict[RoomName, Room] = {
    "arena": Room(
        low=(-5.0, -6.6),
        high=(4.6, 4.5),
        height_m=3.2,
        waypoints=_ARENA_LOOP,
        furniture=30,
        partitions=tuple((_CROSS, tip) for tip in ((-0.4, 1.3), (-1.6, -1.3), (-0.4, -3.2), (1.2, -1.3))),
    ),
    "office": Room((-2.2, -1.9), (2.2, 1.9), 2.5, ((0.9, 0), (0, 0.6), (-0.9, 0), (0, -0.6)), furniture=12),
    "passage": Room((-8, -1.1), (8, 1.1), 2.6, _PASSAGE_LOOP, furniture=5, tile_m=0.3),
    "hall": Room((-9, -7), (9, 7), 7.0, ((3, 0), (0, 2), (-3, 0), (0, -2)), furniture=30, tile_m=0.6),
    "eight": Room(
        low=(-5.5, -4.0),
        high=(5.5, 4.0),
        height_m=3.0,
        waypoints=_EIGHT_LOOP,
        furniture=26,
        partitions=(((1.3, 0), (2.3, 0)), ((-2.3, 0), (-1.3, 0))),
    ),
}
