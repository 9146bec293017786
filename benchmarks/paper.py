"""The paper's network beside every peer: from a sample to its latents, and one step of training."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import onnxruntime
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as soft_margin

import spikeplace
from benchmarks import inputs, peers, study
from benchmarks.measure import Spread, alone, heading, in_turn, peak_mb, row, targets
from benchmarks.stepwise import stepwise
from spikeplace.export.onnx_graph import write_onnx
from spikeplace.model.vae import Vae
from spikeplace.paper.plan import repeats_of
from spikeplace.runtime.binning import Binner
from spikeplace.runtime.encoders import make_encoder
from spikeplace.runtime.kernels.sparse import dense
from spikeplace.training.losses import Targets, guided_losses
from spikeplace.training.objective import FilteredObjective, has_bfloat16

SCENES = {"sparse": (0, 0.1), "usual": (0.1, 0.9), "busy": (0.9, 1)}  # of the samples, ranked by their events
OUR_SAMPLES, PEER_SAMPLES = 16, 2  # a round; a dense peer takes the same time for any sample
TOLERANCE, BFLOAT16_TOLERANCE = 0.02, 0.5  # of the latents' deviation; rounding tips some neurons
STEPWISE, BFLOAT16 = "PyTorch, step by step", "PyTorch, time-batched, bfloat16"

Runner = Callable[[np.ndarray], np.ndarray]


def model(site: spikeplace.Site) -> Vae:
    return Vae.from_weights(site.preset.network, site.preset.binning, len(site.cells), site.weights)


def peers_of(site: spikeplace.Site) -> dict[str, Runner]:
    """Each maps one sample, as a ready tensor, to its latents."""

    def in_torch(name: str) -> Runner:
        vae = model(site)
        peer = peers.PEERS[name.removesuffix(", bfloat16")](vae.encoder)

        @torch.no_grad()
        def run(x: np.ndarray) -> np.ndarray:
            with torch.autocast("cpu", torch.bfloat16, enabled=name == BFLOAT16):
                features = peer(torch.from_numpy(x))
            return vae.heads(features.float())[0][0].numpy()

        return run

    write_onnx(site, path := inputs.FOLDER / "paper.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    names = [*peers.PEERS, BFLOAT16] if has_bfloat16(torch.device("cpu")) else peers.PEERS
    runners = {name: in_torch(name) for name in names}
    return runners | {"ONNX Runtime": lambda x: session.run(None, {"samples": x})[0][0]}


def encoders(sites: list[spikeplace.Site]) -> list[tuple[str, Spread, str, float]]:
    """Ours starts from the events, and so pays for binning them too."""
    site, binning = sites[0], sites[0].preset.binning
    ranked = sorted(inputs.windows_of(site, inputs.trip("second").events), key=lambda pair: pair[1].events)
    scenes = {
        scene: [ranked[int(share * (len(ranked) - 1))] for share in np.linspace(*shares, OUR_SAMPLES)]
        for scene, shares in SCENES.items()
    }
    binner, ours = Binner(binning, site.sensor, site.hot), [make_encoder(s.preset, s.weights) for s in sites]
    shown = [sample for _, sample in scenes["usual"][OUR_SAMPLES // 4 :: OUR_SAMPLES // PEER_SAMPLES]]
    tensors, expected = (
        [dense([s.entries], binning) for s in shown],
        np.array([ours[0](s).latents for s in shown]),
    )
    runners, latents = peers_of(site), {}

    def run_ours(seed: int, scene: str) -> None:
        for window, _ in scenes[scene]:
            ours[seed](binner(window))

    def run_peer(name: str) -> None:
        latents[name] = [runners[name](x) for x in tensors]

    works = {
        f"{seed} {scene}": partial(run_ours, seed, scene) for seed in range(len(sites)) for scene in scenes
    }
    times = in_turn(works | {name: partial(run_peer, name) for name in runners})
    ms = {
        name: 1000 * each / (PEER_SAMPLES if name in runners else OUR_SAMPLES) for name, each in times.items()
    }

    columns = [f"{k}, {np.mean([s.events for _, s in pairs]):,.0f} events" for k, pairs in scenes.items()]
    heading("`paper` encoder, CPU ms a sample", "", *columns)
    for seed in range(len(sites)):
        row(f"spikeplace, training seed {seed}", *(Spread.of(ms[f"{seed} {scene}"]) for scene in scenes))
    worst = max((ms[f"{seed} usual"] for seed in range(len(sites))), key=np.median)
    heading(
        "Its peers", "", "CPU ms a sample", "times as long as our worst seed", "difference of the latents"
    )
    for name in runners:
        difference = float(np.sqrt(np.square(latents[name] - expected).mean()) / expected.std())
        if not difference < (BFLOAT16_TOLERANCE if name == BFLOAT16 else TOLERANCE):
            raise RuntimeError(f"{name} gives other latents: they differ by {difference:.2g} deviations")
        row(name, Spread.of(ms[name]), Spread.of(ms[name] / worst), f"{difference:.0e}")
    fastest = min((ms[name] for name in runners), key=np.median)
    return [
        (
            "`paper` encoder, worst seed, times as fast as step by step",
            Spread.of(ms[STEPWISE] / worst),
            "at least",
            100,
        ),
        (
            "`paper` encoder, worst seed, times as fast as the fastest peer",
            Spread.of(fastest / worst),
            "at least",
            30,
        ),
    ]


def training_steps(
    site: spikeplace.Site, samples: list[np.ndarray]
) -> tuple[dict[str, np.ndarray], float, float]:
    """The seconds of ours and the authors' way, and the peak MB of each. Neither augments."""
    torch.set_num_threads(1)
    network, binning, schedule = (
        site.preset.network,
        site.preset.binning,
        replace(site.preset.schedule, augment=False),
    )
    labels = torch.eye(len(samples), len(site.cells)), torch.randn(len(samples), network.place_latents)
    ours, theirs = Vae(network, binning, len(site.cells), norm=True), model(site).train()
    ours.load_state_dict(theirs.state_dict(), strict=False)
    ours.encoder.convolutions.to(memory_format=torch.channels_last)
    objective = FilteredObjective(ours, schedule, 100, torch.device("cpu"))
    optimisers = {vae: torch.optim.AdamW(vae.parameters(), 1e-9, fused=True) for vae in (ours, theirs)}

    def descend(vae: Vae, loss: torch.Tensor) -> None:
        optimisers[vae].zero_grad()
        loss.backward()
        optimisers[vae].step()

    def our_steps() -> None:
        for _ in range(OUR_SAMPLES):
            descend(ours, sum(objective(samples, *labels).values()))

    def authors_step() -> None:
        """The VAE and both guides, and then the encoder again, against the inhibition guide."""
        x, wanted = (
            torch.from_numpy(dense(samples, binning)),
            Targets(theirs.encoder.event_frame(samples), *labels),
        )
        losses = guided_losses(theirs, stepwise(theirs.encoder, x), wanted, schedule, 0.01)
        descend(theirs, losses["reconstruction"] + losses["kl"] + losses["excitation"] + losses["inhibition"])
        guess = theirs.inhibition(theirs.heads(stepwise(theirs.encoder, x))[0][:, network.place_latents :])
        descend(theirs, soft_margin(guess, torch.full_like(guess, 0.5)))

    our_steps()
    our_mb = peak_mb()
    return in_turn({"ours": our_steps, "theirs": authors_step}, rounds=2), our_mb, peak_mb()


