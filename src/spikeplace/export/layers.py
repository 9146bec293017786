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
READOUT = "encoder.readout"
STATE_THRESHOLDS = 128  # a potential must have room for this many thresholds in 16 bits


class NeuronKind(NamedTuple):
    """What an export needs to know of one of the neurons of `core.settings.Network`."""

    beyond_nir: str  # what NIR cannot express, if anything
    beyond_speck: str


_MAX_POOLING = "max pooling, or its neurons without a reset"
NEURONS = {
    "speck": NeuronKind("", ""),
    "integrate": NeuronKind("", "scaled input, its biases, or its reset to zero"),
    "filtered": NeuronKind(_MAX_POOLING, _MAX_POOLING),
}


class ExportedLayer(NamedTuple):
    """Its parameters are the map's times `scale`, and so is its threshold."""

    name: str  # of its parameters in the map
    weight: np.ndarray  # [outputs, inputs, kernel, kernel], or the readout's [outputs, inputs]
    bias: np.ndarray  # [outputs], added at every step
    size: int  # the side of its input
    stride: int = 1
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


def on_speck(site: SiteData) -> bool:
    return network_of(site).neuron == "speck"


def require_integrate(site: SiteData, wanted: str) -> None:
    if beyond := neuron_of(site).beyond_nir:
        raise SpikeplaceError(
            f"{wanted} cannot express the {site.preset.name} preset's {beyond};"
            " export it to plain .onnx, or train with --preset compact"
        )


def layers_of(site: SiteData, int8: bool = False) -> list[ExportedLayer]:
    """The spiking convolutions, and then any readout that is linear in their spikes."""
    layers, size = [], site.preset.binning.size
    for depth, (_, stride) in enumerate(network_of(site).layers):
        name = f"encoder.convolutions.{depth}"
        weight = site.weights[f"{name}.weight"]
        bias = site.weights.get(f"{name}.bias", np.zeros(len(weight), np.float32))
        layers.append(ExportedLayer(name, weight, bias, size, stride))
        size //= stride if on_speck(site) else 2
    if not on_speck(site):
        weight, bias = site.weights[f"{READOUT}.weight"], site.weights[f"{READOUT}.bias"]
        layers.append(ExportedLayer(READOUT, weight, bias / _bias_shares(site, READOUT), size))
    if not int8:
        return layers
    require_integrate(site, "--int8")
    return [
        _rounded(layer, _whole_scale(layer) if on_speck(site) else _halfway_scale(layer)) for layer in layers
    ]


def quantised(site: SiteData) -> Site:
    """The map with the 8-bit weights, so that the runtime computes what the 8-bit export does."""
    weights = dict(site.weights)
    for layer in layers_of(site, int8=True):
        weights[f"{layer.name}.weight"] = layer.weight / layer.scale
        if f"{layer.name}.bias" in weights:
            weights[f"{layer.name}.bias"] = layer.bias * _bias_shares(site, layer.name) / layer.scale
    return Site.load(replace(site, weights=weights))


def _bias_shares(site: SiteData, name: str) -> int:
    """The steps that share a layer's bias. A chip reads out at every step what the map reads out once."""
    return site.preset.binning.steps if name == READOUT and network_of(site).neuron == "integrate" else 1


def _rounded(layer: ExportedLayer, scale: float) -> ExportedLayer:
    """One scale a layer, since a core of Speck has one threshold."""
    weight = np.round(layer.weight * scale).clip(-MAX_WEIGHT, MAX_WEIGHT)
    return layer._replace(weight=weight, bias=np.round(layer.bias * scale), scale=scale)


def _whole_scale(layer: ExportedLayer) -> float:
    """Speck's threshold is a whole number. A potential passes it, or its floor, by one weight at most."""
    threshold = math.floor(THRESHOLD * _filling(layer, (MAX_STATE - MAX_WEIGHT) / THRESHOLD))
    if not threshold:
        raise SpikeplaceError(
            f"--int8 cannot hold weights of over {MAX_WEIGHT} thresholds, which come of frames with very"
            " small values; make the map from events, or from their unscaled counts"
        )
    return threshold / THRESHOLD


def _halfway_scale(layer: ExportedLayer) -> float:
    """For layers that run in steps, the threshold lies halfway between whole numbers.

    No sum of weights can then tie with it, so `>` and `>=` give the same spikes, as do floats and integers.
    """
    largest = MAX_STATE / max(STATE_THRESHOLDS * THRESHOLD, float(np.abs(layer.bias).max()))
    return (math.floor(_filling(layer, largest - 1) * THRESHOLD) + 0.5) / THRESHOLD


def _filling(layer: ExportedLayer, most: float) -> float:
    """The scale at which the weights fill 8 bits, or `most`."""
    return min(MAX_WEIGHT / max(float(np.abs(layer.weight).max()), 1e-9), most)
