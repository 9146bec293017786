"""The true lens and mount of a simulated camera."""

from dataclasses import replace

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Sensor
from spikeplace.core.lens import Lens, Mount
from spikeplace.sim.conditions import DAVIS346, Conditions
from spikeplace.sim.rooms import Points

PIXEL_MM = 0.0185  # of a DAVIS346
FOCAL_MM = {"fisheye": 2.5, "pinhole": 5.26, "narrow": 12.0}
BARREL = (-0.12, 0.03, 0.0, 0.0, 0.0)  # the distortion of `pinhole`
FISHEYE_ABOVE_DEG = 100  # where the lens is not named
MAX_PINHOLE_DEG = 120


def true_lens(conditions: Conditions) -> Lens:
    """Centred on the sensor, with square pixels. Without `fov`, every sensor sees equally wide."""
    sensor, fov = Sensor(*conditions.sensor), conditions.fov
    name = conditions.lens or ("pinhole" if fov and fov <= FISHEYE_ABOVE_DEG else "fisheye")
    lens = Lens(sensor, 1, 1, 0, 0, "fisheye", (0.0,) * 4)
    if name != "fisheye":
        lens = replace(lens, model="pinhole", distortion=BARREL if name == "pinhole" else (0.0,) * 5)
    if fov is None:
        focal_px = FOCAL_MM[name] / PIXEL_MM * (sensor.width / DAVIS346.width)
    elif name != "fisheye" and fov > MAX_PINHOLE_DEG:
        raise SpikeplaceError(f"fov is {fov:g}: above {MAX_PINHOLE_DEG} degrees, choose the fisheye lens")
    else:
        edge = np.radians(fov) / 2
        focal_px = sensor.width / 2 / float(lens.pixels(np.array([np.cos(edge), -np.sin(edge), 0]))[0])
    lens = replace(lens, fx=focal_px, fy=focal_px, cx=(sensor.width - 1) / 2, cy=(sensor.height - 1) / 2)
    if np.isnan(lens.directions(np.zeros(2))).any():
        raise SpikeplaceError(f"sensor {sensor} is too tall for this lens: give a smaller fov")
    return lens


def true_mount(conditions: Conditions) -> Mount:
    angles = np.radians([conditions.pan_deg, conditions.tilt_deg, conditions.roll_deg]).tolist()
    return Mount(conditions.forward_m, conditions.left_m, *angles)


def camera_position(mount: Mount, body: Points, yaw: float | np.ndarray) -> Points:
    """Where the camera is when the robot stands at `body`. Points are x + 1j * y."""
    return body + complex(mount.forward_m, mount.left_m) * np.exp(1j * yaw)
