"""`compact` with default settings beside the baselines: in two simulated worlds, and on real recordings."""

from pathlib import Path

import numpy as np

import spikeplace
from benchmarks import inputs
from benchmarks.measure import heading, row, targets
from spikeplace.sim import TripFiles, convert_video

VIDEO_LAP_S = 64.1
REAL = {  # the suffix of its recordings, the frame period in ms, the preset, the tolerance, the target
    "lens-indoor": ("", 1000, "compact", 3, 98),
    "lens-walk": ("", 100, "compact", 1, 97),
    "brisbane-7x7": (".npy", 1000, "counts", 3, 88),
}


def simulated(world: int) -> list[tuple[str, float, str, float]]:
    site = spikeplace.Site.load(inputs.trained("compact", world))
    mapped, elsewhere = (inputs.trip(name, world + 1) for name in ("first", "second"))
    new = site.map(mapped.events, mapped.poses)
    tests = {name: (site, inputs.trip(name, world)) for name in ("second", "dim", "moved", "fast")}
    columns = (
        "within 0.5 m",
        "within 0.25 m",
        "median, m",
        "in ellipse",
        *(f"`{name}` {radius} m" for name in ("edges", "counts") for radius in (0.5, 0.25)),
    )
    heading(f"Simulated world {world}, percent; baselines on single samples", "", *columns)
    results = {}
    for name, (used, trip) in (tests | {"new building": (new, elsewhere)}).items():
        ours = results[name] = spikeplace.evaluate(used, trip.events, trip.poses)
        both = (ours, ours["baselines"]["edges_single"], ours["baselines"]["counts_single"])
        shares = [f"{100 * figures[key]:.1f}" for figures in both for key in ("within_0.5m", "within_0.25m")]
        row(name, *shares[:2], f"{ours['median_error_m']:.3f}", 100 * ours["ellipse_coverage"], *shares[2:])

    def percent(key: str) -> list[float]:
        return [100 * figures[key] for figures in results.values()]

    misses = [
        (1 - r["within_0.25m"]) / (1 - r["baselines"]["counts_single"]["within_0.25m"])
        for r in results.values()
    ]
    strangers = [(site, elsewhere), (site, mapped), (new, tests["second"][1])]
    known = np.mean([f.status == "known" for used, trip in strangers for f in used.localize(trip.events)])
    probes = results["second"]["latents"]["probes"]["accuracy"]
    rows = [
        ("least share within 0.5 m", min(percent("within_0.5m")), "at least", 99),
        ("least share within 0.25 m", min(percent("within_0.25m")), "at least", 95),
        ("median error of the second trip, m", results["second"]["median_error_m"], "at most", 0.08),
        ("most misses at 0.25 m, as a share of `counts`'", max(misses), "at most", 0.5),
        ("known in other buildings, %", 100 * known, "at most", 1),
        ("excitation probe", 100 * probes["excitation"]["means"], "at least", 89),
        ("sampled inhibition probe", 100 * probes["inhibition"]["samples"], "at most", 49),
    ]
    return [(f"World {world}: {what}", *rest) for what, *rest in rows]


def each_way(site: spikeplace.Site, query: Path) -> list[np.ndarray]:
    """Each sample's x by the filter, where it is known, and by the best match of each baseline alone."""
    ways = [np.array([fix.x if fix.status == "known" else np.inf for fix in site.localize(query)])]
    for baseline in filter(None, (site.as_counts(), site.as_edges())):
        single = baseline.localize(query, sequence=1)
        ways.append(np.array([fix.x if fix.status != "no_signal" else np.inf for fix in single]))
    return ways


def video_events(name: str) -> Path:
    made = TripFiles(inputs.FOLDER / "video-office" / name)
    if not made.conditions.exists():
        convert_video(inputs.DATA / "video-office" / f"{name}.mp4", made.folder)
    return made.events


def video_office() -> list[tuple[str, float, str, float]]:
    """Real footage, turned into events. The map has no poses, so x is seconds round a loop."""
    folder = inputs.DATA / "video-office"
    events = {name: video_events(name) for name in ("reference", "query", "other-way")}
    site = spikeplace.train(events["reference"])
    truth, shares = spikeplace.read_poses(folder / "query.csv"), []
    for x in each_way(site, events["query"]):
        t = (np.arange(len(x)) + 0.5) * site.period_s
        errors = np.abs(x - truth.xy[np.searchsorted(truth.t, t - 1e-6).clip(max=len(truth.t) - 1), 0])
        shares.append(100 * np.mean(np.minimum(errors, np.abs(VIDEO_LAP_S - errors)) <= 1))
    row("video-office", "compact", *shares)
    known = sum(fix.status == "known" for fix in site.localize(events["other-way"]))
    return [
        ("video-office", shares[0], "at least", 98),
        ("video-office: known fixes the other way round", known, "at most", 0),
    ]


def real() -> list[tuple[str, float, str, float]]:
    heading("Real recordings, percent right", "", "preset", "filter", "`counts` on single samples", "`edges`")
    rows = []
    for name, (suffix, frame_ms, preset, tolerance, target) in REAL.items():
        folder = inputs.DATA / name
        site = spikeplace.train(
            folder / f"reference{suffix}", folder / "reference.csv", frame_ms=frame_ms, preset=preset
        )
        query, truth = folder / f"query{suffix}", np.loadtxt(folder / "query.csv", delimiter=",", skiprows=1)
        frames = (truth[:, 0] * 1000 / frame_ms).astype(int)
        for every in (1, 2) if suffix else (1,):
            if every > 1:
                np.save(inputs.FOLDER / "thinned.npy", np.load(query)[::every])
                query, name, target = inputs.FOLDER / "thinned.npy", f"{name}, every second frame", 80
            shown, shares = frames % every == 0, []
            for x in each_way(site, query):
                shares.append(100 * np.mean(np.abs(x[frames[shown] // every] - truth[shown, 1]) <= tolerance))
            row(name, preset, *shares)
            rows.append((name, shares[0], "at least", target))
        if (folder / "elsewhere").exists():
            known = sum(fix.status == "known" for fix in site.localize(folder / "elsewhere"))
            rows.append((f"{name}: known fixes elsewhere", known, "at most", 0))
    return rows + video_office()


def main() -> None:
    targets(
        [
            *(line for world in inputs.REPORTED_WORLDS for line in simulated(world)),
            *(real() if inputs.DATA.is_dir() else []),
        ]
    )
