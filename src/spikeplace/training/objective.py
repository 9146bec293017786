"""One training step's loss, from a batch of sparse samples."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d

from spikeplace.core.settings import Binning, Schedule
from spikeplace.model.vae import Vae
from spikeplace.runtime.encoders.paper_layers import filter_matrix
from spikeplace.runtime.kernels.sparse import dense
from spikeplace.training.augment import Augmenter, move_entries
from spikeplace.training.losses import Targets, guided_losses

TARGET_GAIN = 50
FIRST_ACTIVITY = 0.4  # the first layer is penalised less, as its counts are matched
CONVOLUTION_RATE, READOUT_RATE = 120, 1200  # times the schedule's, for a change of their outputs


class Objective(nn.Module):
    """The VAE with its losses: the module that an optimiser, or DistributedDataParallel, drives."""

    def __init__(self, vae: Vae, schedule: Schedule, batches: int, device: torch.device) -> None:
        super().__init__()
        self.vae, self._schedule, self._device = vae, schedule, device
        self._binning = binning = vae.encoder.binning
        self._filtered = vae.network.neuron == "filtered"
        self._beta = schedule.beta / (batches if self._filtered else 1)
        self._augmenter = (
            Augmenter(binning.steps * binning.size**2 * 2, device)
            if schedule.augment and not self._filtered
            else None
        )
        self.to(device)
        if self._filtered:
            for weight in list(vae.encoder.convolutions.parameters())[2::2]:
                weight.register_hook(_centred)

    def forward(self, samples: Sequence[np.ndarray], cell: Tensor, position: Tensor) -> dict[str, Tensor]:
        inputs, frame = self._filtered_inputs(samples) if self._filtered else self._count_inputs(samples)
        with torch.autocast(self._device.type, torch.bfloat16, enabled=_has_bfloat16(self._device)):
            features, spikes = self.vae.encoder(inputs)
        targets = Targets(frame, cell.to(self._device), position.to(self._device))
        losses = guided_losses(self.vae, features.float(), targets, self._schedule, self._beta)
        if weight := self._schedule.activity_weight:
            first, *others = (layer.mean() for layer in spikes)
            losses["activity"] = weight * sum(others, FIRST_ACTIVITY * first)
        return losses

    def parameter_groups(self) -> list[dict[str, object]]:
        """The paper's layers start at very different scales, and each learns at a rate to match."""
        rate = self._schedule.rate
        scaled = [p for p in self.vae.encoder.parameters() if self._filtered and p.dim() > 1]
        rest = [p for p in self.parameters() if not any(p is weight for weight in scaled)]
        gains = [CONVOLUTION_RATE if p.dim() > 2 else READOUT_RATE for p in scaled]
        rates = [
            rate * g * float(p.detach().std()) / p[0].numel() ** 0.5
            for p, g in zip(scaled, gains, strict=True)
        ]
        return [
            {"params": rest, "lr": rate},
            *({"params": [p], "lr": r} for p, r in zip(scaled, rates, strict=True)),
        ]

    def _tensor(self, samples: Sequence[np.ndarray]) -> Tensor:
        return torch.from_numpy(dense(samples, self._binning)).to(self._device)

    def _filtered_inputs(self, samples: Sequence[np.ndarray]) -> tuple[Tensor | Sequence[np.ndarray], Tensor]:
        if self._schedule.augment:
            samples = [move_entries(entries, self._binning.size) for entries in samples]
        frame = filtered_frame(samples, self._binning).to(self._device)
        return samples if self._device.type == "cpu" else self._tensor(samples), frame

    def _count_inputs(self, samples: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
        """The target is taken before the input is degraded."""
        inputs = self._tensor(samples)
        if self._augmenter:
            inputs = self._augmenter.move(inputs)
        frame = count_frame(inputs, self.vae.network.decoded_size)
        return self._augmenter.degrade(inputs) if self._augmenter else inputs, frame


def _centred(gradient: Tensor) -> Tensor:
    """Spikes are all positive, so a filter whose weights all move one way soon fires always or never."""
    return gradient - gradient.mean(dim=(1, 2, 3), keepdim=True)


def filtered_frame(samples: Sequence[np.ndarray], binning: Binning) -> Tensor:
    """What the paper's decoder learns: the input through the neuron's filters, at the last step."""
    last_step = TARGET_GAIN * filter_matrix(binning.steps)[-1:].T.astype(np.float32)
    return torch.from_numpy(dense(samples, binning, last_step))[:, 0].permute(0, 3, 1, 2)


def count_frame(samples: Tensor, size: int) -> Tensor:
    """What the other decoders learn: the square root of the counts, relative to their mean."""
    frame = adaptive_avg_pool2d(samples.sum(dim=1).permute(0, 3, 1, 2), size)
    return (frame / frame.mean(dim=(1, 2, 3), keepdim=True).clamp(min=1e-12)).sqrt()


def _has_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
