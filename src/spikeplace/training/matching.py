"""Teaching `compact` what it is used for: to score two views of one place above all other pairs."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, grid_sample, normalize, relu

from spikeplace.core.settings import USUAL_EVENTS, Preset, Schedule
from spikeplace.model.speck import SpeckModule
from spikeplace.model.vae import Vae
from spikeplace.training.losses import Targets, guided_losses
from spikeplace.training.objective import Groups, has_bfloat16
from spikeplace.training.similarities import similarities, similarities_compiled

TEMPERATURE, POINT_TEMPERATURE = 0.03, 0.15
FAR_WEIGHT = 2.0  # a map has far more places than a batch, so its best wrong match is this much better
POINT_WEIGHT = 0.2
MOST_OPERATIONS, MOST_OUTPUT_SPIKES = 2.05e6, 27_000  # for USUAL_EVENTS
FIRST_RATE, SPIKING_RATE = 0.4, 1.5  # multiples of the other convolutions' rate, for their weights' sizes


def new_vae(preset: Preset, cells: int) -> Vae:
    assert preset.network is not None
    vae = Vae(preset.network, preset.binning, cells)
    cast(SpeckModule, vae.encoder).start()
    return vae.to(memory_format=torch.channels_last)


class MatchingObjective(nn.Module):
    """The losses of pairs of views. Pretraining and training on a site differ only in their pairs."""

    def __init__(self, vae: Vae, schedule: Schedule, device: torch.device) -> None:
        super().__init__()
        self.vae, self._schedule, self._device = vae, schedule, device
        self.compiled = device.type == "cpu"  # kernels then stand in for PyTorch's slowest steps
        self.to(device)

    def forward(
        self, views: Tensor, rivals: Tensor, targets: Targets, points: Tensor | None = None
    ) -> dict[str, Tensor]:
        """`views` [maps, pairs, 2, size, size] are counts. `targets` are of the first of them, flattened.

        `rivals` [all pairs, all pairs] weighs each wrong pairing: 1 for a place nearby, FAR_WEIGHT for
        one elsewhere, and 0 where it may be the same place. `points` [all pairs, 2, n, 2] are where both
        views show the same landmarks, from -1 to 1 across and down, or NaN.
        """
        encoder, counts = self._encoder, views.flatten(0, 2)[:, None]
        with torch.autocast(self._device.type, torch.bfloat16, enabled=has_bfloat16(self._device)):
            grids, pooled, totals = (encoder.encode_compiled if self.compiled else encoder.encode)(counts)
            grids = grids.unflatten(0, (len(views), -1))
            # A few views give a noisy mean of each row, so the whole batch's stands in for half of it.
            means = grids.mean(dim=(1, 4), keepdim=True)
            grids = (grids + (means + means.mean(dim=0)) / -2).flatten(0, 1)
            scores = (similarities_compiled if self.compiled else similarities)(grids)
        features = encoder.readout(pooled[: len(targets.frame)])
        losses = guided_losses(self.vae, features, targets, self._schedule, self._schedule.beta)
        losses["matching"] = _contrast(scores * rivals.fill_diagonal_(1) / TEMPERATURE)
        losses["activity"] = self._schedule.activity_weight * self._excess(counts, totals)
        if points is not None:
            losses["landmarks"] = POINT_WEIGHT * _point_contrast(grids, points.flatten(0, 1))
        return losses

    def parameter_groups(self, matching_rate: float) -> Groups:
        """The layers that make the descriptors learn at `matching_rate`, and the VAE at the schedule's."""
        first, *later = self._encoder.convolutions.parameters()
        matched = ("vae.encoder.convolutions", "vae.encoder.descriptor")
        return [
            {"params": [first], "lr": FIRST_RATE * matching_rate},
            {"params": later, "lr": SPIKING_RATE * matching_rate},
            {"params": list(self._encoder.descriptor.parameters()), "lr": matching_rate},
            {"params": [p for name, p in self.named_parameters() if not name.startswith(matched)]},
        ]

    @property
    def _encoder(self) -> SpeckModule:
        return cast(SpeckModule, self.vae.encoder)

    def _excess(self, counts: Tensor, totals: Tensor) -> Tensor:
        """How far the synaptic operations, and the spikes that leave the chip, lie above their budgets."""
        network, events = self.vae.network, counts.sum()
        *inputs, output = torch.cat([events[None], totals]) * USUAL_EVENTS / events.clamp(min=1)
        layers = zip(inputs, network.channels, network.layers, strict=True)
        operations = torch.stack(
            [n * channels * (kernel / stride) ** 2 for n, channels, (kernel, stride) in layers]
        )
        return (
            5 * relu(operations.sum() / MOST_OPERATIONS - 1) ** 2 + relu(output / MOST_OUTPUT_SPIKES - 1) ** 2
        )


def _contrast(logits: Tensor) -> Tensor:
    """InfoNCE, both ways, where the right pairs lie on the diagonal."""
    right = torch.arange(len(logits), device=logits.device)
    return (cross_entropy(logits, right) + cross_entropy(logits.T, right)) / 2


def _point_contrast(grids: Tensor, points: Tensor) -> Tensor:
    """InfoNCE among the descriptors of each pair's landmarks."""
    found = grid_sample(grids, points.nan_to_num()[:, None], padding_mode="border", align_corners=False)
    found, seen = normalize(found[:, :, 0]), ~points[..., 0].isnan()
    shared = seen[::2] & seen[1::2]
    logits = (found[::2].mT @ found[1::2] / POINT_TEMPERATURE).masked_fill(~shared[:, None], -1e4)
    return -(logits.log_softmax(dim=2).diagonal(0, 1, 2) * shared).sum() / shared.sum().clamp(min=1)
