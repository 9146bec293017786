"""The encoder of `compact`, without torch: see `core.settings.Network` for its equations."""

from functools import cache

import numpy as np
from numba import njit
from numba.extending import register_jitable

from spikeplace.core.samples import NOTHING, Encoding, Sample
from spikeplace.core.settings import CONTRAST_SIGMA, QUIET_SPIKES, ROOT_FLOOR, ROOT_MIDDLE, Preset
from spikeplace.runtime.encoders import Weights
from spikeplace.runtime.encoders.spiking import Latents
from spikeplace.runtime.kernels.convolution import (
    blank,
    bordered,
    convolve_twins,
    fire,
    get,
    mean,
    pack_twins,
    product,
    put,
)
from spikeplace.runtime.kernels.images import CONTRAST_FLOOR, gaussian
from spikeplace.runtime.kernels.lanes import LANES, add, divide, fma, splat, sqrt, store, subtract

DESCRIPTOR_SIGMAS = (0.1, 1.0, 2.5)  # in columns. Sharp channels tell near places apart; blurred forgive.

Arrays = tuple[np.ndarray, ...]


@cache
def descriptor_blurs(channels: int, rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Matrices that blur each channel from the left and from the right. Mirrored twins share a sigma."""
    outermost = np.minimum(np.arange(channels), np.arange(channels)[::-1])
    sigmas = [DESCRIPTOR_SIGMAS[rank] for rank in 2 * outermost * len(DESCRIPTOR_SIGMAS) // channels]
    down = np.array([gaussian(rows, sigma * rows / columns) for sigma in sigmas])
    return down, np.array([gaussian(columns, sigma).T for sigma in sigmas])


class SpeckEncoder:
    """`spikes` is what a chip would do, and `describe` what stays on its host."""

    def __init__(self, preset: Preset, weights: Weights) -> None:
        network, self._size = preset.network, preset.binning.size
        assert network is not None

        def of_layers(name: str, layers: tuple[int, ...]) -> Arrays:
            names = [f"encoder.{name.format(depth)}" for depth in range(len(layers))]
            return tuple(np.array(weights[name], np.float32, order="C") for name in names)

        self._spiking = of_layers("convolutions.{}.weight", network.channels)
        self._twins = tuple(map(pack_twins, of_layers("descriptor.{}.weight", network.descriptor)))
        self._biases = of_layers("descriptor.{}.bias", network.descriptor)
        rows, columns, channels = network.grid(self._size)
        self._shape = channels, rows, columns
        around = gaussian(columns, CONTRAST_SIGMA)
        matrices = around[None], around.T[None], *descriptor_blurs(*self._shape)
        self._blurs = tuple(map(bordered, matrices))
        self._latents = Latents(weights) if "mean.weight" in weights else None

    def __call__(self, sample: Sample) -> Encoding:
        spikes = _last_spikes(sample.entries, self._size, self._spiking)
        grid = self._grid(spikes)
        return Encoding(NOTHING if self._latents is None else self._latents(_pooled(spikes)), grid)

    def spikes(self, sample: Sample) -> list[np.ndarray]:
        """Each layer's spike counts [channels, height, width]."""
        depths = range(1, len(self._spiking) + 1)
        return [_last_spikes(sample.entries, self._size, self._spiking[:depth]) for depth in depths]

    def describe(self, spikes: np.ndarray) -> np.ndarray:
        """The descriptors [rows, columns, channels] of the last layer's spike counts."""
        return self._grid(bordered(spikes))

    def _grid(self, spikes: np.ndarray) -> np.ndarray:
        bits = _describe(spikes, self._twins, self._biases, self._blurs)
        return np.ndarray(self._shape, np.float16, bits).transpose(1, 2, 0)


@njit(cache=True, nogil=True)
def _last_spikes(entries: np.ndarray, size: int, weights: Arrays) -> np.ndarray:
    images = blank(2, size, size // 2, weights[0].shape[3] // 2)  # the even columns, and the odd
    for entry in entries:
        images[np.uint8(entry.x & 1), entry.y, np.uint8(entry.x >> 1)] += entry.value
    for depth, weight in enumerate(weights):
        images = fire(images, weight, 1 if depth else 2)
    return images


@njit(cache=True, nogil=True)
def _describe(spikes: np.ndarray, twins: Arrays, biases: Arrays, blurs: Arrays) -> np.ndarray:
    """The bits of the descriptors [channels, rows, columns], in half precision."""
    x = _evened(spikes, product(product(blurs[0], _channel_mean(spikes)), blurs[1]))
    for depth in range(len(twins)):
        x = convolve_twins(x, twins[depth], biases[depth], 0.0 if depth + 1 < len(twins) else -np.inf)
    return _halves(_shortened(product(product(blurs[2], x), blurs[3])))


@register_jitable
def _channel_mean(images: np.ndarray) -> np.ndarray:
    channels, rows, columns = images.shape
    out = blank(1, rows, columns, 0)
    for row in range(rows):
        for column in range(0, columns, LANES):
            total = splat(0)
            for channel in range(channels):
                total = add(total, get(images, channel, row, column))
            put(out, 0, row, column, divide(total, splat(channels)))
    return out


@register_jitable
def _evened(spikes: np.ndarray, level: np.ndarray) -> np.ndarray:
    """The roots of the spikes, relative to their blurred mean."""
    channels, rows, columns = spikes.shape
    out, least = blank(channels, rows, columns, 1), splat(CONTRAST_FLOOR * mean(level) + QUIET_SPIKES)
    for row in range(rows):
        for column in range(0, columns, LANES):
            gain = divide(splat(1), add(get(level, 0, row, column), least))
            for channel in range(channels):
                root = sqrt(fma(get(spikes, channel, row, column), gain, splat(ROOT_FLOOR)))
                put(out, channel, row, column, subtract(root, splat(ROOT_MIDDLE)))
    return out


@register_jitable
def _shortened(x: np.ndarray) -> np.ndarray:
    """Each descriptor d as d / sqrt(1 + |d|^2), flat."""
    channels, rows, columns = x.shape
    lengths, out = blank(1, rows, columns, 0), np.empty(x.size + LANES, np.float32)
    for row in range(rows):
        for column in range(0, columns, LANES):
            square = splat(1)
            for channel in range(channels):
                square = fma(get(x, channel, row, column), get(x, channel, row, column), square)
            put(lengths, 0, row, column, sqrt(square))
    for channel in range(channels):  # in this order, the next row overwrites a vector's spare lanes
        for row in range(rows):
            for column in range(0, columns, LANES):
                short = divide(get(x, channel, row, column), get(lengths, 0, row, column))
                store(out, (channel * rows + row) * columns + column, short)
    return out[: x.size]


@register_jitable
def _halves(values: np.ndarray) -> np.ndarray:
    """The bits of `values.astype(np.float16)`, where none overflows. Numba has no such type."""
    out = np.empty(len(values), np.uint16)
    for index in range(len(values)):
        size = np.float32(abs(values[index]))
        bits = size.view(np.int32)
        # 13 bits of the fraction are rounded off, ties to even, and the exponent's bias falls by 112.
        normal = np.int32(bits + 0xFFF + (bits >> 13 & 1) - (112 << 23)) >> 13
        # The last bit of 0.5 is worth 2^-24, as that of a subnormal half is, so this sum rounds alike.
        subnormal = np.float32(size + np.float32(0.5)).view(np.int32)
        out[index] = (subnormal if size < np.float32(2**-14) else normal) | (values[index] < 0) << 15
    return out


@njit(cache=True, nogil=True, error_model="numpy")
def _pooled(spikes: np.ndarray) -> np.ndarray:
    """What the readout sees."""
    channels, rows, columns = spikes.shape
    pairs = np.empty(spikes.size // 2 + LANES, np.float32)  # of rows
    for channel in range(channels):
        for row in range(0, rows, 2):
            for column in range(0, columns, LANES):
                both = add(get(spikes, channel, row, column), get(spikes, channel, row + 1, column))
                store(pairs, (channel * rows + row) // 2 * columns + column, both)
    out, level = np.empty(spikes.size // 4, np.float32), np.float32(4 * (mean(spikes) + QUIET_SPIKES))
    for index in range(len(out)):
        out[index] = np.sqrt((pairs[2 * index] + pairs[2 * index + 1]) / level) - np.float32(ROOT_MIDDLE)
    return out
