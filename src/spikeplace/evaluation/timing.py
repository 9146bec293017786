"""Refining the clock offset of the true poses, where it had to be found from the motion.

The event rate gives that offset to within 20 to 50 ms. A robot drives a centimetre or more in that time,
which would be the larger part of a measured pose's error.
"""

import numpy as np

from spikeplace.core.poses import Poses, wrapped
from spikeplace.evaluation.trial import Trial

SHIFTS_S = np.arange(-100, 101) / 1000
MIN_FIXES, MAX_FIXES = 30, 3000
SHARE_FITTED = 0.9  # the worst errors are left out


def further_offset_s(trial: Trial, poses: Poses) -> float:
    """The seconds to add to the poses' times that bring them nearest to the trial's right fixes."""
    rows = np.flatnonzero(trial.errors <= trial.tolerance)
    if len(rows) < MIN_FIXES:
        return 0.0
    fixes = trial.fixes.take(rows[:: -(-len(rows) // MAX_FIXES)])
    truth = poses.at((fixes.t - SHIFTS_S[:, None]).ravel()).reshape(len(SHIFTS_S), -1, 3)
    offsets = (fixes.xy - truth[..., :2]) @ [1, 1j] * np.exp(-1j * truth[..., 2])  # ahead, and to the left
    cost = 2 * _log_spread(offsets)
    if poses.yaw is not None:
        cost += _log_spread(wrapped(fixes.yaw - truth[..., 2]))
    return float(SHIFTS_S[cost.argmin()])


def _log_spread(errors: np.ndarray) -> np.ndarray:
    """Of each row, about its mean: a constant error is the map's, and must not pass for a delay."""
    squares = np.sort(np.abs(errors - errors.mean(axis=1, keepdims=True)) ** 2, axis=1)
    return np.log(squares[:, : int(SHARE_FITTED * errors.shape[1])].mean(axis=1) + 1e-12)
