"""Where a landmark appears in a camera's panorama. A camera is (x, y, yaw, pitch, roll)."""

import numpy as np

from spikeplace.runtime.geometry.patches import kernel


@kernel
def rotation(yaw: float, pitch: float, roll: float) -> np.ndarray:
    """From the camera's frame to the room's, with the angles of `Mount`."""
    cy, sy, cp, sp, cr, sr = np.cos(yaw), np.sin(yaw), np.cos(pitch), np.sin(pitch), np.cos(roll), np.sin(roll)
    return np.array(
        (
            (cy * cp, -sy * cr - cy * sp * sr, sy * sr - cy * sp * cr),
            (sy * cp, cy * cr - sy * sp * sr, -cy * sr - sy * sp * cr),
            (sp, cp * sr, cp * cr),
        )
    )
