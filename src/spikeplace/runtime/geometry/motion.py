"""Predicting the camera's next step, from odometry where it can be trusted and else from the last steps.

A step is (forward, left, turn) in the frame of the way that the camera looks.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np

from spikeplace.core.geometry import Fit
from spikeplace.core.lens import Mount
from spikeplace.runtime.odometry import Motion

SMOOTHING = 0.6  # the newest step's share of the speed
SLIP = 0.03  # of each distance and turn that the wheels report
DRIFT_RAD_S = np.radians(0.3)
TURN_CHANGE_RAD_S = 0.35  # how much the turn rate may change between two samples
STILL = 0.03  # of the usual speed, and radians a second
DISTRUST = 0.6  # wheels whose errors are this share of the steps are not used


class Step(NamedTuple):
    by: np.ndarray
    deviations: np.ndarray  # metres and radians
    by_wheels: bool = False
    still: bool = False  # the wheels stand, as nearly as they can tell


def stepped(camera: np.ndarray, step: np.ndarray) -> np.ndarray:
    shift = complex(step[0], step[1]) * cmath.exp(1j * camera[2])
    return camera + np.array([shift.real, shift.imag, step[2], 0.0, 0.0])


def step_between(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    shift = complex(*(after[:2] - before[:2])) * cmath.exp(-1j * before[2])
    return np.array([shift.real, shift.imag, math.remainder(after[2] - before[2], math.tau)])


class Wheels:
    """Odometry as steps of the camera, with its faults learnt from the steps that the landmarks measure.

    measured step = wheels' step + lag x change of rate + (scale x forward, 0, scale x turn + drift x time)

    The lag is the offset between the clocks. The four unknowns are a Kalman filter's state.
    """

    def __init__(self, fit: Fit, mount: Mount) -> None:
        self._speed_m_s = fit.speed_m_s
        self._heading = cmath.exp(1j * (fit.travel - mount.yaw))  # the wheels' forward, as the camera has it
        self._offset = complex(mount.forward_m, mount.left_m) * cmath.exp(-1j * mount.yaw)
        # The lag in seconds, the scales of distances and of turns, and the drift in radians a second.
        self._faults = np.zeros(4)
        self._covariance = np.diag(np.array([0.05, SLIP, SLIP, DRIFT_RAD_S]) ** 2)
        self._rate, self._slopes, self._step = np.zeros(3), np.zeros((3, 4)), np.zeros(3)
        self._error, self._size = 0.0, 0.0  # recent means, in usual steps

    @property
    def trusted(self) -> bool:
        return self._error <= DISTRUST * self._size + 0.05

    def onward(self, rate: np.ndarray) -> float:
        """Negative if the camera's rate is clearly that of a robot backing up."""
        return (complex(rate[0], rate[1]) / self._heading).real + STILL * self._speed_m_s

    def step(self, motion: Motion, period_s: float, still: bool) -> np.ndarray:
        """Of a motion that has a turn."""
        shift = complex(motion.forward_m, motion.left_m) * self._heading
        shift += self._offset * (cmath.exp(1j * motion.turn_rad) - 1)
        step = np.array([shift.real, shift.imag, motion.turn_rad])
        change, self._rate = step / period_s - self._rate, step / period_s
        self._slopes[:, 0], self._slopes[:2, 1], self._slopes[2, 2:] = change, step[:2], (step[2], period_s)
        self._step = step if still else step + self._slopes @ self._faults
        return self._step

    def learn(self, measured: np.ndarray, period_s: float) -> None:
        """Take what the landmarks made of the last step."""
        usual = np.array([self._speed_m_s, self._speed_m_s, 0.5]) * period_s
        error = measured - self._step
        self._error += 0.1 * (min(float(np.abs(error / usual).max()), 3.0) - self._error)
        self._size += 0.1 * (float(np.abs(measured / usual).max()) - self._size)
        if self._step.any() and np.abs(error / usual).max() < 1:
            shared = self._covariance @ self._slopes.T
            gain = shared @ np.linalg.inv(self._slopes @ shared + np.diag((usual * (0.2, 0.2, 0.06)) ** 2))
            self._faults, self._covariance = self._faults + gain @ error, self._covariance - gain @ shared.T


class Predictor:
    """Each sample's step. `rate` is the step in one second, as lately measured."""

    def __init__(self, fit: Fit, mount: Mount) -> None:
        self.wheels, self.rate, self._speed_m_s = Wheels(fit, mount), np.zeros(3), fit.speed_m_s
        self._has_wheels = self._fresh = False  # the last step had odometry, and was measured

    def predict(self, motion: Motion | None, period_s: float, bend: float) -> Step:
        """Odometry without yaw is taken to follow the taught route, which bends by `bend` radians a metre."""
        speed_m_s = max(self._speed_m_s, math.hypot(self.rate[0], self.rate[1]))
        unknown = np.array([speed_m_s / 2, TURN_CHANGE_RAD_S]) * period_s
        self._has_wheels = motion is not None
        if motion is None:
            return Step(self.rate * period_s, unknown)
        has_turn, distance_m = not math.isnan(motion.turn_rad), motion.distance_m
        pace = distance_m / (self._speed_m_s * period_s)
        still = pace < STILL and not abs(motion.turn_rad) > STILL * period_s
        if not has_turn:
            turn = 0.0 if still else self.rate[2] * period_s if self._fresh else bend * distance_m
            motion = Motion(distance_m, math.copysign(distance_m, self.wheels.onward(self.rate)), 0.0, turn)
        step = self.wheels.step(motion, period_s, still)
        if not self.wheels.trusted:
            return Step(self.rate * period_s, unknown)
        if not has_turn:
            return Step(step, unknown * (min(pace, 1), 1), by_wheels=True, still=still)
        turn_off = 0.0 if still else SLIP * abs(step[2]) + DRIFT_RAD_S * period_s
        return Step(step, np.array([SLIP * distance_m, turn_off]), by_wheels=True, still=still)

    def learn(self, measured: np.ndarray, period_s: float) -> None:
        self.rate += SMOOTHING * (measured / period_s - self.rate)
        self._fresh = True
        if self._has_wheels:
            self.wheels.learn(measured, period_s)

    def slow_down(self, share: float) -> None:
        """Nothing was measured, so the last speed is ever less likely to hold."""
        self.rate, self._fresh = self.rate * share, False
