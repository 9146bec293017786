"""One training step of the paper's network beside plain BPTT, and what a whole `train` takes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as soft_margin

import spikeplace
from benchmarks import inputs
from benchmarks.measure import alone, heading, peak_mb, row, seconds, targets
from benchmarks.stepwise import stepwise
from spikeplace.model.vae import Vae
from spikeplace.runtime.kernels.sparse import dense
from spikeplace.training.losses import Targets, guided_losses
from spikeplace.training.objective import OBJECTIVES

OURS, AUTHORS = "spikeplace", "step-by-step BPTT, as the authors do"
RELEASED_TRAIN_S = 60  # of release 0.1.0, for the same trip on the machine of docs/speed.md


def authors_step(
    vae: Vae, site: spikeplace.Site, samples: list[np.ndarray], *labels: torch.Tensor
) -> Callable:
    """The VAE and excitation guide, then the inhibition guide, then the encoder again, against it."""
    binning, split = site.preset.binning, vae.network.place_latents
    x, wanted = torch.from_numpy(dense(samples, binning)), Targets(vae.encoder.event_frame(samples), *labels)
    optimiser = torch.optim.Adam(vae.parameters(), 1e-9)

    def descend(loss: torch.Tensor) -> None:
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    def step() -> None:
        losses = guided_losses(vae, stepwise(vae.encoder, x), wanted, site.preset.schedule, 0.01)
        descend(losses["reconstruction"] + losses["kl"] + losses["excitation"] + losses["inhibition"])
        guess = vae.inhibition(vae.heads(stepwise(vae.encoder, x))[0][:, split:])
        descend(soft_margin(guess, torch.full_like(guess, 0.5)))

    return step


def time_one(preset: str, name: str, samples: list[np.ndarray], threads: int) -> tuple[float, float]:
    """Milliseconds a sample, and the memory. No side augments, which would cost all the same."""
    torch.set_num_threads(threads)
    site = spikeplace.Site.load(inputs.trained(preset))
    schedule = replace(site.preset.schedule, augment=False, activity_weight=0.0)
    vae = Vae(site.preset.network, site.preset.binning, len(site.cells), norm=name != AUTHORS)
    vae.load_state_dict({key: torch.tensor(value) for key, value in site.weights.items()}, strict=False)
    labels = torch.arange(len(samples)) % len(site.cells), torch.randn(len(samples), 16)
    if name == AUTHORS:
        return 1000 * seconds(authors_step(vae, site, samples, *labels), 1) / len(samples), peak_mb()
    vae.encoder.convolutions.to(memory_format=torch.channels_last)
    objective = OBJECTIVES[vae.network.neuron](vae, schedule, 100, torch.device("cpu"))
    optimiser = torch.optim.AdamW(objective.parameters(), 1e-9, fused=True)

    def step() -> None:
        optimiser.zero_grad()
        sum(objective(samples, *labels).values()).backward()
        optimiser.step()

    return 1000 * seconds(step, 5, 3.0) / len(samples), peak_mb()


def compare(preset: str, names: list[str]) -> dict[str, tuple[float, float]]:
    site = spikeplace.Site.load(inputs.trained(preset))
    pairs, batch = inputs.windows_of(site, inputs.trip("first").events), site.preset.schedule.batch
    samples = [pairs[index][1].entries for index in np.linspace(0, len(pairs) - 1, batch, dtype=int)]
    heading(f"`{preset}` training step at batch {batch}, ms a sample", "", "one thread", "two", "peak MB")
    costs = {}
    for name in (OURS, *names):
        costs[name] = time_ms, memory = alone(time_one, preset, name, samples, 1)
        row(name, time_ms, alone(time_one, preset, name, samples, 2)[0], memory)
    return costs


def main() -> None:
    paper = compare("paper", [AUTHORS])
    whole = {
        p: float(inputs.trained(p).with_suffix(".cost").read_text().split()[0]) for p in ("paper", "compact")
    }
    targets(
        [
            ("`paper` step, times BPTT", paper[AUTHORS][0] / paper[OURS][0], "at least", 30),
            ("`paper` step, share of BPTT's memory", paper[OURS][1] / paper[AUTHORS][1], "at most", 0.25),
            ("`train --preset paper` on all cores, minutes", whole["paper"] / 60, "at most", 20),
            ("`train` on all cores, seconds", whole["compact"], "at most", RELEASED_TRAIN_S / 2),
        ]
    )
