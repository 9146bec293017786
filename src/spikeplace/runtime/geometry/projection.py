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
    def of(cls, keyframes: Keyframes, chosen: np.ndarray) -> "Landmarks":
        numbers, owners = keyframes.landmarks_of(chosen)
        return cls(keyframes.rays[numbers], keyframes.camera[owners, :2].copy(), keyframes.patches[numbers])


@kernel
def project(landmarks: Landmarks, camera: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Each landmark's column and row [n, 2], and their derivatives [n, 2, CAMERA + 1].

    The derivatives are by the camera, and then by one deviation of the landmark's inverse range.
    A landmark seen from too far aside, or at too different a scale, gets a column far outside.
    """
    rays, count = landmarks.rays, len(landmarks.rays)
    pixels, slopes = np.empty((count, 2)), np.zeros((count, 2, CAMERA + 1))
    r, cos, sin = rotation(camera[2], camera[3], camera[4]), np.cos(camera[2]), np.sin(camera[2])
    for i in range(count):
        inverse, bx, by = rays[i, 3], landmarks.origins[i, 0] - camera[0], landmarks.origins[i, 1] - camera[1]
        wx, wy, wz = rays[i, 0] + inverse * bx, rays[i, 1] + inverse * by, rays[i, 2]
        x = r[0, 0] * wx + r[1, 0] * wy + r[2, 0] * wz
        y = r[0, 1] * wx + r[1, 1] * wy + r[2, 1] * wz
        z = r[0, 2] * wx + r[1, 2] * wy + r[2, 2] * wz
        level2 = x * x + y * y + 1e-12
        level, length2 = np.sqrt(level2), level2 + z * z
        alike = wx * rays[i, 0] + wy * rays[i, 1] + wz * wz > MIN_COSINE * np.sqrt(length2)
        if not (alike and MAX_SCALE**-2 < length2 < MAX_SCALE**2):
            pixels[i, 0], pixels[i, 1] = OUTSIDE, 0
            continue
        pixels[i, 0], pixels[i, 1] = (
            grid.column - arctan2(y, x) / grid.step,
            grid.row - arctan2(z, level) / grid.step,
        )
        for axis in range(2):
            if axis == 0:
                gx, gy, gz = y / (level2 * grid.step), -x / (level2 * grid.step), 0.0
            else:
                scale = 1 / (level * length2 * grid.step)
                gx, gy, gz = x * z * scale, y * z * scale, -level2 * scale
            hx = r[0, 0] * gx + r[0, 1] * gy + r[0, 2] * gz
            hy = r[1, 0] * gx + r[1, 1] * gy + r[1, 2] * gz
            hz = r[2, 0] * gx + r[2, 1] * gy + r[2, 2] * gz
            slopes[i, axis, 0], slopes[i, axis, 1], slopes[i, axis, 2] = (
                -inverse * hx,
                -inverse * hy,
                hx * wy - hy * wx,
            )
            slopes[i, axis, 3] = wz * (hx * cos + hy * sin) - hz * (wx * cos + wy * sin)
            slopes[i, axis, 4], slopes[i, axis, 5] = gy * z - gz * y, rays[i, 4] * (hx * bx + hy * by)
    return pixels, slopes


@kernel
def arctan2(y: float, x: float) -> float:
    """Within 2e-5 radians, and several times faster than the library's."""
    small, large = min(abs(x), abs(y)), max(abs(x), abs(y)) + 1e-30
    t = small / large
    s = t * t
    angle = t * (0.999866 + s * (-0.3302995 + s * (0.180141 + s * (-0.085133 + s * 0.0208351))))
    angle = np.pi / 2 - angle if abs(y) > abs(x) else angle
    return np.copysign(np.pi - angle if x < 0 else angle, y)
