"""The encoder as a plain recurrence, one step at a time: the reference for every faster form."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d

from spikeplace.core.settings import MEMBRANE_DECAY, SYNAPSE_DECAY, THRESHOLD
from spikeplace.model.encoder import EncoderModule
from spikeplace.model.neurons import Spike

Review = Callable[[int, int, Tensor, Tensor], Tensor]
"""Given a layer's depth, the step, its potentials less their threshold and its spikes: the spikes to use."""


def stepwise(encoder: EncoderModule, samples: Tensor, review: Review = lambda *seen: seen[-1]) -> Tensor:
    """The readout [batch, features] of samples [batch, steps, height, width, 2]."""
    return read_out(encoder, _NEURONS[encoder.network.neuron](encoder, frames(samples), review))


def frames(samples: Tensor) -> Tensor:
    """[steps, batch, 2, height, width]"""
    return samples.permute(1, 0, 4, 2, 3).contiguous()


def with_mean_of_one(steps: Tensor) -> Tensor:
    return steps / steps.mean(dim=(0, 2, 3, 4), keepdim=True).clamp(min=1e-12)


def read_out(encoder: EncoderModule, activity: Tensor) -> Tensor:
    return encoder.readout(activity.permute(0, 2, 3, 1).flatten(1))


def _integrate(encoder: EncoderModule, steps: Tensor, review: Review) -> Tensor:
    counts = steps.new_zeros(())
    membranes = [counts] * len(encoder.convolutions)
    for step, x in enumerate(with_mean_of_one(steps)):
        for depth, convolution in enumerate(encoder.convolutions):
            membrane = membranes[depth] + convolution(x)
            x = review(depth, step, membrane - THRESHOLD, (membrane >= THRESHOLD).to(x.dtype))
            membranes[depth] = membrane * (1 - x)
        counts = counts + x
    return counts


def _filtered(encoder: EncoderModule, steps: Tensor, review: Review) -> Tensor:
    synapses: dict[int, Tensor] = {}
    membranes: dict[int, Tensor] = {}

    def filters(depth: int, x: Tensor) -> Tensor:
        if depth not in synapses:
            synapses[depth] = membranes[depth] = torch.zeros_like(x)
        membranes[depth] = MEMBRANE_DECAY * membranes[depth] + (1 - MEMBRANE_DECAY) * synapses[depth]
        synapses[depth] = SYNAPSE_DECAY * synapses[depth] + (1 - SYNAPSE_DECAY) * x
        return membranes[depth]

    for step, x in enumerate(steps):
        for depth, convolution in enumerate(encoder.convolutions):
            potentials = max_pool2d(convolution(filters(depth, x)), 2)
            x = review(depth, step, potentials, Spike.apply(potentials))
        activity = filters(-1, x)
    return activity


_NEURONS = {"integrate": _integrate, "filtered": _filtered}
