"""What given poses, or odometry, say about the cameras of a bundle."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from spikeplace.core.poses import wrapped
from spikeplace.mapping.geometry.points import LENS
from spikeplace.mapping.geometry.steps import Term, between, jacobian, step_terms
from spikeplace.runtime.geometry.projection import CAMERA

OFFSET, ATTITUDE, TRIPS = slice(LENS, LENS + 2), slice(LENS + 2, LENS + 5), LENS + 5
"""Shared values after the lens: where the camera is from the body, along and left of the way that it looks;
its usual yaw, pitch and roll on the body; and then three faults for each trip."""
CLOCK, TURN_SCALE, DRIFT = range(3)
"""Seconds to add when looking up a pose, and what the wheels' turns lack: a share, and radians a second."""
FAULT_DOUBTS = (0.05, 0.05, np.radians(0.5))
SWAY = np.radians(1.5)  # of pitch and roll while driving
RATE_S = 0.05
TIGHTEST = 0.03  # of the first noise assumed for the poses

PoseTable = Callable[[np.ndarray], np.ndarray]
"""From each view's shift in seconds to the body's x, y and yaw [views, 3]."""


def fixed(body: np.ndarray) -> PoseTable:
    """Poses that were found from the views themselves, and so are on their clock."""
    return lambda shift_s: body


