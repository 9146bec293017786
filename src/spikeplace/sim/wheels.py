"""Wheel odometry: the robot's true motion, added up with a scale error, a drift and noise."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from spikeplace.sim.conditions import Conditions
from spikeplace.sim.route import STEP_S

# Standard deviations, which grow with the square root of the distance and of the angle.
NOISE_M = 0.003  # after a metre
NOISE_RAD = 0.002  # after a metre, or a radian
CREEP = 0.03 * STEP_S  # metres and radians in a step; less is the jitter of a robot at rest


class Pose(NamedTuple):
    t: float  # seconds
    x: float  # metres
    y: float
    yaw: float  # radians from -pi to pi, anticlockwise from +x


def drift_rad(conditions: Conditions, move_m: float, turn_rad: float) -> float:
    """What the odometry's heading gains on the truth in a step with this motion."""
    return math.radians(conditions.drift_deg_s) * STEP_S * (abs(move_m) + abs(turn_rad) > CREEP)


class Wheels:
    """Their frame starts at zero, wherever the robot does."""

    def __init__(self, rng: np.random.Generator, conditions: Conditions, start: Pose) -> None:
        self._rng, self._conditions, self._last = rng, conditions, start
        self.reading = Pose(start.t, 0.0, 0.0, 0.0)

    def follow(self, pose: Pose) -> Pose:
        """The reading once the robot has got to its true `pose`, one step after the last."""
        last, (_, x, y, yaw) = self._last, self.reading
        move = complex(pose.x - last.x, pose.y - last.y) * cmath.exp(-1j * last.yaw)
        turn = math.remainder(pose.yaw - last.yaw, math.tau)
        drift = drift_rad(self._conditions, abs(move), turn)
        turn += self._rng.normal(drift, NOISE_RAD * math.sqrt(abs(move) + abs(turn)))
        move += self._rng.normal(0, NOISE_M * math.sqrt(abs(move)))
        move *= cmath.exp(1j * yaw) * (1 + self._conditions.wheel_error)
        self._last = pose
        self.reading = Pose(pose.t, x + move.real, y + move.imag, math.remainder(yaw + turn, math.tau))
        return self.reading
