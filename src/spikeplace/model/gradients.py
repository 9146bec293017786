"""The gradients of one of the paper's layers, for one sample. `lowrank` gives the equations.

Arrays are float32 and channels-last, and a layer's own channels are padded to whole blocks of LANES.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from spikeplace.runtime.encoders.paper_layers import Trace
from spikeplace.runtime.kernels.lanes import (
    LANES,
    add,
    add_row,
    fma,
    load,
    multiply,
    splat,
    store,
    where_above,
    zeros,
)


class Factors(NamedTuple):
    inputs: np.ndarray  # B [steps, rank]
    potentials: np.ndarray  # A [steps, rank]
    outputs: np.ndarray  # B of the next layer [steps, next rank]


@njit(cache=True, nogil=True)
def to_potentials(
    trace: Trace, factors: Factors, upstream: np.ndarray, per_spike: float, out: np.ndarray
) -> np.ndarray:
    """Fill dL/dU [rank, 2 h, 2 w, channels] from dL/dframes_next [next rank, h, w, channels]. Gives dL/dbias.

    `per_spike` is a further dL/dS, the same for every neuron and step.
    """
    blocks, size, _, spans, _ = trace.slopes.shape
    channels, zero = blocks * LANES, splat(0)
    bias, pixels = zeros(channels), zeros(spans * 4 * LANES)  # the latter is [spans, 4, LANES]
    for block, y, x in np.ndindex(blocks, size, size):
        total = zero
        for span, step in enumerate(trace.middles):
            at = (((block * size + y) * size + x) * spans + span) * LANES
            spike = splat(per_spike)
            for r in range(len(upstream)):
                frame = load(upstream, ((r * size + y) * size + x) * channels + block * LANES)
                spike = fma(splat(factors.outputs[step, r]), frame, spike)
            pooled, winner = multiply(spike, load(trace.slopes, at)), load(trace.winners, at)
            total = add(total, pooled)
            for pixel in range(4):
                from_here = where_above(winner, splat(pixel - 0.5), pooled, zero)
                store(pixels, (span * 4 + pixel) * LANES, where_above(winner, splat(pixel), zero, from_here))
        store(bias, block * LANES, add(load(bias, block * LANES), total))
        for q in range(len(out)):
            for lower in range(2):
                left = right = zero
                for span, step in enumerate(trace.middles):
                    weight = splat(factors.potentials[step, q])
                    at = (span * 4 + 2 * lower) * LANES
                    left, right = (
                        fma(weight, load(pixels, at), left),
                        fma(weight, load(pixels, at + LANES), right),
                    )
                at = ((q * 2 * size + 2 * y + lower) * 2 * size + 2 * x) * channels + block * LANES
                store(out, at, left)
                store(out, at + channels, right)
    return bias


@njit(cache=True, nogil=True)
def to_weights(frames: np.ndarray, potentials: np.ndarray, kernel: int) -> np.ndarray:
    """dL/dW [inputs, kernel, kernel, channels], from the frames and dL/dU. Silent inputs are skipped."""
    rank, size, _, inputs = frames.shape
    half, channels, plane = kernel // 2, potentials.shape[-1], potentials[0].size
    reversed_filters = zeros(inputs * kernel * kernel * channels)
    flat = frames.reshape(rank, -1)
    for index, first in enumerate(flat[0]):
        if first == 0:  # B[:, 0] has one sign, so only silence sums to zero
            continue
        pixel, source = divmod(index, inputs)
        y, x = divmod(pixel, size)
        left, right = max(x - half, 0), min(x + half + 1, size)
        for r in range(rank):
            for row in range(max(y - half, 0), min(y + half + 1, size)):
                at = ((source * kernel + row - y + half) * kernel + left - x + half) * channels
                start = r * plane + (row * size + left) * channels
                add_row(reversed_filters, at, potentials, start, flat[r, index], (right - left) * channels)
    return reversed_filters.reshape(inputs, kernel, kernel, channels)[:, ::-1, ::-1]
