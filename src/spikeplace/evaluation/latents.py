"""What the trained VAE's guide, latents and decoder make of a trial's samples."""

from typing import NamedTuple

import numpy as np
import torch

from spikeplace.evaluation import probes
from spikeplace.evaluation.guide import vae_of
from spikeplace.evaluation.metrics import Figures
from spikeplace.evaluation.trial import Trial

MIN_SAMPLES = 12
PROBED_SAMPLES = 2000
MIN_CEILING = 0.5
SHOWN_FRAMES = 5


class Latents(NamedTuple):
    """The latents of the trial's samples that show a scene, and what was measured on them."""

    rows: np.ndarray
    means: np.ndarray
    parts: dict[str, slice]
    frames: dict[str, np.ndarray]  # [SHOWN_FRAMES, 2, height, width]: the targets, and their reconstructions
    figures: Figures


def study(trial: Trial) -> Latents | None:
    """None where the model is no VAE, or too few samples show a scene."""
    network, (rows, heads) = trial.site.preset.network, trial.noted(trial.replay.notes.heads)
    if network is None or len(rows) < MIN_SAMPLES:
        return None
    means, log_variances = np.split(heads, 2, axis=1)
    split = network.place_latents
    parts = {"all": slice(None)} | (
        {"excitation": slice(split), "inhibition": slice(split, None)} if split else {}
    )
    cells, deviations = trial.true_cells[rows], np.exp(0.5 * log_variances.clip(max=20))
    frames, explained = _reconstruct(trial, means.mean(axis=0), parts)
    some = slice(None, None, -(-len(rows) // PROBED_SAMPLES))
    figures = {
        "probes": _probes(means[some], deviations[some], cells[some], trial.fixes.t[rows][some], parts),
        "separable_levels": [probes.separable_levels(values, cells) for values in means.T[:split]],
        "reconstruction": explained,
    }
    return Latents(rows, means, parts, frames, figures)


def _probes(
    means: np.ndarray, deviations: np.ndarray, cells: np.ndarray, t: np.ndarray, parts: dict[str, slice]
) -> Figures:
    noise = np.random.default_rng(0).standard_normal(means.shape)
    inputs = {"means": means, "samples": means + deviations * noise, "unit_noise": means + noise}
    probed = {name: part for name, part in parts.items() if name != "all"} or parts
    ceiling = probes.probe_ceiling(cells, t)
    usable = ceiling >= MIN_CEILING
    return {
        "usable": usable,
        "accuracy": {
            name: {kind: probes.probe(x[:, part], cells, t) if usable else None for kind, x in inputs.items()}
            for name, part in probed.items()
        },
        "commonest_cell": float(np.bincount(cells).max() / len(cells)),
        "ceiling": ceiling,
        "gap_s": probes.gap_s(t),
    }


@torch.no_grad()
def _reconstruct(
    trial: Trial, usual: np.ndarray, parts: dict[str, slice]
) -> tuple[dict[str, np.ndarray], Figures]:
    """Decode each part with the other latents held at their mean, and give the variance that it explains."""
    notes, vae = trial.replay.notes, vae_of(trial.site)
    numbers = trial.scored[trial.rows_of(notes.entries.items)]
    if len(numbers) < 2:
        return {}, {}
    means = np.array([notes.heads[number][: len(usual)] for number in numbers])
    frames = {"events": vae.encoder.event_frame([notes.entries.items[number] for number in numbers]).numpy()}
    variance, explained = max(float(frames["events"].var(axis=0).mean()), 1e-20), {}
    for name, part in parts.items():
        latents = np.tile(usual, (len(means), 1))
        latents[:, part] = means[:, part]
        frames[name] = vae.decoder(torch.from_numpy(latents)).numpy()
        explained[name] = 1 - float(np.square(frames[name] - frames["events"]).mean()) / variance
    shown = ((np.arange(SHOWN_FRAMES) + 0.5) * len(numbers) / SHOWN_FRAMES).astype(int)
    return {name: values[shown] for name, values in frames.items()}, explained
