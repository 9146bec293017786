"""One sample to its latents, on trained weights, beside every peer."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import spikeplace
from benchmarks import inputs
from benchmarks.measure import alone, heading, peak_mb, row, seconds, targets
from spikeplace.export.onnx_graph import write_onnx
from spikeplace.runtime.binning import Binner
from spikeplace.runtime.encoders import make_encoder
from spikeplace.runtime.kernels.sparse import dense

OURS, STEPWISE, ONNX = "spikeplace", "PyTorch, step by step", "ONNX Runtime"
TORCH_PEERS = {
    "paper": (
        STEPWISE,
        "PyTorch, time-batched",
        "PyTorch, time-batched, bfloat16",
        "snnTorch",
        "SpikingJelly",
    ),
    "compact": ("PyTorch", "PyTorch, bfloat16"),
}
SCENES = {"usual": (0.125, 0.375, 0.625, 0.875), "sparse": (0.03, 0.05), "busy": (0.95, 0.97)}  # by events
TOLERANCE, BFLOAT16_TOLERANCE = 0.02, 0.5  # of the latents' deviation; rounding tips some neurons


def runner(name: str, site: spikeplace.Site, onnx_file: Path, threads: int) -> Callable[[np.ndarray], object]:
    if name == ONNX:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session = onnxruntime.InferenceSession(onnx_file, options)
        return lambda x: session.run(None, {"samples": x})[0][0]

    import torch

    from benchmarks import peers
    from spikeplace.model.vae import Vae

    torch.set_num_threads(threads)
    vae = Vae.from_weights(site.preset.network, site.preset.binning, len(site.cells), site.weights)
    peer = peers.peer(name.removesuffix(", bfloat16"), vae.encoder)

    @torch.no_grad()
    def run(x: np.ndarray) -> np.ndarray:
        with torch.autocast("cpu", torch.bfloat16, enabled="bfloat16" in name):
            features = peer(torch.from_numpy(x))
        return vae.heads(features.float())[0][0].numpy()

    return run


def time_one(name: str, path: Path, scenes: dict[str, list], threads: int) -> tuple[dict, np.ndarray, float]:
    """Milliseconds a sample by scene, the latents, and the memory. Peers are handed ready tensors."""
    site = spikeplace.Site.load(path)
    binner = Binner(site.preset.binning, site.sensor, site.hot)
    spread = ThreadPoolExecutor(threads).map if name == OURS and threads > 1 else map
    if name == OURS:
        encoder, from_events = make_encoder(site.preset, site.weights), site.preset.name == "paper"
        given = {scene: [pair[not from_events] for pair in pairs] for scene, pairs in scenes.items()}

        def run(item: object) -> np.ndarray:
            return encoder(binner(item) if from_events else item).latents
    else:
        run = runner(name, site, path.with_suffix(".onnx"), threads)
        given = {
            k: [dense([s.entries], site.preset.binning) for _, s in pairs] for k, pairs in scenes.items()
        }
    latents = np.array([run(item) for item in given["usual"]])

    def time_ms(items: list) -> float:
        return 1000 * seconds(lambda: list(spread(run, items)), 1, 3.0) / len(items)

    return {scene: time_ms(items) for scene, items in given.items()}, latents, peak_mb()


def compare(preset: str) -> dict[str, float]:
    path = inputs.trained(preset)
    site = spikeplace.Site.load(path)
    write_onnx(site, path.with_suffix(".onnx"))
    pairs = sorted(inputs.windows_of(site, inputs.trip("second").events), key=lambda pair: pair[1].events)
    scenes = {scene: [pairs[int(q * len(pairs))] for q in shares] for scene, shares in SCENES.items()}
    names = [f"{k} ({np.mean([s.events for _, s in v]):,.0f} events)" for k, v in scenes.items()]
    heading(f"`{preset}` encoder, ms a sample", "", *names, "two threads", "peak MB", "difference")
    usual, expected = {}, None
    for name in (OURS, *TORCH_PEERS[preset], ONNX):
        times, latents, memory = alone(time_one, name, path, scenes, 1)
        both = alone(time_one, name, path, {"usual": scenes["usual"]}, 2)[0]["usual"]
        expected = latents if expected is None else expected
        difference = float(np.sqrt(np.square(latents - expected).mean()) / expected.std())
        if not difference < (BFLOAT16_TOLERANCE if "bfloat16" in name else TOLERANCE):
            raise RuntimeError(f"{name} gives other latents: they differ by {difference:.2g} deviations")
        row(name, *times.values(), both, memory, f"{difference:.0e}" if name != OURS else "")
        usual[name] = times["usual"]
    ours = usual.pop(OURS)
    return {name: time / ours for name, time in usual.items()}


def main() -> None:
    paper, compact = compare("paper"), compare("compact")
    targets(
        [
            ("`paper` encoder, times step-by-step PyTorch", paper[STEPWISE], "at least", 60),
            ("`paper` encoder, times the fastest peer", min(paper.values()), "at least", 15),
            ("`compact` encoder, times ONNX Runtime", compact[ONNX], "at least", 2),
        ]
    )
