"""Measuring the camera's pose in one sample, from a guess that is nearly right."""

from typing import NamedTuple

import numpy as np

from spikeplace.runtime.geometry.patches import (
    LANES,
    ROWS,
    Canvas,
    are_seen,
    kernel,
    matches_near,
    search,
    votes,
)
from spikeplace.runtime.geometry.projection import CAMERA, Grid, Landmarks, locate, project

NOISE = 0.6  # pixels, for a match of unit information
RADII = (3, 1)  # pixels within which each round looks for peaks
MIN_SCORE = 0.35
MIN_IN_VIEW, SECTORS = 30, 6


class Measurement(NamedTuple):
    camera: np.ndarray
    information: np.ndarray  # [CAMERA, CAMERA], of the landmarks and the prior together
    misfit: float  # the mean squared residual of the matches that agree, in their own deviations
    zoom: float  # by what share the image is larger than the lens predicts
    supports: np.ndarray  # how much better each landmark in view matches at this pose than beside it
    azimuths: np.ndarray
    inverse_ranges: np.ndarray

    @property
    def in_view(self) -> int:
        return len(self.supports)

    @property
    def support(self) -> float:
        """About 0 by chance, and at most 1."""
        return float(self.supports.sum()) / max(self.in_view, MIN_IN_VIEW)

    def reaches_back(self) -> bool:
        """Whether the farthest fifth of the landmarks have their part in the support."""
        farthest = np.argsort(self.inverse_ranges)[: self.in_view // 5 + 1]
        return bool(self.supports[farthest].mean() > 0.4 * self.support)

    def breadth(self, width_rad: float) -> int:
        """In how many of SECTORS across a view the landmarks support the pose."""
        sector = ((self.azimuths / width_rad + 0.5) * SECTORS).astype(int).clip(0, SECTORS - 1)
        counts, sums = np.bincount(sector, minlength=SECTORS), np.bincount(sector, self.supports, SECTORS)
        return int(np.count_nonzero(sums > 0.3 * self.support * np.maximum(counts, self.in_view / 10)))


@kernel
def measure(
    image: Canvas, grid: Grid, nearby: Landmarks, guess: np.ndarray, prior: np.ndarray
) -> Measurement:
    """`prior` is the information [CAMERA, CAMERA] of the guess."""
    expected = locate(nearby, guess, grid)
    shown = are_seen(image, expected)
    landmarks = Landmarks(nearby.rays[shown], nearby.origins[shown], nearby.patches[shown])
    scores, corners = search(image, landmarks.patches, expected[shown])
    camera = guess.copy()
    _turn_to_consensus(votes(scores), grid.step, prior, camera)

    normal, misfit = np.zeros((CAMERA + 2, CAMERA + 2)), 0.0
    for radius in RADII:
        pixels, slopes = project(landmarks, camera, grid)
        matches = matches_near(scores, corners, pixels, radius)
        rows, step = _whitened(matches, slopes, pixels, grid), np.zeros(CAMERA)
        for scale in (2.0, 1.3, 1.0):
            misfit = _weigh(rows, step, scale * (radius + 1) / 2, normal)
            step = solve(
                normal[:CAMERA, :CAMERA] + prior, normal[:CAMERA, -1] + (prior * (guess - camera)).sum(axis=1)
            )
        camera += step

    free = normal[: CAMERA + 1, : CAMERA + 1].copy()  # as if the focal length were unknown too
    for i in range(CAMERA + 1):
        free[i, i] = free[i, i] * (1 + 1e-6) + (1 if i < CAMERA else 0.03**-2)
    zoom = solve(free, normal[: CAMERA + 1, -1].copy())[CAMERA]
    pixels = locate(landmarks, camera, grid)
    seen, information = are_seen(image, pixels), normal[:CAMERA, :CAMERA] + prior
    supports, azimuths = (
        _supports(image, scores, corners, pixels)[seen],
        (grid.column - pixels[seen, 0]) * grid.step,
    )
    return Measurement(camera, information, misfit, zoom, supports, azimuths, landmarks.rays[seen, 3])


@kernel
def _turn_to_consensus(tally: np.ndarray, step: float, prior: np.ndarray, camera: np.ndarray) -> None:
    """Yaw and pitch shift all landmarks alike, so their votes find both even after a sudden turn."""
    best, yaw, pitch = -1e9, 0.0, 0.0
    for row in range(1, ROWS - 1):
        usual = tally[row].mean()
        for column in range(1, LANES - 1):
            right, down = (column - LANES // 2) * step, (row - ROWS // 2) * step
            unlikely = prior[2, 2] * right**2 + prior[3, 3] * down**2
            value = (tally[row, column] - usual / 2) / (1 + 0.1 * np.log1p(unlikely))
            if value > best:
                best, yaw, pitch = value, right, down
    camera[2] += yaw
    camera[3] += pitch


@kernel
def _whitened(matches: np.ndarray, slopes: np.ndarray, pixels: np.ndarray, grid: Grid) -> np.ndarray:
    """[matches, 2, CAMERA + 2]: derivatives by the camera and the zoom, then the residual, in deviations."""
    rows, count = np.zeros((len(matches), 2, 8)), 0
    for i, (column, row, score, xx, xy, yy) in enumerate(matches):
        if score < MIN_SCORE:
            continue
        ex, ey = column - pixels[i, 0], row - pixels[i, 1]
        xx, xy, yy = xx / NOISE**2, xy / NOISE**2, yy / NOISE**2
        dx, dy = slopes[i, 0, CAMERA], slopes[i, 1, CAMERA]  # an unsure range blurs the match along (dx, dy)
        ux, uy = xx * dx + xy * dy, xy * dx + yy * dy
        share = 1 / (1 + ux * dx + uy * dy)
        xx, xy, yy = xx - share * ux * ux, xy - share * ux * uy, yy - share * uy * uy
        a = np.sqrt(max(xx, 1e-9))
        b, c = xy / a, np.sqrt(max(yy - (xy / a) ** 2, 0.0))
        for j in range(CAMERA):
            rows[count, 0, j], rows[count, 1, j] = (
                a * slopes[i, 0, j] + b * slopes[i, 1, j],
                c * slopes[i, 1, j],
            )
        right, down = pixels[i, 0] - grid.column, pixels[i, 1] - grid.row
        rows[count, 0, CAMERA], rows[count, 1, CAMERA] = a * right + b * down, c * down
        rows[count, 0, CAMERA + 1], rows[count, 1, CAMERA + 1] = a * ex + b * ey, c * ey
        count += 1
    return rows[:count]


@kernel
def _weigh(rows: np.ndarray, step: np.ndarray, width: float, normal: np.ndarray) -> float:
    """Fill the normal equations, with Geman-McClure weights for the residuals left after `step`."""
    sums, total, squares = np.zeros((CAMERA + 2, 8)), 1e-9, 0.0
    for i in range(len(rows)):
        first, second = rows[i, 0, CAMERA + 1], rows[i, 1, CAMERA + 1]
        for j in range(CAMERA):
            first, second = first - rows[i, 0, j] * step[j], second - rows[i, 1, j] * step[j]
        error2 = first * first + second * second
        weight = 1 / (1 + error2 / width**2) ** 2
        total, squares = total + weight, squares + weight * error2
        for j in range(CAMERA + 2):
            a, b = weight * rows[i, 0, j], weight * rows[i, 1, j]
            for k in range(8):
                sums[j, k] += a * rows[i, 0, k] + b * rows[i, 1, k]
    for j, k in np.ndindex(normal.shape):
        normal[j, k] = sums[j, k]
    return squares / total


@kernel
def _supports(image: Canvas, scores: np.ndarray, corners: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Each landmark's cubed score where it should be, less its mean at the other columns of its rows.

    Level edges match anywhere along their length, in any building, and so count for nothing.
    """
    supports = np.zeros(len(scores))
    for i, window in enumerate(scores):
        column, row = pixels[i, 0] - corners[i, 0], pixels[i, 1] - corners[i, 1]
        if not (0 <= column < LANES - 1 and 0 <= row < ROWS - 1):
            continue
        x, y = int(column), int(row)
        upper, lower, chance, seen = window[y], window[y + 1], np.float32(0), np.float32(1)
        for j in range(LANES - 1):
            best = max(upper[j], upper[j + 1], lower[j], lower[j + 1], np.float32(0))
            chance, seen = chance + best * best * best, seen + np.float32((upper[j] != 0) | (lower[j] != 0))
        supports[i] = max(upper[x], upper[x + 1], lower[x], lower[x + 1], 0.0) ** 3 - chance / seen
    return supports


@kernel
def solve(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Gaussian elimination of a small positive definite system, in place."""
    size = len(vector)
    for i in range(size):
        for j in range(size):
            if j != i:
                factor = matrix[j, i] / matrix[i, i]
                vector[j] -= factor * vector[i]
                for k in range(size):
                    matrix[j, k] -= factor * matrix[i, k]
    for i in range(size):
        vector[i] /= matrix[i, i]
    return vector
