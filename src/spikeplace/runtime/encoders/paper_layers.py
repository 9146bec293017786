"""The paper's spiking layers, event by event.

The time filters are linear and nothing resets, so each neuron is finished for all steps at once
from the *changes* of its inputs. Spikes flip far more rarely than they are on.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from spikeplace.core.samples import ENTRY, NOTHING
from spikeplace.core.settings import MEMBRANE_DECAY, SYNAPSE_DECAY
from spikeplace.runtime.kernels.lanes import (
    LANES,
    above,
    add_row,
    aligned,
    fma,
    load,
    lowest_bit,
    padded,
    splat,
    store,
    zeros,
)
from spikeplace.runtime.kernels.sparse import project

_GAIN = (1 - SYNAPSE_DECAY) * (1 - MEMBRANE_DECAY)
_TAP = np.dtype([("drive", "<i4"), ("weight", "<i4"), ("value", "<f4")])


def filter_matrix(steps: int) -> np.ndarray:
    """K such that P[t] = sum over s of K[t, s] x[s]."""
    lag = np.subtract.outer(np.arange(steps), np.arange(steps)).clip(min=0)
    return _GAIN * (MEMBRANE_DECAY**lag - SYNAPSE_DECAY**lag) / (MEMBRANE_DECAY - SYNAPSE_DECAY)


def for_flips(basis: np.ndarray) -> np.ndarray:
    """The weights [steps, rank] that give from flips what `basis` gives from the spikes themselves."""
    return np.ascontiguousarray(np.cumsum(basis[::-1], axis=0)[::-1], np.float32)


class PaperLayer(NamedTuple):
    weights: np.ndarray  # [kernel, kernel, inputs, blocks x LANES], times the filters' gain
    thresholds: np.ndarray  # [blocks, LANES]: minus the bias
    size: int  # of its input
    steps: int  # how many of its output steps can still reach the readout
    hold: float  # 1 where the entries are flips, 0 where they are the input itself


def pack_layers(convolutions: list[tuple[np.ndarray, np.ndarray]], size: int, steps: int) -> list[PaperLayer]:
    """Lay out weights [outputs, inputs, kernel, kernel] and biases for the kernels."""
    layers = []
    for depth, (weight, bias) in enumerate(convolutions):
        spare = padded(len(bias)) - len(bias)
        rows = np.pad(weight, [(0, spare), (0, 0), (0, 0), (0, 0)]).transpose(2, 3, 1, 0)
        weights = np.multiply(rows, _GAIN, out=aligned(rows.shape))
        thresholds = np.pad(-bias, (0, spare), constant_values=1).astype(np.float32).reshape(-1, LANES)
        reaching = max(steps - (len(convolutions) - depth), 1)  # each later filter delays by one step
        layers.append(PaperLayer(weights, thresholds, size >> depth, reaching, float(depth > 0)))
    return layers


@njit(cache=True, nogil=True)
def taps_by_pixel(entries: np.ndarray, layer: PaperLayer) -> tuple[np.ndarray, np.ndarray]:
    """Sort entries by pixel, as offsets into the drive and the weights. Also where each pixel starts."""
    inputs, width = layer.weights.shape[2:]
    starts = np.zeros(layer.size * layer.size + 2, np.int32)
    for entry in entries:
        starts[entry.y * layer.size + entry.x + 2] += entry.step < layer.steps - 1
    for pixel in range(2, len(starts)):
        starts[pixel] += starts[pixel - 1]
    taps = np.empty(starts[-1], _TAP)
    for entry in entries:
        if entry.step < layer.steps - 1:
            cursor = entry.y * layer.size + entry.x + 1
            tap = taps[starts[cursor]]
            tap.drive = entry.step * width
            tap.weight = (entry.x * inputs + entry.channel) * width
            tap.value = entry.value
            starts[cursor] += 1
    return taps, starts


@njit(cache=True, nogil=True, inline="always")
def gather(
    layer: PaperLayer, taps: np.ndarray, starts: np.ndarray, y: int, x: int, drive: np.ndarray
) -> None:
    """Add to `drive` [steps, blocks x LANES] all that reaches the neurons at (y, x)."""
    weights, size = layer.weights, layer.size
    kernel, inputs, width = weights.shape[1:]
    half = kernel // 2
    left, right = max(x - half, 0), min(x + half + 1, size)
    for row in range(max(y - half, 0), min(y + half + 1, size)):
        base = ((row - y + half) * kernel + half - x) * inputs * width
        for index in range(np.uint32(starts[row * size + left]), np.uint32(starts[row * size + right])):
            tap = taps[index]
            add_row(drive, tap.drive, weights, base + tap.weight, tap.value, width)


@njit(cache=True, nogil=True, inline="always")
def fire(
    layer: PaperLayer,
    where: tuple[int, int, int],
    drive: np.ndarray,
    spikes: np.ndarray,
    trace: np.ndarray | None,
) -> None:
    """Run the LANES neurons at (block, y, x) for all steps, and OR their spikes into the pooled bits.

    Their part of `drive` is zero afterwards. `trace`, if given, receives W * P.
    """
    block, y, x = where
    size, blocks = layer.size, len(layer.thresholds)
    zero, threshold, hold = splat(0), load(layer.thresholds, block * LANES), splat(layer.hold)
    current, synapse, membrane = zero, zero, zero
    pooled = ((y // 2) * (size // 2) + x // 2) * blocks + block
    for step in range(layer.steps):
        membrane = fma(splat(MEMBRANE_DECAY), membrane, synapse)
        spikes[np.uint32(pooled), np.uint32(step)] |= above(membrane, threshold)
        _record(trace, step, membrane)
        at = (step * blocks + block) * LANES
        current = fma(hold, current, load(drive, at))
        store(drive, at, zero)
        synapse = fma(splat(SYNAPSE_DECAY), synapse, current)


@njit(cache=True, nogil=True)
def _record(trace: np.ndarray | None, step: int, membrane: object) -> None:
    if trace is not None:
        store(trace, step * LANES, membrane)


@njit(cache=True, nogil=True)
def no_spikes(layer: PaperLayer) -> np.ndarray:
    """[pooled pixels x blocks, steps], a bit a neuron."""
    return np.zeros(((layer.size // 2) ** 2 * len(layer.thresholds), layer.steps), np.uint32)


@njit(cache=True, nogil=True)
def flips(layer: PaperLayer, spikes: np.ndarray) -> np.ndarray:
    """Entries of +1 where a neuron starts spiking and -1 where it stops."""
    blocks, size = len(layer.thresholds), layer.size // 2
    entries = np.empty(0, ENTRY)
    count = 0
    for index in range(len(spikes)):
        if count + LANES * layer.steps > len(entries):
            entries = np.concatenate((entries, np.empty(len(entries) + 2048 * layer.steps, ENTRY)))
        pixel, block = divmod(index, blocks)
        y, x = divmod(pixel, size)
        before = np.int64(0)
        for step in range(layer.steps):
            now = np.int64(spikes[index, step])
            changed, before = now ^ before, now
            while changed:
                lane = lowest_bit(changed)
                changed &= changed - 1
                entry = entries[count]
                entry.step, entry.y, entry.x, entry.channel = step, y, x, block * LANES + lane
                entry.value = 2 * (now >> lane & 1) - 1
                count += 1
    return entries[:count]


@njit(cache=True, nogil=True)
def _run(layer: PaperLayer, entries: np.ndarray) -> np.ndarray:
    taps, starts = taps_by_pixel(entries, layer)
    spikes, drive = no_spikes(layer), zeros(layer.steps * layer.thresholds.size)
    for y, x in np.ndindex(layer.size, layer.size):
        gather(layer, taps, starts, y, x, drive)
        for block in range(len(layer.thresholds)):
            fire(layer, (block, y, x), drive, spikes, None)
    return flips(layer, spikes)


class PaperLayers:
    """From a sample's entries to the last layer's filtered spikes at the last step, and no counts."""

    def __init__(self, convolutions: list[tuple[np.ndarray, np.ndarray]], size: int, steps: int) -> None:
        self._layers = pack_layers(convolutions, size, steps)
        self._last_step = for_flips(filter_matrix(steps)[-1:].T)
        size >>= len(convolutions)
        self._shape = (1, size, size, len(convolutions[-1][1]))

    def __call__(self, entries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        for layer in self._layers:
            entries = _run(layer, entries)
        out = np.zeros(self._shape, np.float32)
        project(entries, self._last_step, out)
        return out.ravel(), NOTHING
