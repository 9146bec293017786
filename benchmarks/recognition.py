"""What each part of `compact` adds: the share of single samples whose most similar place is right."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

import spikeplace
from benchmarks import inputs
from benchmarks.measure import heading, row, targets
from benchmarks.trips import VIDEO_LAP_S, video_events
from spikeplace.core.poses import Poses
from spikeplace.core.presets import PRESETS, PRETRAINED, method_of
from spikeplace.core.samples import Encoding
from spikeplace.core.site import Index
from spikeplace.mapping.inputs import open_trips
from spikeplace.mapping.pretrained import pretrained_weights, scaled_to
from spikeplace.mapping.trips import TripSamples, in_motion
from spikeplace.runtime.binning import Binner
from spikeplace.runtime.binning.windows import windows
from spikeplace.runtime.encoders import make_encoder
from spikeplace.runtime.places.codes import LATENT_SHARE, fit_codebook, make_coder, stored
from spikeplace.training.matching import new_vae

WORLD = inputs.REPORTED_WORLDS[0]
SIMULATED = {  # the mapped trip, and the other
    "A second trip": ("first", "second"),
    "Dim light": ("first", "dim"),
    "Moved furniture": ("first", "moved"),
    "1.6 times the speed": ("first", "fast"),
    "People and flicker": ("first", "busy"),
    "Weaving": ("first", "weave"),
    "Backing up and turning": ("first", "turns"),
    "A 65° lens": ("first-tilted", "tilted"),
    **{f"`{room}`": (f"first-{room}", room) for room in inputs.SMALL_ROOMS},
}
METHODS = (
    "counts",
    "edges",
    "edges, rows weighted",
    "untrained",
    "pretrained",
    "trained",
    "with latents",
    "latents first",
    "latents alone",
)
FURTHER_CODERS = {"edges": {"edges, rows weighted": "steady grid"}, "trained": {"latents alone": "latents"}}
SHORTLIST = 0.1  # of the map


class Test(NamedTuple):
    mapped: Path
    poses: Path | None
    asked: Path
    frame_ms: float | None
    right: Callable[[np.ndarray, np.ndarray], np.ndarray]  # of times [n] and places [m, 2]: bool [n, m]
    trained: Path | None = None  # the mapped trip's map, where other benchmarks make it too


def near_on(poses: Poses) -> Callable:
    """Within 0.25 m or, beside the line, 0.15 m more than the nearest place. No place is right at rest."""

    def right(t: np.ndarray, xy: np.ndarray) -> np.ndarray:
        apart = np.linalg.norm(poses.xy_at(t)[:, None] - xy, axis=2)
        return (apart <= apart.min(axis=1, keepdims=True).clip(0.1) + 0.15) & in_motion(poses, t)[:, None]

    return right


def along(truth_file: Path, tolerance: float, lap: float = 1e9) -> Callable:
    truth = np.loadtxt(truth_file, delimiter=",", skiprows=1)

    def right(t: np.ndarray, xy: np.ndarray) -> np.ndarray:
        x = truth[np.searchsorted(truth[:, 0], t - 1e-3).clip(max=len(truth) - 1), 1]
        return np.abs((x[:, None] - xy[:, 0] + lap / 2) % lap - lap / 2) <= tolerance

    return right


def simulated(world: int) -> Iterator[tuple[str, Test]]:
    for name, trips in SIMULATED.items():
        mapped, asked = (inputs.trip(trip, world) for trip in trips)
        right = near_on(spikeplace.read_poses(asked.poses))
        trained = inputs.trained("compact", world) if trips[0] == "first" else None
        yield name, Test(mapped.events, mapped.poses, asked.events, None, right, trained)


def real() -> Iterator[tuple[str, Test]]:
    right = along(inputs.DATA / "video-office" / "query.csv", 1, VIDEO_LAP_S)
    yield "video-office", Test(video_events("reference"), None, video_events("query"), None, right)

    names = ("reference", "query")
    folder, files = inputs.DATA / "brisbane-346", [inputs.FOLDER / f"brisbane-{name}.npy" for name in names]
    for name, file in zip(names, files, strict=True):  # a colour for each polarity
        np.save(
            file,
            [
                np.count_nonzero(Image.open(p), axis=2).astype(np.uint8)
                for p in sorted((folder / name).iterdir())
            ],
        )
    second, pair = np.loadtxt(folder / "pairs.csv", delimiter=",", skiprows=1).T
    same = (np.abs(second[:, None] - second) <= 3) | (pair[:, None] == pair)
    yield (
        folder.name,
        Test(files[0], None, files[1], 1000, lambda t, xy: same[np.ix_(t.astype(int), xy[:, 0].astype(int))]),
    )

    for name, frame_ms, tolerance in (("lens-indoor", 1000, 3), ("lens-walk", 100, 1)):
        folder = inputs.DATA / name
        right = along(folder / "query.csv", tolerance)
        yield name, Test(folder / "reference", folder / "reference.csv", folder / "query", frame_ms, right)


def index_of(coder: str, encodings: list[Encoding]) -> Index:
    codebook = fit_codebook(coder, encodings, PRESETS["compact"].network.place_latents)
    return Index(codebook, *stored(codebook, encodings), None)


class Mapped:
    """One trip under every method. A sample is binned once for each binning, and encoded once a model."""

    def __init__(self, test: Test) -> None:
        if test.trained:
            trained = spikeplace.Site.load(test.trained)
        else:
            trained = spikeplace.train(test.mapped, test.poses, frame_ms=test.frame_ms)
        torch.manual_seed(0)
        models = {name: (PRESETS[name], {}) for name in ("counts", "edges")} | {
            "untrained": (PRETRAINED, new_vae(PRETRAINED, 0).weights()),
            "pretrained": (PRETRAINED, pretrained_weights()),
            "trained": (trained.preset, trained.weights),
        }
        trips = open_trips(test.mapped, test.poses, None, PRETRAINED.binning, frame_ms=test.frame_ms)
        self._trips = {
            binning: TripSamples(trips, binning) for binning in {p.binning for p, _ in models.values()}
        }
        samples = {binning: list(trip) for binning, trip in self._trips.items()}
        self._models = []
        for model, (preset, weights) in models.items():
            scaled = scaled_to(weights, self._trips[preset.binning])
            encoder = make_encoder(preset, scaled, latents=model == "trained")
            encodings = list(map(encoder, samples[preset.binning]))
            coders = {model: method_of(preset).coder} | FURTHER_CODERS.get(model, {})
            indexes = {name: index_of(coder, encodings) for name, coder in coders.items()}
            self._models.append((preset.binning, encoder, indexes))

    def scores(self, test: Test) -> tuple[int, dict[str, float]]:
        """The number of samples that have a right place, and each method's percent of them."""
        recording = spikeplace.read(test.asked, frame_ms=test.frame_ms)
        binners = [Binner(binning, trip.sensor, trip.hot) for binning, trip in self._trips.items()]
        asked = [{b.binning: b(w) for b in binners} for w in windows(recording, PRETRAINED.binning.sample_us)]
        t, found = np.array([samples[PRETRAINED.binning].t for samples in asked]), {}
        rights = {binning: test.right(t, trip.places.xy) for binning, trip in self._trips.items()}
        for binning, encoder, indexes in self._models:
            encodings = [encoder(samples[binning]) for samples in asked]
            for name, index in indexes.items():
                coder = make_coder(index.codebook)
                similar = [coder.code(encoding).similarities(index) for encoding in encodings]
                found[name] = np.array(similar), rights[binning]
        (code, right), (latents, _) = found["trained"], found["latents alone"]
        found["with latents"] = (1 - LATENT_SHARE) * code + LATENT_SHARE * latents, right
        listed = latents >= np.quantile(latents, 1 - SHORTLIST, axis=1, keepdims=True)
        found["latents first"], scored = (np.where(listed, code, -1), right), right.any(axis=1)
        hits = {name: ok[np.arange(len(t)), similar.argmax(axis=1)] for name, (similar, ok) in found.items()}
        return int(scored.sum()), {name: 100 * hit[scored].mean() for name, hit in hits.items()}


def table(title: str, tests: Iterator[tuple[str, Test]]) -> dict[str, tuple[int, dict[str, float]]]:
    heading(f"{title}: percent right from single samples", "", "samples", *METHODS)
    results, mapped = {}, {}
    for name, test in tests:
        mapped = mapped if test.mapped in mapped else {test.mapped: Mapped(test)}
        count, percent = results[name] = mapped[test.mapped].scores(test)
        row(name, count, *(f"{percent[method]:.1f}" for method in METHODS))
    return results


def main(world: int = WORLD) -> None:
    results = table(f"Simulated world {world}", simulated(world))
    recorded = table("Real", real()) if inputs.DATA.is_dir() else {}
    percents = [percent for _, percent in (results | recorded).values()]
    rows = [
        (f"`{name}` below {other}, points at worst", max(p[other] - p[name] for p in percents), "at most", 1)
        for name, other in (("trained", "edges"), ("pretrained", "edges"), ("trained", "pretrained"))
    ]
    if recorded:
        ours, edges = (
            sum(n * (100 - p[name]) for n, p in recorded.values()) for name in ("trained", "edges")
        )
        rows.append(("misses on the real sets, as a share of `edges`'", ours / edges, "at most", 2 / 3))
    targets(rows)
