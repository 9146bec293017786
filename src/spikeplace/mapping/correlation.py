"""How well a camera's event rate follows the robot's speed and turn rate, at every offset of their clocks."""

from typing import NamedTuple

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from spikeplace.core.poses import Poses
from spikeplace.io.poses.faults import jumps

STEP_S = 0.01
SMOOTH_S = 0.1
TREND_S = 1.5  # slower changes of the rate come from the scene's texture, not from motion
TURN_SHARES = (0.0, 0.3, 0.6, 0.9)  # how turning weighs against driving depends on how far the walls are
PEAK_S = 1.0  # matches closer together than this are one
MIN_OVERLAP = 0.3  # of the shorter of the two


class Matches(NamedTuple):
    """One entry for each offset tried."""

    offset_s: np.ndarray
    correlation: np.ndarray
    evidence: np.ndarray  # -log(1 - correlation^2), times the seconds of varied motion in the overlap

    def peaks(self) -> np.ndarray:
        """Indices of the separate matches, best first."""
        tops = np.flatnonzero(
            self.evidence == maximum_filter1d(self.evidence, 2 * round(PEAK_S / STEP_S) + 1)
        )
        return tops[np.argsort(-self.evidence[tops], kind="stable")]


def match(t: np.ndarray, counts: np.ndarray, poses: Poses) -> Matches:
    """Compare the numbers of events around the times `t` with the motion of the poses."""
    rate = _detail(np.sqrt(np.interp(np.arange(t[0], t[-1] + STEP_S / 2, STEP_S), t, counts)))
    pose_t = poses.t[0] + STEP_S * np.arange(round(poses.duration_s / STEP_S) + 1)
    tracked = poses.covers(pose_t).astype(float)
    speed, turn = _motion(poses, pose_t)
    lags = np.arange(1 - len(pose_t), len(rate))
    size = next_fast_len(len(lags), real=True)

    def overlap_sums(of_events: np.ndarray, of_poses: np.ndarray) -> np.ndarray:
        return irfft(rfft(of_events, size) * rfft(of_poses[::-1], size), size)[: len(lags)]

    recorded = np.ones(len(rate))
    enough = overlap_sums(recorded, tracked) >= MIN_OVERLAP * min(len(rate), tracked.sum())
    rate_power = overlap_sums(rate**2, tracked).clip(min=1e-6)
    best = Matches(t[0] - pose_t[0] + STEP_S * lags, np.zeros(len(lags)), np.zeros(len(lags)))
    for share in TURN_SHARES:
        motion = _detail(np.sqrt(np.hypot((1 - share) * speed, share * turn))) * tracked
        power = overlap_sums(recorded, motion**2).clip(min=1e-6)
        correlation = (overlap_sums(rate, motion) / np.sqrt(rate_power * power) * enough).clip(0, 0.99)
        # One sharp start in a long standstill fits any other start, so it counts for little.
        varied_s = STEP_S * power**2 / overlap_sums(recorded, motion**4).clip(min=1e-6)
        evidence = -np.log1p(-(correlation**2)) * varied_s
        better = evidence > best.evidence
        best.correlation[better], best.evidence[better] = correlation[better], evidence[better]
    return best


def _motion(poses: Poses, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Speed and turn rate, each relative to its usual size."""
    sigma = max(SMOOTH_S, poses.period_s / 2) / STEP_S
    jumped = [jump.row for jump in jumps(poses)]

    def change(values: np.ndarray, widen: float = 1.0) -> np.ndarray:
        steps = np.diff(values, prepend=values[0])
        steps[jumped] = 0  # a reset is no motion, and would outweigh all that is
        even = np.interp(t, poses.t, np.cumsum(steps))
        return gaussian_filter1d(np.gradient(even), min(widen * sigma, 1000), mode="nearest")

    place = poses.xy @ [1, 1j]
    if poses.yaw is None:  # from the bend of the path, which means nothing at a standstill
        velocity = change(place, 2.0)
        speed_squared = abs(velocity) ** 2
        turn = (np.gradient(velocity) * velocity.conj()).imag / (
            speed_squared + 0.05 * speed_squared.mean() + 1e-30
        )
    else:
        turn = change(np.unwrap(poses.yaw))
    speed, turn = (
        abs(values) / (np.sqrt(np.mean(abs(values) ** 2)) + 1e-9) for values in (change(place), turn)
    )
    return speed, turn


def _detail(signal: np.ndarray) -> np.ndarray:
    """The changes between SMOOTH_S and TREND_S, relative to the signal's mean."""
    smooth, trend = (gaussian_filter1d(signal, width_s / STEP_S) for width_s in (SMOOTH_S / 2, TREND_S))
    return (smooth - trend) / (signal.mean() + 1e-9)
