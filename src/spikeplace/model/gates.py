"""One of the paper's layers, run event by event as in the runtime, while recording its gates.

A gate says how much of a gradient passes through a neuron; `lowrank` gives the equation. A flip is a
neuron that starts or stops firing.
"""

import numpy as np
from numba import njit

from spikeplace.model.neurons import FILTERED_SHARPNESS
from spikeplace.runtime.encoders.paper_layers import PaperLayer, fire, flips, gather, no_spikes, taps_by_pixel
from spikeplace.runtime.kernels.lanes import LANES, fma, load, splat, store, zeros


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _to_slopes(traces: np.ndarray, thresholds: np.ndarray, steps: int) -> None:
    """Replace the potentials of four pooled neurons by the surrogate slope where each wins, else zero."""
    a, b, c, d = traces[0], traces[1], traces[2], traces[3]
    one, zero = np.float32(1), np.float32(0)
    for i in range(np.uint64(steps * LANES)):
        top, bottom = max(a[i], b[i]), max(c[i], d[i])
        slope = one / (one + np.float32(FILTERED_SHARPNESS) * abs(max(top, bottom) - thresholds[i]))
        upper = slope * slope if top >= bottom else zero
        lower = slope * slope - upper
        first, third = upper if a[i] >= b[i] else zero, lower if c[i] >= d[i] else zero
        a[i], b[i], c[i], d[i] = first, upper - first, third, lower - third


@njit(cache=True, nogil=True)
def _sum_over_time(slopes: np.ndarray, weights: np.ndarray, gates: np.ndarray, start: int) -> None:
    """Weigh four neurons' slopes by each row of weights [pairs, steps], into gates from `start` on."""
    span, channels = slopes.shape[1], gates.shape[-1]
    for pair in range(len(weights)):
        for corner in (0, 2):
            left, right = splat(0), splat(0)
            for step in range(span // LANES):
                weight, at = splat(weights[pair, step]), corner * span + step * LANES
                left, right = fma(weight, load(slopes, at), left), fma(weight, load(slopes, at + span), right)
            at = start + (pair * 4 + corner) * channels
            store(gates, at, left)
            store(gates, at + channels, right)


@njit(cache=True, nogil=True)
def run_with_gates(
    layer: PaperLayer, entries: np.ndarray, pairs: np.ndarray, gates: np.ndarray
) -> np.ndarray:
    """The layer's flips. Fills gates [h / 2, w / 2, *pairs.shape[:2], 4, padded channels]."""
    taps, starts = taps_by_pixel(entries, layer)
    spikes, weights = no_spikes(layer), pairs.reshape(-1, pairs.shape[2])
    blocks, span, size = len(layer.thresholds), layer.steps * LANES, layer.size // 2
    drive, traces = zeros(blocks * span), zeros(blocks * 4 * span).reshape(blocks, 4, span)
    thresholds = layer.thresholds.repeat(layer.steps).reshape(blocks, LANES, -1).transpose(0, 2, 1).copy()
    for y, x in np.ndindex(size, size):
        for corner in range(4):
            row, column = 2 * y + corner // 2, 2 * x + corner % 2
            gather(layer, taps, starts, row, column, drive)
            for block in range(blocks):
                fire(layer, (block, row, column), drive, spikes, traces[block, corner])
        for block in range(blocks):
            _to_slopes(traces[block], thresholds[block].ravel(), layer.steps)
            _sum_over_time(traces[block], weights, gates, (y * size + x) * gates[0, 0].size + block * LANES)
    return flips(layer, spikes)
