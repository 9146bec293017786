"""A first guess of the camera, given only a keyframe that it may be near."""

import numpy as np

from spikeplace.runtime.geometry.patches import LANES, ROWS, Canvas, correlate, kernel
from spikeplace.runtime.geometry.projection import CAMERA, OUTSIDE, Grid, Landmarks, project

TURNS = 3 * LANES  # headings tried, a pixel apart
REACH = 5 * LANES  # columns searched around each landmark
ALONG, ACROSS = np.linspace(-1, 1, 5), np.linspace(-3.6, 3.6, 13)  # offsets tried, in keyframe spacings


@kernel
def guess_near(
    image: Canvas, grid: Grid, landmarks: Landmarks, keyframe: np.ndarray, along: complex
) -> tuple[np.ndarray, float]:
    """The best camera on a grid of offsets, and its votes. `along` is one spacing in the way of travel.

    A turn only shifts the panorama, so each offset tries all headings with one sum a landmark.
    """
    camera = np.zeros(CAMERA)
    camera[:3] = keyframe
    home = project(landmarks, camera, grid)[0]
    strips, window = np.zeros((len(home), 2 * ROWS, REACH), np.float32), np.empty((ROWS, LANES), np.float32)
    corners = np.empty((len(home), 2), np.int64)
    for i, strip in enumerate(strips):
        corners[i, 0], corners[i, 1] = int(home[i, 0]) - REACH // 2, int(home[i, 1]) - ROWS + 1
        for top in range(0, 2 * ROWS, ROWS):
            for left in range(0, REACH, LANES):
                if correlate(image, landmarks.patches[i], corners[i, 0] + left, corners[i, 1] + top, window):
                    for y in range(ROWS):
                        for x in range(LANES):
                            strip[top + y, left + x] = max(window[y, x], np.float32(0)) ** 3
        _widen(strip)

    best, most, tally = camera.copy(), 0.0, np.empty(TURNS, np.float32)
    for forward in ALONG:
        for left_of in ACROSS:
            offset = along * complex(forward, left_of)
            camera[0], camera[1], tally[:] = keyframe[0] + offset.real, keyframe[1] + offset.imag, 0
            for i, (column, row) in enumerate(project(landmarks, camera, grid)[0]):
                x, y = int(column + 0.5) - corners[i, 0] - TURNS // 2, int(row + 0.5) - corners[i, 1]
                if column != OUTSIDE and 0 <= x <= REACH - TURNS and 0 < y < 2 * ROWS - 1:
                    line = strips[i, y, x:]
                    for turn in range(TURNS):
                        tally[turn] += line[turn]
            turn = int(tally.argmax())
            value = tally[turn] - tally[max(turn - 10, 0) : turn + 11].mean()
            if value > most:
                most, best[0], best[1] = value, camera[0], camera[1]
                best[2] = keyframe[2] + (turn - TURNS // 2) * grid.step
    return best, most


@kernel
def _widen(strip: np.ndarray) -> None:
    """Give each pixel the best score of those around it: the grid is coarse, and the camera sways."""
    wide = np.zeros(strip.shape, np.float32)
    for y in range(len(strip)):
        row, target = strip[y], wide[y]
        for x in range(1, REACH - 1):
            target[x] = max(row[x - 1], row[x], row[x + 1])
    for y in range(1, len(strip) - 1):
        above, middle, below, target = wide[y - 1], wide[y], wide[y + 1], strip[y]
        for x in range(REACH):
            target[x] = max(above[x], middle[x], below[x])
