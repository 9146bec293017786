"""Fitting the guided VAE to the samples of some trips."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from spikeplace.core.cells import Cells
from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.settings import Preset
from spikeplace.mapping.store import SampleStore
from spikeplace.model.vae import Vae
from spikeplace.training.loop import batches_per_epoch, optimise, training_device
from spikeplace.training.losses import cell_shares, position_codes
from spikeplace.training.objective import OBJECTIVES


def fit(
    preset: Preset,
    store: SampleStore,
    xy: np.ndarray,
    cells: Cells,
    seed: int,
    checkpoint: tuple[Path, str] | None = None,
) -> dict[str, np.ndarray]:
    """The trained weights, given each stored sample's position."""
    network, binning, schedule = preset.network, preset.binning, preset.schedule
    if network is None or schedule is None:
        raise SpikeplaceError(f"the {preset.name} preset needs a network and a schedule to be trained")
    labels = torch.from_numpy(cell_shares(cells.of(xy), len(cells), schedule.label_blur))
    positions = torch.from_numpy(position_codes(xy, cells.shape[1] == 1, network.place_latents))

    def step(objective: nn.Module, batch: np.ndarray) -> dict[str, Tensor]:
        return objective([store[index] for index in batch], labels[batch], positions[batch])

    with training_device(seed) as device:
        vae = Vae(network, binning, len(cells), norm=True)
        kind = OBJECTIVES[network.neuron]
        kind.start(vae, store)
        vae.encoder.convolutions.to(memory_format=torch.channels_last)
        objective = kind(vae, schedule, batches_per_epoch(len(xy), schedule), device)
        optimise(objective, step, len(xy), schedule, seed, objective.parameter_groups(), checkpoint)
    vae.encoder.fold()
    return vae.weights()
