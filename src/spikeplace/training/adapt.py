"""Adapting the pretrained `compact` to a site, and teaching its guides the site's cells."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from spikeplace.core.cells import Cells
from spikeplace.core.settings import USUAL_EVENTS, Preset
from spikeplace.mapping.pretrained import pretrained_weights
from spikeplace.mapping.store import SampleStore
from spikeplace.mapping.trips import TripSamples
from spikeplace.model.speck import SpeckModule
from spikeplace.model.vae import Vae
from spikeplace.training.loop import one_thread, optimise, training_device
from spikeplace.training.losses import Targets, cell_shares, position_codes
from spikeplace.training.matching import MatchingObjective, new_vae
from spikeplace.training.noise import noisy_counts
from spikeplace.training.pairs import Pairs

log = logging.getLogger(__name__)

# One site teaches far less than the pretraining did, so more updates do not move the matched layers farther.
ADAPTING_RATE, ADAPTING_UPDATES = 2e-4, 200
FRESH_RATE, FRESH_UPDATES = 1e-2, 2  # for other layers than the pretrained; a multiple of the least updates
SIDEWAYS = 0.1  # of the image's width


def adapt(
    preset: Preset,
    store: SampleStore,
    xy: np.ndarray,
    cells: Cells,
    seed: int,
    checkpoint: tuple[Path, str] | None,
    samples: TripSamples,
) -> dict[str, np.ndarray]:
    """The trained weights. `store` holds the `samples`, and `xy` is their floor plan."""
    network, schedule, pairs = preset.network, preset.schedule, Pairs(samples.places, samples.geometry, xy)
    assert network is not None and schedule is not None
    labels = torch.from_numpy(cell_shares(cells.of(xy), len(cells), schedule.label_blur))
    positions = torch.from_numpy(position_codes(xy, cells.shape[1] == 1, network.place_latents))
    gain = USUAL_EVENTS / samples.usual_events

    with training_device(seed) as device, one_thread():
        vae = new_vae(preset, len(cells))
        encoder, updates = cast(SpeckModule, vae.encoder), schedule.epochs * len(xy) / schedule.batch
        rate = ADAPTING_RATE / max(max(updates, schedule.min_updates) / ADAPTING_UPDATES, 1)
        if not _load_pretrained(vae):
            log.info("the pretrained weights do not fit this network, so it learns from this site alone")
            rate, schedule = FRESH_RATE, replace(schedule, min_updates=FRESH_UPDATES * schedule.min_updates)
        augment = schedule.augment

        def step(objective: nn.Module, batch: np.ndarray) -> dict[str, Tensor]:
            rng = np.random.default_rng(torch.initial_seed())
            drawn = pairs.draw(batch, rng)
            shown = drawn.ravel()
            views = gain * encoder.counts([store[index] for index in shown])
            views, points = views.view(1, *drawn.shape, *views.shape[2:]), pairs.points(drawn, rng)
            if augment:
                views = _turned(views, points, rng)
            frames = encoder.event_frame(views.flatten(0, 2)[:, None])
            if augment:
                views[:, :, 1] = noisy_counts(views[0, :, 1:])[:, 0]
            targets = Targets(frames, labels[shown].to(device), positions[shown].to(device))
            rivals = torch.from_numpy(pairs.rivals(drawn)).to(device)
            return objective(
                views, rivals, targets, None if points is None else torch.from_numpy(points).to(device)
            )

        objective = MatchingObjective(vae, schedule, device)
        optimise(objective, step, len(xy), schedule, seed, objective.parameter_groups(rate), checkpoint)
    return vae.weights()


def _load_pretrained(vae: Vae) -> bool:
    """Take each part whose shapes are the shipped ones. False where the matched layers are not among them."""
    shipped, taken = {name: torch.from_numpy(value) for name, value in pretrained_weights().items()}, []
    for parts in (
        ("encoder.convolutions", "encoder.descriptor"),
        ("encoder", "mean", "log_variance", "decoder"),
    ):
        own, given = (
            {n: v for n, v in state.items() if n.startswith(parts)} for state in (vae.state_dict(), shipped)
        )
        taken.append(own.keys() == given.keys() and all(own[n].shape == given[n].shape for n in own))
        if taken[-1]:
            vae.load_state_dict(given, strict=False)
    return taken[0]


def _turned(views: Tensor, points: np.ndarray | None, rng: np.random.Generator) -> Tensor:
    """Shift both views of each pair sideways, as another heading would. Their points are moved in place."""
    size = views.shape[-1]
    most = round(SIDEWAYS * size)
    shifts = rng.integers(-most, most + 1, views.shape[1])
    if points is not None:
        points[..., 0] -= 2 * shifts[:, None, None] / size
    padded = pad(views[0], (most, most, 0, 0), mode="reflect")
    return torch.stack(
        [pair[..., most + s : most + s + size] for pair, s in zip(padded, shifts, strict=True)]
    )[None]
