"""What the integrate-and-fire layers do on a recording."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.sparse import csr_array

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Frame, Recording
from spikeplace.core.samples import Sample
from spikeplace.core.site import SiteData
from spikeplace.export.chip import run_chip
from spikeplace.export.layers import (
    ExportedLayer,
    layers_of,
    network_of,
    on_speck,
    quantised,
    require_integrate,
)
from spikeplace.runtime.binning import Binner
from spikeplace.runtime.binning.windows import Window, windows
from spikeplace.runtime.encoders.integrate import IntegrateLayers
from spikeplace.runtime.encoders.spiking import convolutions
from spikeplace.runtime.kernels.sparse import summed

Run = Callable[[Window, Sample], tuple[list[int], list[float]]]
"""One sample's row of each part of an `Activity`."""


class Activity(NamedTuple):
    counts: np.ndarray  # [samples, 1 + layers]: the input events, and then each layer's spikes
    states: np.ndarray | None  # [samples, layers]: the potential farthest from zero, in 8-bit units


def measure(site: SiteData, recording: Recording, int8: bool = False) -> Activity:
    """Over the samples that show a scene: a standstill would make the means too low."""
    require_integrate(site, "--measure")
    binning = site.preset.binning
    binner = Binner(binning, recording.sensor, site.hot if recording.sensor == site.sensor else None)
    run = _event_by_event(site, binner, int8) if on_speck(site) else _step_by_step(site, int8)
    rows = []
    for window in windows(recording, binning.sample_us):
        if isinstance(window.data, Frame) and (window.data.pixels % 1).any():
            raise SpikeplaceError(
                f"{recording.path}: its frames hold fractions, and a chip takes whole events;"
                " measure on events, or on their unscaled counts"
            )
        if (sample := binner(window)).has_signal:
            rows.append(run(window, sample))
    if not rows:
        raise SpikeplaceError(f"{recording.path}: no sample shows a scene; measure on a trip in motion")
    counts, states = map(np.array, zip(*rows, strict=True))
    return Activity(counts, states if int8 else None)


def _event_by_event(site: SiteData, binner: Binner, int8: bool) -> Run:
    """In Speck's own arithmetic, which spikes a little more than the runtime's sums over a sample."""
    layers, size, pixels = layers_of(site, int8), binner.binning.size, binner.cell_pixels
    assert pixels is not None
    cell, _ = np.divmod(np.arange(pixels.size), pixels.shape[2])
    width, height = binner.sensor
    feeds = csr_array((np.ones(pixels.size, bool), (pixels.ravel(), cell)), (width * height, size * size))
    if binner.sensor == site.sensor:
        feeds = csr_array(feeds * ~site.hot.reshape(-1, 1))
        feeds.eliminate_zeros()

    def run(window: Window, sample: Sample) -> tuple[list[int], list[float]]:
        if isinstance(window.data, Frame):  # its events have no order, so they get a random one
            counts = summed(sample.entries, size).round().astype(int).ravel()
            cells = np.random.default_rng(0).permutation(np.repeat(np.arange(size * size), counts))
        else:
            cells = feeds[window.data["y"].astype(int) * width + window.data["x"]].indices
        spikes, widest = run_chip(layers, np.column_stack([0 * cells, *np.divmod(cells, size)]).astype(int))
        return [len(cells), *map(len, spikes)], widest

    return run


def _step_by_step(site: SiteData, int8: bool) -> Run:
    binning, layers = site.preset.binning, layers_of(site, int8)[:-1]
    weights = (quantised(site) if int8 else site).weights
    runtime = IntegrateLayers(convolutions(network_of(site), weights), binning.size, binning.steps)

    def run(window: Window, sample: Sample) -> tuple[list[int], list[float]]:
        spikes, scaled = runtime.spikes(sample.entries), sample.entries.copy()
        scaled["value"] *= runtime.gain(sample.entries)
        flows = zip(layers, [scaled, *spikes], spikes, strict=False)
        return [sample.events, *map(len, spikes)], [_widest_state(*f, binning.steps) for f in flows if int8]

    return run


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
