"""From conditions and a route to the building and the robot's every pose in it."""

from typing import NamedTuple

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.poses import Poses
from spikeplace.sim.building import CONTACT_M, Building
from spikeplace.sim.conditions import Conditions
from spikeplace.sim.detours import interrupt, weave
from spikeplace.sim.optics import camera_position, true_mount
from spikeplace.sim.route import drive, plan


class Journey(NamedTuple):
    building: Building
    poses: Poses  # one for every step, with yaw
    attitude: np.ndarray  # [n, 3] yaw, pitch and roll with the shaking


def journey(rng: np.random.Generator, conditions: Conditions, route: Poses | None) -> Journey:
    """The building is fitted to the route itself, so that no detour from it changes the building."""
    line = plan(rng, conditions, route)
    building = Building.around(line.xy, conditions)
    detours_rng = np.random.default_rng([conditions.seed, conditions.world, 3])
    path = weave(detours_rng, line, conditions, building).facing_forward()
    poses, attitude = drive(rng, interrupt(detours_rng, path, conditions), wobble=line.yaw is None)
    if conditions.forward_m or conditions.left_m:
        camera = camera_position(true_mount(conditions), poses.xy @ [1, 1j], poses.yaw_at(poses.t))
        if (hit := building.clearance_m(camera) < CONTACT_M).any():
            raise SpikeplaceError(
                f"{line.source}: the camera would hit something after {poses.t[hit][0]:.1f} s; "
                "mount it nearer to the robot's middle"
            )
    return Journey(building, poses, attitude)
