"""The points of tracks under given cameras and a lens, and how each sighting depends on all three.

A camera is (x, y, yaw, pitch, roll), and the lens an equidistant fisheye (f, cx, cy, k1, k2) in the edge
image's pixels. A track's point is (azimuth, elevation, inverse range) from the camera that first saw it,
which holds for points at any distance.
"""

import numpy as np
from numba import njit

from spikeplace.mapping.geometry.tracks import Tracks
from spikeplace.runtime.geometry.patches import kernel
from spikeplace.runtime.geometry.projection import arctan2, rotation

LENS = 5
NOISE = 0.4  # pixels, for a sighting of unit information; errors along a track are alike, so it is generous


def triangulate(tracks: Tracks, cameras: np.ndarray, shared: np.ndarray, width: float) -> np.ndarray:
    """The points of a `Bundle`. A misfit runs from 0, for a perfect fit, to 1 for nothing but outliers."""
    return _triangulate(tracks, cameras, rotations_of(cameras), shared[:LENS], width)


@kernel
def rotations_of(cameras: np.ndarray) -> np.ndarray:
    out = np.empty((len(cameras), 3, 3))
    for view in range(len(cameras)):
        out[view] = rotation(cameras[view, 2], cameras[view, 3], cameras[view, 4])
    return out


@njit(fastmath=True, error_model="numpy", forceinline=True)  # so each caller pays only for what it reads
def sighting(
    tracks: Tracks, track: int, k: int, cameras: np.ndarray, rotations: np.ndarray, lens: np.ndarray,
    ray: tuple[float, ...], width: float,
) -> tuple[float, tuple[float, ...], tuple[float, ...]]:  # fmt: skip
    """The misfit of a track's k-th sighting, and two weighted rows of its equations.

    Each has the derivatives by the point, the camera and the lens, and then the residual.
    """
    first, index = tracks.first[track], tracks.starts[track] + k
    view, (ca, sa, ce, se, inverse), r = first + k, ray, rotations
    bx, by = cameras[first, 0] - cameras[view, 0], cameras[first, 1] - cameras[view, 1]
    wx, wy, wz = ce * ca + inverse * bx, ce * sa + inverse * by, se
    x = r[view, 0, 0] * wx + r[view, 1, 0] * wy + r[view, 2, 0] * wz
    y = r[view, 0, 1] * wx + r[view, 1, 1] * wy + r[view, 2, 1] * wz
    z = r[view, 0, 2] * wx + r[view, 1, 2] * wy + r[view, 2, 2] * wz
    off = np.sqrt(y * y + z * z) + 1e-12
    angle, length2 = arctan2(off, x), x * x + off * off
    a2, f = angle * angle, lens[0]
    radius = angle * (1 + a2 * (lens[3] + a2 * lens[4]))
    radial, around = f * (1 + a2 * (3 * lens[3] + 5 * a2 * lens[4])) / length2, f * radius / off
    uy, uz = y / off, z / off
    ex = lens[1] - f * radius * uy - tracks.pixels[index, 0]
    ey = lens[2] - f * radius * uz - tracks.pixels[index, 1]
    level = np.sqrt(r[view, 0, 0] ** 2 + r[view, 1, 0] ** 2)
    yaw_cos, yaw_sin = r[view, 0, 0] / level, r[view, 1, 0] / level

    def row(p: float, q: float) -> tuple[float, ...]:
        """For the error along (p, q) in the image."""
        along, across = p * uy + q * uz, q * uy - p * uz
        gx = along * radial * off
        gy = -along * radial * x * uy + across * around * uz
        gz = -along * radial * x * uz - across * around * uy
        hx = r[view, 0, 0] * gx + r[view, 0, 1] * gy + r[view, 0, 2] * gz
        hy = r[view, 1, 0] * gx + r[view, 1, 1] * gy + r[view, 1, 2] * gz
        hz = r[view, 2, 0] * gx + r[view, 2, 1] * gy + r[view, 2, 2] * gz
        by_pitch = wz * (hx * yaw_cos + hy * yaw_sin) - hz * (wx * yaw_cos + wy * yaw_sin)
        return (
            ce * (hy * ca - hx * sa), hz * ce - se * (hx * ca + hy * sa), hx * bx + hy * by,
            -inverse * hx, -inverse * hy, hx * wy - hy * wx, by_pitch, gy * z - gz * y,
            -along * radius, p, q, -along * f * angle * a2, -along * f * angle * a2 * a2,
            p * ex + q * ey,
        )  # fmt: skip

    xx, xy, yy = tracks.information[index, 0], tracks.information[index, 1], tracks.information[index, 2]
    error2 = xx * ex * ex + 2 * xy * ex * ey + yy * ey * ey
    weight, root = 1 / (NOISE * np.sqrt(1 + error2 / width**2)), np.sqrt(xx + 1e-9)
    # The rows measure along those of the information's square root, [[root, xy / root], [0, rest]].
    rest = np.sqrt(max(yy - xy * xy / root**2, 0.0))
    return error2 / (error2 + width**2), row(root * weight, xy / root * weight), row(0.0, rest * weight)


@kernel
def ray_of(point: np.ndarray) -> tuple[float, ...]:
    return np.cos(point[0]), np.sin(point[0]), np.cos(point[1]), np.sin(point[1]), point[2]


@kernel
def inverse_root(normal: np.ndarray, out: np.ndarray) -> None:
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
    normal, root = np.empty((3, 4)), np.zeros((3, 3))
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
        y, z = left * aside, up * aside
        wx, wy = r[0, 0] * x + r[0, 1] * y + r[0, 2] * z, r[1, 0] * x + r[1, 1] * y + r[1, 2] * z
        wz = r[2, 0] * x + r[2, 1] * y + r[2, 2] * z
        point[0], point[1] = np.arctan2(wy, wx), np.arctan2(wz, np.hypot(wx, wy))
        for scale in (100.0, 3.0, 1.0):
            normal[:], point[4], ray = 0, 0, ray_of(point)
            for k in range(count):
                misfit, a, b = sighting(tracks, track, k, cameras, rotations, lens, ray, scale * width)
                point[4] += misfit / count
                for i in range(3):
                    for j in range(i + 1):
                        normal[i, j] += a[i] * a[j] + b[i] * b[j]
                    normal[i, 3] += a[i] * a[-1] + b[i] * b[-1]
            inverse_root(normal, root)
            for i in range(2, -1, -1):
                pull = root[i, 0] * normal[0, 3] + root[i, 1] * normal[1, 3] + root[i, 2] * normal[2, 3]
                if i == 2:  # no point lies beyond infinity
                    pull = min(pull, point[2] / root[2, 2])
                for j in range(i + 1):
                    point[j] -= root[i, j] * pull
            point[3] = root[2, 2]
    return points
