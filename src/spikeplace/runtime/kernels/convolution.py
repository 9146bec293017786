"""Convolutions and blurs of small images, a row of pixels at a time.

Images [channels, rows, columns] are views into larger arrays, as `blank` makes them. The kernels read
the zeros around them as padding, and need no tests at the edges.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.lib.stride_tricks import as_strided

from spikeplace.runtime.kernels.lanes import (
    LANES,
    ROW_STEP,
    add,
    floor,
    fma_each,
    load,
    splat,
    store,
    subtract,
    where_above,
    zeros,
)

_LANE_NUMBERS = np.arange(LANES, dtype=np.float32)


@register_jitable
def blank(channels: int, rows: int, columns: int, border: int) -> np.ndarray:
    """Zeros, with `border` more on every side. Each row starts on a cache line, and fills whole vectors."""
    margin = -(-border // ROW_STEP) * ROW_STEP
    pitch = margin + -(-columns // LANES) * LANES
    line = channels * pitch
    around = zeros(margin + (rows + 2 * border) * line)
    return as_strided(around[margin + border * line :], (channels, rows, columns), (4 * pitch, 4 * line, 4))


def bordered(images: np.ndarray) -> np.ndarray:
    """A copy that the kernels can read."""
    channels, rows, columns = images.shape
    copy = blank(channels, rows, columns, 1)
    copy[:] = images
    return copy


@register_jitable
def offset(images: np.ndarray, channel: int, row: int, column: int) -> int:
    """Of a pixel, as `load` takes it."""
    return channel * (images.strides[0] >> 2) + row * (images.strides[1] >> 2) + column


@register_jitable
def get(images: np.ndarray, channel: int, row: int, column: int) -> Any:
    return load(images, offset(images, channel, row, column))


@register_jitable
def put(images: np.ndarray, channel: int, row: int, column: int, pixels: Any) -> None:
    """Store a vector, but keep the zeros after the last column."""
    inside = where_above(splat(images.shape[2] - column), load(_LANE_NUMBERS, 0), pixels, splat(0))
    store(images, offset(images, channel, row, column), inside)


@register_jitable
def fire(images: np.ndarray, weight: np.ndarray, stride: int) -> np.ndarray:
    """floor(max(weight * images, 0)), for weights [outputs, inputs, kernel, kernel].

    Each input comes as `stride` images, of every `stride`th column, so that a row's pixels are adjacent.
    """
    outputs, inputs, kernel, _ = weight.shape
    out = blank(outputs, images.shape[1] // stride, images.shape[2], 1)
    padding, zero = (kernel - 1) // 2, splat(0)
    count = inputs * kernel * kernel
    taps = np.empty(count, np.int64)
    for tap, (source, y, x) in enumerate(np.ndindex(inputs, kernel, kernel)):
        shift, phase = divmod(x - padding, stride)
        taps[tap] = offset(images, source * stride + phase, y - padding, shift)
    for first in range(0, outputs, 8):
        for row in range(out.shape[1]):
            for column in range(0, out.shape[2], LANES):
                start = offset(images, 0, row * stride, column)
                sums = (zero, zero, zero, zero, zero, zero, zero, zero)  # eight outputs share each load
                for tap in range(count):
                    pixels = load(images, start + taps[tap])
                    sums = fma_each(sums, pixels, weight, first * count + tap, count, outputs - first)
                for index in range(8):
                    if first + index < outputs:
                        charge = sums[index]
                        put(out, first + index, row, column, floor(where_above(charge, zero, charge, zero)))
    return out


def pack_twins(weight: np.ndarray) -> np.ndarray:
    """Weights [outputs, inputs, 3, 3] as `convolve_twins` takes them: [pairs, pairs, 3, 3, even or odd]."""
    outputs, inputs = weight.shape[:2]
    weight = ((weight + weight[::-1, ::-1, :, ::-1]) / 2)[: (outputs + 1) // 2]
    mirrored = weight[:, ::-1, :, ::-1]
    parts = np.stack([weight + mirrored, weight - mirrored], axis=-1)[:, : (inputs + 1) // 2] / 2
    parts[:, inputs // 2 :] /= 2  # a middle channel is its own twin, and would count twice
    return np.ascontiguousarray(parts, np.float32)


@register_jitable
def convolve_twins(images: np.ndarray, twins: np.ndarray, bias: np.ndarray, least: float) -> np.ndarray:
    """max(weight * images + bias, least) at every second row, where each filter has a mirrored twin.

    Twins have the same weights, with the input channels and the columns reversed. So where one filter
    gives u a + v b of two pixels, its twin gives v a + u b, and both follow from half the products:

        even = (u + v) / 2 (a + b);   odd = (u - v) / 2 (a - b);   the filters give even +- odd
    """
    pairs, sources = twins.shape[:2]
    out, step = blank(len(bias), images.shape[1] // 2, images.shape[2], 1), sources * 18
    zero, lowest = splat(0), splat(least)
    for row in range(out.shape[1]):
        for column in range(0, out.shape[2], LANES):
            for first in range(0, pairs, 4):
                even = odd = (zero, zero, zero, zero)
                at = first * step
                for source in range(sources):
                    for y in range(2 * row - 1, 2 * row + 2):
                        own = offset(images, source, y, column)
                        twin = offset(images, len(images) - 1 - source, y, column)
                        for x in range(-1, 2):
                            a, b = load(images, own + x), load(images, twin - x)
                            even = fma_each(even, add(a, b), twins, at, step, pairs - first)
                            odd = fma_each(odd, subtract(a, b), twins, at + 1, step, pairs - first)
                            at += 2
                for index in range(4):
                    channel = first + index
                    if channel < pairs:
                        shared = add(even[index], splat(bias[channel]))
                        a, b = add(shared, odd[index]), subtract(shared, odd[index])
                        put(out, channel, row, column, where_above(a, lowest, a, lowest))
                        put(out, len(bias) - 1 - channel, row, column, where_above(b, lowest, b, lowest))
    return out


@register_jitable
def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """left @ right, channel by channel."""
    channels, rows, inner = left.shape
    out, step, zero = blank(channels, rows, right.shape[2], 0), offset(left, 0, 1, 0), splat(0)
    for channel in range(channels):
        for first in range(0, rows, 8):
            for column in range(0, out.shape[2], LANES):
                sums = (zero, zero, zero, zero, zero, zero, zero, zero)
                for k in range(inner):
                    pixels = load(right, offset(right, channel, k, column))
                    sums = fma_each(sums, pixels, left, offset(left, channel, first, k), step, rows - first)
                for index in range(8):
                    if first + index < rows:
                        store(out, offset(out, channel, first + index, column), sums[index])
    return out


@register_jitable
def mean(images: np.ndarray) -> float:
    channels, rows, columns = images.shape
    sums = np.zeros(LANES, np.float32)
    for row in range(rows):
        for channel in range(channels):
            for column in range(0, columns, LANES):
                store(sums, 0, add(load(sums, 0), get(images, channel, row, column)))
    return sums.sum() / images.size
