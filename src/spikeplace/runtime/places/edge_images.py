"""Spike counts as an edge image that can be searched sideways.

A robot never faces quite the way it did before. Compared as they are, samples match the place with
the same heading rather than the same position, so each is compared at every sideways shift.
"""

import numpy as np
from numba import njit

from spikeplace.runtime.kernels.images import band_pass, even_contrast
from spikeplace.runtime.kernels.lanes import LANES

FINE_SIGMA, COARSE_SIGMA = 0.7, 3.0
MIXES = 2
STRAIGHT = LANES // 2
"""Lane i holds the image moved by (i - STRAIGHT) / 2 columns."""


def _edges(images: np.ndarray) -> np.ndarray:
    return band_pass(images, FINE_SIGMA, COARSE_SIGMA)


def fit_mix(counts: np.ndarray) -> np.ndarray:
    """The mixes [channels, MIXES] that hold most of the detail of counts [samples, size, size, channels]."""
    detail = _edges(counts.transpose(3, 0, 1, 2)).reshape(counts.shape[3], -1)
    return np.ascontiguousarray(np.linalg.eigh(detail @ detail.T)[1][:, -MIXES:], np.float32)


def edge_image(counts: np.ndarray, mix: np.ndarray) -> np.ndarray:
    """Edges of even contrast [rows, columns], so that busy regions do not drown quiet ones."""
    size = len(counts)
    edges = _edges((mix.T @ counts.reshape(size * size, -1).T).reshape(-1, size, size))
    edges = even_contrast(edges, (edges * edges).sum(axis=0), COARSE_SIGMA)
    return (edges[:, ::2] + edges[:, 1::2]).reshape(-1, size)


@njit(cache=True, nogil=True, fastmath=True)
def shifted(image: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The image at every shift [rows x columns, LANES], each as unit(unit(image) - centre)."""
    rows, columns = image.shape
    out = np.empty((rows * columns, LANES), np.float32)
    fine = np.zeros(2 * columns + LANES + 1, np.float32)
    before, after = np.full(LANES, 1e-12, np.float32), np.full(LANES, 1e-12, np.float32)
    for row in range(rows):
        for column in range(columns):
            fine[STRAIGHT + 2 * column] = image[row, column]
        for half in range(STRAIGHT + 1, STRAIGHT + 2 * columns - 1, 2):
            fine[half] = np.float32(0.5) * (fine[half - 1] + fine[half + 1])
        for column in range(columns):
            source, target = fine[2 * column : 2 * column + LANES], out[row * columns + column]
            for lane in range(len(target)):
                target[lane] = source[lane]
                before[lane] += source[lane] * source[lane]
    before[:] = 1 / np.sqrt(before)
    for element, target in enumerate(out):
        for lane in range(len(target)):
            target[lane] = target[lane] * before[lane] - centre[element]
            after[lane] += target[lane] * target[lane]
    after[:] = 1 / np.sqrt(after)
    for target in out:
        for lane in range(len(target)):
            target[lane] *= after[lane]
    return out
