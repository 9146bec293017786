"""The spiking encoder in PyTorch. Tensors are channels-last: [batch, steps, height, width, channels]."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, max_pool2d
from torch.nn.utils import fuse_conv_bn_eval

from spikeplace.core.settings import Binning, Network
from spikeplace.model.lowrank import LowRankLayers
from spikeplace.model.neurons import IntegrateAndFire, Spike
from spikeplace.runtime.encoders.paper_layers import filter_matrix
from spikeplace.runtime.kernels.sparse import dense

START_BIAS = -0.2  # a layer without input stays silent
MOMENTUM = 0.02  # of running means; batches are small, and a noisy mean shifts the borders between cells
FRAME_GAIN = 50  # the time filters shrink the input, and the decoder learns better near 1

Samples = Any  # a tensor [batch, steps, height, width, 2], or a list of samples as sparse entries


class Centring(nn.Module):
    """Takes away a running mean. Spikes are all positive, and a readout of them learns slowly without."""

    mean: Tensor

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(inputs))
        self.momentum = 1.0

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            common = x.mean(dim=0)
            self.mean.lerp_(common.detach(), self.momentum)
            self.momentum = MOMENTUM
            x = x - (common - common.detach())  # removes the gradient that would shift the whole batch
        return x - self.mean


@torch.no_grad()
def standardise_linear(layer: nn.Linear, inputs: Tensor) -> Tensor:
    """Start a layer orthogonal, with outputs of zero mean and unit variance on a batch. Gives those."""
    nn.init.orthogonal_(layer.weight)
    layer.weight.div_(layer(inputs).std(dim=0).mean().clamp(min=1e-3))
    layer.bias.sub_(layer(inputs).mean(dim=0))
    return layer(inputs)


class EncoderModule(nn.Module, ABC):
    """Spiking convolutions and a linear readout: a subclass for each neuron of `core.settings.Network`.

    With `norm` it has normalising layers that help training, until `fold` merges them into the weights.
    """

    convolutions: nn.ModuleList
    readout: nn.Linear

    def __init__(self, network: Network, binning: Binning, norm: bool = False) -> None:
        super().__init__()
        self.network, self.binning = network, binning

    @abstractmethod
    def forward(self, samples: Samples) -> tuple[Tensor, list[Tensor]]:
        """The readout [batch, features], and the activity of each layer, for a penalty."""

    @abstractmethod
    def event_frame(self, samples: Samples) -> Tensor:
        """The picture [batch, 2, height, width] of each sample that the decoder learns to give."""

    @abstractmethod
    def fold(self) -> None:
        """Leave a plain spiking network that computes the same."""

    def _convolutions(self, stride: int, bias: bool) -> nn.ModuleList:
        return nn.ModuleList(
            nn.Conv2d(inputs, outputs, self.network.kernel, stride, self.network.padding, bias=bias)
            for inputs, outputs in pairwise((2, *self.network.channels))
        )

    def _tensor(self, samples: Samples) -> Tensor:
        return samples if isinstance(samples, Tensor) else torch.from_numpy(dense(samples, self.binning))


class IntegrateModule(EncoderModule):
    """Convolutions of stride 2 into integrate-and-fire neurons, trained with batch norm."""

    def __init__(self, network: Network, binning: Binning, norm: bool = False) -> None:
        super().__init__(network, binning)
        self.convolutions = self._convolutions(stride=2, bias=not norm)
        self.norms = nn.ModuleList(nn.BatchNorm2d(c) if norm else nn.Identity() for c in network.channels)
        self.readout = nn.Linear(network.readout_inputs(binning.size), network.features)

    def forward(self, samples: Samples) -> tuple[Tensor, list[Tensor]]:
        x = self._tensor(samples)
        gain = 1 / x.mean(dim=(1, 2, 3, 4), keepdim=True).clamp(min=1e-12)
        x, spikes = (x * gain).transpose(0, 1), []  # [steps, batch, height, width, channels]
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            currents = norm(convolution(x.flatten(0, 1).permute(0, 3, 1, 2)))
            x = IntegrateAndFire.apply(currents.permute(0, 2, 3, 1).unflatten(0, x.shape[:2]))
            spikes.append(x)
        return self.readout(x.sum(dim=0).flatten(1)), spikes

    def event_frame(self, samples: Samples) -> Tensor:
        """The square root of the counts, relative to their mean."""
        counts = self._tensor(samples).sum(dim=1).permute(0, 3, 1, 2)
        frame = adaptive_avg_pool2d(counts, self.network.decoded_size)
        return (frame / frame.mean(dim=(1, 2, 3), keepdim=True).clamp(min=1e-12)).sqrt()

    def fold(self) -> None:
        self.eval()
        for depth, (convolution, norm) in enumerate(zip(self.convolutions, self.norms, strict=True)):
            if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                self.convolutions[depth] = fuse_conv_bn_eval(convolution, norm)
                self.norms[depth] = nn.Identity()


class FilteredModule(EncoderModule):
    """The paper's layers. Sparse samples run event by event, for a CPU, and a tensor densely, for a GPU."""

    def __init__(self, network: Network, binning: Binning, norm: bool = False) -> None:
        super().__init__(network, binning)
        self.convolutions = self._convolutions(stride=1, bias=True)
        self.centring = Centring(network.readout_inputs(binning.size)) if norm else nn.Identity()
        self.readout = nn.Linear(network.readout_inputs(binning.size), network.features)

    def forward(self, samples: Samples) -> tuple[Tensor, list[Tensor]]:
        activity, flips = self.layers(samples, len(self.convolutions))
        with torch.autocast(
            activity.device.type, enabled=False
        ):  # casting its weights costs more than it saves
            return self.readout(self.centring(activity.flatten(1))), list(flips)

    def layers(self, samples: Samples, depth: int) -> tuple[Tensor, Tensor]:
        """The filtered spikes [batch, h, w, channels] at the last step, and each layer's flips a neuron.

        Flips have no gradient, so they borrow that of the layer's mean spike: a silent neuron never flips.
        """
        if not isinstance(samples, Tensor):
            return LowRankLayers.apply(samples, self.binning, *self.convolutions[:depth].parameters())
        x, matrix, flips = samples, torch.as_tensor(filter_matrix(self.binning.steps)).to(samples), []
        with torch.autocast(x.device.type, enabled=False):  # bfloat16 would tip too many neurons
            for convolution in self.convolutions[:depth]:
                filtered = (matrix @ x.flatten(2)).view(-1, *x.shape[2:]).permute(0, 3, 1, 2)
                x = Spike.apply(max_pool2d(convolution(filtered), 2))
                x = x.permute(0, 2, 3, 1).unflatten(0, samples.shape[:2])
                changes = x.detach().diff(dim=1, prepend=torch.zeros_like(x[:, :1])).abs_()
                flips.append(changes.sum(dim=1).mean() + x.mean() - x.mean().detach())
            return (matrix[-1] @ x.flatten(2)).view_as(x[:, 0]), torch.stack(flips)

    def event_frame(self, samples: Samples) -> Tensor:
        """The input as the first layer sees it at the last step."""
        return self._filtered_input(samples, FRAME_GAIN)

    def fold(self) -> None:
        self.eval()
        if isinstance(self.centring, Centring):
            self.readout.bias.data -= self.readout.weight.data @ self.centring.mean
            self.centring = nn.Identity()

    @torch.no_grad()
    def standardise(self, samples: Sequence[np.ndarray]) -> Tensor:
        """Start each layer with potentials of unit variance on these samples. Gives their readout."""
        x = self._filtered_input(samples)
        for depth, layer in enumerate(self.convolutions, 1):
            weight, bias = layer.parameters()
            nn.init.orthogonal_(weight)
            bias.zero_()
            weight.div_(layer(x).std().clamp(min=1e-9))
            bias.fill_(START_BIAS)
            activity = self.layers(samples, depth)[0]
            x = activity.permute(0, 3, 1, 2)
        return standardise_linear(self.readout, self.centring(activity.flatten(1)))

    def _filtered_input(self, samples: Sequence[np.ndarray], gain: float = 1) -> Tensor:
        last_step = gain * filter_matrix(self.binning.steps)[-1:].T.astype(np.float32)
        return torch.from_numpy(dense(samples, self.binning, last_step))[:, 0].permute(0, 3, 1, 2)