def training(site: spikeplace.Site) -> list[tuple[str, float | Spread, str, float]]:
    pairs, batch = inputs.windows_of(site, inputs.trip("first").events), site.preset.schedule.batch
    samples = [pairs[index][1].entries for index in np.linspace(0, len(pairs) - 1, batch, dtype=int)]
    times, our_mb, their_mb = alone(training_steps, site, samples)
    ours, theirs = 1000 * times["ours"] / OUR_SAMPLES / batch, 1000 * times["theirs"] / batch
    heading(f"`paper` training step at batch {batch}", "", "CPU ms a sample", "peak MB")
    row("spikeplace", Spread.of(ours), our_mb)
    row("Back through time, as the authors do", Spread.of(theirs), their_mb)
    return [
        (
            "`paper` training step, times as fast as the authors' way",
            Spread.of(theirs / ours),
            "at least",
            100,
        ),
        ("`paper` training step, share of their memory", our_mb / their_mb, "at most", 0.25),
    ]


def main() -> None:
    torch.set_num_threads(1)
    done = study.stages(names := repeats_of("gvae16"))
    sites = [spikeplace.Site.load(study.FOLDER / done[name]["map"]) for name in names]
    targets([*encoders(sites), *study.beside_the_paper(done, "gvae16"), *training(sites[0])])
