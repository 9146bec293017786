"""Bundle adjustment: the cameras and the lens under which the tracks best agree with some prior.

A camera is (x, y, yaw, pitch, roll), and the lens an equidistant fisheye (f, cx, cy, k1, k2) in the edge
image's pixels. A track's point is (azimuth, elevation, inverse range) from the camera that first saw it,
which holds for points at any distance. Points are eliminated, so the equations that remain are banded.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import solveh_banded

from spikeplace.mapping.geometry.tracks import MAX_VIEWS, Tracks
from spikeplace.runtime.geometry.patches import kernel
from spikeplace.runtime.geometry.projection import CAMERA, rotation

LENS = 5
BAND = CAMERA * MAX_VIEWS
NOISE = 0.4  # pixels, for a sighting of unit information; errors along a track are alike, so it is generous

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
    for width in widths:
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


def triangulate(tracks: Tracks, cameras: np.ndarray, shared: np.ndarray, width: float) -> np.ndarray:
    """The points of a `Bundle`. A misfit runs from 0, for a perfect fit, to 1 for nothing but outliers."""
    return _triangulate(tracks, cameras, _rotations(cameras), shared[:LENS], width)


@kernel
def _rotations(cameras: np.ndarray) -> np.ndarray:
    out = np.empty((len(cameras), 3, 3))
    for view in range(len(cameras)):
        out[view] = rotation(cameras[view, 2], cameras[view, 3], cameras[view, 4])
    return out


@kernel
def _sighting(
    tracks: Tracks, track: int, k: int, cameras: np.ndarray, rotations: np.ndarray, lens: np.ndarray,
    ray: tuple[float, ...], width: float, rows: np.ndarray,
) -> float:  # fmt: skip
    """Fill rows [2, point + camera + lens + 1] with weighted derivatives and residuals. Gives the misfit."""
    first, index = tracks.first[track], tracks.starts[track] + k
    view, (ca, sa, ce, se, inverse) = first + k, ray
    bx, by = cameras[first, 0] - cameras[view, 0], cameras[first, 1] - cameras[view, 1]
    wx, wy, wz = ce * ca + inverse * bx, ce * sa + inverse * by, se
    r = rotations[view]
    x = r[0, 0] * wx + r[1, 0] * wy + r[2, 0] * wz
    y = r[0, 1] * wx + r[1, 1] * wy + r[2, 1] * wz
    z = r[0, 2] * wx + r[1, 2] * wy + r[2, 2] * wz
    off = np.sqrt(y * y + z * z) + 1e-12
    angle, length2 = np.arctan2(off, x), x * x + off * off
    a2, f = angle * angle, lens[0]
    radius = angle * (1 + a2 * (lens[3] + a2 * lens[4]))
    radial, around = f * (1 + a2 * (3 * lens[3] + 5 * a2 * lens[4])) / length2, f * radius / off
    uy, uz = y / off, z / off
    ex = lens[1] - f * radius * uy - tracks.pixels[index, 0]
    ey = lens[2] - f * radius * uz - tracks.pixels[index, 1]

    xx, xy, yy = tracks.information[index, 0], tracks.information[index, 1], tracks.information[index, 2]
    error2 = xx * ex * ex + 2 * xy * ex * ey + yy * ey * ey
    weight = 1 / (NOISE * np.sqrt(1 + error2 / width**2))
    root = np.sqrt(xx + 1e-9)
    yaw_cos, yaw_sin = r[0, 0] / np.hypot(r[0, 0], r[1, 0]), r[1, 0] / np.hypot(r[0, 0], r[1, 0])
    for row in range(2):  # each row measures the error along (p, q), a row of the information's square root
        p, q = (root, xy / root) if row == 0 else (0.0, np.sqrt(max(yy - xy * xy / root**2, 0.0)))
        p, q = p * weight, q * weight
        along, across = p * uy + q * uz, q * uy - p * uz
        gx = along * radial * off
        gy = -along * radial * x * uy + across * around * uz
        gz = -along * radial * x * uz - across * around * uy
        hx = r[0, 0] * gx + r[0, 1] * gy + r[0, 2] * gz
        hy = r[1, 0] * gx + r[1, 1] * gy + r[1, 2] * gz
        hz = r[2, 0] * gx + r[2, 1] * gy + r[2, 2] * gz
        out = rows[row]
        out[0], out[1], out[2] = (
            ce * (hy * ca - hx * sa),
            hz * ce - se * (hx * ca + hy * sa),
            hx * bx + hy * by,
        )
        out[3], out[4], out[5] = -inverse * hx, -inverse * hy, hx * wy - hy * wx
        out[6] = wz * (hx * yaw_cos + hy * yaw_sin) - hz * (wx * yaw_cos + wy * yaw_sin)
        out[7] = gy * z - gz * y
        out[8], out[9], out[10] = -along * radius, p, q
        out[11], out[12], out[13] = -along * f * angle * a2, -along * f * angle * a2 * a2, p * ex + q * ey
    return error2 / (error2 + width**2)


@kernel
def _ray(point: np.ndarray) -> tuple[float, ...]:
    return np.cos(point[0]), np.sin(point[0]), np.cos(point[1]), np.sin(point[1]), point[2]


@kernel
def _inverse_root(normal: np.ndarray, out: np.ndarray) -> None:
    """The inverse of a point's Cholesky factor, lower triangular. A little damping keeps it finite."""
    a = np.sqrt(normal[0, 0] + 1)
    b, c = normal[1, 0] / a, normal[2, 0] / a
    d = np.sqrt(max(normal[1, 1] + 1 - b * b, 1e-9))
    e = (normal[2, 1] - b * c) / d
    f = np.sqrt(max(normal[2, 2] * (1 + 1e-6) + 1e-3 - c * c - e * e, 1e-9))
    out[0, 0], out[1, 1], out[2, 2] = 1 / a, 1 / d, 1 / f
    out[1, 0], out[2, 1], out[2, 0] = -b / (a * d), -e / (d * f), (b * e - c * d) / (a * d * f)


