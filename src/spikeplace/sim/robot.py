"""A simulated robot that a controller drives, one step at a time."""

import cmath
import math

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.sim.building import CONTACT_M, Building
from spikeplace.sim.conditions import Conditions
from spikeplace.sim.optics import camera_position, true_mount
from spikeplace.sim.rig import Reading, Rig
from spikeplace.sim.route import STEP_S, SWAY, TURN_ARM_M, VIBRATION, shaking, smooth_noise
from spikeplace.sim.scene import build_scene
from spikeplace.sim.wheels import Pose, drift_rad

SHAKE_STEPS = 60_000  # after which the pattern of the shaking runs backwards


class Robot:
    """Stands at rest at (x, y) in the room's coordinates, which are those of generated routes.

    The wheels reach a commanded speed with the time constant `lag_s`. They believe that they do as told,
    so `conditions.wheel_error` and `drift_deg_s` bend the true motion, and not the odometry. Conditions
    that describe a route have no effect.
    """

    def __init__(self, conditions: Conditions, x: float, y: float, yaw: float, lag_s: float = 0.0) -> None:
        if not lag_s >= 0:
            raise SpikeplaceError(f"lag_s is {lag_s}: give a number of seconds, 0 or more")
        self.pose = Pose(0.0, float(x), float(y), float(yaw))  # the truth
        self.covered = False  # set it to cover the lens
        self.blocked = False  # whether the last step ran into something, and so went nowhere
        self.mount = true_mount(conditions)
        self._conditions, self._building = conditions, Building(build_scene(conditions))
        if not (math.isfinite(x + y + yaw) and self._is_free(self.pose)):
            raise SpikeplaceError(f"({x:g}, {y:g}, {yaw:g}) is not a free spot in the room: give another")
        self._response = -math.expm1(-STEP_S / lag_s) if lag_s else 1.0
        self._speed = self._turn = self._shaken_m_s = 0.0
        self._steps = 0
        rng = np.random.default_rng([conditions.seed, conditions.world, 1])

        def shake(degrees: float, smooth_s: float) -> np.ndarray:
            return np.radians(degrees) * smooth_noise(rng, SHAKE_STEPS, smooth_s / STEP_S)

        shakes = np.column_stack([sway + shake(*VIBRATION) for sway in (0, shake(*SWAY), shake(*SWAY))])
        self._shakes = np.concatenate([shakes, shakes[::-1]])
        self._rig = Rig(rng, conditions, self._building, self.pose, np.array([self.pose.yaw, 0, 0]))
        self.lens = self._rig.lens

    def step(self, speed: float, turn: float) -> Reading:
        """Drive for 10 ms, told to go at `speed` m/s and to turn left at `turn` rad/s."""
        if not math.isfinite(speed + turn):
            raise SpikeplaceError(f"speed is {speed} and turn is {turn}: give finite numbers")
        self._speed += self._response * (speed - self._speed)
        self._turn += self._response * (turn - self._turn)
        self._steps += 1
        move_m, turn_rad = self._speed * STEP_S / (1 + self._conditions.wheel_error), self._turn * STEP_S
        turn_rad -= drift_rad(self._conditions, move_m, turn_rad)
        _, x, y, yaw = self.pose
        t, move = self._steps * STEP_S, move_m * cmath.exp(1j * (yaw + turn_rad / 2))
        pose = Pose(t, x + move.real, y + move.imag, math.remainder(yaw + turn_rad, math.tau))
        self.blocked = not self._is_free(pose)
        self.pose = self.pose._replace(t=t) if self.blocked else pose

        pace_m_s = 0 if self.blocked else (abs(move_m) + TURN_ARM_M * abs(turn_rad)) / STEP_S
        self._shaken_m_s += STEP_S / 0.1 * (pace_m_s - self._shaken_m_s)
        attitude = shaking(self._shaken_m_s) * self._shakes[self._steps % len(self._shakes)]
        attitude[0] += self.pose.yaw
        return self._rig.step(self.pose, attitude, self.covered)

    def frame(self) -> np.ndarray:
        """An 8-bit grey picture [height, width] of this moment."""
        return self._rig.frame()

    def _is_free(self, pose: Pose) -> bool:
        body = complex(pose.x, pose.y)
        points = np.array([body, camera_position(self.mount, body, pose.yaw)])
        return bool(self._building.clearance_m(points).min() >= CONTACT_M)
