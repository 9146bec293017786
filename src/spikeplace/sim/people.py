"""People who walk about the building, and like to cross in front of the robot.

Points on the floor are complex numbers, x + 1j * y.
"""

import numpy as np

from spikeplace.sim.route import STEP_S
from spikeplace.sim.scene import SQUARE, Face, Scene, upright_faces

WALK_M_S = (0.7, 1.3)
STRIDE_M = 1.3  # of both legs
SWING_M = 0.2  # of a leg, to the front and to the back
BODY_M = 0.25  # kept between a person's middle and the furniture
PERSONAL_M = 0.55  # and the camera
CROSSING_SHARE = 0.5  # of the walks aim to pass in front of the camera
AHEAD_M = (0.7, 2.5)
TURN_SHARE = 0.06  # of the way to a new heading, each step
CHOICES = 48

# Depth, width, offset to the left, bottom and top in metres, and the share of a leg's swing.
PARTS = (
    (0.15, 0.14, 0.1, 0.0, 0.9, 1),
    (0.15, 0.14, -0.1, 0.0, 0.9, -1),
    (0.24, 0.44, 0.0, 0.85, 1.5, 0),
    (0.19, 0.16, 0.0, 1.5, 1.74, 0),
)


class Person:
    """Walks in straight lines between free spots, and steps round the camera."""

    def __init__(self, rng: np.random.Generator, scene: Scene, camera: complex) -> None:
        self._rng, self._scene = rng, scene
        self.faces: list[Face] = []  # in the person's own frame
        for depth_m, width_m, left_m, bottom_m, top_m, _ in PARTS:
            corners = SQUARE * (depth_m, width_m) + (0, left_m)
            self.faces += upright_faces(rng, corners, bottom_m, top_m, patches_per_m2=30)
        self._ends = np.array([(face.start, face.end) for face in self.faces]) @ [1, 1j]
        self._swing_m = SWING_M * np.repeat([part[-1] for part in PARTS], len(SQUARE))[:, None]
        spots = self._spots()
        room_m = np.minimum(scene.clearance_m(spots), np.abs(spots - camera) - PERSONAL_M)
        self.position = self._goal = complex(spots[np.argmax(room_m)])
        self._speed_m_s, self._heading, self._walked_m = rng.uniform(*WALK_M_S), 0.0, 0.0
        self._steps_left = 0

    def step(self, camera: complex, facing: complex) -> np.ndarray:
        """Walk for one step. Returns the ends [faces, 2] of the faces in the room."""
        stride_m = self._speed_m_s * STEP_S
        if self._steps_left <= 0:
            crossing = self._rng.random() < CROSSING_SHARE
            via = camera + facing * self._rng.uniform(*AHEAD_M) if crossing else self._spots()[0]
            self._goal = self._next_goal(via)
            self._steps_left = int(abs(self._goal - self.position) / stride_m)
        self._steps_left -= 1
        way = np.exp(1j * np.angle(self._goal - self.position))
        self.position += stride_m * way
        if abs(away := self.position - camera) < PERSONAL_M:
            self.position = camera + PERSONAL_M * np.exp(1j * np.angle(away))
        self._heading += TURN_SHARE * np.angle(way * np.exp(-1j * self._heading))
        self._walked_m += stride_m
        ends = self._ends + self._swing_m * np.sin(2 * np.pi * self._walked_m / STRIDE_M)
        return self.position + ends * np.exp(1j * self._heading)

    def _spots(self) -> np.ndarray:
        return self._rng.uniform(self._scene.room.low, self._scene.room.high, (CHOICES, 2)) @ [1, 1j]

    def _next_goal(self, via: complex) -> complex:
        """The end of a free line: the longer the better, and the nearer that it passes to `via`."""
        lines = self.position + (self._spots()[:, None] - self.position) * np.linspace(0, 1, 80)
        clearance_m = self._scene.clearance_m(lines)
        free = np.logical_and.accumulate(clearance_m >= min(BODY_M, clearance_m[0, 0]), axis=1)
        goals = lines[np.arange(CHOICES), free.sum(axis=1) - 1]
        miss_m = np.where(free, np.abs(lines - via), np.inf).min(axis=1)
        return complex(goals[np.argmax(np.abs(goals - self.position).clip(max=3) - miss_m)])