@kernel
def _triangulate(
    tracks: Tracks, cameras: np.ndarray, rotations: np.ndarray, lens: np.ndarray, width: float
) -> np.ndarray:
    points = np.zeros((len(tracks.first), 5))
    rows, normal, root = np.empty((2, 4 + CAMERA + LENS)), np.empty((3, 4)), np.zeros((3, 3))
    for track, point in enumerate(points):
        start, count = tracks.starts[track], tracks.starts[track + 1] - tracks.starts[track]
        left, up = (
            (lens[1] - tracks.pixels[start, 0]) / lens[0],
            (lens[2] - tracks.pixels[start, 1]) / lens[0],
        )
        angle = radius = np.hypot(left, up) + 1e-12
        for _ in range(4):
            angle = (angle + radius / max(1 + angle**2 * (lens[3] + angle**2 * lens[4]), 0.5)) / 2
        r, x, aside = rotations[tracks.first[track]], np.cos(angle), np.sin(angle) / radius
        wx, wy, wz = r[:, 0] * x + (r[:, 1] * left + r[:, 2] * up) * aside
        point[0], point[1] = np.arctan2(wy, wx), np.arctan2(wz, np.hypot(wx, wy))
        for scale in (100.0, 3.0, 1.0):
            normal[:], point[4], ray = 0, 0, _ray(point)
            for k in range(count):
                point[4] += (
                    _sighting(tracks, track, k, cameras, rotations, lens, ray, scale * width, rows) / count
                )
                for i in range(3):
                    for j in range(3):
                        normal[i, j] += rows[0, i] * rows[0, j] + rows[1, i] * rows[1, j]
                    normal[i, 3] += rows[0, i] * rows[0, -1] + rows[1, i] * rows[1, -1]
            _inverse_root(normal, root)
            for i in range(2, -1, -1):
                pull = root[i, 0] * normal[0, 3] + root[i, 1] * normal[1, 3] + root[i, 2] * normal[2, 3]
                if i == 2:  # no point lies beyond infinity
                    pull = min(pull, point[2] / root[2, 2])
                for j in range(i + 1):
                    point[j] -= root[i, j] * pull
            point[3] = root[2, 2]
    return points


@kernel
def _equations(
    tracks: Tracks, cameras: np.ndarray, lens: np.ndarray, points: np.ndarray, width: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The normal equations without the points: among cameras as a band, with the lens, and of the lens."""
    extra, rotations = LENS + 1, _rotations(cameras)
    band, border, corner = (
        np.zeros((cameras.size, BAND)),
        np.zeros((cameras.size, extra)),
        np.zeros((extra, extra)),
    )
    rows, normal, root = np.empty((2, 4 + CAMERA + LENS)), np.empty((3, 3)), np.zeros((3, 3))
    coupling = np.empty((3, BAND + extra))  # of the point with its cameras, the lens and the residuals
    for track, point in enumerate(points):
        count, base = tracks.starts[track + 1] - tracks.starts[track], CAMERA * tracks.first[track]
        size, ray = CAMERA * count, _ray(point)
        normal[:], coupling[:] = 0, 0
        for k in range(count):
            _sighting(tracks, track, k, cameras, rotations, lens, ray, width, rows)
            rows *= np.sqrt(1 - point[4])  # a track that fits badly is likely to be on something that moves
            for i in range(3 + CAMERA + extra):
                a, b = rows[0, i], rows[1, i]
                for j in range(i, 3 + CAMERA + extra):
                    product, camera, other = a * rows[0, j] + b * rows[1, j], CAMERA * k - 3, j - 3 - CAMERA
                    if j < 3:
                        normal[j, i] += product
                    elif i < 3:
                        coupling[i, camera + j if other < 0 else size + other] += product
                    elif other < 0:
                        band[base + camera + i, j - i] += product
                    elif i < 3 + CAMERA:
                        border[base + camera + i, other] += product
                    else:
                        corner[i - 3 - CAMERA, other] += product
        _inverse_root(normal, root)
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
