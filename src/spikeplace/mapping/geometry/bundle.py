"""Bundle adjustment: the cameras and the lens under which the tracks best agree with some prior.

The tracks' `points` are eliminated, so the equations that remain are banded.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import solveh_banded

from spikeplace.mapping.geometry.points import LENS, inverse_root, ray_of, rotations_of, sighting, triangulate
from spikeplace.mapping.geometry.tracks import MAX_VIEWS, Tracks
from spikeplace.runtime.geometry.patches import kernel
from spikeplace.runtime.geometry.projection import CAMERA

BAND = CAMERA * MAX_VIEWS

Prior = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, sparse.csr_array]]
"""From cameras and shared values to whitened residuals, and their derivatives by both, in that order."""


class Bundle(NamedTuple):
    cameras: np.ndarray  # [views, CAMERA]
    shared: np.ndarray  # the lens, then whatever else the prior has for the whole trip
    points: np.ndarray  # [tracks, 5]: azimuth, elevation, inverse range, its deviation, and the misfit
    deviations: np.ndarray  # of the shared values


def adjust(
    tracks: Tracks, cameras: np.ndarray, shared: np.ndarray, prior: Prior, widths: list[float]
) -> Bundle:
    """One Gauss-Newton step for each width, in pixels, beyond which a sighting counts as an outlier."""
    size, covariance = cameras.size, np.zeros((len(shared),) * 2)
    for width in map(float, widths):  # or the kernels would be compiled for whole numbers too
        band, border, corner = _equations(
            tracks, cameras, shared[:LENS], triangulate(tracks, cameras, shared, width), width
        )
        residuals, jacobian = prior(cameras, shared)
        jacobian = sparse.hstack([jacobian, residuals[:, None]], format="csr")
        normal = (jacobian.T @ jacobian).tocsr()
        lower = sparse.tril(normal[:size, :size], format="coo")
        band[lower.col, lower.row - lower.col] += lower.data
        # The last column of each of these is the gradient.
        side, end, own = normal[:size, size:].toarray(), normal[size:, size:].toarray(), [*range(LENS), -1]
        side[:, own] += border
        end[np.ix_(own, own)] += corner
        band[:, 0] *= 1 + 1e-9
        solved = solveh_banded(band.T, side, lower=True, overwrite_ab=True, check_finite=False)
        end -= side.T @ solved
        covariance = np.linalg.inv(end[:-1, :-1])
        step = -covariance @ end[:-1, -1]
        step /= max(abs(step[0]) / (0.2 * shared[0]), 1)  # the focal length may start far off
        cameras, shared = cameras - (solved @ np.r_[step, 1]).reshape(cameras.shape), shared + step
    points = triangulate(tracks, cameras, shared, widths[-1])
    return Bundle(cameras, shared, points, np.sqrt(np.abs(np.diag(covariance))))


@kernel
def _equations(
    tracks: Tracks, cameras: np.ndarray, lens: np.ndarray, points: np.ndarray, width: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The normal equations without the points: among cameras as a band, with the lens, and of the lens."""
    shared, extra = 3 + CAMERA, LENS + 1  # where the lens and the residual begin in a row, and how many
    rotations = rotations_of(cameras)
    band, border = np.zeros((cameras.size, BAND)), np.zeros((cameras.size, extra))
    corner, normal, root = np.zeros((extra, extra)), np.empty((3, 3)), np.zeros((3, 3))
    a, b = np.empty(shared + extra), np.empty(shared + extra)
    coupling = np.empty((3, BAND + extra))  # of the point with its cameras, the lens and the residuals
    for track, point in enumerate(points):
        count, base = tracks.starts[track + 1] - tracks.starts[track], CAMERA * tracks.first[track]
        size, ray = CAMERA * count, ray_of(point)
        normal[:], coupling[:] = 0, 0
        trust = np.sqrt(1 - point[4])  # a track that fits badly is likely to be on something that moves
        for k in range(count):
            _, first, second = sighting(tracks, track, k, cameras, rotations, lens, ray, width)
            for i in range(shared + extra):
                a[i], b[i] = trust * first[i], trust * second[i]
            for i in range(3):
                for j in range(i + 1):
                    normal[i, j] += a[i] * a[j] + b[i] * b[j]
                for j in range(CAMERA):
                    coupling[i, CAMERA * k + j] = a[i] * a[3 + j] + b[i] * b[3 + j]
                for j in range(extra):
                    coupling[i, size + j] += a[i] * a[shared + j] + b[i] * b[shared + j]
            for i in range(CAMERA):
                for j in range(i, CAMERA):
                    band[base + CAMERA * k + i, j - i] += a[3 + i] * a[3 + j] + b[3 + i] * b[3 + j]
                for j in range(extra):
                    border[base + CAMERA * k + i, j] += a[3 + i] * a[shared + j] + b[3 + i] * b[shared + j]
            for i in range(extra):
                for j in range(i, extra):
                    corner[i, j] += a[shared + i] * a[shared + j] + b[shared + i] * b[shared + j]
        inverse_root(normal, root)
        u, v, w = coupling[0], coupling[1], coupling[2]
        for i in range(size + extra):
            w[i] = (root[2, 0] * u[i] + root[2, 1] * v[i] + root[2, 2] * w[i]) * (point[2] > 0)
            u[i], v[i] = root[0, 0] * u[i], root[1, 0] * u[i] + root[1, 1] * v[i]
        for i in range(size):
            line, us, vs, ws = band[base + i], u[i:size], v[i:size], w[i:size]
            for j in range(len(us)):
                line[j] -= us[0] * us[j] + vs[0] * vs[j] + ws[0] * ws[j]
            for j in range(extra):
                border[base + i, j] -= u[i] * u[size + j] + v[i] * v[size + j] + w[i] * w[size + j]
        for i in range(extra):
            for j in range(i, extra):
                corner[i, j] -= (
                    u[size + i] * u[size + j] + v[size + i] * v[size + j] + w[size + i] * w[size + j]
                )
    for i in range(extra):
        corner[i:, i] = corner[i, i:]
    return band, border, corner
