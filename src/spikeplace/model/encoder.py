"""The spiking encoder. Tensors are channels-last: [batch, steps, height, width, channels]."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from spikeplace.core.settings import Binning, Network
from spikeplace.model.lowrank import PaperLayers
from spikeplace.model.neurons import IntegrateAndFire
from spikeplace.runtime.encoders.paper_layers import filter_matrix
from spikeplace.runtime.kernels.sparse import dense

START_BIAS = -0.2  # a layer without input stays silent
CENTRING_MOMENTUM = 0.1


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
            self.momentum = CENTRING_MOMENTUM
            x = x - (common - common.detach())  # nothing is gained by moving all samples alike
        return x - self.mean


@torch.no_grad()
def standardise_linear(layer: nn.Linear, inputs: Tensor) -> Tensor:
    """Start a layer orthogonal, with outputs of zero mean and unit variance on a batch. Gives those."""
    nn.init.orthogonal_(layer.weight)
    layer.weight.div_(layer(inputs).std(dim=0).mean().clamp(min=1e-3))
    layer.bias.sub_(layer(inputs).mean(dim=0))
    return layer(inputs)


class Encoder(nn.Module):
    """Spiking convolutions and a linear readout. With `norm` it has aids to training, until `fold`."""

    def __init__(self, network: Network, binning: Binning, norm: bool = False) -> None:
        super().__init__()
        self.network, self.binning = network, binning
        stride = 2 if network.neuron == "integrate" else 1
        batch_norm = norm and network.neuron == "integrate"
        self.convolutions = nn.ModuleList(
            nn.Conv2d(inputs, outputs, network.kernel, stride, network.padding, bias=not batch_norm)
            for inputs, outputs in pairwise((2, *network.channels))
        )
        self.norms = nn.ModuleList(
            nn.BatchNorm2d(c) if batch_norm else nn.Identity() for c in network.channels
        )
        self.centring = (
            Centring(network.readout_inputs(binning.size)) if norm and not batch_norm else nn.Identity()
        )
        self.readout = nn.Linear(network.readout_inputs(binning.size), network.features)

    def spikes(self, samples: Tensor) -> list[Tensor]:
        """Every integrate-and-fire layer's spikes [steps, batch, height, width, channels]."""
        gain = 1 / samples.mean(dim=(1, 2, 3, 4), keepdim=True).clamp(min=1e-12)
        x, layers = (samples * gain).transpose(0, 1), []
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            currents = norm(convolution(x.flatten(0, 1).permute(0, 3, 1, 2)))
            x = IntegrateAndFire.apply(currents.permute(0, 2, 3, 1).unflatten(0, x.shape[:2]))
            layers.append(x)
        return layers

    def forward(self, samples: Tensor | Sequence[np.ndarray]) -> tuple[Tensor, list[Tensor]]:
        """The readout, and the spikes of any integrate-and-fire layers.

        The paper's layers also take samples as sparse entries, and then run event by event.
        """
        if self.network.neuron == "filtered":
            activity = PaperLayers.apply(samples, self.binning, *self.convolutions.parameters())
            return self.readout(self.centring(activity.flatten(1))), []
        layers = self.spikes(torch.as_tensor(samples))
        return self.readout(layers[-1].sum(dim=0).flatten(1)), layers

    @torch.no_grad()
    def standardise(self, samples: Sequence[np.ndarray]) -> Tensor:
        """Start the paper's layers with potentials of unit variance on these samples. Gives the readout."""
        last_step = filter_matrix(self.binning.steps)[-1:].T.astype(np.float32)
        x = torch.from_numpy(dense(samples, self.binning, last_step))
        for depth, layer in enumerate(self.convolutions, 1):
            weight, bias = layer.parameters()
            nn.init.orthogonal_(weight)
            bias.zero_()
            weight.div_(layer(x[:, 0].permute(0, 3, 1, 2)).std().clamp(min=1e-9))
            bias.fill_(START_BIAS)
            x = PaperLayers.apply(samples, self.binning, *self.convolutions[:depth].parameters())
        return standardise_linear(self.readout, self.centring(x.flatten(1)))

    def fold(self) -> None:
        """Fold batch norm and centring into the weights, leaving a plain spiking network."""
        self.eval()
        if isinstance(self.centring, Centring):
            self.readout.bias.data -= self.readout.weight.data @ self.centring.mean
            self.centring = nn.Identity()
        for depth, (convolution, norm) in enumerate(zip(self.convolutions, self.norms, strict=True)):
            if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                self.convolutions[depth] = fuse_conv_bn_eval(convolution, norm)
                self.norms[depth] = nn.Identity()
