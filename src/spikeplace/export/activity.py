"""What the integrate-and-fire layers do on a recording."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Recording
from spikeplace.core.site import SiteData
from spikeplace.export.layers import ExportedLayer, layers_of, network_of, quantised, require_integrate
from spikeplace.runtime.binning import Binner
from spikeplace.runtime.binning.windows import windows
from spikeplace.runtime.encoders.integrate import IntegrateLayers
from spikeplace.runtime.encoders.spiking import convolutions


class Activity(NamedTuple):
    counts: np.ndarray  # [samples, 1 + layers]: the input events, and then each layer's spikes
    states: np.ndarray | None  # [samples, layers]: the potential farthest from zero, in 8-bit units


def measure(site: SiteData, recording: Recording, int8: bool = False) -> Activity:
    """Over the samples that show a scene: a standstill would make the means too low."""
    require_integrate(site, "--measure")
    binning, layers = site.preset.binning, layers_of(site, int8)[:-1]
    weights = (quantised(site) if int8 else site).weights
    runtime = IntegrateLayers(convolutions(network_of(site), weights), binning.size, binning.steps)
    binner = Binner(binning, recording.sensor, site.hot if recording.sensor == site.sensor else None)
    counts, states = [], []
    for sample in map(binner, windows(recording, binning.sample_us)):
        if sample.has_signal:
            spikes = runtime.spikes(sample.entries)
            counts.append([sample.events, *map(len, spikes)])
            if int8:
                scaled = sample.entries.copy()
                scaled["value"] *= runtime.gain(sample.entries)
                flows = zip(layers, [scaled, *spikes], spikes, strict=False)
                states.append([_widest_state(*flow, binning.steps) for flow in flows])
    if not counts:
        raise SpikeplaceError(f"{recording.path}: no sample shows a scene; measure on a trip in motion")
    return Activity(np.array(counts), np.array(states) if int8 else None)


def _widest_state(layer: ExportedLayer, inputs: np.ndarray, spikes: np.ndarray, steps: int) -> float:
    """The runtime keeps no potentials, so they are summed again between its spikes."""
    channels, _, kernel, _ = layer.weight.shape
    padding = (kernel - 1) // 2
    frames = np.zeros((steps, *[layer.size + 2 * padding] * 2, layer.weight.shape[1]), np.float32)
    frames[inputs["step"], inputs["y"] + padding, inputs["x"] + padding, inputs["channel"]] = inputs["value"]
    patches = sliding_window_view(frames, (kernel, kernel), axis=(1, 2))[:, ::2, ::2]
    potentials = patches.reshape(*patches.shape[:3], -1) @ layer.weight.reshape(channels, -1).T + layer.bias
    kept = np.ones(potentials.shape, bool)
    kept[spikes["step"], spikes["y"], spikes["x"], spikes["channel"]] = False
    for step in range(1, steps):
        potentials[step] += potentials[step - 1] * kept[step - 1]
    return float(np.abs(potentials).max())
