"""The encoders whose neurons run in steps, without torch: the paper's, and that of format 1's `compact`."""

import numpy as np

from spikeplace.core.samples import Encoding, Sample
from spikeplace.core.settings import HEAD_SLOPE, Network, Preset
from spikeplace.runtime.encoders import Weights
from spikeplace.runtime.encoders.integrate import IntegrateLayers
from spikeplace.runtime.encoders.paper_layers import PaperLayers
from spikeplace.runtime.kernels.sparse import SparseLinear

LAYERS: dict[str, type[IntegrateLayers | PaperLayers]] = {
    "integrate": IntegrateLayers,
    "filtered": PaperLayers,
}


def convolutions(network: Network, weights: Weights) -> list[tuple[np.ndarray, np.ndarray]]:
    names = [f"encoder.convolutions.{depth}" for depth in range(len(network.channels))]
    return [(weights[f"{name}.weight"], weights[f"{name}.bias"]) for name in names]


class Latents:
    """From what the readout sees to the latents' means."""

    def __init__(self, weights: Weights) -> None:
        self._readout = SparseLinear(weights["encoder.readout.weight"].T, weights["encoder.readout.bias"])
        self._mean = SparseLinear(weights["mean.weight"].T, weights["mean.bias"])

    def __call__(self, activity: np.ndarray) -> np.ndarray:
        features = self._readout(activity)
        return self._mean(np.maximum(features, HEAD_SLOPE * features))


class SpikingEncoder:
    """The trained encoder, event-driven. Integrate-and-fire networks add their first layer's counts."""

    def __init__(self, preset: Preset, weights: Weights) -> None:
        network, binning = preset.network, preset.binning
        assert network is not None
        self.layers = LAYERS[network.neuron](convolutions(network, weights), binning.size, binning.steps)
        self._latents = Latents(weights)

    def __call__(self, sample: Sample) -> Encoding:
        activity, counts = self.layers(sample.entries)
        return Encoding(self._latents(activity), counts)
