"""Convolutions and blurs of small images, a row of pixels at a time.

Images [channels, rows, columns] are views into larger arrays, as `blank` makes them. The kernels read
the zeros around them as padding, and need no tests at the edges.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.lib.stride_tricks import as_strided

from spikeplace.runtime.kernels.lanes import (
    ROW_STEP,
    add,
    fma_each,
    maximum,
    store,
    subtract,
    total,
    where_above,
    zeros,
)
from spikeplace.runtime.kernels.strips import STRIP, load, splat

_LANE_NUMBERS = np.arange(STRIP, dtype=np.float32)


@register_jitable
def blank(channels: int, rows: int, columns: int, border: int) -> np.ndarray:
    """Zeros, with `border` more on every side. Each row is aligned, and fills whole strips."""
    margin = -(-border // ROW_STEP) * ROW_STEP
    pitch = margin + -(-columns // STRIP) * STRIP
    line = channels * pitch
    around = zeros(margin + (rows + 2 * border) * line)
    return as_strided(around[margin + border * line :], (channels, rows, columns), (4 * pitch, 4 * line, 4))


@register_jitable
def unfilled(channels: int, rows: int, columns: int) -> np.ndarray:
    """As `blank` with a border of 1, where only the border is cleared. `put` must fill the rest."""
    pitch = ROW_STEP + -(-columns // STRIP) * STRIP
    line = channels * pitch
    spare = np.empty((rows + 2) * line + 4 * ROW_STEP + STRIP, np.float32)
    around = spare[-int(spare.ctypes.data % 64) % 64 // 4 :]
    for at in range(0, line + ROW_STEP, STRIP):
        store(around, at, splat(0))
        store(around, (rows + 1) * line + at, splat(0))
    for at in range(line, (rows + 1) * line, pitch):
        around[np.uint64(at)] = around[np.uint64(at + ROW_STEP - 1)] = 0
    return as_strided(around[ROW_STEP + line :], (channels, rows, columns), (4 * pitch, 4 * line, 4))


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
def tap_offsets(images: np.ndarray, weight: np.ndarray, stride: int) -> np.ndarray:
    """The offset of the pixel that each weight of a filter meets, for the first output."""
    _, inputs, height, width = weight.shape
    taps = np.empty(inputs * height * width, np.int64)
    for x in range(width):
        shift, phase = divmod(x - (width - 1) // 2, stride)
        for source in range(inputs):
            for y in range(height):
                at = offset(images, source * stride + phase, y - (height - 1) // 2, shift)
                taps[(source * height + y) * width + x] = at
    return taps


@register_jitable
def convolve(images: np.ndarray, weight: np.ndarray, out: np.ndarray) -> np.ndarray:
    """Fill `out` through weights [outputs, inputs, height, width]. The shapes give the stride.

    For a stride of 2, each input comes as two images, of its even columns and of its odd.
    """
    outputs, stride, zero = len(weight), len(images) // weight.shape[1], splat(0)
    taps = tap_offsets(images, weight, stride)
    count = len(taps)
    for first in range(0, outputs, 8):
        for row in range(out.shape[1]):
            for column in range(0, out.shape[2], STRIP):
                start = offset(images, 0, row * stride, column)
                sums = (zero, zero, zero, zero, zero, zero, zero, zero)  # eight outputs share each load
                for tap in range(count):
                    pixels = load(images, start + taps[tap])
                    sums = fma_each(sums, pixels, weight, first * count + tap, count, outputs - first)
                for index in range(8):
                    if first + index < outputs:
                        put(out, first + index, row, column, sums[index])
    return out


def pack_twins(weight: np.ndarray) -> np.ndarray:
    """Weights [outputs, inputs, height, 3] for `convolve_twins`: [pairs, pairs, height, 3 x (even, odd)]."""
    outputs, inputs = weight.shape[:2]
    weight = ((weight + weight[::-1, ::-1, :, ::-1]) / 2)[: (outputs + 1) // 2]
    mirrored = weight[:, ::-1, :, ::-1]
    parts = np.stack([weight + mirrored, weight - mirrored], axis=-1)[:, : (inputs + 1) // 2] / 2
    parts[:, inputs // 2 :] /= 2  # a middle channel is its own twin, and would count twice
    return np.ascontiguousarray(parts.reshape(*parts.shape[:3], -1), np.float32)


@register_jitable
def convolve_twins(
    images: np.ndarray, twins: np.ndarray, bias: np.ndarray, least: float, out: np.ndarray
) -> np.ndarray:
    """Fill `out` with max(weight * images + bias, least). It may have half as many rows as the images.

    Each filter has a twin, with the input channels and the columns reversed. So where one filter gives
    u a + v b of two pixels, its twin gives v a + u b, and both follow from half the products:

        even = (u + v) / 2 (a + b);   odd = (u - v) / 2 (a - b);   the filters give even +- odd
    """
    pairs, sources, height = twins.shape[:3]
    step, down = sources * height * 6, images.shape[1] // out.shape[1]
    zero, lowest = splat(0), splat(least)
    for first in range(0, pairs, 4):
        for row in range(out.shape[1]):
            for column in range(0, out.shape[2], STRIP):
                even = odd = (zero, zero, zero, zero)
                at, top = first * step, row * down - (height - 1) // 2
                for source in range(sources):
                    for y in range(top, top + height):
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
                        put(out, channel, row, column, maximum(a, lowest))
                        put(out, len(out) - 1 - channel, row, column, maximum(b, lowest))
    return out


@register_jitable
def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """left @ right, channel by channel."""
    channels, rows, inner = left.shape
    out, step, zero = unfilled(channels, rows, right.shape[2]), offset(left, 0, 1, 0), splat(0)
    for column in range(0, out.shape[2], STRIP):
        for first in range(0, rows, 8):
            for channel in range(channels):
                sums = (zero, zero, zero, zero, zero, zero, zero, zero)
                for k in range(inner):
                    pixels = load(right, offset(right, channel, k, column))
                    sums = fma_each(sums, pixels, left, offset(left, channel, first, k), step, rows - first)
                for index in range(8):
                    if first + index < rows:
                        store(out, offset(out, channel, first + index, column), sums[index])
    return out


@register_jitable
def sum_of(images: np.ndarray) -> float:
    sums = splat(0)
    for row in range(images.shape[1]):
        for channel in range(len(images)):
            for column in range(0, images.shape[2], STRIP):
                sums = add(sums, get(images, channel, row, column))
    return total(sums)
