"""Sharpening the ranges of a keyframe's landmarks in views that are farther off than their tracks reach."""

from collections.abc import Iterable

import numpy as np

from spikeplace.runtime.geometry.patches import Canvas, are_seen, kernel, matches_near, search
from spikeplace.runtime.geometry.projection import CAMERA, Grid, Landmarks, project

NOISE = 0.5  # pixels, for a match of unit information
MIN_SCORE = 0.45
DOUBT = 2.0  # a track's range is trusted this many times less than the bundle says, as it is used again here


def sharpened(
    landmarks: Landmarks, grid: Grid, views: Iterable[tuple[np.ndarray, Canvas]]
) -> tuple[np.ndarray, np.ndarray]:
    """New rays, and how well each landmark matches where it should, from 0 to 1.

    `views` are cameras and their images, nearest first. Each updates every inverse range as a Kalman filter
    would, so that the next and farther view looks in the right spot.
    """
    rays = landmarks.rays.copy()
    variance, rays[:, 4] = (DOUBT * rays[:, 4].astype(float)) ** 2, 1
    agreed, shown = np.zeros(len(rays)), np.ones(len(rays))
    for camera, image in views:
        pixels, slopes = project(landmarks._replace(rays=rays), camera, grid)
        matches = matches_near(*search(image, landmarks.patches, pixels), pixels, 2)
        seen = are_seen(image, pixels)
        _update(rays, variance, agreed, pixels, slopes, matches, seen)
        shown += seen
    rays[:, 3], rays[:, 4] = rays[:, 3].clip(min=0), np.sqrt(variance)
    return rays, agreed / shown


@kernel
def _update(
    rays: np.ndarray, variance: np.ndarray, agreed: np.ndarray,
    pixels: np.ndarray, slopes: np.ndarray, matches: np.ndarray, seen: np.ndarray,
) -> None:  # fmt: skip
    """Change the first three by one view's matches. A match far from the line of ranges counts for little."""
    for i in range(len(rays)):
        x, y, score, xx, xy, yy = matches[i]
        if seen[i] and score > MIN_SCORE:
            ex, ey, dx, dy = x - pixels[i, 0], y - pixels[i, 1], slopes[i, 0, CAMERA], slopes[i, 1, CAMERA]
            pull = (dx * (xx * ex + xy * ey) + dy * (xy * ex + yy * ey)) / NOISE**2
            stiffness = (xx * dx * dx + 2 * xy * dx * dy + yy * dy * dy) / NOISE**2
            error2 = (xx * ex * ex + 2 * xy * ex * ey + yy * ey * ey) / NOISE**2
            inlier = 1 / (1 + max(error2 - pull**2 / (stiffness + 1 / variance[i]), 0)) ** 2
            variance[i] = 1 / (1 / variance[i] + inlier * stiffness)
            rays[i, 3] += variance[i] * inlier * pull
            agreed[i] += inlier * score**2
