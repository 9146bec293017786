"""From event counts to an edge image, and from there to a level panorama in which a turn is a shift."""

from dataclasses import replace

import numpy as np

from spikeplace.core.events import Sensor
from spikeplace.core.lens import Lens, Mount
from spikeplace.core.samples import Sample
from spikeplace.runtime.geometry.patches import Canvas, canvas, kernel
from spikeplace.runtime.geometry.projection import Grid
from spikeplace.runtime.kernels.images import CONTRAST_FLOOR, band_pass, blur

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
    energy = blur(edges * edges, CONTRAST_SIGMA)
    return edges / np.sqrt(energy + (CONTRAST_FLOOR * energy.mean() + np.float32(1e-12)))


def noise_level(sample: Sample) -> float:
    """The events a pixel in the quietest tile of a sample's counts, which rise as the light fails."""
    counts = sample.counts
    assert counts is not None
    height, width = counts.shape[0] // TILE, counts.shape[1] // TILE
    tiles = counts[: height * TILE, : width * TILE].reshape(height, TILE, -1).sum(axis=1).reshape(-1, TILE)
    return float(tiles.sum(axis=1).min(initial=np.inf) + 1) / TILE**2


class Panorama:
    """Resamples a camera's edge images. Columns run to the right and rows down, `step` radians apart.

    `pool` is that of the edge images: by default what makes their pixels nearest to a step in size.
    """

    def __init__(self, lens: Lens, mount: Mount, step: float, pool: int = 0) -> None:
        self.lens = lens
        self.pool = pool or max(round(step * (lens.fx + lens.fy) / 2), 1)
        width, height = (side // self.pool for side in lens.sensor)
        half_x, half_y = int(MAX_AZIMUTH / step), int(MAX_ELEVATION / step)
        row, column = np.mgrid[-half_y : half_y + 1, -half_x : half_x + 1]
        azimuth, elevation = -step * column, -step * row
        level = np.stack([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)], axis=-1)
        x, y = np.moveaxis(lens.pixels(level @ replace(mount, yaw=0).rotation) + 0.5, -1, 0) / self.pool - 0.5
        depth = np.nan_to_num(np.min([x, y, width - 1 - x, height - 1 - y], axis=0), nan=-1)
        inside = depth > 0
        inside[half_y, half_x] |= not inside.any()  # a camera that looks straight up has an empty panorama
        rows, columns = np.nonzero(inside)
        box = np.s_[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
        self.grid = Grid(float(half_x - columns.min()), float(half_y - rows.min()), step)
        self.seen = (depth[box] >= BORDER).astype(np.float32)
        x, y = (np.where(depth > 0, axis, 0)[box] for axis in (x, y))
        self._source = (y.astype(int) * width + x.astype(int)).astype(np.uint32)
        right, down = x % 1, y % 1
        shares = np.stack([(1 - right) * (1 - down), right * (1 - down), (1 - right) * down, right * down])
        self._shares = (shares * (depth[box] > 0)).astype(np.float32)

    @property
    def width_rad(self) -> float:
        return self.grid.step * self.seen.shape[1]

    def __call__(self, edges: np.ndarray) -> Canvas:
        return canvas(_resample(edges, self._source, self._shares), self.seen)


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
