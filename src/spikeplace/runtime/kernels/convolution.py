"""Convolutions of small images, a row of pixels at a time."""

import numpy as np
from numba import njit

from spikeplace.runtime.kernels.lanes import LANES, fma, load, splat, store, zeros


@njit(cache=True, nogil=True)
def convolve(images: np.ndarray, weight: np.ndarray, down: int, across: int) -> np.ndarray:
    """Images [inputs, height, width] through weights [outputs, inputs, kernel, kernel], with these strides.

    The images are padded with zeros so that the result is [outputs, height // down, width // across].
    """
    outputs, inputs, kernel, _ = weight.shape
    rows, columns = images.shape[1] // down, images.shape[2] // across
    height, pitch = images.shape[1] + kernel, -(-columns // LANES) * LANES
    planes = _planes(
        images, kernel, across, zeros(inputs * kernel * height * pitch).reshape(-1, height, pitch)
    )
    out = zeros((outputs + 3) * rows * pitch)
    for first in range(0, outputs, 4):  # four outputs share each load
        wa, wb = weight[first], weight[min(first + 1, outputs - 1)]
        wc, wd = weight[min(first + 2, outputs - 1)], weight[min(first + 3, outputs - 1)]
        for row in range(rows):
            for lane in range(0, pitch, LANES):
                a = b = c = d = splat(0)
                for source in range(inputs):
                    for y in range(kernel):
                        for x in range(kernel):
                            pixels = load(
                                planes, ((source * kernel + x) * height + row * down + y) * pitch + lane
                            )
                            a, b = (
                                fma(splat(wa[source, y, x]), pixels, a),
                                fma(splat(wb[source, y, x]), pixels, b),
                            )
                            c, d = (
                                fma(splat(wc[source, y, x]), pixels, c),
                                fma(splat(wd[source, y, x]), pixels, d),
                            )
                for offset, sums in enumerate((a, b, c, d)):
                    store(out, ((first + offset) * rows + row) * pitch + lane, sums)
    return np.ascontiguousarray(out.reshape(-1, rows, pitch)[:outputs, :, :columns])


@njit(cache=True, nogil=True)
def _planes(images: np.ndarray, kernel: int, across: int, planes: np.ndarray) -> np.ndarray:
    """Fill planes [inputs x kernel, padded height, pitch] with what each column of the kernel meets."""
    padding, width = (kernel - 1) // 2, images.shape[2]
    for index, plane in enumerate(planes):
        source, shift = index // kernel, index % kernel - padding
        first, end = max(-(shift // across), 0), min((width - 1 - shift) // across + 1, width // across)
        for y, row in enumerate(images[source]):
            pixels, target = row[first * across + shift :], plane[y + padding, first:end]
            for x in range(np.uint64(len(target))):
                target[x] = pixels[x * np.uint64(across)] if across > 1 else pixels[x]
    return planes
