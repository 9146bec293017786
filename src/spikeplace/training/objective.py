"""One training step's loss, from a batch of sparse samples."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import cast

import numpy as np
import torch
from llvmlite.binding import get_host_cpu_features
from torch import Tensor, nn

from spikeplace.core.settings import Schedule
from spikeplace.mapping.store import SampleStore
from spikeplace.model.encoder import FilteredModule, Samples
from spikeplace.model.vae import Vae
from spikeplace.runtime.kernels.sparse import dense
from spikeplace.training.augment import Augmenter, move_entries
from spikeplace.training.losses import Targets, guided_losses

STARTING_SAMPLES = 24
FIRST_ACTIVITY = 0.4  # the first layer's spikes are penalised less, since places are matched by them
FLIP_BUDGET = 0.2  # how often a pooled neuron of the paper starts or stops spiking in a sample, on average
CONVOLUTION_RATE, READOUT_RATE = 45, 450  # multiples of the schedule's rate; see `parameter_groups`

Groups = list[dict[str, object]]


class Objective(nn.Module, ABC):
    """The VAE with its losses, which the optimiser trains: a subclass for each kind of neuron."""

    def __init__(self, vae: Vae, schedule: Schedule, batches: int, device: torch.device) -> None:
        """`batches` is the number in an epoch."""
        super().__init__()
        self.vae, self._schedule, self._device = vae, schedule, device
        self._binning, self._beta = vae.encoder.binning, schedule.beta
        self.to(device)

    @staticmethod
    def start(vae: Vae, store: SampleStore) -> None:
        """Fit a new VAE's random weights to the samples, where PyTorch's own would not learn."""

    def forward(self, samples: Sequence[np.ndarray], cell: Tensor, position: Tensor) -> dict[str, Tensor]:
        inputs, frame = self._inputs(samples)
        with torch.autocast(self._device.type, torch.bfloat16, enabled=has_bfloat16(self._device)):
            features, activity = self.vae.encoder(inputs)
        targets = Targets(frame, cell.to(self._device), position.to(self._device))
        losses = guided_losses(self.vae, features.float(), targets, self._schedule, self._beta)
        if weight := self._schedule.activity_weight:
            losses["activity"] = weight * self._cost(activity)
        return losses

    def parameter_groups(self) -> Groups:
        return [{"params": list(self.parameters()), "lr": self._schedule.rate}]

    @abstractmethod
    def _inputs(self, samples: Sequence[np.ndarray]) -> tuple[Samples, Tensor]:
        """What the encoder gets, augmented, and the frame that the decoder should give."""

    @abstractmethod
    def _cost(self, activity: list[Tensor]) -> Tensor:
        """The penalty on the layers' activity."""

    def _tensor(self, samples: Sequence[np.ndarray]) -> Tensor:
        return torch.from_numpy(dense(samples, self._binning)).to(self._device)


class IntegrateObjective(Objective):
    def __init__(self, vae: Vae, schedule: Schedule, batches: int, device: torch.device) -> None:
        super().__init__(vae, schedule, batches, device)
        elements = self._binning.steps * self._binning.size**2 * 2
        self._augmenter = Augmenter(elements, device) if schedule.augment else None

    def _inputs(self, samples: Sequence[np.ndarray]) -> tuple[Samples, Tensor]:
        """The frame is taken before the input is degraded, so that the decoder learns to clean it."""
        inputs = self._tensor(samples)
        if self._augmenter:
            inputs = self._augmenter.move(inputs)
        frame = self.vae.encoder.event_frame(inputs)
        return self._augmenter.degrade(inputs) if self._augmenter else inputs, frame

    def _cost(self, activity: list[Tensor]) -> Tensor:
        first, *others = (spikes.mean() for spikes in activity)
        return sum(others, FIRST_ACTIVITY * first)


class FilteredObjective(Objective):
    def __init__(self, vae: Vae, schedule: Schedule, batches: int, device: torch.device) -> None:
        super().__init__(vae, schedule, batches, device)
        self._beta /= batches
        if vae.excitation is None:  # with only the decoder against it, the penalty silences the encoder
            self._schedule = replace(schedule, activity_weight=0.0)
        for weight in list(vae.encoder.convolutions.parameters())[2::2]:  # of the layers that get spikes
            weight.register_hook(_centred)
        # A bias that crosses zero makes its whole channel fire at once, which floods the next layer.
        # Below zero it only sets the scale of its filter, so nothing is lost by holding it still.
        for bias in list(vae.encoder.convolutions.parameters())[1::2]:
            bias.requires_grad_(False)

    @staticmethod
    def start(vae: Vae, store: SampleStore) -> None:
        samples = [store[index] for index in np.linspace(0, len(store) - 1, STARTING_SAMPLES, dtype=int)]
        vae.standardise(cast(FilteredModule, vae.encoder).standardise(samples))

    def parameter_groups(self) -> Groups:
        """The encoder's layers start at very different scales, so each gets a rate of its own.

        It follows the spread of the layer's weights, over the root of the number of a neuron's inputs.
        """
        rate = self._schedule.rate
        scaled = [p for p in self.vae.encoder.parameters() if p.dim() > 1]
        rest = [p for p in self.parameters() if not any(p is weight for weight in scaled)]
        groups: Groups = [{"params": rest, "lr": rate}]
        for weight in scaled:
            gain = CONVOLUTION_RATE if weight.dim() > 2 else READOUT_RATE
            spread = float(weight.detach().std())
            groups.append({"params": [weight], "lr": rate * gain * spread / weight[0].numel() ** 0.5})
        return groups

    def _inputs(self, samples: Sequence[np.ndarray]) -> tuple[Samples, Tensor]:
        """A CPU is faster on sparse samples, and a GPU on a tensor."""
        if self._schedule.augment:
            samples = [move_entries(entries, self._binning.size) for entries in samples]
        frame = self.vae.encoder.event_frame(samples).to(self._device)
        return samples if self._device.type == "cpu" else self._tensor(samples), frame

    def _cost(self, activity: list[Tensor]) -> Tensor:
        """Each flip costs the next layer its time, so those beyond a budget are penalised."""
        return (torch.stack(activity) - FLIP_BUDGET).relu().sum()


OBJECTIVES: dict[str, type[Objective]] = {"integrate": IntegrateObjective, "filtered": FilteredObjective}


def _centred(gradient: Tensor) -> Tensor:
    """Spikes are all positive, so a filter whose weights all move one way soon fires always or never."""
    return gradient - gradient.mean(dim=(1, 2, 3), keepdim=True)


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(get_host_cpu_features().get("avx512bf16"))  # torch can say so only from 2.11
