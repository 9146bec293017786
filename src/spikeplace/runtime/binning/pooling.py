"""Pooling a sensor's pixels into cells of equal size, so that a cell's count is a number of unit events."""

import numpy as np
from numba import njit

from spikeplace.core.events import Sensor
from spikeplace.core.geometry import GOLDEN
from spikeplace.core.samples import ENTRY


def pixels_of_cells(sensor: Sensor, spans: tuple[int, int], size: int) -> np.ndarray:
    """The flat indices [size, size, n] of each cell's pixels, within the central `spans` (width, height).

    Cells of unequal size would stamp a pattern on every sample. Where the sides do not divide, a row or
    column on a border is therefore dealt out between two cells, and under one pixel a cell is masked.
    A sensor with fewer pixels than cells feeds each pixel to several.
    """
    (width, height), (left, top) = spans, (np.subtract(sensor, spans) // 2)
    y, x = np.divmod(np.arange(width * height), width)
    if len(x) < size**2:
        cells = _spaced(_spaced(np.arange(len(x)).reshape(height, width), size).T, size).T[..., None]
    else:
        strips = _spaced(np.argsort(x + y * GOLDEN % 1), len(x) // size * size).reshape(size, -1)
        strips = np.take_along_axis(strips, np.argsort(y[strips] + x[strips] * GOLDEN % 1), axis=1)
        cells = _spaced(strips, len(x) // size**2 * size).reshape(size, size, -1).swapaxes(0, 1)
    return np.sort((y[cells] + top) * sensor.width + x[cells] + left).astype(np.uint32, order="C")


def _spaced(values: np.ndarray, count: int) -> np.ndarray:
    """`count` of the values along the last axis, evenly spaced."""
    return values[..., (2 * np.arange(count) + 1) * values.shape[-1] // (2 * count)]


@njit(cache=True, nogil=True)
def pool_cells(counts: np.ndarray, pixels: np.ndarray) -> tuple[np.ndarray, int]:
    """The entries of a sensor's counts, all in one step and one channel, and their sum."""
    flat, size = counts.ravel(), len(pixels)
    entries, count, events = np.zeros(size * size + 1, ENTRY), 0, 0
    for y in range(size):
        for x in range(size):
            total = 0
            for pixel in pixels[y, x]:
                total += flat[pixel]
            entry = entries[count]
            entry.y, entry.x, entry.value = y, x, total
            count += total > 0  # cheaper than a branch
            events += total
    return entries[:count], events
