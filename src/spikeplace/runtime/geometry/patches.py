"""Finding small patches of one edge image in another."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from spikeplace.core.geometry import PATCH
from spikeplace.runtime.kernels.lanes import LANES, add, fma, load, maximum, multiply, splat, store
from spikeplace.runtime.kernels.strips import WIDE, load_wide, splat_wide

HALF = PATCH // 2
ROWS = 8  # of a window of scores, which is LANES wide
BAND = 4  # rows of scores that are worked out at once
MARGIN_X, MARGIN_Y = LANES + HALF, ROWS + HALF
WEAK = PATCH**2 / 9  # a patch with less energy than this is mostly noise, and scores low
ROUNDNESS = 0.12  # the share of a peak's curvature that noise lends even a straight edge along its length

# No list comprehensions in kernels: with one, Numba drops writes to the rows that a loop yields.
kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
# For a kernel that makes no array and is called in a loop. Counting references would slow it by half.
inner_kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy", _nrt=False)  # type: ignore[call-overload]


class Canvas(NamedTuple):
    """An edge image with empty margins, so that a window may hang over its border."""

    edges: np.ndarray
    gain: np.ndarray  # turns the dot product with the patch around a pixel into a cosine; 0 where unseen


@kernel
def canvas(edges: np.ndarray, seen: np.ndarray) -> Canvas:
    """From an edge image, and 1 or 0 for whether the patch around each pixel may be matched."""
    height, width = edges.shape
    wide = np.zeros((height + 2 * MARGIN_Y, width + 2 * MARGIN_X), np.float32)
    gain, energy = np.zeros_like(wide), np.empty(width + 2 * HALF, np.float32)
    for y in range(height):
        source, target = edges[y], wide[y + MARGIN_Y, MARGIN_X:]
        for x in range(len(source)):
            target[x] = source[x]
    for y in range(height):
        energy[:] = 0
        for dy in range(-HALF, HALF + 1):
            source = wide[y + MARGIN_Y + dy, MARGIN_X - HALF :]
            for x in range(len(energy)):
                energy[x] += source[x] * source[x]
        allowed, target = seen[y], gain[y + MARGIN_Y, MARGIN_X:]
        for x in range(len(allowed)):
            total = np.float32(WEAK)
            for dx in range(PATCH):
                total += energy[x + dx]
            target[x] = allowed[x] / np.sqrt(total)
    return Canvas(wide, gain)


@inner_kernel
def is_seen(image: Canvas, column: float, row: float) -> bool:
    x, y = column + MARGIN_X + 0.5, row + MARGIN_Y + 0.5
    return 0 <= x < image.gain.shape[1] and 0 <= y < image.gain.shape[0] and image.gain[int(y), int(x)] > 0


@kernel
def are_seen(image: Canvas, pixels: np.ndarray) -> np.ndarray:
    seen = np.empty(len(pixels), np.bool_)
    for i in range(len(pixels)):
        seen[i] = is_seen(image, pixels[i, 0], pixels[i, 1])
    return seen


@kernel
def cut(image: Canvas, column: int, row: int) -> np.ndarray:
    """The patch around a pixel, as a vector of length 127 in 8 bits."""
    x, y = column + MARGIN_X, row + MARGIN_Y
    patch = image.edges[y - HALF : y + HALF + 1, x - HALF : x + HALF + 1].flatten()
    return np.rint(patch * (127 / np.sqrt((patch * patch).sum() + 1e-12))).astype(np.int8)


@inner_kernel
def correlate(
    image: Canvas, patch: np.ndarray, left: int, top: int, scores: np.ndarray, start: int, pitch: int
) -> None:
    """Write the cosines of a patch of `weights` with BAND rows of LANES pixels, from (left, top) on.

    They go to the flat `scores` from `start` on, in rows that are `pitch` apart.
    """
    height, width = image.edges.shape
    x, y = left + MARGIN_X, top + MARGIN_Y
    if not (HALF <= x <= width - LANES - HALF and HALF <= y <= height - BAND - HALF):
        for row in range(BAND):
            store(scores, start + row * pitch, splat(0))
        return
    for lane in range(0, LANES, WIDE):
        a = b = c = d = splat_wide(0)
        for dx in range(PATCH):  # going down a column of the patch, each row that is loaded serves four sums
            at = (y - HALF) * width + x + lane + dx - HALF
            first, second = load_wide(image.edges, at), load_wide(image.edges, at + width)
            third = load_wide(image.edges, at + 2 * width)
            for dy in range(PATCH):
                weight = splat_wide(patch[dy * PATCH + dx])
                fourth = load_wide(image.edges, at + (dy + 3) * width)
                a, b = fma(weight, first, a), fma(weight, second, b)
                c, d = fma(weight, third, c), fma(weight, fourth, d)
                first, second, third = second, third, fourth
        for row, sums in enumerate((a, b, c, d)):
            gain = load_wide(image.gain, (y + row) * width + x + lane)
            store(scores, start + row * pitch + lane, multiply(sums, gain))


@kernel
def weights(patches: np.ndarray) -> np.ndarray:
    """Patches as unit vectors."""
    return patches * np.float32(1 / 127)


@kernel
def search(image: Canvas, patches: np.ndarray, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each patch's window of scores around its expected (column, row), and each window's first pixel."""
    scores, corners = np.empty((len(patches), ROWS, LANES), np.float32), np.empty((len(patches), 2), np.int64)
    for i, patch in enumerate(weights(patches)):
        left = corners[i, 0] = int(np.floor(expected[i, 0] + 0.5)) - LANES // 2
        top = corners[i, 1] = int(np.floor(expected[i, 1] + 0.5)) - ROWS // 2
        for row in range(0, ROWS, BAND):
            correlate(image, patch, left, top + row, scores, (i * ROWS + row) * LANES, LANES)
    return scores, corners


