"""A map's spiking encoder as a list of layers, in floats or in a chip's whole numbers."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.settings import THRESHOLD, Network
from spikeplace.core.site import SiteData
from spikeplace.mapping.site import Site

MAX_WEIGHT, MAX_STATE = 2**7 - 1, 2**15 - 1
STATE_THRESHOLDS = 128  # a potential must have room for this many thresholds in 16 bits


class NeuronKind(NamedTuple):
    """What an export needs to know of one of the neurons of `core.settings.Network`."""

    stride: int  # of its convolutions
    reads_every_step: bool  # the readout sums over all steps, instead of reading the last
    beyond_chips: str  # what neither NIR nor Speck can express, if anything


NEURONS = {
    "integrate": NeuronKind(2, True, ""),
    "filtered": NeuronKind(1, False, "max pooling, or its neurons without a reset"),
}


class ExportedLayer(NamedTuple):
    """Its parameters are the map's times `scale`, and so is its threshold."""

    name: str  # of its parameters in the map
    weight: np.ndarray  # [outputs, inputs, kernel, kernel], or the readout's [outputs, inputs]
    bias: np.ndarray  # [outputs], added at every step
    size: int  # the side of its input
    scale: float = 1.0

    @property
    def threshold(self) -> float:
        return THRESHOLD * self.scale


def network_of(site: SiteData) -> Network:
    if site.preset.network is None:
        raise SpikeplaceError(
            f"the {site.preset.name} preset has no spiking encoder to export; train with compact or paper"
        )
    return site.preset.network


def neuron_of(site: SiteData) -> NeuronKind:
    return NEURONS[network_of(site).neuron]


def require_integrate(site: SiteData, wanted: str) -> None:
    if beyond := neuron_of(site).beyond_chips:
        raise SpikeplaceError(
            f"{wanted} cannot express the {site.preset.name} preset's {beyond};"
            " export it to plain .onnx, or train with --preset compact"
        )


def layers_of(site: SiteData, int8: bool = False) -> list[ExportedLayer]:
    """The convolutions, and last the readout."""
    names = [f"encoder.convolutions.{depth}" for depth in range(len(network_of(site).channels))]
    layers = []
    for depth, name in enumerate([*names, "encoder.readout"]):
        weight, bias = site.weights[f"{name}.weight"], site.weights[f"{name}.bias"]
        layers.append(
            ExportedLayer(name, weight, bias / _bias_shares(site, name), site.preset.binning.size >> depth)
        )
    if not int8:
        return layers
    require_integrate(site, "--int8")
    return [_rounded(layer) for layer in layers]


def quantised(site: SiteData) -> Site:
    """The map with the 8-bit weights, so that the runtime computes what the 8-bit export does."""
    weights = dict(site.weights)
    for layer in layers_of(site, int8=True):
        weights[f"{layer.name}.weight"] = layer.weight / layer.scale
        weights[f"{layer.name}.bias"] = layer.bias * _bias_shares(site, layer.name) / layer.scale
    return Site.load(replace(site, weights=weights))


def _bias_shares(site: SiteData, name: str) -> int:
    """The steps that share a layer's bias. A chip reads out at every step what the map reads out once."""
    counts = name == "encoder.readout" and neuron_of(site).reads_every_step
    return site.preset.binning.steps if counts else 1


def _rounded(layer: ExportedLayer) -> ExportedLayer:
    """One scale a layer, since a core of Speck has one threshold.

    The threshold lies halfway between whole numbers. No sum of weights can then tie with it, so
    `>` and `>=` give the same spikes, and so do floats and integers.
    """
    largest = MAX_STATE / max(STATE_THRESHOLDS * THRESHOLD, float(np.abs(layer.bias).max()))
    scale = min(MAX_WEIGHT / max(float(np.abs(layer.weight).max()), 1e-9), largest - 1)
    scale = (math.floor(scale * THRESHOLD) + 0.5) / THRESHOLD
    weight = np.round(layer.weight * scale).clip(-MAX_WEIGHT, MAX_WEIGHT)
    return layer._replace(weight=weight, bias=np.round(layer.bias * scale), scale=scale)
