"""The lens: from a level panorama to the sensor's pixels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spikeplace.core.lens import Lens, Mount
from spikeplace.sim.panorama import cast, kernel, pack
from spikeplace.sim.scene import Face, Scene

BLUR_PIXELS = 1.3  # the width of one panorama cell on the sensor
MAX_TILT_RAD = np.radians(3)  # of the shaking, which is applied to first order
MAX_SLOPE = 8  # nearer to straight up or down, that order would swing a pixel round the whole panorama


class Renderer:
    """Log-intensity pictures of one scene through one lens. The `moving` faces are placed by `move`."""

    def __init__(self, scene: Scene, lens: Lens, mount: Mount, moving: Sequence[Face] = ()) -> None:
        self._pitch_rad, self._pan_rad = BLUR_PIXELS / lens.fx, mount.yaw
        self._shape = lens.sensor.height, lens.sensor.width
        pixels = np.indices(self._shape).reshape(2, -1)[::-1].T
        forward, left, up = replace(mount, yaw=0).rotation @ lens.directions(pixels).T
        azimuth, elevation = np.arctan2(left, forward), np.arcsin(up.clip(-1, 1))
        cos, sin = np.cos(azimuth + mount.yaw), np.sin(azimuth + mount.yaw)
        tan = np.tan(elevation).clip(-MAX_SLOPE, MAX_SLOPE)
        # [azimuth or elevation, at rest or per radian of pitch or of roll, pixel], in panorama cells
        warp = np.array([[azimuth, tan * sin, -tan * cos], [elevation, cos, sin]]) / self._pitch_rad
        reach = np.abs(warp[:, 0]) + MAX_TILT_RAD * np.abs(warp[:, 1:]).sum(axis=1)
        self._half_columns, half_rows = reach.max(axis=1).astype(int) + 3
        half_rows = min(half_rows, int(np.pi / 2 / self._pitch_rad - 0.01))
        warp[0, 0] += self._half_columns
        warp[1, 0] += half_rows - 0.5
        self._warp = warp.astype(np.float32)
        self._stage = pack(scene, moving, 2 * half_rows, self._pitch_rad)
        self._panorama = np.zeros((2 * self._half_columns, 2 * half_rows), np.float32)

    def move(self, ends: np.ndarray) -> None:
        """Put the moving faces between these ends [faces, 2], each x + 1j * y."""
        self._stage.faces[-len(ends) :, :4] = ends.view(float)

    def render(self, x: float, y: float, yaw: float, pitch: float, roll: float) -> np.ndarray:
        """The picture [height, width] from a point in the room, with the robot's body at these angles."""
        # Columns keep their azimuths in the room, so that turning does not make edges flicker.
        column, fraction = divmod((yaw + self._pan_rad) / self._pitch_rad, 1)
        cast(self._stage, x, y, (column - self._half_columns) * self._pitch_rad, self._panorama)
        pitch, roll = (min(max(angle, -MAX_TILT_RAD), MAX_TILT_RAD) for angle in (pitch, roll))
        picture = _project(self._panorama, self._warp, np.array([fraction, pitch, roll], np.float32))
        return picture.reshape(self._shape)


@kernel
def _project(panorama: np.ndarray, warp: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """Bilinear look-up, in two loops because only the first can be vectorised."""
    count, rows, cells = warp.shape[2], panorama.shape[1], panorama.ravel()
    shift, pitch, roll = pose[0], pose[1], pose[2]
    top = np.float32(rows - 1.01)
    index, du, dv = np.empty(count, np.uint32), np.empty(count, np.float32), np.empty(count, np.float32)
    for p in range(count):
        u = warp[0, 0, p] + pitch * warp[0, 1, p] + roll * warp[0, 2, p] + shift
        v = warp[1, 0, p] + pitch * warp[1, 1, p] + roll * warp[1, 2, p]
        v = min(max(v, np.float32(0)), top)
        du[p], dv[p] = u - np.floor(u), v - np.floor(v)
        index[p] = np.int32(u) * np.int32(rows) + np.int32(v)
    picture, one = np.empty(count, np.float32), np.uint64(1)
    for p in range(count):
        a, b = np.uint64(index[p]), np.uint64(index[p] + np.uint64(rows))
        near = cells[a] + dv[p] * (cells[a + one] - cells[a])
        far = cells[b] + dv[p] * (cells[b + one] - cells[b])
        picture[p] = near + du[p] * (far - near)
    return picture
