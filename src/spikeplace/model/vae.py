"""The hybrid guided VAE: a spiking encoder, a conventional decoder and two guides."""

import math
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from spikeplace.core.settings import HEAD_SLOPE, Binning, Network
from spikeplace.model.encoder import (
    MOMENTUM,
    EncoderModule,
    FilteredModule,
    IntegrateModule,
    standardise_linear,
)
from spikeplace.model.speck import SpeckModule

MODULES: dict[str, type[EncoderModule]] = {
    "speck": SpeckModule,
    "integrate": IntegrateModule,
    "filtered": FilteredModule,
}
GUIDE_WIDTH = 100
START_SPREAD = 4  # the means start this wide, to stand out from the sampling noise of variance 1


def make_decoder(network: Network) -> nn.Sequential:
    """From latents to an event frame [batch, channels, height, width]."""
    layers = [
        nn.Linear(network.latents, network.features),
        nn.Unflatten(1, (network.features, 1, 1)),
        nn.ReLU(),
    ]
    inputs = network.features
    for outputs, kernel, stride in network.decoder:
        layers += [nn.ConvTranspose2d(inputs, outputs, kernel, stride, bias=False), nn.ReLU()]
        inputs = outputs
    return nn.Sequential(*layers)


def make_guide(inputs: int, cells: int) -> nn.Sequential:
    """From some of the latents to a logit for each cell."""
    layers: list[nn.Module] = []
    for width in (inputs, GUIDE_WIDTH):
        layers += [
            nn.Linear(width, GUIDE_WIDTH),
            nn.BatchNorm1d(GUIDE_WIDTH, momentum=MOMENTUM),
            nn.LeakyReLU(0.2),
        ]
    logits = nn.Linear(GUIDE_WIDTH, cells)
    nn.init.constant_(logits.bias, -math.log(cells - 1))  # each cell starts at its share
    return nn.Sequential(*layers, logits)


class Vae(nn.Module):
    """The excitation guide reads the place latents and the inhibition guide the rest, if guided."""

    def __init__(self, network: Network, binning: Binning, cells: int, norm: bool = False) -> None:
        super().__init__()
        self.network = network
        self.encoder = MODULES[network.neuron](network, binning, norm)
        self.mean = nn.Linear(network.features, network.latents)
        self.log_variance = nn.Linear(network.features, network.latents)
        for parameter in self.log_variance.parameters():
            nn.init.zeros_(parameter)
        self.decoder = make_decoder(network)
        place = network.place_latents
        self.excitation = make_guide(place, cells) if place else None
        self.inhibition = make_guide(network.latents - place, cells) if place else None

    def standardise(self, features: Tensor) -> None:
        """Start the means at a fixed variance, given the encoder's readout of some samples."""
        standardise_linear(self.mean, nn.functional.leaky_relu(features, HEAD_SLOPE))
        for parameter in self.mean.parameters():
            parameter.data *= START_SPREAD

    def heads(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and log variance of the latents, from the encoder's readout."""
        hidden = nn.functional.leaky_relu(features, HEAD_SLOPE)
        return self.mean(hidden), self.log_variance(hidden)

    def weights(self) -> dict[str, np.ndarray]:
        return {name: value.cpu().contiguous().numpy() for name, value in self.state_dict().items()}

    @classmethod
    def from_weights(
        cls, network: Network, binning: Binning, cells: int, weights: Mapping[str, np.ndarray]
    ) -> Vae:
        """The trained model that a map holds, ready for inference."""
        with torch.device("meta"):
            vae = cls(network, binning, cells)
        vae.load_state_dict({name: torch.tensor(value) for name, value in weights.items()}, assign=True)
        return vae.eval()
