"""Smoothing positions that scatter too much for a bundle to start from, as satellite fixes do."""

from dataclasses import replace

import numpy as np

from spikeplace.core.poses import Poses

HEADING_NOISE = 0.05  # radians, that the direction of travel may be left with
MIN_WIDTH_S = 0.25  # the direction of travel is taken over this long in any case
MIN_ROWS = 10


def smoothed(poses: Poses) -> Poses:
    """Over a width w, which leaves a speed with the variance scatter^2 x period / (7 w^3)."""
    if len(poses.t) < MIN_ROWS:
        return poses
    scatter_m = 1.48 * np.median(np.abs(np.diff(poses.xy, 4, axis=0))) / 70**0.5
    seconds = poses.at(np.arange(poses.t[0], poses.t[-1] + 2, 2))
    speed_m_s = np.quantile(np.hypot(*np.diff(seconds[:, :2], axis=0).T), 0.75) / 2 + 1e-9
    width_s = (poses.period_s * (scatter_m / (HEADING_NOISE * speed_m_s)) ** 2 / 7) ** (1 / 3)
    if width_s < max(MIN_WIDTH_S, poses.period_s):
        return poses
    from scipy.interpolate import make_smoothing_spline

    t, stiffness = poses.t - poses.t[0], width_s**4 / poses.period_s
    axes = [make_smoothing_spline(t, axis, lam=stiffness)(t) for axis in (poses.xy - poses.xy[0]).T]
    return replace(poses, xy=poses.xy[0] + np.column_stack(axes))
