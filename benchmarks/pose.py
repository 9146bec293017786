"""The measured pose, with default settings, in simulated worlds that nothing was tuned on."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

import spikeplace
from benchmarks import inputs
from benchmarks.measure import heading, row, targets
from spikeplace.core.poses import wrapped
from spikeplace.evaluation import metrics
from spikeplace.mapping.trips import in_motion
from spikeplace.sim import TripFiles

TRAINED_WORLD = inputs.REPORTED_WORLDS[0]  # the others are mapped with the shipped model
KIDNAPPINGS = 30
# The mapped trip, the tested one, what is given with it, and targets: percent within 0.1 m, and the median.
TESTS = {
    "A second trip": ("first", "second", "", 99, 0.02),
    "Dim light": ("first", "dim", "", 97, 0.03),
    "Moved furniture": ("first", "moved", "", 97, 0.03),
    "1.6 times the speed": ("first", "fast", "", 97, 0.03),
    "A new building": ("next first", "next second", "", 97, 0.03),
    "People and flicker": ("first", "busy", "", 95, None),
    "The same in the mapped trip too": ("first-busy", "busy", "", 90, None),
    "Weaving up to 0.8 m beside the line": ("first", "weave", "", 90, 0.035),
    "Backing up, and turns on the spot": ("first", "turns", "", 75, None),
    "The same with odometry": ("first", "turns", "odometry", 95, None),
    "A 65° lens, tilted and off centre": ("first-tilted", "tilted", "", 92, 0.04),
    "A 65° camera on the fisheye's map": ("first", "narrow", "lens", 80, None),
    **{f"`{room}`, one lap mapped": (f"first-{room}", room, "", 90, 0.05) for room in inputs.SMALL_ROOMS},
}
Target = tuple[str, float, str, float]


def trip(name: str, world: int) -> TripFiles:
    return inputs.trip(name.removeprefix("next "), world + name.startswith("next "))


def scored(fixes: list[spikeplace.Fix], files: TripFiles) -> dict[str, float]:
    """Of the samples in motion. A refusal is a miss."""
    truth, t = spikeplace.read_poses(files.poses), np.array([fix.t for fix in fixes])
    fixes = [fix for fix, moving in zip(fixes, in_motion(truth, t), strict=True) if moving]
    known = np.array([fix.status == "known" for fix in fixes])
    off = np.array([(fix.x, fix.y, fix.yaw) for fix in fixes]) - truth.at(np.array([fix.t for fix in fixes]))
    errors, turns = np.where(known, np.hypot(off[:, 0], off[:, 1]), np.inf), wrapped(off[:, 2])
    covariance, var_yaw = (
        np.array([getattr(f, key) for f in fixes])[known] for key in ("covariance", "var_yaw")
    )
    return {
        "within": 100 * np.mean(errors <= 0.1),
        "median": np.median(errors),
        "degrees": np.degrees(np.median(np.abs(turns[known]))) if known.any() else np.inf,
        "far off": 100 * metrics.far_off(errors, turns, known),
        "ellipse": 100 * (metrics.ellipse_coverage(off[known, :2], covariance) or 0),
        "interval": 100 * (metrics.heading_coverage(turns[known], var_yaw) or 0),
    }


def kidnapped(site: spikeplace.Site, files: TripFiles) -> tuple[list[float], int]:
    """The seconds until the first right fix after each of some jumps, and the wrong known fixes in all."""
    events, poses = np.load(files.events, mmap_mode="r"), spikeplace.read_poses(files.poses)
    t = np.arange(int(poses.t[-1]) - 5)
    starts = t[in_motion(poses, t) & in_motion(poses, t + 3)]
    localizer, delays, wrong = spikeplace.Localizer(site), [], 0
    for pair in np.random.default_rng(0).choice(starts, (KIDNAPPINGS, 2)):
        fixes = []
        for start, moved_to, length in zip(pair, (0, 2), (2, 5), strict=True):
            first, end = (bisect_left(events["t"], s * 10**6) for s in (start, start + length))
            part = np.array(events[first:end])
            part["t"] += (moved_to - start) * 10**6
            fixes += localizer.push(part)
        known = [fix for fix in fixes + localizer.finish() if fix.t > 2 and fix.status == "known"]
        since = np.array([fix.t - 2 for fix in known])
        errors = np.hypot(
            *(poses.xy_at(pair[1] + since) - np.reshape([(f.x, f.y) for f in known], (-1, 2))).T
        )
        delays.append(since[errors < 0.1].min(initial=np.inf))
        wrong += int((errors > metrics.FAR_OFF_M).sum())
    return delays, wrong


def in_world(world: int, trained: bool) -> list[Target]:
    """With the model that `train` makes of the first trip, or with the shipped one."""
    taught, sites, results, rows = trip("first", world), {}, [], []
    if trained:
        model = spikeplace.Site.load(inputs.trained("compact", world))
    else:
        model = spikeplace.Site.pretrained(taught.events, taught.poses)
    columns = ("within 0.1 m", "median, m", "median, °", "known and far off", "in ellipse", "in interval")
    heading(
        f"Simulated world {world}, by `{'train' if trained else 'map pretrained'}`, percent",
        "",
        *columns,
        "`edges` alone, within 0.1 m",
    )
    for label, (mapped, tested, given, least, median) in TESTS.items():
        if mapped not in sites:
            files = trip(mapped, world)
            sites[mapped] = model if mapped == "first" else model.map(files.events, files.poses)
        site, files = sites[mapped], trip(tested, world)
        options = {given: getattr(files, given)} if given else {}
        results.append(ours := scored(list(site.localize(files.events, **options)), files))
        matches = site.as_edges().localize(files.events, sequence=1)
        alone = scored([replace(fix, status="known") for fix in matches], files)["within"]
        row(
            label,
            *(
                f"{v:.{digits}f}"
                for v, digits in zip([*ours.values(), alone], (1, 3, 2, 2, 1, 1, 1), strict=True)
            ),
        )
        rows.append((f"{label}: within 0.1 m", ours["within"], "at least", least))
        rows += [(f"{label}: median, m", ours["median"], "at most", median)] if median else []

    strangers = [("first", "next second"), ("next first", "second"), ("first", "wrong-lens")]
    known = [sum(f.status == "known" for f in sites[m].localize(trip(t, world).events)) for m, t in strangers]
    delays, wrong = kidnapped(model, trip("second", world))
    held = [result[key] for result in results for key in ("ellipse", "interval")]
    first = spikeplace.read_poses(taught.poses)
    lap_m = first.path_length_m / (abs(np.unwrap(first.yaw)[-1] - first.yaw[0]) / (2 * np.pi))
    rows += [
        ("a second trip: median, °", results[0]["degrees"], "at most", 0.3),
        ("most known and far off, %", max(result["far off"] for result in results), "at most", 0.2),
        ("least share in an ellipse or interval", min(held), "at least", 90),
        ("largest share in an ellipse or interval", max(held), "at most", 99),
        ("known fixes in other buildings", sum(known[:2]), "at most", 0),
        ("known fixes through a 130° lens", known[2], "at most", 0),
        (f"slowest recovery, s (median {np.median(delays):.2f})", max(delays), "at most", 2),
        ("wrong known fixes after those jumps", wrong, "at most", 0),
        ("landmarks, kB a metre of one lap", model.geometry.keyframes.nbytes / 1000 / lap_m, "at most", 40),
    ]
    return [(f"World {world}: {what}", *rest) for what, *rest in rows]


def main(worlds: Sequence[int] = inputs.REPORTED_WORLDS) -> None:
    targets([target for world in worlds for target in in_world(world, trained=world == TRAINED_WORLD)])
