"""The default encoder and its training step beside every peer: in turn, in CPU time, on one thread."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch

import spikeplace
from benchmarks import compact_peers as peers
from benchmarks import inputs
from benchmarks.measure import Spread, heading, in_turn, row, targets
from spikeplace.core.presets import PRESETS
from spikeplace.core.samples import Sample
from spikeplace.runtime.encoders import make_encoder
from spikeplace.runtime.kernels.sparse import summed
from spikeplace.training.losses import Targets
from spikeplace.training.matching import MatchingObjective, new_vae
from spikeplace.training.noise import noisy_counts
from spikeplace.training.objective import has_bfloat16
from spikeplace.training.pairs import POINTS

OURS, ONNX = "spikeplace", "ONNX Runtime"
RUNS = {
    OURS: "compiled kernels",
    ONNX: "the exported graph",
    "PyTorch": "`floor`",
    "SpikingJelly": "`SimpleIFNode` with our spike function",
    "snnTorch": "`Leaky` with our spike function",
}
SCENES = {"usual": (0.125, 0.375, 0.625, 0.875), "sparse": (0.03, 0.05), "busy": (0.95, 0.97)}  # by events
ROUNDS, CALLS, STEPS = 15, 100, 3  # in a round, each side encodes CALLS samples or takes STEPS steps
TOLERANCE = 0.01  # of an output's length; rounding tips some neurons
GRADIENT_TOLERANCES = (0.1, 0.5)  # with only the similarities in bfloat16, and with the layers too

Times = dict[str, np.ndarray]  # by name, for each round


def checked(name: str, theirs: list, ours: list, tolerance: float = TOLERANCE) -> float:
    """The largest difference of a peer's outputs from ours."""
    pairs = ((np.float32(a), np.float32(b)) for a, b in zip(theirs, ours, strict=True))
    difference = max(float(np.linalg.norm(a - b) / np.linalg.norm(b)) for a, b in pairs)
    if not difference < tolerance:
        raise RuntimeError(f"{name} does other work than we do: its outputs differ by {difference:.2g}")
    return difference


def repeated(run: Callable, items: list, calls: int) -> None:
    for index in range(calls):
        run(items[index % len(items)])


def time_encoders(site: spikeplace.Site, samples: list[Sample], latents: bool) -> tuple[Times, dict]:
    """Microseconds a sample, and each peer's difference. Peers are handed ready counts."""
    encoder = make_encoder(site.preset, site.weights, latents)
    runs = {ONNX: peers.onnx_runtime(site, latents)}
    runs |= {name: peers.compiled(site, kind, latents) for name, kind in peers.MODULES.items()}
    counts = [summed(sample.entries, site.preset.binning.size)[None, None] for sample in samples]
    ours = [part for encoding in map(encoder, samples) for part in encoding[::-1] if part.size]
    differences = {
        name: checked(name, [np.asarray(part[0]) for x in counts for part in run(x)], ours)
        for name, run in runs.items()
    }
    works = {OURS: partial(repeated, encoder, samples, CALLS)}
    works |= {name: partial(repeated, run, counts, CALLS) for name, run in runs.items()}
    return {name: 1e6 * times / CALLS for name, times in in_turn(works, ROUNDS).items()}, differences


def compare_encoders(site: spikeplace.Site, samples: list[Sample]) -> Times:
    """How many times as long as ours each peer takes, for usual samples."""
    samples = sorted(samples, key=lambda sample: sample.events)
    scenes = {name: [samples[int(q * len(samples))] for q in shares] for name, shares in SCENES.items()}
    columns = {
        f"{name} ({np.mean([s.events for s in chosen]):,.0f} events)": time_encoders(site, chosen, False)
        for name, chosen in scenes.items()
    }
    columns["usual, with the latents"] = time_encoders(site, scenes["usual"], True)
    heading("`compact` encoder, µs a sample", "", "runs", *columns, "difference")
    for name, runs in RUNS.items():
        worst = max(differences.get(name, 0) for _, differences in columns.values())
        spreads = (Spread.of(times[name]) for times, _ in columns.values())
        row(
            name,
            runs + ", `torch.compile`" * (name in peers.MODULES),
            *spreads,
            f"{worst:.0e}" if worst else "",
        )
    usual = next(iter(columns.values()))[0]
    return {name: times / usual[OURS] for name, times in usual.items()}


