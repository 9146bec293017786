"""From windows of events to samples: the one binner of training, mapping and live use."""

import math

import numpy as np
from numba import njit

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Frame, Sensor
from spikeplace.core.samples import ENTRY, IMAGE_SIZE, Sample
from spikeplace.core.settings import Binning
from spikeplace.runtime.binning.hot_pixels import mask, masked_counts
from spikeplace.runtime.binning.pooling import pixels_of_cells, pool_cells
from spikeplace.runtime.binning.windows import Window
from spikeplace.runtime.kernels.images import averaging

MIN_SCENE_SIZE = 16
MIN_STRUCTURE = 0.2
"""Neighbouring cells of noise correlate by 0 +- 0.03 at 32x32, those of a scene by 0.4 or more."""


class Binner:
    """Crops and scales a sensor to the sample's grid, without its hot pixels.

    `hot` masks those known from training; any that turns hot later is found sample by sample.
    With `pool`, samples also get the counts of each `pool` x `pool` pixels, for geometry.
    """

    def __init__(
        self, binning: Binning, sensor: Sensor, hot: np.ndarray | None = None, pool: int = 0
    ) -> None:
        self.binning, self.sensor, self._pool = binning, sensor, pool
        self._hot = np.flatnonzero(hot) if hot is not None else np.empty(0, np.int64)
        side = min(sensor)
        side = side // binning.size * binning.size or side
        spans = (side, side) if binning.crop else sensor
        self._columns, self._rows = (
            _cell_of_pixel(n, span, binning.size) for n, span in zip(sensor, spans, strict=True)
        )
        self._across, self._down = (
            averaging(n, span, binning.size) for n, span in zip(sensor, spans, strict=True)
        )
        pixels = [
            np.bincount(c[c >= 0], minlength=binning.size).clip(min=1) for c in (self._rows, self._columns)
        ]
        self._per_pixel = (1 / np.outer(*pixels)).astype(np.float32)
        self.cell_pixels = pixels_of_cells(sensor, spans, binning.size) if binning.pooled else None
        if binning.pooled:  # a frame is summed by area, not averaged
            self._down *= math.prod(spans) / binning.size**2

    def __call__(self, window: Window) -> Sample:
        if isinstance(window.data, Frame):
            counts = self._frame_counts(window.data.pixels)
            # A frame has neither time nor polarity: it is spread evenly over both.
            entries = _spread(self._down @ counts @ self._across.T, self.binning.steps)
            events = round(float(counts.sum()))
        else:
            counts = masked_counts(window.data, *self.sensor, self._hot)
            steps = (window.start_us, window.period_us, self.binning.steps)
            entries, events = (
                _bin_events(window.data, counts, self._rows, self._columns, self._per_pixel, *steps)
                if self.cell_pixels is None
                else pool_cells(counts, self.cell_pixels)
            )
        image, structure = _image(entries, self.binning.size, min(self.binning.size, IMAGE_SIZE))
        scene = self.binning.size < MIN_SCENE_SIZE or structure > MIN_STRUCTURE
        t = (window.start_us + window.period_us / 2) / 1e6
        pooled = _pooled(counts, self._pool) if self._pool else None
        return Sample(t, entries, image, events, len(entries) > 0 and scene, window.restarted, pooled)

    def _frame_counts(self, pixels: np.ndarray) -> np.ndarray:
        if pixels.shape != self.sensor[::-1]:
            raise SpikeplaceError(
                f"a frame is {Sensor(*pixels.shape[::-1])} where the sensor is {self.sensor}"
            )
        counts = np.array(pixels, np.float32, order="C")
        if not self.binning.pictures:
            mask(counts, self._hot)
        return counts


