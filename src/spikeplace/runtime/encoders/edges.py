"""The training-free baseline to beat: patches of a fixed edge filter's output."""

import numpy as np

from spikeplace.core.samples import Encoding, Sample
from spikeplace.core.settings import EDGE_GRID, Preset
from spikeplace.runtime.encoders import Weights
from spikeplace.runtime.kernels.dots import unit
from spikeplace.runtime.kernels.images import averaging, band_pass, even_contrast
from spikeplace.runtime.kernels.sparse import summed

HEIGHT, WIDTH = 48, 64
FINE_SIGMA, COARSE_SIGMA = 0.7, 3.0
PATCH = 6
KEPT_ROWS, KEPT_COLUMNS = 2, 4  # of a patch. Its finer detail does not help to recognise places.


class EdgeEncoder:
    """A patch p at every second pixel, as p / sqrt(4 + |p|^2), averaged over pairs of rows."""

    def __init__(self, preset: Preset, weights: Weights) -> None:
        self._size = size = preset.binning.size
        self._down, self._across = averaging(size, size, HEIGHT), averaging(size, size, WIDTH)
        rows, columns = _patches(HEIGHT), _patches(WIDTH)
        self._row_sums, self._column_sums = rows.sum(axis=1), columns.sum(axis=1)
        self._rows = (_shrinking(KEPT_ROWS) @ rows).reshape(-1, HEIGHT)
        self._columns = (_shrinking(KEPT_COLUMNS) @ columns).reshape(-1, WIDTH)

    def __call__(self, sample: Sample) -> Encoding:
        counts = self._down @ summed(sample.entries, self._size) @ self._across.T
        edges = band_pass(np.sqrt(counts), FINE_SIGMA, COARSE_SIGMA)
        edges = even_contrast(edges, edges * edges, COARSE_SIGMA)
        lengths = np.sqrt(4 + self._row_sums @ (edges * edges) @ self._column_sums.T)
        patches = (self._rows @ edges @ self._columns.T).reshape(HEIGHT // 2, KEPT_ROWS, *EDGE_GRID[1:])
        patches /= lengths[:, None, :, None]
        return Encoding(features=((patches[::2] + patches[1::2]) / 2).reshape(EDGE_GRID).astype(np.float16))


def _patches(pixels: int) -> np.ndarray:
    """Along one axis, the matrix [patches, PATCH, pixels] that cuts out each patch."""
    first = np.arange(0, pixels, 2) - (PATCH - 2) // 2
    return (np.add.outer(first, np.arange(PATCH))[..., None] == np.arange(pixels)).astype(np.float32)


def _shrinking(size: int) -> np.ndarray:
    """The matrix [size, PATCH] that resamples a patch's lowest frequencies, and keeps their length."""
    small, large = (np.cos(np.pi * np.outer(np.arange(size), np.arange(n) + 0.5) / n) for n in (size, PATCH))
    return (unit(small).T @ unit(large)).astype(np.float32)