@kernel
def cubed(scores: Any) -> Any:
    """Of LANES scores, and 0 for a negative one. Cubing lets a few good matches outvote many poor ones."""
    scores = maximum(scores, splat(0))
    return multiply(multiply(scores, scores), scores)


@kernel
def votes(scores: np.ndarray) -> np.ndarray:
    """The windows [n, ROWS, LANES], cubed and added up."""
    total = np.zeros(ROWS * LANES, np.float32)
    for start in range(0, scores.size, ROWS * LANES):
        for at in range(0, ROWS * LANES, LANES):
            store(total, at, add(load(total, at), cubed(load(scores, start + at))))
    return total.reshape(ROWS, LANES)


@kernel
def matches_near(scores: np.ndarray, corners: np.ndarray, expected: np.ndarray, radius: int) -> np.ndarray:
    """Each window's `peak` near a pixel, in the image's own columns and rows."""
    matches = np.empty((len(scores), 6))
    for i in range(len(scores)):
        peak(scores[i], expected[i, 0] - corners[i, 0], expected[i, 1] - corners[i, 1], radius, matches[i])
        matches[i, 0] += corners[i, 0]
        matches[i, 1] += corners[i, 1]
    return matches


@inner_kernel
def peak(scores: np.ndarray, column: float, row: float, radius: int, match: np.ndarray) -> None:
    """Find the best score near a point of a window, to a fraction of a pixel.

    `match` receives its column, row and score, then its information (xx, xy, yy): large across an edge
    and none along it. The score is 0 where there is no peak.
    """
    match[:] = 0
    best, x, y = np.float32(0), 0, 0
    near_x, near_y = int(np.floor(column + 0.5)), int(np.floor(row + 0.5))
    for j in range(max(near_y - radius, 1), min(near_y + radius + 1, ROWS - 1)):
        for i in range(max(near_x - radius, 1), min(near_x + radius + 1, LANES - 1)):
            score = scores[np.uint32(j), np.uint32(i)] - np.float32(
                0.02 * ((i - column) ** 2 + (j - row) ** 2)
            )
            if score > best:
                best, x, y = score, i, j
    if best == 0:
        return
    top, left, right, up, down = (
        scores[y, x],
        scores[y, x - 1],
        scores[y, x + 1],
        scores[y - 1, x],
        scores[y + 1, x],
    )
    if left == 0 or right == 0 or up == 0 or down == 0:  # at the border of what is seen
        return
    xx, yy = 2 * top - left - right, 2 * top - up - down
    xy = (scores[y - 1, x + 1] + scores[y + 1, x - 1] - scores[y - 1, x - 1] - scores[y + 1, x + 1]) / 4
    middle, spread = (xx + yy) / 2, np.sqrt((xx - yy) ** 2 / 4 + xy * xy) + 1e-9
    steep, flat = middle + spread, middle - spread  # the curvatures along the peak's two axes
    if steep < 0.05:
        return
    # Projectors onto the steep axis; the flat one is what they leave.
    pxx, pxy, pyy = (xx - flat) / (2 * spread), xy / (2 * spread), (yy - flat) / (2 * spread)
    gx, gy, damped = (right - left) / 2, (down - up) / 2, max(flat, 0.2 * steep)
    sx, sy = pxx * gx + pxy * gy, pxy * gx + pyy * gy
    dx, dy = sx / steep + (gx - sx) / damped, sy / steep + (gy - sy) / damped
    if max(abs(dx), abs(dy)) > 1:
        return
    top = min(top + (gx * dx + gy * dy) / 2, 1.0)
    flat, sure = max(flat - ROUNDNESS * steep, 0.0), top / (1.1 - top * top)
    match[0], match[1], match[2] = x + dx, y + dy, top
    match[3] = sure * (flat + (steep - flat) * pxx)
    match[4] = sure * (steep - flat) * pxy
    match[5] = sure * (flat + (steep - flat) * pyy)