def _cell_of_pixel(pixels: int, span: int, size: int) -> np.ndarray:
    """Along one axis, of which the central `span` pixels are used; -1 for the others."""
    inside = np.arange(pixels) - (pixels - span) // 2
    return np.where((inside >= 0) & (inside < span), (2 * inside + 1) * size // (2 * span), -1)


@njit(cache=True, nogil=True)
def _bin_events(
    events: np.ndarray,
    counts: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    per_pixel: np.ndarray,
    start_us: int,
    period_us: int,
    steps: int,
) -> tuple[np.ndarray, int]:
    """Events are counted a step at a time, since a table of all steps would not fit the cache."""
    keys, kept, per_us = np.empty(len(events), np.uint32), 0, steps / period_us
    latest, in_order = 0, True
    for event in events:
        if (counts[event.y, event.x] > 0) & (rows[event.y] >= 0) & (columns[event.x] >= 0):
            step = int((event.t - start_us + 1e-3) * per_us)
            keys[np.uint64(kept)] = step << 17 | rows[event.y] << 9 | columns[event.x] << 1 | (event.p == 0)
            kept, latest, in_order = kept + 1, step, in_order & (step >= latest)
    keys = keys[:kept] if in_order else _by_step(keys[:kept], steps)

    entries = np.zeros(min(kept, 2 * steps * per_pixel.size) + 1, ENTRY)
    slots = np.zeros(len(per_pixel) << 9, np.uint32)  # each input's latest entry. Entry 0 stands for none.
    count, first, step = 1, 1, 0
    for key in keys:
        if key >> 17 != step:
            first, step = count, int(key >> 17)
        cell = np.uint32(key & 0x1FFFF)
        new = slots[cell] < first
        slots[cell], count = count if new else slots[cell], count + new
        entry = entries[slots[cell]]
        entry.step, entry.y, entry.x, entry.channel = step, key >> 9 & 255, key >> 1 & 255, key & 1
        entry.value += 1
    for entry in entries[1:count]:
        entry.value *= per_pixel[entry.y, entry.x]
    return entries[1:count], kept


@njit(cache=True, nogil=True)
def _by_step(keys: np.ndarray, steps: int) -> np.ndarray:
    """A counting sort."""
    starts, out = np.zeros(steps + 1, np.int64), np.empty_like(keys)
    for key in keys:
        starts[(key >> 17) + 1] += 1
    starts = starts.cumsum()
    for key in keys:
        out[starts[key >> 17]] = key
        starts[key >> 17] += 1
    return out


@njit(cache=True, nogil=True)
def _pooled(counts: np.ndarray, pool: int) -> np.ndarray:
    out = np.zeros((counts.shape[0] // pool, counts.shape[1] // pool), np.float32)
    band = np.empty(counts.shape[1], counts.dtype)
    runs = np.empty_like(band[pool - 1 :])
    for y, target in enumerate(out):
        band[:] = 0
        for row in counts[y * pool : (y + 1) * pool]:
            for x in range(len(band)):
                band[x] += row[x]
        for dx in range(pool):  # summing from every column is faster than skipping columns
            shifted = band[dx:]
            for x in range(len(runs)):
                runs[x] = shifted[x] + (runs[x] if dx else 0)
        for x in range(len(target)):
            target[x] = runs[np.uint32(x * pool)]
    return out


@njit(cache=True, nogil=True)
def _spread(frame: np.ndarray, steps: int) -> np.ndarray:
    ys, xs = np.nonzero(frame)
    entries = np.empty((steps, 2, len(ys)), ENTRY)
    for step, channel, index in np.ndindex(entries.shape):
        entry = entries[step, channel, index]
        entry["step"], entry["y"], entry["x"], entry["channel"] = step, ys[index], xs[index], channel
        entry["value"] = frame[ys[index], xs[index]] / (2 * steps)
    return entries.ravel()


@njit(cache=True, nogil=True)
def _image(entries: np.ndarray, size: int, image_size: int) -> tuple[np.ndarray, float]:
    """The entries summed into an image, and its `_structure`."""
    cell, sums = np.empty(size, np.uint8), np.zeros((image_size, image_size), np.float64)
    for i in range(size):
        cell[i] = i * image_size // size
    for entry in entries:
        sums[cell[entry.y], cell[entry.x]] += entry.value
    image = np.empty(sums.shape, np.float32)
    for y, x in np.ndindex(image.shape):
        image[y, x] = sums[y, x] * (image_size / size) ** 2
    return image, _structure(image)


@njit(cache=True, nogil=True)
def _structure(image: np.ndarray) -> float:
    """The correlation of neighbouring cells, in the direction where it is larger."""
    root = np.sqrt(image)
    mean, across, down, energy = root.mean(), 0.0, 0.0, 1e-12
    for y, x in np.ndindex(root.shape):
        here = root[y, x] - mean
        energy += float(here * here)
        across += here * (root[y, x - 1] - mean) if x else 0.0
        down += here * (root[y - 1, x] - mean) if y else 0.0
    return max(across, down) / energy
