"""A first guess of the camera, given only a keyframe that it may be near."""

import numpy as np

from spikeplace.runtime.geometry.patches import BAND, Canvas, correlate, cubed, inner_kernel, kernel, weights
from spikeplace.runtime.geometry.projection import CAMERA, OUTSIDE, Grid, Landmarks, locate
from spikeplace.runtime.kernels.lanes import LANES, add, load, maximum, splat, store, zeros

TURNS = 3 * LANES  # headings tried, a pixel apart
WIDTH, HEIGHT = 5 * LANES, 16  # of the strip of pixels that is searched around each landmark
ALONG, ACROSS = np.linspace(-1, 1, 5), np.linspace(-3.6, 3.6, 13)  # offsets tried, in keyframe spacings
OFFSETS = np.add.outer(ALONG, 1j * ACROSS).ravel()
BESIDE = 10  # a heading's votes count by how much they exceed those of so many to each side


@kernel
def guess_near(
    image: Canvas, grid: Grid, landmarks: Landmarks, keyframe: np.ndarray, along: complex
) -> tuple[np.ndarray, float]:
    """The best camera on a grid of offsets, and its votes. `along` is one spacing in the way of travel.

    A turn only shifts the panorama, so each offset tries all headings with one sum a landmark.
    """
    cameras = np.zeros((len(OFFSETS), CAMERA))
    for number, offset in enumerate(along * OFFSETS):
        cameras[number, 0], cameras[number, 1] = keyframe[0] + offset.real, keyframe[1] + offset.imag
        cameras[number, 2] = keyframe[2]
    tallies = _tallies(image, weights(landmarks.patches), *_windows(landmarks, cameras, grid))

    best, most, turned = len(OFFSETS) // 2, 0.0, 0
    for number, tally in enumerate(tallies):
        turn = tally.argmax()
        value = tally[turn] - tally[max(turn - BESIDE, 0) : turn + BESIDE + 1].mean()
        if value > most:
            best, most, turned = number, value, turn - TURNS // 2
    cameras[best, 2] += turned * grid.step
    return cameras[best], most


@kernel
def _windows(landmarks: Landmarks, cameras: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The first pixel [n, 2] of each landmark's strip, and where in it each camera's headings begin.

    Those [n, cameras] count pixels row by row, and are -1 where the headings leave the strip.
    """
    home = locate(landmarks, cameras[len(cameras) // 2], grid)
    corners, starts = np.empty((len(home), 2), np.int64), np.empty((len(home), len(cameras)), np.int32)
    for i in range(len(home)):
        corners[i, 0], corners[i, 1] = int(home[i, 0]) - WIDTH // 2, int(home[i, 1]) - HEIGHT // 2 + 1
    for number, camera in enumerate(cameras):
        pixels = locate(landmarks, camera, grid)
        for i in range(len(pixels)):
            x, y = (
                int(pixels[i, 0] + 0.5) - corners[i, 0] - TURNS // 2,
                int(pixels[i, 1] + 0.5) - corners[i, 1],
            )
            inside = (pixels[i, 0] != OUTSIDE) & (x >= 0) & (x <= WIDTH - TURNS) & (y > 0) & (y < HEIGHT - 1)
            starts[i, number] = y * WIDTH + x if inside else -1
    return corners, starts


@kernel
def _tallies(image: Canvas, patches: np.ndarray, corners: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The landmarks' votes [cameras, TURNS]. Only those rows of a strip are scored that some camera reads."""
    tallies = zeros(starts.shape[1] * TURNS)
    scores, votes = zeros((HEIGHT + BAND + 1) * WIDTH), zeros(HEIGHT * WIDTH)
    for i, patch in enumerate(patches):
        first, last = HEIGHT, -HEIGHT
        for start in starts[i]:
            if start >= 0:
                first, last = min(first, start // WIDTH), max(last, start // WIDTH)
        for row in range(first - 1, last + 2, BAND):
            for column in range(0, WIDTH, LANES):
                left, top = corners[i, 0] + column, corners[i, 1] + row
                correlate(image, patch, left, top, scores, LANES + row * WIDTH + column, WIDTH)
        for at in range(first * WIDTH, (last + 1) * WIDTH, LANES):
            _vote(scores, LANES + at, votes, at)
        for number, start in enumerate(starts[i]):
            if start >= 0:
                for turn in range(0, TURNS, LANES):
                    at = number * TURNS + turn
                    store(tallies, at, add(load(tallies, at), load(votes, start + turn)))
    return tallies.reshape(-1, TURNS)


@inner_kernel
def _vote(scores: np.ndarray, at: int, votes: np.ndarray, to: int) -> None:
    """Each of LANES pixels gets the best score around it, cubed: the grid is coarse, and the camera sways."""
    best = splat(0)
    for row in range(-1, 2):
        for column in range(-1, 2):
            best = maximum(load(scores, at + row * WIDTH + column), best)
    store(votes, to, cubed(best))
