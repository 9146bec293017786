"""Integrate-and-fire layers, event by event: each input adds its weights to the neurons it reaches."""

from typing import NamedTuple

import numpy as np
from numba import njit

from spikeplace.core.samples import ENTRY
from spikeplace.core.settings import THRESHOLD
from spikeplace.runtime.kernels.lanes import (
    LANES,
    ROW_STEP,
    above,
    add,
    add_row,
    aligned,
    load,
    lowest_bit,
    padded,
    splat,
    where_above,
    zeros,
)

_BELOW_THRESHOLD = np.nextafter(np.float32(THRESHOLD), np.float32(0))


class IntegrateLayer(NamedTuple):
    """A convolution of stride 2 and even kernel. An input reaches kernel / 2 neurons each way.

    Pixels fall into four phases by the parity of their padded coordinates. A drive row has
    kernel / 2 - 1 spare neurons at each end, so that no input needs clipping.
    """

    weights: np.ndarray  # [2, 2, inputs, reach, run]: one run covers `reach` neighbouring neurons
    bias: np.ndarray  # [row]: for each neuron of a row, and minus infinity after them
    where: np.ndarray  # [row] ENTRY: the x and channel of each
    channels: int
    size: int  # of its output


def pack_layer(weight: np.ndarray, bias: np.ndarray, size: int) -> IntegrateLayer:
    channels, inputs, kernel, _ = weight.shape
    reach = kernel // 2
    phases = weight.reshape(channels, inputs, reach, 2, reach, 2)[:, :, ::-1, :, ::-1].transpose(
        3, 5, 1, 2, 4, 0
    )
    weights = aligned((2, 2, inputs, reach, padded(reach * channels, ROW_STEP)))
    weights[..., : reach * channels] = phases.reshape(2, 2, inputs, reach, -1)
    row = np.full(padded(size * channels), -np.inf, np.float32)
    row[: size * channels] = np.tile(bias, size)
    where = np.zeros(len(row), ENTRY)
    where["x"], where["channel"] = np.divmod(np.arange(len(row)), channels)
    where["value"] = 1
    return IntegrateLayer(weights, row, where, channels, size)


@njit(cache=True, nogil=True)
def _run(layer: IntegrateLayer, entries: np.ndarray, gain: float, steps: int) -> np.ndarray:
    weights, bias, where, channels, size = layer
    inputs, reach, run = weights.shape[2:]
    spare = reach - 1
    pitch = (size + 2 * spare) * channels + 2 * LANES
    plane = (size + 2 * spare) * pitch
    drive = zeros(steps * plane)
    for entry in entries:
        y, x = entry.y + spare, entry.x + spare
        source = (((y & 1) * 2 + (x & 1)) * inputs + entry.channel) * reach * run
        target = entry.step * plane + (y >> 1) * pitch + (x >> 1) * channels
        value = entry.value * np.float32(gain)
        for _ in range(reach):
            add_row(drive, target, weights, source, value, run)
            source += run
            target += pitch

    spikes = np.empty(steps * size * size * channels, ENTRY)
    count = 0
    zero, threshold = splat(0), splat(_BELOW_THRESHOLD)
    for y in range(size):
        for lane in range(0, len(bias), LANES):
            membrane = zero
            for step in range(steps):
                current = load(drive, step * plane + (y + spare) * pitch + spare * channels + lane)
                membrane = add(membrane, add(current, load(bias, lane)))
                fired = above(membrane, threshold)
                membrane = where_above(membrane, threshold, zero, membrane)
                while fired:
                    spikes[np.uint32(count)] = where[np.uint32(lane + lowest_bit(fired))]
                    spike = spikes[np.uint32(count)]
                    spike.step, spike.y = step, y
                    fired &= fired - 1
                    count += 1
    return spikes[:count]


@njit(cache=True, nogil=True, fastmath=True)
def _total(entries: np.ndarray) -> float:
    total = 0.0
    for entry in entries:
        total += entry.value
    return total


@njit(cache=True, nogil=True)
def _count(layer: IntegrateLayer, spikes: np.ndarray, dtype: np.dtype) -> np.ndarray:
    counts: np.ndarray = np.zeros((layer.size, layer.size, layer.channels), dtype)
    for spike in spikes:
        counts[spike.y, spike.x, spike.channel] += 1
    return counts


class IntegrateLayers:
    """From a sample's entries to the spike counts of the last layer, flat, and of the first."""

    def __init__(self, convolutions: list[tuple[np.ndarray, np.ndarray]], size: int, steps: int) -> None:
        self._layers = [pack_layer(*layer, size >> depth) for depth, layer in enumerate(convolutions, 1)]
        self._steps = steps
        self._elements = steps * size * size * 2

    def gain(self, entries: np.ndarray) -> float:
        """The factor that brings the input's mean to 1."""
        return self._elements / max(_total(entries), 1e-12)

    def spikes(self, entries: np.ndarray) -> list[np.ndarray]:
        """Every layer's spikes, as entries."""
        gain, spikes = self.gain(entries), []
        for layer in self._layers:
            entries, gain = _run(layer, entries, gain, self._steps), 1.0
            spikes.append(entries)
        return spikes

    def __call__(self, entries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        spikes = self.spikes(entries)
        last = _count(self._layers[-1], spikes[-1], np.dtype(np.float32))
        return last.ravel(), _count(self._layers[0], spikes[0], np.min_scalar_type(self._steps))
