"""The loss of the guided VAE (the paper's equations 1 to 4), with a guide by position added."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor
from torch.func import functional_call
from torch.nn.functional import binary_cross_entropy_with_logits as soft_margin
from torch.nn.functional import cosine_similarity, mse_loss

from spikeplace.core.settings import Schedule
from spikeplace.model.vae import Vae

LONGEST_WAVE, SHORTEST_WAVE = 2.0, 0.25  # as multiples of the length of the mapped area
LINE_SHORTEST_WAVE = 0.08
MAX_LOG_VARIANCE = 4.0  # its exponential is in the loss, where one unusual sample could undo all training


class Targets(NamedTuple):
    frame: Tensor  # [batch, 2, height, width], to reconstruct
    cell: Tensor  # [batch, cells], from `cell_shares`
    position: Tensor  # [batch, place latents]


def cell_shares(cell: np.ndarray, cells: int, blur: float) -> np.ndarray:
    """Each sample's label [samples, cells]: 1 for its cell, blurred with the samples before and after it.

    A sharp label pulls all of a cell's latents to one point. A blurred one also says how near the next cell
    is, so the latents keep the position inside the cell.
    """
    labels = np.zeros((len(cell), cells), np.float32)
    labels[np.arange(len(cell)), cell] = 1
    stay = len(cell) / (np.count_nonzero(np.diff(cell)) + 1)
    return gaussian_filter1d(labels, blur * stay, axis=0, mode="nearest") if blur else labels


def position_codes(xy: np.ndarray, is_line: bool, length: int) -> np.ndarray:
    """Sines and cosines of each position, so that nearby places get nearby codes.

    The wavelengths follow the size of the site. Along a line they all go to its one axis.
    """
    centred = xy - xy.mean(axis=0)
    axes = centred @ np.linalg.svd(centred, full_matrices=False)[2][: 1 if is_line else 2].T
    waves = np.geomspace(
        LONGEST_WAVE, LINE_SHORTEST_WAVE if is_line else SHORTEST_WAVE, length // 2 // axes.shape[1]
    )
    phases = (2 * np.pi * axes[:, :, None] / (np.ptp(axes[:, 0]) * waves)).reshape(len(xy), -1)
    return np.concatenate([np.sin(phases), np.cos(phases)], axis=1).astype(np.float32)


def guided_losses(
    vae: Vae, features: Tensor, targets: Targets, schedule: Schedule, beta: float
) -> dict[str, Tensor]:
    """Weighted terms whose sum trains every part at once, from one pass of the encoder.

    The inhibition guide learns from detached latents, and the encoder plays against a frozen copy of it.
    """
    mean, log_variance = vae.heads(features)
    log_variance = log_variance.clamp(max=MAX_LOG_VARIANCE)
    latents = mean + torch.randn_like(mean) * (0.5 * log_variance).exp()
    losses = {
        "reconstruction": mse_loss(vae.decoder(latents), targets.frame),
        "kl": beta * 0.5 * (mean.square() + log_variance.exp() - 1 - log_variance).sum(dim=1).mean(),
    }
    if vae.excitation is None or vae.inhibition is None:
        return losses
    split = vae.network.place_latents
    place, rest = latents[:, :split], latents[:, split:]
    frozen = {name: value.detach().clone() for name, value in vae.inhibition.state_dict().items()}
    guess = functional_call(vae.inhibition, frozen, rest)
    undecided = soft_margin(guess, torch.full_like(guess, 0.5)) - np.log(2)
    losses |= {
        "excitation": schedule.cell_weight * soft_margin(vae.excitation(place), targets.cell),
        "inhibition": soft_margin(vae.inhibition(rest.detach()), targets.cell),
        "adversary": schedule.adversary_weight * undecided,
    }
    if schedule.position_weight:
        losses["position"] = (
            schedule.position_weight * (1 - cosine_similarity(place, targets.position)).mean()
        )
    return losses
