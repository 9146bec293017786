"""The encoder of `compact`, without torch: see `core.settings.Network` for its equations."""

import numpy as np
from numba import njit
from numba.extending import register_jitable

from spikeplace.core.samples import NOTHING, Encoding, Sample
from spikeplace.core.settings import Preset
from spikeplace.runtime.encoders import Weights
from spikeplace.runtime.encoders import speck_layers as layers
from spikeplace.runtime.encoders.speck_layers import Arrays
from spikeplace.runtime.encoders.spiking import Latents
from spikeplace.runtime.kernels.convolution import bordered, pack_twins


class SpeckEncoder:
    """`spikes` is what a chip would do, and `describe` what stays on its host."""

    def __init__(self, preset: Preset, weights: Weights) -> None:
        network, self._size = preset.network, preset.binning.size
        assert network is not None

        def of_layers(name: str, channels: tuple[int, ...]) -> Arrays:
            names = [f"encoder.{name.format(depth)}" for depth in range(len(channels))]
            return tuple(np.array(weights[name], np.float32, order="C") for name in names)

        self._spiking = layers.pack_spiking(of_layers("convolutions.{}.weight", network.channels))
        self._channels = network.channels
        twins = tuple(map(pack_twins, of_layers("descriptor.{}.weight", network.descriptor)))
        biases = of_layers("descriptor.{}.bias", network.descriptor)
        rows, columns, channels = network.grid(self._size)
        self._shape = channels, rows, columns
        self._host = twins, biases, layers.blurs(*self._shape)
        self._latents = Latents(weights) if "mean.weight" in weights else None

    def __call__(self, sample: Sample) -> Encoding:
        chip = sample.entries, self._size, self._spiking, self._channels
        if self._latents is None:
            return Encoding(NOTHING, self._grid(_encode(*chip, *self._host)))
        spikes = _last_spikes(*chip)
        return Encoding(self._latents(layers.pooled(spikes)), self._grid(_describe(spikes, *self._host)))

    def spikes(self, sample: Sample) -> list[np.ndarray]:
        """Each layer's spike counts [channels, height, width]."""
        depths = range(1, len(self._spiking) + 1)
        return [_last_spikes(sample.entries, self._size, self._spiking, self._channels[:n]) for n in depths]

    def describe(self, spikes: np.ndarray) -> np.ndarray:
        """The descriptors [rows, columns, channels] of the last layer's spike counts."""
        return self._grid(_describe(bordered(spikes), *self._host))

    def _grid(self, bits: np.ndarray) -> np.ndarray:
        return np.ndarray(self._shape, np.float16, bits).transpose(1, 2, 0)


@njit(cache=True, nogil=True)
def _encode(
    entries: np.ndarray,
    size: int,
    weights: Arrays,
    channels: tuple[int, ...],
    twins: Arrays,
    biases: Arrays,
    blurs: Arrays,
) -> np.ndarray:
    """All that localizing needs, in one call."""
    return _describe(_last_spikes(entries, size, weights, channels), twins, biases, blurs)


@njit(cache=True, nogil=True, inline="always")
def _last_spikes(entries: np.ndarray, size: int, weights: Arrays, channels: tuple[int, ...]) -> np.ndarray:
    x = layers.blank_input(size, weights)
    for entry in entries:
        x[np.uint8(entry.x & 1), entry.y, np.uint8(entry.x >> 1)] += entry.value
    for depth in range(len(channels)):
        charge = layers.charged(x, weights, depth, channels[depth])
        x = layers.fired(charge, charge)
    return x


@njit(cache=True, nogil=True, inline="always")
def _describe(spikes: np.ndarray, twins: Arrays, biases: Arrays, blurs: Arrays) -> np.ndarray:
    """The bits of the descriptors [channels, rows, columns], flat and in half precision."""
    x = layers.evened(spikes, layers.gains(spikes, blurs[0], blurs[1]))
    for depth in range(len(twins)):
        x = layers.descriptor_layer(x, twins, biases, depth)
    return _halves(layers.shortened(layers.blurred(blurs[2], x, blurs[3])))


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
