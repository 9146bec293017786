"""A camera and wheels in a building: what a robot senses as it goes from pose to pose."""

import cmath
from typing import NamedTuple

import numpy as np

from spikeplace.sim.building import Building
from spikeplace.sim.camera import DIM, NORMAL, Camera
from spikeplace.sim.conditions import Conditions
from spikeplace.sim.optics import camera_position, true_lens, true_mount
from spikeplace.sim.people import Person
from spikeplace.sim.render import Renderer
from spikeplace.sim.wheels import Pose, Wheels

COVER = -1.5  # the log intensity behind a covered lens


class Reading(NamedTuple):
    """The outcome of one step."""

    events: np.ndarray  # of the step, sorted by time
    odometry: Pose  # at its end, in the wheels' own frame
    pose: Pose  # the truth


class Rig:
    """Starts at the pose `start`. An `attitude` is the body's yaw, pitch and roll as it shakes."""

    def __init__(
        self,
        rng: np.random.Generator,
        conditions: Conditions,
        building: Building,
        start: Pose,
        attitude: np.ndarray,
    ) -> None:
        self.lens, self.mount = true_lens(conditions), true_mount(conditions)
        self._building = building
        people_rng, wheels_rng = np.random.default_rng([conditions.seed, conditions.world, 2]).spawn(2)
        camera = self._camera_at(start)
        self.people = [Person(own, building.scene, camera) for own in people_rng.spawn(conditions.people)]
        moving = [face for person in self.people for face in person.faces]
        self._renderer = Renderer(building.scene, self.lens, self.mount, moving)
        self._picture = self._look(start, attitude)
        self._camera = Camera(rng, self._picture, DIM if conditions.dim else NORMAL, conditions.flicker)
        self.wheels = Wheels(wheels_rng, conditions, start)

    def step(self, pose: Pose, attitude: np.ndarray, covered: bool = False) -> Reading:
        """Move to where the robot is one step later."""
        self._picture = self._look(pose, attitude)
        if covered:
            self._picture.fill(COVER)
        return Reading(self._camera.events(self._picture), self.wheels.follow(pose), pose)

    def frame(self) -> np.ndarray:
        """An 8-bit grey picture of this moment."""
        return self._camera.frame(self._picture)

    def _camera_at(self, pose: Pose) -> complex:
        return self._building.to_room(camera_position(self.mount, complex(pose.x, pose.y), pose.yaw))

    def _look(self, pose: Pose, attitude: np.ndarray) -> np.ndarray:
        camera = self._camera_at(pose)
        if self.people:
            facing = cmath.exp(1j * (pose.yaw + self.mount.yaw))
            self._renderer.move(np.concatenate([person.step(camera, facing) for person in self.people]))
        return self._renderer.render(camera.real, camera.imag, *attitude)
