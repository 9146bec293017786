"""Where a landmark appears in a camera's panorama. A camera is (x, y, yaw, pitch, roll)."""

from typing import NamedTuple

import numpy as np

from spikeplace.core.geometry import Keyframes
from spikeplace.runtime.geometry.patches import kernel

CAMERA = 5
MAX_SCALE, MIN_COSINE = 1.8, 0.77  # a patch no longer matches from much nearer, farther or aside
OUTSIDE = -1e6


class Grid(NamedTuple):
    """The pixel of a panorama that looks straight ahead, and the radians between pixels."""

    column: float
    row: float
    step: float


@kernel
def rotation(yaw: float, pitch: float, roll: float) -> np.ndarray:
    """From the camera's frame to the room's, with the angles of `Mount`."""
    cy, sy, cp, sp, cr, sr = (
        np.cos(yaw),
        np.sin(yaw),
        np.cos(pitch),
        np.sin(pitch),
        np.cos(roll),
        np.sin(roll),
    )
    return np.array(
        (
            (cy * cp, -sy * cr - cy * sp * sr, sy * sr - cy * sp * cr),
            (sy * cp, cy * cr - sy * sp * sr, -cy * sr - sy * sp * cr),
            (sp, cp * sr, cp * cr),
        )
    )


class Landmarks(NamedTuple):
    """Those of a few keyframes."""

    rays: np.ndarray  # [n, 5], as in `Keyframes`
    origins: np.ndarray  # [n, 2] where the camera that saw each one stood
    patches: np.ndarray

    @classmethod
    def of(cls, keyframes: Keyframes, chosen: np.ndarray) -> Landmarks:
        numbers, owners = keyframes.landmarks_of(chosen)
        return cls(keyframes.rays[numbers], keyframes.camera[owners, :2].copy(), keyframes.patches[numbers])


@kernel
def locate(landmarks: Landmarks, camera: np.ndarray, grid: Grid) -> np.ndarray:
    """Each landmark's column and row [n, 2].

    A landmark seen from too far aside, or at too different a scale, gets a column far outside.
    """
    return _pixels(_directions(landmarks, camera), grid)


@kernel
def project(landmarks: Landmarks, camera: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """What `locate` gives, and its derivatives [n, 2, CAMERA + 1].

    The derivatives are by the camera, and then by one deviation of the landmark's inverse range.
    """
    rays, directions = landmarks.rays, _directions(landmarks, camera)
    pixels, slopes = _pixels(directions, grid), np.zeros((len(rays), 2, CAMERA + 1))
    r, cos, sin = rotation(camera[2], camera[3], camera[4]), np.cos(camera[2]), np.sin(camera[2])
    for i in range(len(rays)):
        if pixels[i, 0] == OUTSIDE:
            continue
        inverse, bx, by = rays[i, 3], landmarks.origins[i, 0] - camera[0], landmarks.origins[i, 1] - camera[1]
        wx, wy, wz = rays[i, 0] + inverse * bx, rays[i, 1] + inverse * by, rays[i, 2]
        x, y, z = directions[0, i], directions[1, i], directions[2, i]
        level2 = x * x + y * y + 1e-12
        across, down = 1 / (level2 * grid.step), 1 / (np.sqrt(level2) * (level2 + z * z) * grid.step)
        # The gradients of the column and of the row: g in the camera's frame, and h in the room's.
        for axis, (gx, gy, gz) in enumerate(
            ((y * across, -x * across, 0.0), (x * z * down, y * z * down, -level2 * down))
        ):
            hx = r[0, 0] * gx + r[0, 1] * gy + r[0, 2] * gz
            hy = r[1, 0] * gx + r[1, 1] * gy + r[1, 2] * gz
            hz = r[2, 0] * gx + r[2, 1] * gy + r[2, 2] * gz
            slopes[i, axis, 0], slopes[i, axis, 1] = -inverse * hx, -inverse * hy
            slopes[i, axis, 2] = hx * wy - hy * wx
            slopes[i, axis, 3] = wz * (hx * cos + hy * sin) - hz * (wx * cos + wy * sin)
            slopes[i, axis, 4], slopes[i, axis, 5] = gy * z - gz * y, rays[i, 4] * (hx * bx + hy * by)
    return pixels, slopes


@kernel
def _directions(landmarks: Landmarks, camera: np.ndarray) -> np.ndarray:
    """[4, n]: each landmark's x, y and z in the camera's frame, in units of its range from its keyframe.

    The last row is the length of that along the keyframe's ray.
    """
    rays, origins, r = landmarks.rays, landmarks.origins, rotation(camera[2], camera[3], camera[4])
    directions = np.empty((4, len(rays)))
    for i in range(len(rays)):
        wx = rays[i, 0] + rays[i, 3] * (origins[i, 0] - camera[0])
        wy, wz = rays[i, 1] + rays[i, 3] * (origins[i, 1] - camera[1]), rays[i, 2]
        for axis in range(3):
            directions[axis, i] = r[0, axis] * wx + r[1, axis] * wy + r[2, axis] * wz
        directions[3, i] = wx * rays[i, 0] + wy * rays[i, 1] + wz * wz
    return directions


@kernel
def _pixels(directions: np.ndarray, grid: Grid) -> np.ndarray:
    """The loop has no branch, so that it runs on several landmarks at once."""
    xs, ys, zs, alongs = directions[0], directions[1], directions[2], directions[3]
    pixels = np.empty(2 * len(xs))
    for i in range(len(xs)):
        x, y, z = xs[i], ys[i], zs[i]
        level2 = x * x + y * y + 1e-12
        length2 = level2 + z * z
        alike = (alongs[i] > MIN_COSINE * np.sqrt(length2)) & (length2 > MAX_SCALE**-2)
        alike &= length2 < MAX_SCALE**2
        column, row = (
            grid.column - arctan2(y, x) / grid.step,
            grid.row - arctan2(z, np.sqrt(level2)) / grid.step,
        )
        pixels[2 * i], pixels[2 * i + 1] = column if alike else OUTSIDE, row if alike else 0.0
    return pixels.reshape(-1, 2)


@kernel
def arctan2(y: float, x: float) -> float:
    """Within 2e-5 radians, and several times faster than the library's."""
    small, large = min(abs(x), abs(y)), max(abs(x), abs(y)) + 1e-30
    t = small / large
    s = t * t
    angle = t * (0.999866 + s * (-0.3302995 + s * (0.180141 + s * (-0.085133 + s * 0.0208351))))
    angle = np.pi / 2 - angle if abs(y) > abs(x) else angle
    return np.copysign(np.pi - angle if x < 0 else angle, y)
