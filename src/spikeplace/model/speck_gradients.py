"""The derivatives of `runtime.encoders.speck_layers`, on the same kind of images.

Each `before_` function turns the gradient of a step's output into that of its input.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from spikeplace.core.settings import ROOT_MIDDLE
from spikeplace.runtime.encoders import speck_layers as layers
from spikeplace.runtime.kernels.convolution import (
    convolve_twins,
    get,
    offset,
    put,
    sum_of,
    tap_offsets,
    unfilled,
)
from spikeplace.runtime.kernels.images import CONTRAST_FLOOR
from spikeplace.runtime.kernels.lanes import (
    add,
    divide,
    fma,
    multiply,
    subtract,
    total,
    where_above,
)
from spikeplace.runtime.kernels.strips import STRIP, load, splat


@register_jitable
def like(images: np.ndarray) -> np.ndarray:
    return unfilled(images.shape[0], images.shape[1], images.shape[2])


@register_jitable
def gate(gradient: np.ndarray, extra: float, rectified: np.ndarray) -> None:
    """Add `extra` to the gradient, and keep it only where the rectifier was open."""
    for row in range(gradient.shape[1]):
        for channel in range(len(gradient)):
            for column in range(0, gradient.shape[2], STRIP):
                whole, zero = add(get(gradient, channel, row, column), splat(extra)), splat(0)
                kept = where_above(get(rectified, channel, row, column), zero, whole, zero)
                put(gradient, channel, row, column, kept)


@register_jitable
def before_shortening(of_grid: np.ndarray, x: np.ndarray) -> np.ndarray:
    """For y = s x with s = 1 / sqrt(1 + |x|^2): dx = s (dy - s^2 (x . dy) x)."""
    channels, rows, columns = x.shape
    gradient, scale = like(x), layers.shortening(x)
    for row in range(rows):
        for column in range(0, columns, STRIP):
            along, s = splat(0), get(scale, 0, row, column)
            for channel in range(channels):
                along = fma(get(x, channel, row, column), get(of_grid, channel, row, column), along)
            along = multiply(along, multiply(s, s))
            for channel in range(channels):
                lost = multiply(along, get(x, channel, row, column))
                put(
                    gradient,
                    channel,
                    row,
                    column,
                    multiply(s, subtract(get(of_grid, channel, row, column), lost)),
                )
    return gradient


@register_jitable
def before_evening(
    gradient: np.ndarray,
    h: np.ndarray,
    spikes: np.ndarray,
    gain: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
) -> None:
    """Turn the gradient of h into that of the spikes S, which reach h both directly and through the level:

    dS = dh / (2 level (h + ROOT_MIDDLE));   dlevel = -sum(S dS) / level
    """
    channels, rows, columns = h.shape
    of_level = unfilled(1, rows, columns)
    for row in range(rows):
        for column in range(0, columns, STRIP):
            sums, scale = splat(0), get(gain, 0, row, column)
            for channel in range(channels):
                slope = divide(scale, fma(splat(2), get(h, channel, row, column), splat(2 * ROOT_MIDDLE)))
                direct = multiply(get(gradient, channel, row, column), slope)
                put(gradient, channel, row, column, direct)
                sums = fma(direct, get(spikes, channel, row, column), sums)
            put(of_level, 0, row, column, multiply(sums, divide(scale, splat(-channels))))
    shared = splat(CONTRAST_FLOOR * sum_of(of_level) / of_level.size)
    for row in range(rows):
        for column in range(0, columns, STRIP):
            put(of_level, 0, row, column, add(get(of_level, 0, row, column), shared))
    of_mean = layers.blurred(left, of_level, right)
    for row in range(rows):
        for channel in range(channels):
            for column in range(0, columns, STRIP):
                both = add(get(gradient, channel, row, column), get(of_mean, 0, row, column))
                put(gradient, channel, row, column, both)


@register_jitable
def before_convolution(gradient: np.ndarray, twins: np.ndarray, out: np.ndarray) -> np.ndarray:
    """`twins` are the layer's weights, transposed and turned round."""
    return convolve_twins(gradient, twins, np.zeros(len(out), np.float32), -np.inf, out)


