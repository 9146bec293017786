"""A camera's lens, and where the camera sits on the robot.

Directions are in a body frame: x forward, y left, z up. Pixels are (column, row), with their centres
at whole numbers. The distortion models and their coefficients are OpenCV's.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from spikeplace.core.events import Sensor

TABLE_SIZE = 8192  # angles at which the radial distortion is tabulated, to invert it
TANGENTIAL_ROUNDS = 10


@dataclass(frozen=True)
class Lens:
    """Which pixel sees which direction.

    A direction at an angle a from the axis first lands at the radius tan(a) in a pinhole, and a in a
    fisheye. That point is then distorted, scaled by the focal lengths and shifted to the centre.
    """

    sensor: Sensor
    fx: float  # pixels
    fy: float
    cx: float
    cy: float
    model: Literal["pinhole", "fisheye"] = "pinhole"
    distortion: tuple[float, ...] = ()  # k1 k2 p1 p2 k3 k4 k5 k6, or a fisheye's k1 to k4; 0 where left out

    def pixels(self, directions: np.ndarray) -> np.ndarray:
        """Where directions [..., 3] of any length land [..., 2], which may be outside the sensor.

        NaN behind a pinhole, and beyond the angle at which the distortion folds back.
        """
        forward, left, up = np.moveaxis(np.asarray(directions, float), -1, 0)
        angle = np.arctan2(np.hypot(left, up), forward)
        radius = angle if self.model == "fisheye" else np.tan(angle)
        outward = _unit(-left - 1j * up)  # points of the image are complex: right + 1j * down
        point = self._radial(radius) * outward + self._tangential(radius * outward)
        pixels = np.stack([self.cx + self.fx * point.real, self.cy + self.fy * point.imag], axis=-1)
        return np.where((angle < self._table[0][-1])[..., None], pixels, np.nan)

    def directions(self, pixels: np.ndarray) -> np.ndarray:
        """The unit vectors [..., 3] that pixels [..., 2] see. NaN where no direction lands."""
        column, row = np.moveaxis(np.asarray(pixels, float), -1, 0)
        point = (column - self.cx) / self.fx + 1j * ((row - self.cy) / self.fy)
        _, radii, distorted = self._table
        ideal = np.zeros_like(point)
        for _ in range(TANGENTIAL_ROUNDS if self.model == "pinhole" and any(self._k[2:4]) else 1):
            radial = point - self._tangential(ideal)
            ideal = np.interp(np.abs(radial), distorted, radii, right=np.nan) * _unit(radial)
        angle = np.abs(ideal) if self.model == "fisheye" else np.arctan(np.abs(ideal))
        sideways = -np.sin(angle) * _unit(radial)
        return np.stack([np.cos(angle), sideways.real, sideways.imag], axis=-1)

    def scaled(self, sensor: Sensor) -> Lens:
        """The same view on a sensor with another number of pixels."""
        x, y = (new / old for new, old in zip(sensor, self.sensor, strict=True))
        cx, cy = (self.cx + 0.5) * x - 0.5, (self.cy + 0.5) * y - 0.5
        return replace(self, sensor=sensor, fx=self.fx * x, fy=self.fy * y, cx=cx, cy=cy)

    @property
    def fov_deg(self) -> float:
        """From the sensor's left edge to its right, or as far as the model reaches."""
        edges = self.directions(np.array([[-0.5, self.cy], [self.sensor.width - 0.5, self.cy]]))
        return float(np.degrees(np.nan_to_num(np.arccos(edges[:, 0]), nan=self._table[0][-1]).sum()))

    @property
    def _k(self) -> tuple[float, ...]:
        return (*self.distortion, *[0.0] * 8)[:8]

    def _radial(self, radius: np.ndarray) -> np.ndarray:
        k, r2 = self._k, radius**2
        if self.model == "fisheye":
            return radius * (1 + r2 * (k[0] + r2 * (k[1] + r2 * (k[2] + r2 * k[3]))))
        above = 1 + r2 * (k[0] + r2 * (k[1] + r2 * k[4]))
        return radius * above / (1 + r2 * (k[5] + r2 * (k[6] + r2 * k[7])))

    def _tangential(self, point: np.ndarray) -> np.ndarray | float:
        p = complex(self._k[3], self._k[2])
        if self.model == "fisheye" or not p:
            return 0.0
        return 2 * p * np.abs(point) ** 2 + p.conjugate() * point**2

    @cached_property
    def _table(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Angles from the axis, their radii and their distorted radii, for as long as those rise."""
        angles = np.linspace(0, np.pi if self.model == "fisheye" else np.pi / 2, TABLE_SIZE, endpoint=False)
        radii = angles if self.model == "fisheye" else np.tan(angles)
        distorted = self._radial(radii)
        end = 1 + np.argmin(np.append(np.diff(distorted) > 0, False))
        return angles[:end], radii[:end], distorted[:end]


@dataclass(frozen=True)
class Mount:
    """The camera's place and attitude on the body that the poses follow."""

    forward_m: float = 0.0
    left_m: float = 0.0
    yaw: float = 0.0  # radians; positive looks left
    pitch: float = 0.0  # positive looks up
    roll: float = 0.0  # positive lifts the camera's left side

    @property
    def rotation(self) -> np.ndarray:
        """[3, 3]: takes a direction in the camera's frame to the robot's."""
        angles = (self.yaw, self.pitch, self.roll)
        (cy, cp, cr), (sy, sp, sr) = np.cos(angles), np.sin(angles)
        yaw = np.array([[cy, -sy, 0], [sy, cy, 0], [0, 0, 1]])
        pitch = np.array([[cp, 0, -sp], [0, 1, 0], [sp, 0, cp]])
        roll = np.array([[1, 0, 0], [0, cr, -sr], [0, sr, cr]])
        return yaw @ pitch @ roll


class Optics(NamedTuple):
    """What a calibration file says of a camera."""

    lens: Lens
    mount: Mount | None = None


def _unit(point: np.ndarray) -> np.ndarray:
    return point * (1 / np.maximum(np.abs(point), 1e-300))
