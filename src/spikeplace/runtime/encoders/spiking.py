"""Encoders: from a sample to the numbers that describe its place."""

import importlib
from collections.abc import Callable, Mapping

import numpy as np

from spikeplace.core.samples import NOTHING, Encoding, Sample
from spikeplace.core.settings import HEAD_SLOPE, Binning, Network, Preset
from spikeplace.runtime.binning.binner import MIN_SCENE_SIZE
from spikeplace.runtime.encoders.integrate import IntegrateLayers
from spikeplace.runtime.encoders.paper_layers import PaperLayers
from spikeplace.runtime.kernels.sparse import SparseLinear
from spikeplace.runtime.places.views import blur

Encoder = Callable[[Sample], Encoding]
Weights = Mapping[str, np.ndarray]

FINE_SIGMA, COARSE_SIGMA = 1.0, 3.0


def encode_counts(sample: Sample) -> Encoding:
    """The training-free baseline: a difference of Gaussians of the square-rooted counts.

    A frame too small to filter gives its logarithms, less their mean.
    """
    if len(sample.image) < MIN_SCENE_SIZE:
        image = np.log1p(sample.image)
        return Encoding(NOTHING, image - image.mean())
    image = np.sqrt(sample.image)
    return Encoding(NOTHING, blur(image, FINE_SIGMA) - blur(image, COARSE_SIGMA))


def convolutions(network: Network, weights: Weights) -> list[tuple[np.ndarray, np.ndarray]]:
    names = [f"encoder.convolutions.{depth}" for depth in range(len(network.channels))]
    return [(weights[f"{name}.weight"], weights[f"{name}.bias"]) for name in names]


class SpikingEncoder:
    """The trained encoder, event-driven. Integrate-and-fire networks add their first layer's counts."""

    def __init__(self, network: Network, binning: Binning, weights: Weights) -> None:
        kind = IntegrateLayers if network.neuron == "integrate" else PaperLayers
        self.layers = kind(convolutions(network, weights), binning.size, binning.steps)
        self._readout = SparseLinear(weights["encoder.readout.weight"].T, weights["encoder.readout.bias"])
        self._mean = SparseLinear(weights["mean.weight"].T, weights["mean.bias"])

    def __call__(self, sample: Sample) -> Encoding:
        activity, counts = self.layers(sample.entries)
        features = self._readout(activity)
        latents = self._mean(np.maximum(features, HEAD_SLOPE * features))
        return Encoding(latents, counts)


def make_encoder(preset: Preset, weights: Weights) -> Encoder:
    if preset.network is not None:
        return SpikingEncoder(preset.network, preset.binning, weights)
    if preset.name == "counts":
        return encode_counts
    return importlib.import_module("spikeplace.baselines").make_encoder(preset, weights)  # these need torch
