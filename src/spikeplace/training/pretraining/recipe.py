"""The recipe: render groups of views, and train `compact` to match them."""

import hashlib
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch
from torch import Tensor, nn

from spikeplace.core import outputs
from spikeplace.core.files import write_file
from spikeplace.core.presets import PRETRAINED
from spikeplace.core.progress import progress
from spikeplace.core.settings import Schedule
from spikeplace.training.loop import optimise, training_device
from spikeplace.training.losses import Targets
from spikeplace.training.matching import FAR_WEIGHT, MatchingObjective, new_vae
from spikeplace.training.noise import noisy_counts
from spikeplace.training.pretraining.surfaces import make_surfaces
from spikeplace.training.pretraining.views import GROUP, LENSES, SIZE, random_group, random_optics

GROUPS = 10_000
SCHEDULE = Schedule(epochs=8, batch=8, rate=2e-3, beta=5e-5, activity_weight=1.0)
MATCHING_RATE = 1e-2
DECODED = 16  # views of each batch, from which the VAE learns


def pretrain(
    panoramas: Path, groups: int = GROUPS, seed: int = 0, checkpoint: Path | None = None
) -> dict[str, np.ndarray]:
    """The weights after the last update. Every process renders the same views, and so does a resumed run."""
    views = render_groups(panoramas, groups, seed)
    key = hashlib.sha256(f"{PRETRAINED}{SCHEDULE}{seed}".encode())
    key.update(views.data)
    with training_device(seed) as device:
        vae = new_vae(PRETRAINED, cells=0)

        def step(objective: nn.Module, batch: np.ndarray) -> dict[str, Tensor]:
            clean = torch.from_numpy(views[batch]).to(device).flatten(1, 2).float()
            world = torch.arange(clean.shape[0] * clean.shape[1], device=device) // GROUP[1]
            rivals = torch.where(world[:, None] == world, 1.0, FAR_WEIGHT)
            counts = noisy_counts(clean)
            frames = vae.encoder.event_frame(counts.flatten(0, 2)[:DECODED, None])
            return objective(counts, rivals, Targets(frames, torch.empty(0), torch.empty(0)))

        objective = MatchingObjective(vae, SCHEDULE, device)
        resumed = (checkpoint, key.hexdigest()) if checkpoint else None
        optimise(objective, step, groups, SCHEDULE, seed, objective.parameter_groups(MATCHING_RATE), resumed)
    return vae.weights()


def save(weights: dict[str, np.ndarray], path: Path) -> None:
    halves = {name: value.astype(np.float16) for name, value in weights.items()}
    write_file(path, outputs.WEIGHTS, safetensors.numpy.save(halves, {"spikeplace": "pretrained"}))


def render_groups(panoramas: Path, groups: int, seed: int) -> np.ndarray:
    """[groups, *GROUP, SIZE, SIZE], in half precision."""
    rng = np.random.default_rng(seed)
    surfaces, lenses = make_surfaces(panoramas, rng), [random_optics(rng) for _ in range(min(LENSES, groups))]
    views = np.empty((groups, *GROUP, SIZE, SIZE), np.float16)
    with progress("rendering", groups) as report:
        for index in range(groups):
            views[index] = random_group(rng, lenses[index % LENSES], surfaces)
            report(index + 1)
    return views