def training_step(site: spikeplace.Site, samples: list[Sample], *peer: object) -> Callable[[], np.ndarray]:
    """All of `train`'s losses, their gradients and the update, on a batch that is already drawn.

    `peer` is what `with_encoder` takes. The step gives the matched layers' gradients.
    """
    preset, cells = PRESETS["compact"], 16
    torch.manual_seed(0)
    vae, views = new_vae(preset, cells), 4 * preset.schedule.batch
    vae.load_state_dict({name: torch.tensor(value) for name, value in site.weights.items()}, strict=False)
    chosen = np.linspace(0, len(samples) - 1, views // 2, dtype=int).repeat(2)
    counts = vae.encoder.counts([samples[index].entries for index in chosen])
    counts[1::2] = noisy_counts(counts[None, 1::2])[0]
    wanted = Targets(
        vae.encoder.event_frame(counts), torch.eye(cells)[torch.arange(views) % cells], torch.randn(views, 16)
    )
    rivals, points = torch.ones(views // 2, views // 2), 2 * torch.rand(views // 2, 2, POINTS, 2) - 1
    vae = peers.with_encoder(vae, *peer) if peer else vae
    objective = MatchingObjective(vae, preset.schedule, torch.device("cpu"))
    objective.compiled = not peer
    groups = objective.parameter_groups(1e-9)
    optimiser = torch.optim.AdamW(groups, 1e-9, fused=True)

    def step() -> np.ndarray:
        optimiser.zero_grad()
        sum(objective(counts.view(1, -1, 2, *counts.shape[2:]), rivals, wanted, points).values()).backward()
        optimiser.step()
        return torch.cat([p.grad.flatten() for group in groups[:-1] for p in group["params"]]).numpy()

    return step


def compare_training(site: spikeplace.Site, samples: list[Sample]) -> np.ndarray:
    """How many times as long as ours the fastest form of the two spiking libraries takes."""
    steps = {OURS: training_step(site, samples)}
    forms = (False, True) if has_bfloat16(torch.device("cpu")) else (False,)
    ours, differences = steps[OURS](), {OURS: ""}
    for library, kind in peers.MODULES.items():
        for bfloat16 in forms:
            name = library + ", bfloat16" * bfloat16
            steps[name] = training_step(site, samples, kind, bfloat16)
            difference = checked(name, [steps[name]()], [ours], GRADIENT_TOLERANCES[bfloat16])
            differences[name] = f"{difference:.0e}"
    times = in_turn(
        {name: lambda step=step: [step() for _ in range(STEPS)] for name, step in steps.items()}, ROUNDS
    )
    heading(
        "`compact` training step, 32 views", "", "ms", "times as long as ours", "difference of the gradients"
    )
    for name, spent in times.items():
        row(name, Spread.of(1000 * spent / STEPS), Spread.of(spent / times[OURS]), differences[name])
    spiking = [spent for name, spent in times.items() if name.startswith(("SpikingJelly", "snnTorch"))]
    return min(spiking, key=np.median) / times[OURS]


def main(map_file: Path | None = None, world: int = inputs.WORLD) -> None:
    """By default, the network that `train` makes of the first trip, on the second."""
    site = spikeplace.Site.load(map_file or inputs.trained("compact", world))
    samples = [sample for _, sample in inputs.windows_of(site, inputs.trip("second", world).events)]
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    encoding, training = compare_encoders(site, samples), compare_training(site, samples)
    torch.set_num_threads(threads)
    targets(
        [
            ("`compact` encoder, times as fast as ONNX Runtime", Spread.of(encoding[ONNX]), "at least", 3),
            (
                "`compact` encoder, times as fast as SpikingJelly",
                Spread.of(encoding["SpikingJelly"]),
                "at least",
                10,
            ),
            ("`compact` step, times as fast as snnTorch or SpikingJelly", Spread.of(training), "at least", 2),
        ]
    )
