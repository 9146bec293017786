"""Where on the sensor a measured camera has its landmarks, for showing them."""

from dataclasses import replace

import numpy as np

from spikeplace.runtime.geometry.patches import LANES, ROWS, Canvas, are_seen, search
from spikeplace.runtime.geometry.projection import Landmarks, locate
from spikeplace.runtime.geometry.view import Viewer

MATCHED = 0.55  # the least score, within a pixel of where a landmark should be


def tracked(viewer: Viewer, image: Canvas, room: int, camera: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sensor pixels [n, 2] of the nearest keyframe's landmarks, and whether each was found there."""
    landmarks, grid = (
        Landmarks.of(viewer.geometry.keyframes, viewer.nearest(room, camera, 1)),
        viewer.panorama.grid,
    )
    pixels = locate(landmarks, camera, grid)
    seen = are_seen(image, pixels)
    scores = search(image, landmarks.patches[seen], pixels[seen])[0]
    near = scores[:, ROWS // 2 - 1 : ROWS // 2 + 2, LANES // 2 - 1 : LANES // 2 + 2]
    azimuth, elevation = grid.step * ((grid.column, grid.row) - pixels[seen]).T
    level = np.column_stack([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)])
    on_sensor = viewer.panorama.lens.pixels(level @ replace(viewer.mount, yaw=0).rotation)
    return on_sensor, near.max(axis=(1, 2), initial=0) > MATCHED