@register_jitable
def add_weights_gradient(images: np.ndarray, gradient: np.ndarray, sums: np.ndarray) -> None:
    """Add the gradient of a convolution's weights to `sums`, given its input and its output's gradient.

    Twins share their weights, so the first of each pair gets the gradient of both. For gradients g and h
    of the twins, and pixels a and b at mirrored taps, that is g a + h b and g b + h a, or

        ((g + h) (a + b) +- (g - h) (a - b)) / 2
    """
    taps, own, mirrored = _mirrored_taps(images, sums)
    flat, last, zero = sums.reshape(len(sums), len(taps)), len(sums) - 1, splat(0)
    down = images.shape[1] // gradient.shape[1]
    for tap in range(0, len(own), 2):  # two pairs of taps and two of filters share their loads
        other = min(tap + 1, len(own) - 1)
        a, b, c, d = taps[own[tap]], taps[mirrored[tap]], taps[own[other]], taps[mirrored[other]]
        for first in range(0, last // 2 + 1, 2):
            second = min(first + 1, last)
            of_first = of_second = (zero, zero, zero, zero)
            for column in range(0, gradient.shape[2], STRIP):
                for row in range(gradient.shape[1]):
                    at = offset(images, 0, row * down, column)
                    pixels = _parts(images, at + a, at + b) + _parts(images, at + c, at + d)
                    of_first = _add_products(of_first, pixels, gradient, first, row, column)
                    of_second = _add_products(of_second, pixels, gradient, second, row, column)
            _add_totals(flat, first, own, mirrored, tap, of_first)
            _add_totals(flat, first + 1, own, mirrored, tap, of_second)


@register_jitable
def _mirrored_taps(images: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The offsets of all taps, and the numbers of the two in each mirrored pair."""
    _, inputs, height, width = weight.shape
    taps = tap_offsets(images, weight, len(images) // inputs)
    pairs, count = np.empty((2, len(taps)), np.uint32), 0
    for source in range(inputs):
        for y in range(height):
            for x in range(width):
                pairs[0, count] = (source * height + y) * width + x
                pairs[1, count] = ((inputs - 1 - source) * height + y) * width + width - 1 - x
                count += pairs[0, count] <= pairs[1, count]
    return taps, pairs[0, :count], pairs[1, :count]


@register_jitable
def _parts(images: np.ndarray, first: int, second: int) -> Any:
    a, b = load(images, first), load(images, second)
    return add(a, b), subtract(a, b)


@register_jitable
def _add_products(sums: Any, pixels: Any, gradient: np.ndarray, channel: int, row: int, column: int) -> Any:
    twin = len(gradient) - 1 - channel
    even, odd = _parts(gradient, offset(gradient, channel, row, column), offset(gradient, twin, row, column))
    return (
        fma(pixels[0], even, sums[0]),
        fma(pixels[1], odd, sums[1]),
        fma(pixels[2], even, sums[2]),
        fma(pixels[3], odd, sums[3]),
    )


@register_jitable
def _add_totals(
    flat: np.ndarray, channel: int, own: np.ndarray, mirrored: np.ndarray, tap: int, sums: Any
) -> None:
    """A middle filter or tap is its own twin, and must count once."""
    twin = len(flat) - 1 - channel
    share = np.float32(0.25 if channel == twin else 0.5)
    for step in range(2):
        if channel <= twin and tap + step < len(own):
            even, odd = total(sums[2 * step]), total(sums[2 * step + 1])
            flat[channel, own[tap + step]] += share * (even + odd)
            if mirrored[tap + step] != own[tap + step]:
                flat[channel, mirrored[tap + step]] += share * (even - odd)
