"""Sharpening the ranges of a keyframe's landmarks in views that are farther off than their tracks reach."""

from collections.abc import Iterable

import numpy as np

from spikeplace.runtime.geometry.patches import Canvas, are_seen, matches_near, search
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
        x, y, score, xx, xy, yy = matches_near(*search(image, landmarks.patches, pixels), pixels, 2).T
        (ex, ey), (dx, dy) = (x - pixels[:, 0], y - pixels[:, 1]), slopes[:, :, CAMERA].T
        seen = are_seen(image, pixels)
        weight = (seen & (score > MIN_SCORE)) / NOISE**2
        pull = weight * (dx * (xx * ex + xy * ey) + dy * (xy * ex + yy * ey))
        stiffness = weight * (xx * dx * dx + 2 * xy * dx * dy + yy * dy * dy)
        error2 = weight * (xx * ex * ex + 2 * xy * ex * ey + yy * ey * ey)
        inlier = 1 / (1 + np.maximum(error2 - pull**2 / (stiffness + 1 / variance), 0)) ** 2
        variance = 1 / (1 / variance + inlier * stiffness)
        rays[:, 3] += variance * inlier * pull
        agreed += (weight > 0) * inlier * score**2
        shown += seen
    rays[:, 3], rays[:, 4] = rays[:, 3].clip(min=0), np.sqrt(variance)
    return rays, agreed / shown
