"""What given poses say about the cameras of a bundle."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from spikeplace.core.poses import wrapped
from spikeplace.mapping.geometry.bundle import LENS
from spikeplace.runtime.geometry.projection import CAMERA

OFFSET, ATTITUDE, CLOCK = slice(LENS, LENS + 2), slice(LENS + 2, LENS + 5), LENS + 5
"""Shared values after the lens: where the camera is from the body, along and left of the way that it looks;
its usual yaw, pitch and roll on the body; and for each trip the seconds to add when looking up a pose."""
SWAY = np.radians(1.5)  # of pitch and roll while driving
RATE_S = 0.05
TIGHTEST = 0.03  # of the first noise assumed for the poses

PoseTable = Callable[[np.ndarray], np.ndarray]
"""From each view's shift in seconds to the body's x, y and yaw [views, 3]."""


def camera_over(body: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """The cameras [views, CAMERA] of a body that does not sway."""
    yaw = body[:, 2] + shared[ATTITUDE][0]
    offset = complex(*shared[OFFSET]) * np.exp(1j * yaw)
    tilt = np.broadcast_to(shared[ATTITUDE][1:], (len(body), 2))
    return np.column_stack([body[:, 0] + offset.real, body[:, 1] + offset.imag, yaw, tilt])


def body_under(cameras: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """The body's x, y and yaw [views, 3]."""
    offset = complex(*shared[OFFSET]) * np.exp(1j * cameras[:, 2])
    yaw = wrapped(cameras[:, 2] - shared[ATTITUDE][0])
    return np.column_stack([cameras[:, 0] - offset.real, cameras[:, 1] - offset.imag, yaw])


class PosePrior:
    """Each camera is where the poses put it, to within their noise, and the shared values are near a guess.

    The noise starts at `noise` (metres and radians), and follows the residuals from step to step: motion
    capture ends up ruling the cameras, while the tracks smooth what SLAM or GNSS gave.
    """

    def __init__(
        self, poses: PoseTable, trip: np.ndarray, noise: np.ndarray, guess: np.ndarray, doubt: np.ndarray
    ) -> None:
        self.noise, self._least, self._steps = noise, TIGHTEST * noise, 0
        self._poses, self._trip, self._guess, self._doubt = poses, trip, guess, doubt

    def __call__(self, cameras: np.ndarray, shared: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
        shift_s = shared[CLOCK + self._trip]
        error = body_under(cameras, shared) - self._poses(shift_s)
        rate = self._poses(shift_s + RATE_S) - self._poses(shift_s - RATE_S)
        error[:, 2], rate[:, 2] = wrapped(error[:, 2]), wrapped(rate[:, 2])
        self._steps += 1
        if self._steps > 2:
            usual = 1.48 * np.array([np.median(np.abs(error[:, :2])), np.median(np.abs(error[:, 2]))])
            self.noise = np.maximum(2 * usual, self._least)
        deviation = np.r_[self.noise[[0, 0, 1]], SWAY, SWAY]
        error = np.column_stack([error, cameras[:, 3:] - shared[ATTITUDE][1:]])
        weight = 1 / np.hypot(deviation, error / 3)  # outliers count for little

        views, size = np.arange(len(cameras)), cameras.size
        x, y, yaw, pitch, roll = (CAMERA * views + i for i in range(CAMERA))
        facing = np.exp(1j * cameras[:, 2])
        swing = -1j * complex(*shared[OFFSET]) * facing
        offset, attitude, clock = size + OFFSET.start, size + ATTITUDE.start, size + CLOCK + self._trip
        terms = [
            *((row, row, 1) for row in (x, y, yaw, pitch, roll)),
            *((row, attitude + i, -1) for i, row in enumerate((yaw, pitch, roll))),
            *((row, clock, -rate[:, i] / (2 * RATE_S)) for i, row in enumerate((x, y, yaw))),
            *((x, yaw, swing.real), (x, offset, -facing.real), (x, offset + 1, facing.imag)),
            *((y, yaw, swing.imag), (y, offset, -facing.imag), (y, offset + 1, -facing.real)),
            (own := size + np.arange(len(shared)), own, 1),
        ]
        weights = np.r_[weight.ravel(), 1 / self._doubt]
        return weights * np.r_[error.ravel(), shared - self._guess], jacobian(terms, weights)


def jacobian(terms: list[tuple], weights: np.ndarray) -> sparse.csr_array:
    """From (rows, columns, derivatives), each an array or one number for all, and a weight for each row."""
    rows, columns, values = map(
        np.concatenate, zip(*(np.broadcast_arrays(*term) for term in terms), strict=True)
    )
    return sparse.csr_array((values * weights[rows], (rows, columns)))
