"""The matched layers of `compact`, forward and backward, as compiled kernels for training on a CPU.

PyTorch takes the whole batch through each of some hundred operations. These take one view at a time
through all the layers, so that it stays in the cache. They run the runtime's own layers, in float32.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from spikeplace.model.speck_gradients import (
    add_weights_gradient,
    before_convolution,
    before_evening,
    before_shortening,
    gate,
    like,
)
from spikeplace.runtime.encoders import speck_layers as layers
from spikeplace.runtime.encoders.speck_layers import Arrays
from spikeplace.runtime.kernels.convolution import bordered, pack_twins, sum_of


class Packed(NamedTuple):
    """The weights as the kernels take them. The last four carry a gradient from a layer to its input."""

    spiking: Arrays
    channels: tuple[int, ...]  # of the spiking layers
    twins: Arrays
    biases: Arrays
    blurs: Arrays
    spiking_back: Arrays
    even_rows_back: Arrays  # a stride of 2 gives even and odd rows different weights
    odd_rows_back: Arrays
    blurs_back: Arrays


def pack(spiking: Arrays, descriptor: Arrays, biases: Arrays, grid: tuple[int, int, int]) -> Packed:
    """`grid` is the descriptors' channels, rows and columns."""

    def back(weights: Arrays, rows: slice) -> Arrays:
        return tuple(pack_twins(weight.swapaxes(0, 1)[:, :, rows, ::-1]) for weight in weights)

    blurs = layers.blurs(*grid)
    return Packed(
        layers.pack_spiking(spiking),
        tuple(map(len, spiking)),
        tuple(map(pack_twins, descriptor)),
        biases,
        blurs,
        back(spiking, np.s_[::-1]),
        back(descriptor, np.s_[1:2]),
        back(descriptor, np.s_[::-2]),
        tuple(bordered(matrix.swapaxes(1, 2)) for matrix in blurs),
    )


def encode(counts: np.ndarray, packed: Packed) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of one view [size, size]: its flat descriptors, what the readout sees, and each layer's spike total."""
    grid, totals, spikes, *_ = _forward(counts, *packed[:5])
    return grid, layers.pooled(spikes[-1]), totals


def add_gradients(
    views: np.ndarray, packed: Packed, of_grids: np.ndarray, of_totals: np.ndarray, sums: tuple[Arrays, ...]
) -> None:
    """Add the views' gradients to `sums`: the spiking weights', the descriptor's weights' and its biases'.

    Each view is encoded again, which costs less than keeping a whole batch's layers in memory.
    """
    of_grid = bordered(of_grids[0])
    for view, gradient in zip(views, of_grids, strict=True):
        of_grid[:] = gradient
        _, _, spikes, charges, gain, hidden, long = _forward(view, *packed[:5])
        _backward(tuple(spikes), tuple(charges), gain, tuple(hidden), long, packed, of_grid, of_totals, sums)


@njit(cache=True, nogil=True)
def _forward(
    counts: np.ndarray,
    spiking: Arrays,
    channels: tuple[int, ...],
    twins: Arrays,
    biases: Arrays,
    blurs: Arrays,
) -> Any:
    x = layers.blank_input(len(counts), spiking)
    for row in range(len(counts)):
        for column in range(len(counts) // 2):
            x[0, row, column], x[1, row, column] = counts[row, 2 * column], counts[row, 2 * column + 1]
    spikes, charges, totals = [x], [], np.empty(len(spiking), np.float32)
    for depth in range(len(spiking)):
        charges.append(layers.charged(x, spiking, depth, channels[depth]))
        x = layers.fired(charges[-1], like(charges[-1]))
        spikes.append(x)
        totals[depth] = sum_of(x)
    gain = layers.gains(x, blurs[0], blurs[1])
    x, hidden = layers.evened(x, gain), []
    for depth in range(len(twins)):
        hidden.append(x)
        x = layers.descriptor_layer(x, twins, biases, depth)
    long = layers.blurred(blurs[2], x, blurs[3])
    return layers.shortened(long), totals, spikes, charges, gain, hidden, long


@njit(cache=True, nogil=True)
def _backward(
    spikes: Arrays,  # the counts, and then each layer's
    charges: Arrays,
    gain: np.ndarray,
    hidden: Arrays,  # what each of the descriptor's layers takes
    long: np.ndarray,  # the descriptors, before they are shortened
    packed: Packed,
    of_grid: np.ndarray,
    of_totals: np.ndarray,
    sums: tuple[Arrays, ...],
) -> None:
    left, right, down, across = packed.blurs_back
    gradient = layers.blurred(down, before_shortening(of_grid, long), across)
    for depth in range(len(packed.twins) - 1, -1, -1):
        later, gradient = gradient, like(hidden[depth])
        add_weights_gradient(hidden[depth], later, sums[1][depth])
        for channel in range(len(later)):
            sums[2][depth][channel] += sum_of(later[channel : channel + 1])
        before_convolution(later, packed.even_rows_back[depth], gradient[:, ::2])
        before_convolution(later, packed.odd_rows_back[depth], gradient[:, 1::2])
        if depth:
            gate(gradient, 0.0, hidden[depth])
    before_evening(gradient, hidden[0], spikes[-1], gain, left, right)
    for depth in range(len(charges) - 1, -1, -1):  # gradients pass the rounding as if it were not there
        gate(gradient, float(of_totals[depth]), charges[depth])
        add_weights_gradient(spikes[depth], gradient, sums[0][depth])
        if depth:
            gradient = before_convolution(gradient, packed.spiking_back[depth], like(spikes[depth]))
