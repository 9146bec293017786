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
STATE_THRESHOLDS = 128  # how far from zero a potential can go in 16 bits, at the least


class Layer(NamedTuple):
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


def require_integrate(site: SiteData, wanted: str) -> None:
    if network_of(site).neuron != "integrate":
        raise SpikeplaceError(
            f"{wanted} cannot express the {site.preset.name} preset's max pooling, or its neurons without"
            " a reset; export it to plain .onnx, or train with --preset compact"
        )


def layers_of(site: SiteData, int8: bool = False) -> list[Layer]:
    """The convolutions, and last the readout."""
    names = [f"encoder.convolutions.{depth}" for depth in range(len(network_of(site).channels))]
    layers = []
    for depth, name in enumerate([*names, "encoder.readout"]):
        weight, bias = site.weights[f"{name}.weight"], site.weights[f"{name}.bias"]
        layers.append(Layer(name, weight, bias / _sums(site, name), site.preset.binning.size >> depth))
    if not int8:
        return layers
    require_integrate(site, "--int8")
    return [_rounded(layer) for layer in layers]


def quantised(site: SiteData) -> Site:
    """The map with the 8-bit weights, so that the runtime computes what the 8-bit export does."""
    weights = dict(site.weights)
    for layer in layers_of(site, int8=True):
        weights[f"{layer.name}.weight"] = layer.weight / layer.scale
        weights[f"{layer.name}.bias"] = layer.bias * _sums(site, layer.name) / layer.scale
    return Site.load(replace(site, weights=weights))


def _sums(site: SiteData, name: str) -> int:
    """The readout of spike counts is the sum of a readout at every step, which shares out the bias."""
    counts = name == "encoder.readout" and network_of(site).neuron == "integrate"
    return site.preset.binning.steps if counts else 1


def _rounded(layer: Layer) -> Layer:
    """One scale a layer, since a core of Speck has one threshold.

    The threshold lies halfway between whole numbers. No sum of weights can then tie with it, so
    `>` and `>=` give the same spikes, and so do floats and integers.
    """
    largest = MAX_STATE / max(STATE_THRESHOLDS * THRESHOLD, float(np.abs(layer.bias).max()))
    scale = min(MAX_WEIGHT / max(float(np.abs(layer.weight).max()), 1e-9), largest - 1)
    scale = (math.floor(scale * THRESHOLD) + 0.5) / THRESHOLD
    weight = np.round(layer.weight * scale).clip(-MAX_WEIGHT, MAX_WEIGHT)
    return layer._replace(weight=weight, bias=np.round(layer.bias * scale), scale=scale)
