"""The layers of `compact`, for the kernels that run them and that train them.

`core.settings.Network` has their equations, and `runtime.kernels.convolution` the layout of their images.
"""

from functools import cache

import numpy as np
from numba import njit
from numba.extending import register_jitable

from spikeplace.core.settings import CONTRAST_SIGMA, QUIET_SPIKES, ROOT_FLOOR, ROOT_MIDDLE
from spikeplace.runtime.kernels.convolution import (
    blank,
    bordered,
    convolve,
    convolve_twins,
    get,
    pack_twins,
    product,
    put,
    sum_of,
    unfilled,
)
from spikeplace.runtime.kernels.images import CONTRAST_FLOOR, gaussian
from spikeplace.runtime.kernels.lanes import (
    add,
    divide,
    floor,
    fma,
    maximum,
    multiply,
    sqrt,
    store,
    subtract,
)
from spikeplace.runtime.kernels.strips import STRIP, splat

DESCRIPTOR_SIGMAS = (0.1, 1.0, 2.5)  # in columns. Sharp channels tell near places apart; blurred forgive.

Arrays = tuple[np.ndarray, ...]


@cache
def descriptor_blurs(channels: int, rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Matrices that blur each channel from the left and from the right. Mirrored twins share a sigma."""
    outermost = np.minimum(np.arange(channels), np.arange(channels)[::-1])
    sigmas = [DESCRIPTOR_SIGMAS[rank] for rank in 2 * outermost * len(DESCRIPTOR_SIGMAS) // channels]
    down = np.array([gaussian(rows, sigma * rows / columns) for sigma in sigmas])
    return down, np.array([gaussian(columns, sigma).T for sigma in sigmas])


@cache
def blurs(channels: int, rows: int, columns: int) -> Arrays:
    """For a grid of this shape: the left and right matrices of the level's blur, then of the descriptors'."""
    around = gaussian(columns, CONTRAST_SIGMA)
    return tuple(map(bordered, (around[None], around.T[None], *descriptor_blurs(channels, rows, columns))))


@register_jitable
def blurred(left: np.ndarray, images: np.ndarray, right: np.ndarray) -> np.ndarray:
    return product(product(left, images), right)


@register_jitable
def blank_input(size: int, weights: Arrays) -> np.ndarray:
    """The first layer has a stride of 2, so it takes the even columns and the odd as two images."""
    return blank(2, size, size // 2, weights[0].shape[3] // 2)


def pack_spiking(weights: Arrays) -> Arrays:
    """The layers after the first have a stride of 1, so their twins can share the work."""
    return weights[0], *map(pack_twins, weights[1:])


@register_jitable
def charged(images: np.ndarray, packed: Arrays, depth: int, channels: int) -> np.ndarray:
    """What a spiking layer's neurons gather over a sample."""
    out = unfilled(channels, images.shape[2], images.shape[2])
    if depth == 0:
        return convolve(images, packed[0], out)
    return convolve_twins(images, packed[depth], np.zeros(channels, np.float32), -np.inf, out)


@register_jitable
def fired(charge: np.ndarray, spikes: np.ndarray) -> np.ndarray:
    """Fill `spikes`, which may be `charge` itself."""
    for row in range(charge.shape[1]):
        for channel in range(len(charge)):
            for column in range(0, charge.shape[2], STRIP):
                put(spikes, channel, row, column, floor(maximum(get(charge, channel, row, column), splat(0))))
    return spikes


@register_jitable
def gains(spikes: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """1 / level, as one image."""
    channels, rows, columns = spikes.shape
    level = unfilled(1, rows, columns)
    for row in range(rows):
        for column in range(0, columns, STRIP):
            sums = splat(0)
            for channel in range(channels):
                sums = add(sums, get(spikes, channel, row, column))
            put(level, 0, row, column, divide(sums, splat(channels)))
    level = blurred(left, level, right)
    least = splat(CONTRAST_FLOOR * sum_of(level) / level.size + QUIET_SPIKES)
    for row in range(rows):
        for column in range(0, columns, STRIP):
            put(level, 0, row, column, divide(splat(1), add(get(level, 0, row, column), least)))
    return level


@register_jitable
def evened(spikes: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """The roots of the spikes, relative to their level."""
    channels, rows, columns = spikes.shape
    out = unfilled(channels, rows, columns)
    for row in range(rows):
        for channel in range(channels):
            for column in range(0, columns, STRIP):
                x = fma(get(spikes, channel, row, column), get(gain, 0, row, column), splat(ROOT_FLOOR))
                put(out, channel, row, column, subtract(sqrt(x), splat(ROOT_MIDDLE)))
    return out


@register_jitable
def descriptor_layer(x: np.ndarray, twins: Arrays, biases: Arrays, depth: int) -> np.ndarray:
    """Each halves the rows, and all but the last are rectified."""
    out = unfilled(len(biases[depth]), x.shape[1] // 2, x.shape[2])
    return convolve_twins(x, twins[depth], biases[depth], 0.0 if depth + 1 < len(twins) else -np.inf, out)


@register_jitable
def shortening(x: np.ndarray) -> np.ndarray:
    """1 / sqrt(1 + |d|^2) for each descriptor d, as one image."""
    channels, rows, columns = x.shape
    out = unfilled(1, rows, columns)
    for row in range(rows):
        for column in range(0, columns, STRIP):
            square = splat(1)
            for channel in range(channels):
                square = fma(get(x, channel, row, column), get(x, channel, row, column), square)
            put(out, 0, row, column, divide(splat(1), sqrt(square)))
    return out


@register_jitable
def shortened(x: np.ndarray) -> np.ndarray:
    """The descriptors [channels, rows, columns], flat."""
    channels, rows, columns = x.shape
    scale, out = shortening(x), np.empty(x.size + STRIP, np.float32)
    for channel in range(channels):  # in this order, the next row overwrites a vector's spare lanes
        for row in range(rows):
            for column in range(0, columns, STRIP):
                short = multiply(get(x, channel, row, column), get(scale, 0, row, column))
                store(out, (channel * rows + row) * columns + column, short)
    return out[: x.size]


@njit(cache=True, nogil=True, error_model="numpy")
def pooled(spikes: np.ndarray) -> np.ndarray:
    """What the readout sees."""
    channels, rows, columns = spikes.shape
    pairs = np.empty(spikes.size // 2 + STRIP, np.float32)  # of rows
    for channel in range(channels):
        for row in range(0, rows, 2):
            for column in range(0, columns, STRIP):
                both = add(get(spikes, channel, row, column), get(spikes, channel, row + 1, column))
                store(pairs, (channel * rows + row) // 2 * columns + column, both)
    out, level = (
        np.empty(spikes.size // 4, np.float32),
        np.float32(4 * (sum_of(spikes) / spikes.size + QUIET_SPIKES)),
    )
    for index in range(len(out)):
        out[index] = np.sqrt((pairs[2 * index] + pairs[2 * index + 1]) / level) - np.float32(ROOT_MIDDLE)
    return out