def camera_over(body: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """The cameras [views, CAMERA] of a body that does not sway."""
    yaw = body[:, 2] + shared[ATTITUDE][0]
    offset = complex(*shared[OFFSET]) * np.exp(1j * yaw)
    tilt = np.broadcast_to(shared[ATTITUDE][1:], (len(body), 2))
    return np.column_stack([body[:, 0] + offset.real, body[:, 1] + offset.imag, yaw, tilt])


def body_under(cameras: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """The body's x, y and yaw [views, 3]."""
    offset = complex(*shared[OFFSET]) * np.exp(1j * cameras[:, 2])
    # A body that leans sideways swings a tilted camera's yaw as well as its roll.
    own_yaw, pitch, roll = shared[ATTITUDE]
    yaw = wrapped(cameras[:, 2] - own_yaw + np.sin(pitch) * (cameras[:, 4] - roll))
    return np.column_stack([cameras[:, 0] - offset.real, cameras[:, 1] - offset.imag, yaw])


def faults_of(shared: np.ndarray) -> np.ndarray:
    """[trips, 3]"""
    return shared[TRIPS:].reshape(-1, len(FAULT_DOUBTS))


class PosePrior:
    """Each camera is where the poses put it, to within their noise, and the shared values are near a guess.

    The noise starts at `noise` (metres and radians), and follows the residuals from step to step: motion
    capture ends up ruling the cameras, while the tracks smooth what SLAM or GNSS gave.
    """

    def __init__(
        self, poses: PoseTable, trip: np.ndarray, noise: np.ndarray, guess: np.ndarray, doubt: np.ndarray
    ) -> None:
        self.noise, self.least, self._steps = noise, TIGHTEST * noise, 0
        self._poses, self._trip, self._guess, self._doubt = poses, trip, guess, doubt

    def __call__(self, cameras: np.ndarray, shared: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
        size, faults = cameras.size, faults_of(shared)[self._trip]
        rows, first_fault = CAMERA * np.arange(len(cameras)), size + TRIPS + len(FAULT_DOUBTS) * self._trip
        error, terms = self._compare(body_under(cameras, shared), faults, rows, first_fault)
        self._steps += 1
        if self._steps > 2:
            usual = 1.48 * np.array([np.median(np.abs(error[:, :2])), np.median(np.abs(error[:, 2]))])
            self.noise = np.maximum(2 * usual, self.least)
        deviation = np.r_[self.noise[[0, 0, 1]], SWAY, SWAY]
        error = np.column_stack([error, cameras[:, 3:] - shared[ATTITUDE][1:]])
        weight = 1 / np.hypot(deviation, error / 3)  # outliers count for little
        weights, own = np.r_[weight.ravel(), 1 / self._doubt], size + np.arange(len(shared))
        terms += [(rows + 3, rows + 3, 1), (rows + 4, rows + 4, 1), (own, own, 1)]
        by_body = jacobian(terms, weights, len(weights))
        return weights * np.r_[error.ravel(), shared - self._guess], by_body @ _body_slopes(cameras, shared)

    def _compare(
        self, body: np.ndarray, faults: np.ndarray, rows: np.ndarray, first_fault: np.ndarray
    ) -> tuple[np.ndarray, list[Term]]:
        """Each view's error [views, 3], and its derivatives by the body's poses and the faults."""
        early, given, late = (self._poses(faults[:, CLOCK] + s) for s in (-RATE_S, 0, RATE_S))
        clock = first_fault + CLOCK
        terms: list[Term] = [(rows + i, rows + i, 1) for i in range(3)]
        terms += [(rows + i, clock, rate / (2 * RATE_S)) for i, rate in enumerate(_less(early, late).T)]
        return _less(body, given), terms


class StepPrior(PosePrior):
    """Each camera moved on from the last as the odometry says, once the trip's faults are taken out.

    A trip's first camera stays where the odometry has it. `moving_s` is each view's time since the last.
    """

    def __init__(
        self, poses: PoseTable, trip: np.ndarray, noise: np.ndarray, guess: np.ndarray, doubt: np.ndarray,
        moving_s: np.ndarray,
    ) -> None:  # fmt: skip
        super().__init__(poses, trip, noise, guess, doubt)
        self._later = np.flatnonzero(np.diff(trip) == 0) + 1
        self._first, self._moving_s = np.unique(trip, return_index=True)[1], moving_s[self._later]

    def _compare(
        self, body: np.ndarray, faults: np.ndarray, rows: np.ndarray, first_fault: np.ndarray
    ) -> tuple[np.ndarray, list[Term]]:
        first, later = self._first, self._later
        tables = [self._poses(faults[:, CLOCK] + s) for s in (-RATE_S, 0, RATE_S)]
        early, given, late, steps = (between(poses[later - 1], poses[later]) for poses in (*tables, body))
        error = _less(body, tables[1])
        error[later] = _less(steps, given)
        error[later, 2] -= faults[later, TURN_SCALE] * given[:, 2] + faults[later, DRIFT] * self._moving_s
        own, fault = rows[later], first_fault[later]
        terms = step_terms(own, own - CAMERA, own, steps, np.exp(-1j * body[later - 1, 2]))
        terms += [
            (own + i, fault + CLOCK, rate / (2 * RATE_S)) for i, rate in enumerate(_less(early, late).T)
        ]
        terms += [(own + 2, fault + TURN_SCALE, -given[:, 2]), (own + 2, fault + DRIFT, -self._moving_s)]
        return error, terms + [(rows[first] + i, rows[first] + i, 1) for i in range(3)]


def _less(poses: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.column_stack([poses[:, :2] - others[:, :2], wrapped(poses[:, 2] - others[:, 2])])


def _body_slopes(cameras: np.ndarray, shared: np.ndarray) -> sparse.csr_array:
    """The derivatives of the body's poses and the shared values, by the cameras and the shared values."""
    size, every = cameras.size, np.arange(cameras.size + len(shared))
    x, y, yaw, pitch, roll = every[:size].reshape(-1, CAMERA).T
    facing = np.exp(1j * cameras[:, 2])
    swing = -1j * complex(*shared[OFFSET]) * facing
    offset, attitude, lean = size + OFFSET.start, size + ATTITUDE.start, np.sin(shared[ATTITUDE][1])
    terms: list[Term] = [
        (every, every, 1),
        *((yaw, roll, lean), (yaw, attitude + 2, -lean)),
        *((row, attitude + i, -1) for i, row in enumerate((yaw, pitch, roll))),
        *((x, yaw, swing.real), (x, offset, -facing.real), (x, offset + 1, facing.imag)),
        *((y, yaw, swing.imag), (y, offset, -facing.imag), (y, offset + 1, -facing.real)),
    ]
    return jacobian(terms, np.ones(len(every)), len(every))
