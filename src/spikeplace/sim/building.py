"""A scene, laid over the coordinates of a route."""

import itertools
import logging
from dataclasses import dataclass

import numpy as np

from spikeplace.sim.conditions import Conditions
from spikeplace.sim.rooms import Points, Room
from spikeplace.sim.scene import Scene, build_scene

logger = logging.getLogger(__name__)

WALL_MARGIN_M = 0.3
CONTACT_M = 0.02  # nearer than this, the camera or the robot's middle has hit something


@dataclass(frozen=True)
class Building:
    """Takes points of the route, as x + 1j * y."""

    scene: Scene
    scale: float = 1.0  # route metres in one of the room's
    shift: complex = 0j

    @classmethod
    def around(cls, xy: np.ndarray, conditions: Conditions) -> Building:
        """The building of these conditions, changed only where the route [n, 2] would not fit."""
        scene = build_scene(conditions)
        scale, shift = _fit(xy, scene.room)
        return cls(scene.cleared(xy / scale - shift), scale, complex(*shift))

    def to_room(self, points: Points) -> Points:
        return points / self.scale - self.shift

    def clearance_m(self, points: np.ndarray) -> np.ndarray:
        """From each point to the nearest wall, partition or piece of furniture."""
        return self.scale * self.scene.clearance_m(self.to_room(points))


def _fit(xy: np.ndarray, room: Room) -> tuple[float, np.ndarray]:
    """The scale and the shift that bring a route inside the walls.

    The steps are coarse, so that different trips through one site get the same building.
    """
    low, high = np.add(room.low, WALL_MARGIN_M), np.subtract(room.high, WALL_MARGIN_M)
    middle = (xy.min(axis=0) + xy.max(axis=0)) / 2
    if ((xy >= low) & (xy <= high)).all():
        return 1.0, np.zeros(2)
    for doublings in itertools.count():
        scale = 2.0**doublings
        shift = np.round(middle / scale - (low + high) / 2)
        fitted = xy / scale - shift
        if ((fitted >= low) & (fitted <= high)).all():
            break
    logger.warning("To hold this route the room is scaled by %g and shifted by %s m", scale, shift * scale)
    return scale, shift
