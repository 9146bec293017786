"""The encoder of `compact` in PyTorch: see `core.settings.Network` for its equations."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, conv2d, relu

from spikeplace.core.settings import (
    CONTRAST_SIGMA,
    QUIET_SPIKES,
    ROOT_FLOOR,
    ROOT_MIDDLE,
    USUAL_EVENTS,
    Binning,
    Network,
)
from spikeplace.model import speck_kernels
from spikeplace.model.encoder import EncoderModule, Samples
from spikeplace.runtime.encoders.speck_layers import descriptor_blurs
from spikeplace.runtime.kernels.images import CONTRAST_FLOOR, gaussian
from spikeplace.runtime.kernels.sparse import summed

FRAME_SIGMA = 1.0


def symmetric(weight: Tensor) -> Tensor:
    """Give each filter a mirrored twin, so that a mirrored scene reverses the columns and the channels."""
    return (weight + weight.flip((0, 1, 3) if weight.dim() > 1 else 0)) / 2


class Encoded(NamedTuple):
    """What training needs of a batch."""

    grids: Tensor  # [batch, channels, rows, columns]
    pooled: Tensor  # [batch, inputs]: what the readout sees
    totals: Tensor  # [spiking layers]: the whole batch's spikes


class SpeckModule(EncoderModule):
    """It also takes counts [batch, 1, size, size]. The readout's gradient does not reach the spikes."""

    def __init__(self, network: Network, binning: Binning, norm: bool = False) -> None:
        super().__init__(network, binning)
        self.convolutions = nn.ModuleList(
            nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False)
            for (inputs, outputs), (kernel, stride) in zip(
                pairwise((1, *network.channels)), network.layers, strict=True
            )
        )
        self.descriptor = nn.ModuleList(
            nn.Conv2d(inputs, outputs, 3, (2, 1), 1)
            for inputs, outputs in pairwise((network.channels[-1], *network.descriptor))
        )
        self.readout = nn.Linear(network.readout_inputs(binning.size), network.features)
        self.register_buffer("usual_events", torch.tensor(float(USUAL_EVENTS)))  # a map rescales this

    @torch.no_grad()
    def start(self) -> None:
        """Begin with smooth random filters, and with later layers that pass their input on."""
        first, *later = self.convolutions.parameters()
        smooth = torch.from_numpy(gaussian(first.shape[-1], 0.7))
        first.copy_(smooth @ first.normal_(0, 0.85 / first.shape[-1]) @ smooth.T)
        first.add_(0.28 / first[0].numel() - first.mean(dim=(1, 2, 3), keepdim=True))
        for weight in later:
            weight.copy_(nn.init.dirac_(weight) + torch.randn_like(weight) * 0.5 / weight[0].numel() ** 0.5)
        for parameter in (*self.convolutions.parameters(), *self.descriptor.parameters()):
            parameter.copy_(symmetric(parameter))

    def spikes(self, counts: Tensor) -> list[Tensor]:
        """Each layer's spike counts."""
        layers = [counts.contiguous(memory_format=torch.channels_last)]
        for weight, (kernel, stride) in zip(self.convolutions.parameters(), self.network.layers, strict=True):
            layers.append(self.fire(conv2d(layers[-1], symmetric(weight), None, stride, (kernel - 1) // 2)))
        return layers[1:]

    def fire(self, charge: Tensor) -> Tensor:
        """Gradients pass through the rounding as if it were not there."""
        charge = relu(charge)
        return charge - charge.detach().frac() if charge.requires_grad else charge.floor()

    def describe(self, spikes: Tensor) -> Tensor:
        """The descriptors [batch, channels, rows, columns] of the last layer's spike counts."""
        level = _blur(spikes.mean(dim=1, keepdim=True), CONTRAST_SIGMA)
        level = level + CONTRAST_FLOOR * level.mean(dim=(2, 3), keepdim=True) + QUIET_SPIKES
        x = (spikes / level.to(spikes.dtype) + ROOT_FLOOR).sqrt() - ROOT_MIDDLE
        for depth, layer in enumerate(self.descriptor):
            weight, bias = map(symmetric, layer.parameters())
            x = conv2d(relu(x) if depth else x, weight, bias, (2, 1), 1)
        down, across = (torch.from_numpy(blurs).to(x.device) for blurs in descriptor_blurs(*x.shape[1:]))
        x = (down @ x @ across).float()
        return x * (1 + x.square().sum(dim=1, keepdim=True)).rsqrt()

    def encode_compiled(self, counts: Tensor) -> Encoded:
        """As `encode`, on a CPU only, in under half the time."""
        layers = [*self.convolutions, *self.descriptor]
        parameters = [layer.weight for layer in layers] + [layer.bias for layer in self.descriptor]
        return Encoded(*_Compiled.apply(counts, self.network, *map(symmetric, parameters)))

    def encode(self, counts: Tensor) -> Encoded:
        spikes = self.spikes(counts)
        totals = torch.stack([layer.sum(dtype=torch.float32) for layer in spikes])
        return Encoded(self.describe(spikes[-1]), _pooled(spikes[-1]), totals)

    def forward(self, samples: Samples) -> tuple[Tensor, list[Tensor]]:
        spikes = self.spikes(self.counts(samples))
        return self.readout(_pooled(spikes[-1])), spikes

    def event_frame(self, samples: Samples) -> Tensor:
        """The square root of the counts, relative to their mean, blurred by a pixel."""
        frame = nn.functional.adaptive_avg_pool2d(self.counts(samples), self.network.decoded_size)
        frame = _blur((frame / frame.mean(dim=(2, 3), keepdim=True).clamp(min=1e-12)).sqrt(), FRAME_SIGMA)
        return frame.expand(-1, self.network.decoder[-1][0], -1, -1)

    def fold(self) -> None:
        self.eval()

    def counts(self, samples: Samples) -> Tensor:
        if isinstance(samples, Tensor):
            return samples.sum(dim=(1, 4))[:, None] if samples.dim() == 5 else samples
        images = np.array([summed(entries, self.binning.size) for entries in samples])
        return torch.from_numpy(images)[:, None].to(self.readout.weight.device)


class _Compiled(torch.autograd.Function):
    """Takes counts, the network, the weights of all layers, and then the descriptor's biases."""

    @staticmethod
    def forward(ctx: Any, counts: Tensor, network: Network, *parameters: Tensor) -> tuple[Tensor, ...]:
        arrays = tuple(parameter.detach().contiguous().numpy() for parameter in parameters)
        spiking, weights = len(network.channels), len(arrays) - len(network.descriptor)
        rows, columns, channels = network.grid(counts.shape[-1])
        ctx.groups = groups = arrays[:spiking], arrays[spiking:weights], arrays[weights:]
        ctx.packed = speck_kernels.pack(*groups, (channels, rows, columns))
        ctx.views = counts[:, 0].contiguous().numpy()
        encoded = (speck_kernels.encode(view, ctx.packed) for view in ctx.views)
        grids, pooled, totals = (torch.from_numpy(np.stack(part)) for part in zip(*encoded, strict=True))
        ctx.mark_non_differentiable(pooled)
        return grids.view(-1, channels, rows, columns), pooled, totals.sum(dim=0)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        of_grids, _, of_totals = gradients
        sums = tuple(tuple(map(np.zeros_like, group)) for group in ctx.groups)
        speck_kernels.add_gradients(
            ctx.views, ctx.packed, of_grids.numpy(), of_totals.contiguous().numpy(), sums
        )
        return None, None, *(torch.from_numpy(array) for group in sums for array in group)


def _pooled(spikes: Tensor) -> Tensor:
    pooled = avg_pool2d(spikes.detach(), 2).float()
    pooled = pooled / (pooled.mean(dim=(1, 2, 3), keepdim=True) + QUIET_SPIKES)
    return (pooled.sqrt() - ROOT_MIDDLE).flatten(1)


def _blur(images: Tensor, sigma: float) -> Tensor:
    matrix = torch.from_numpy(gaussian(int(images.shape[-1]), sigma)).to(images.device)
    return matrix @ images @ matrix.T
