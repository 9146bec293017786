"""A map of a million places, and ten times the usual training trip."""

import time
from dataclasses import replace

import numpy as np

import spikeplace
from benchmarks import inputs
from benchmarks.measure import command, targets
from spikeplace.core.site import Places
from spikeplace.mapping.trips import in_motion
from spikeplace.runtime.kernels.dots import quantise

PLACES = 1_000_000
OTHER_WORLDS = (inputs.WORLD + 1, inputs.WORLD + 10)
PERTURBATION = 0.3  # the length of the noise that is added to a unit code
TRAINING_BUDGET_MB = 1500


def filled_out(site: spikeplace.Site) -> spikeplace.Site:
    """The map, followed by perturbed copies of other buildings, each somewhere else."""
    others = [inputs.trip("first", world) for world in OTHER_WORLDS]
    grown = site.map([t.events for t in others], [t.poses for t in others], append=True, room=["a", "b"])
    own, index, places = len(site.places.t), grown.index, grown.places
    rng, unit = np.random.default_rng(0), index.codes[own:] * index.scales[own:, None]
    codes, parts = [index[1:3]], [places]
    for copy in range(1, (PLACES - own) // len(unit) + 1):
        noisy = unit + PERTURBATION * unit.std(axis=0) * rng.standard_normal(unit.shape, np.float32)
        codes.append(quantise(noisy / np.linalg.norm(noisy, axis=1, keepdims=True)))
        part = Places(*(column[own:] for column in places))
        links = np.where(part.links >= 0, part.links + copy * len(unit), -1).astype(np.int32)
        parts.append(
            part._replace(
                xy=part.xy + 100 * copy, stretch=part.stretch + copy * places.stretch[-1], links=links
            )
        )
    codes, scales = map(np.concatenate, zip(*codes, strict=True))
    index = index._replace(codes=codes, scales=scales, lengths=np.ones_like(scales))
    return replace(grown, index=index, places=Places(*map(np.concatenate, zip(*parts, strict=True))))


def follow(site: spikeplace.Site) -> tuple[float, float]:
    """Percent within 0.25 m on the second trip, and the 99th percentile of a fix's milliseconds."""
    second, fixes, times = inputs.trip("second"), [], [time.perf_counter()]
    for fix in site.localize(second.events, threads=1):
        fixes.append(fix)
        times.append(time.perf_counter())
    poses, t = spikeplace.read_poses(second.poses), np.array([fix.t for fix in fixes])
    errors = np.hypot(*(poses.xy_at(t) - [(fix.x, fix.y) for fix in fixes]).T)
    right = (errors < 0.25) & [fix.status == "known" and not fix.room for fix in fixes]
    return 100 * right[in_motion(poses, t)].mean(), 1000 * np.quantile(np.diff(times), 0.99)


def main() -> None:
    path, first = inputs.trained("compact"), inputs.trip("first")
    site = spikeplace.Site.load(path)
    (small, _), (large, fix_ms) = follow(site), follow(filled_out(site))
    once, tenfold = (
        command("train", *[first.events] * trips, "--poses", first.poses, "-o", inputs.FOLDER / "scale.map")
        for trips in (1, 10)
    )
    targets(
        [
            ("A fix among a million places, 99th percentile, ms", fix_ms, "at most", 10),
            (f"Points lost there, from {small:.1f}% within 0.25 m", small - large, "at most", 1),
            ("`train` on ten trips, times one trip's time", tenfold.seconds / once.seconds, "at most", 11),
            (
                f"Its peak MB ({once.peak_mb:.0f} for one trip)",
                tenfold.peak_mb,
                "at most",
                TRAINING_BUDGET_MB,
            ),
        ]
    )
