"""The paper's spiking NetVLAD: three convolutions into leaky neurons, trained from scratch on events."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from spikeplace.baselines.vlad import Vlad, encoder_of, learn_cells, shapes_of, weights_of
from spikeplace.core.settings import THRESHOLD, Binning, Schedule
from spikeplace.mapping.store import SampleStore
from spikeplace.model.neurons import Spike
from spikeplace.runtime.encoders import Encoder, Weights
from spikeplace.runtime.kernels.sparse import dense
from spikeplace.training.loop import training_device

CHANNELS = (64, 128, 256)
CLUSTERS = 16
DECAY = 0.9


def leaky_spikes(currents: Tensor) -> Tensor:
    """Over [steps, ...]:  v[t] = DECAY v[t-1] + I[t] - THRESHOLD S[t-1];  S[t] = v[t] > THRESHOLD."""
    membrane, spikes = currents.new_zeros(()), []
    for current in currents:
        membrane = torch.add(current, membrane, alpha=DECAY)
        spikes.append(Spike.apply(membrane - THRESHOLD))
        membrane = torch.sub(membrane, spikes[-1].detach(), alpha=THRESHOLD)
    return torch.stack(spikes)


class SpikingLayers(nn.Module):
    """Samples [batch, steps, height, width, 2] to the last layer's rates [batch, channels, height, width]."""

    def __init__(self) -> None:
        super().__init__()
        self.synapses = nn.ModuleList(
            nn.Sequential(nn.Conv2d(inputs, outputs, 3, 2, 1, bias=False), nn.BatchNorm2d(outputs))
            for inputs, outputs in pairwise((2, *CHANNELS))
        )

    def forward(self, samples: Tensor) -> Tensor:
        level = samples.mean(dim=(1, 2, 3, 4), keepdim=True)
        spikes = (samples / (level + 1e-12)).sqrt().transpose(0, 1)
        for synapses in self.synapses:  # channels stay last in memory, where convolutions are fastest
            currents = synapses(spikes.flatten(0, 1).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
            spikes = leaky_spikes(currents.unflatten(0, spikes.shape[:2]))
        return spikes.mean(dim=0).permute(0, 3, 1, 2)


class SpikingNetVlad(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = SpikingLayers()
        self.pool = Vlad(CHANNELS[-1], CLUSTERS)

    def forward(self, samples: Tensor) -> Tensor:
        return self.pool(self.layers(samples))


def fit(
    store: SampleStore,
    binning: Binning,
    schedule: Schedule,
    cells: np.ndarray,
    seed: int,
    checkpoint: tuple[Path, str] | None,
) -> dict[str, np.ndarray]:
    def samples(batch: np.ndarray) -> Tensor:
        return torch.from_numpy(dense([store[index] for index in batch], binning)).to(device)

    with training_device(seed) as device:
        module = SpikingNetVlad()
        module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        labels = torch.from_numpy(cells).to(device)
        learn_cells(module.layers, module.pool, samples, labels, schedule, seed, checkpoint)
    return weights_of(module)


def weight_shapes(binning: Binning) -> dict[str, tuple[int, ...]]:
    return shapes_of(SpikingNetVlad)


def make_encoder(binning: Binning, weights: Weights) -> Encoder:
    return encoder_of(SpikingNetVlad, binning, weights)
