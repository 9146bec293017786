"""Holding a fast form of the encoder to the recurrence, with one allowance.

Rounding decides whether a neuron that sits on its threshold fires, and that one spike changes all that
follows. So at such a neuron the recurrence takes over the fast form's spike. Everywhere else the two
must have the same spikes, and their outputs can then be compared tightly.
"""

import numpy as np
import torch

from benchmarks.stepwise import stepwise
from spikeplace.runtime.encoders import paper_layers
from spikeplace.runtime.encoders.integrate import IntegrateLayers
from spikeplace.runtime.kernels.sparse import dense

AT_THRESHOLD = 2e-5  # potentials spread by about 1, and are float32 sums of thousands of terms


def following(encoder, samples, spikes):
    """The recurrence's readout of sparse samples, given another form's spikes.

    Each layer's are [batch, steps, channels, height, width], and may stop short of the last steps.
    """

    def review(depth, step, margins, own):
        if step >= spikes[depth].shape[1]:
            return own
        change = torch.as_tensor(spikes[depth][:, step]).float() - own.detach()
        assert not change[margins.abs() > AT_THRESHOLD].any(), f"layer {depth} differs at step {step}"
        return own + change

    return stepwise(encoder, torch.from_numpy(dense(samples, encoder.binning)), review)


def runtime_spikes(encoder, samples):
    """The spikes of the runtime's event-driven layers, as `following` takes them."""
    binning = encoder.binning
    layers = [(layer.weight.detach().numpy(), layer.bias.detach().numpy()) for layer in encoder.convolutions]
    spikes_of = {"integrate": _integrate, "filtered": _filtered}[encoder.network.neuron]
    each = [list(spikes_of(layers, binning.size, binning.steps, entries)) for entries in samples]
    return [np.stack(layer) for layer in zip(*each, strict=True)]


def _integrate(layers, size, steps, entries):
    for depth, fired in enumerate(IntegrateLayers(layers, size, steps).spikes(entries)):
        yield _dense(fired, steps, len(layers[depth][1]), size >> depth + 1)


def _filtered(layers, size, steps, entries):
    for (_, bias), layer in zip(layers, paper_layers.pack_layers(layers, size, steps), strict=True):
        entries = paper_layers.run(layer, entries)  # +1 where a neuron starts to fire, -1 where it stops
        yield _dense(entries, layer.steps, len(bias), layer.size // 2).cumsum(axis=0, dtype=np.int8)


def _dense(entries, steps, channels, size):
    values = np.zeros((steps, channels, size, size), np.int8)
    values[entries["step"], entries["channel"], entries["y"], entries["x"]] = entries["value"]
    return values
