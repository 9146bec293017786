"""From event counts to an edge image, and from there to a level panorama in which a turn is a shift."""

from dataclasses import replace

import numpy as np

from spikeplace.core.events import Sensor
from spikeplace.core.lens import Lens, Mount
from spikeplace.core.samples import Sample
from spikeplace.runtime.geometry.patches import Canvas, canvas, kernel
from spikeplace.runtime.geometry.projection import Grid
from spikeplace.runtime.kernels.images import band_pass, even_contrast

PIXELS = 11_000  # of an edge image, roughly
FINE_SIGMA, COARSE_SIGMA, CONTRAST_SIGMA = 0.55, 2.5, 3.0
TILE = 8
BORDER = 2  # pixels of an edge image on which no patch is centred
MAX_AZIMUTH, MAX_ELEVATION = np.radians(100), np.radians(55)


def pooling(sensor: Sensor) -> int:
    """The side of the square of sensor pixels that makes one pixel of the edge image."""
    return max(round((sensor.width * sensor.height / PIXELS) ** 0.5), 1)


def edge_image(counts: np.ndarray) -> np.ndarray:
    """Edges of even contrast, so that busy regions do not drown quiet ones."""
    edges = band_pass(np.sqrt(counts), FINE_SIGMA, COARSE_SIGMA)
    return even_contrast(edges, edges * edges, CONTRAST_SIGMA)


def noise_level(sample: Sample) -> float:
    """The events a pixel in the quietest tile of a sample's counts, which rise as the light fails."""
    counts = sample.counts
    assert counts is not None
    height, width = counts.shape[0] // TILE, counts.shape[1] // TILE
    tiles = counts[: height * TILE, : width * TILE].reshape(height, TILE, -1).sum(axis=1).reshape(-1, TILE)
    return float(tiles.sum(axis=1).min(initial=np.inf) + 1) / TILE**2


def pooled_pixels(lens: Lens, pool: int, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where directions land in a camera's pooled counts: the column, the row, and how far from any border."""
    width, height = (side // pool for side in lens.sensor)
    x, y = np.moveaxis(lens.pixels(directions) + 0.5, -1, 0) / pool - 0.5
    return x, y, np.nan_to_num(np.min([x, y, width - 1 - x, height - 1 - y], axis=0), nan=-1)


class Resampler:
    """Reads images of some `width` at a grid of columns `x` and rows `y`. What is not `inside` gives 0."""

    def __init__(self, x: np.ndarray, y: np.ndarray, inside: np.ndarray, width: int) -> None:
        x, y = np.where(inside, x, 0), np.where(inside, y, 0)
        self._source = (y.astype(int) * width + x.astype(int)).astype(np.uint32)
        right, down = x % 1, y % 1
        shares = np.stack([(1 - right) * (1 - down), right * (1 - down), (1 - right) * down, right * down])
        self._shares = (shares * inside).astype(np.float32)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        return _resample(image, self._source, self._shares)


class Panorama:
    """Resamples a camera's edge images. Columns run to the right and rows down, `step` radians apart.

    `pool` is that of the edge images: by default what makes their pixels nearest to a step in size.
    """

    def __init__(self, lens: Lens, mount: Mount, step: float, pool: int = 0) -> None:
        self.lens = lens
        self.pool = pool or max(round(step * (lens.fx + lens.fy) / 2), 1)
        half_x, half_y = int(MAX_AZIMUTH / step), int(MAX_ELEVATION / step)
        row, column = np.mgrid[-half_y : half_y + 1, -half_x : half_x + 1]
        azimuth, elevation = -step * column, -step * row
        level = np.stack([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)], axis=-1)
        x, y, depth = pooled_pixels(lens, self.pool, level @ replace(mount, yaw=0).rotation)
        inside = depth > 0
        inside[half_y, half_x] |= not inside.any()  # a camera that looks straight up has an empty panorama
        rows, columns = np.nonzero(inside)
        box = np.s_[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
        self.grid = Grid(float(half_x - columns.min()), float(half_y - rows.min()), step)
        self.seen = (depth[box] >= BORDER).astype(np.float32)
        self._resampler = Resampler(x[box], y[box], depth[box] > 0, lens.sensor.width // self.pool)

    @property
    def width_rad(self) -> float:
        return self.grid.step * self.seen.shape[1]

    def __call__(self, edges: np.ndarray) -> Canvas:
        return canvas(self._resampler(edges), self.seen)


@kernel
def _resample(edges: np.ndarray, source: np.ndarray, shares: np.ndarray) -> np.ndarray:
    out, pixels = np.empty(source.shape, np.float32), edges.ravel()
    one, below = np.uint32(1), np.uint32(edges.shape[1])
    for y in range(source.shape[0]):
        for x in range(source.shape[1]):
            at = source[y, x]
            upper = shares[0, y, x] * pixels[at] + shares[1, y, x] * pixels[at + one]
            out[y, x] = (
                upper + shares[2, y, x] * pixels[at + below] + shares[3, y, x] * pixels[at + below + one]
            )
    return out
