"""Pixels that fire whatever the camera sees."""

import numpy as np
from numba import njit

from spikeplace.core.events import Frame, Sensor
from spikeplace.runtime.binning.windows import Window

MIN_EVENTS = 6
RATIO = 4
MIN_SENSOR_SIDE = 32  # the pixels of anything smaller are patches, not neighbours


@njit(cache=True, nogil=True)
def clear_hot(counts: np.ndarray, at_least: int) -> None:
    """Zero each count that is far above its second-busiest neighbour's.

    An edge, however thin, has two busy neighbours. A hot pixel, or a pair of them, has not.
    """
    height, width = counts.shape
    if min(height, width) < MIN_SENSOR_SIDE:
        return
    pitch = width + 2
    allowed = np.zeros((height + 2) * pitch, counts.dtype)  # the count that each pixel can vouch for
    for y in range(height):
        row, target = counts[y], allowed[(y + 1) * pitch + 1 :]
        for x in range(len(row)):
            target[x] = RATIO * (row[x] + 1)
    busy = np.empty(width, np.int32)
    for y in range(height):
        row = counts[y]
        busy[:] = 0
        for start in range(y * pitch, (y + 3) * pitch, pitch):
            left, middle, right = allowed[start:], allowed[start + 1 :], allowed[start + 2 :]
            for x in range(len(row)):
                busy[x] += (left[x] >= row[x]) + (middle[x] >= row[x]) + (right[x] >= row[x])
        for x in range(len(row)):
            row[x] *= (busy[x] >= 3) | (row[x] < at_least)  # itself included


@njit(cache=True, nogil=True)
def add_counts(events: np.ndarray, counts: np.ndarray) -> None:
    for event in events:
        counts[event.y, event.x] += 1


@njit(cache=True, nogil=True)
def mask(counts: np.ndarray, known: np.ndarray) -> None:
    """Zero the pixels with the flat indices `known`, and then any other that is hot in this sample."""
    flat = counts.ravel()
    for pixel in known:
        flat[pixel] = 0
    clear_hot(counts, MIN_EVENTS)


@njit(cache=True, nogil=True)
def masked_counts(events: np.ndarray, width: int, height: int, known: np.ndarray) -> np.ndarray:
    counts = np.zeros((height, width), np.int32)
    add_counts(events, counts)
    mask(counts, known)
    return counts


class PixelCounter:
    """Each pixel's events over many windows."""

    def __init__(self, sensor: Sensor) -> None:
        self.counts = np.zeros(sensor[::-1], np.int64)
        self._windows = 0

    def add(self, window: Window) -> None:
        self._windows += 1
        if isinstance(window.data, Frame):
            self.counts += window.data.pixels.astype(np.int64)
        else:
            add_counts(window.data, self.counts)

    def hot(self, windows: int = 1) -> np.ndarray:
        """A mask [height, width] of those that stand out and fire at least once in so many windows."""
        kept = self.counts.copy()
        clear_hot(kept, max(self._windows // windows, MIN_EVENTS))
        return (kept == 0) & (self.counts > 0)
