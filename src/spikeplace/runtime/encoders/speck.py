"""The encoder of `compact`, without torch: see `core.settings.Network` for its equations."""

from functools import cache

import numpy as np

from spikeplace.core.samples import Encoding, Sample
from spikeplace.core.settings import CONTRAST_SIGMA, QUIET_SPIKES, ROOT_FLOOR, ROOT_MIDDLE, Preset
from spikeplace.runtime.encoders import Weights
from spikeplace.runtime.encoders.spiking import Latents
from spikeplace.runtime.kernels.convolution import convolve
from spikeplace.runtime.kernels.images import CONTRAST_FLOOR, blur, gaussian
from spikeplace.runtime.kernels.sparse import summed

DESCRIPTOR_SIGMAS = (
    0.1,
    1.0,
    2.5,
)  # in columns. Sharp channels tell near places apart; blurred ones forgive.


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
        self._layers = [
            (weights[f"encoder.convolutions.{depth}.weight"], stride)
            for depth, (_, stride) in enumerate(network.layers)
        ]
        self._descriptor = [
            (weights[f"encoder.descriptor.{depth}.weight"], weights[f"encoder.descriptor.{depth}.bias"])
            for depth in range(len(network.descriptor))
        ]
        self._latents = Latents(weights) if "mean.weight" in weights else None

    def __call__(self, sample: Sample) -> Encoding:
        spikes = self.spikes(sample)[-1]
        if self._latents is None:
            return Encoding(features=self.describe(spikes))
        pooled = spikes[:, ::2] + spikes[:, 1::2]
        pooled = (pooled[..., ::2] + pooled[..., 1::2]) / (4 * (spikes.mean() + QUIET_SPIKES))
        return Encoding(self._latents(np.sqrt(pooled).ravel() - ROOT_MIDDLE), self.describe(spikes))

    def spikes(self, sample: Sample) -> list[np.ndarray]:
        """Each layer's spike counts [channels, height, width]."""
        layers = [summed(sample.entries, self._size)[None]]
        for weight, stride in self._layers:
            layers.append(np.floor(np.maximum(convolve(layers[-1], weight, stride, stride), 0)))
        return layers[1:]

    def describe(self, spikes: np.ndarray) -> np.ndarray:
        """The descriptors [rows, columns, channels] of the last layer's spike counts."""
        level = blur(spikes.sum(axis=0) / len(spikes), CONTRAST_SIGMA)
        level += CONTRAST_FLOOR * level.sum() / level.size + QUIET_SPIKES
        x = np.sqrt(spikes / level + ROOT_FLOOR) - ROOT_MIDDLE
        for depth, (weight, bias) in enumerate(self._descriptor):
            x = convolve(np.maximum(x, 0) if depth else x, weight, 2, 1) + bias[:, None, None]
        down, across = descriptor_blurs(*x.shape)
        x = down @ x @ across
        return (x / np.sqrt(1 + (x * x).sum(axis=0))).transpose(1, 2, 0).astype(np.float16)
