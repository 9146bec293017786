"""Maps without motion capture, in a simulated world that nothing was tuned on."""

import time
from dataclasses import replace

import numpy as np
from scipy.signal import lfilter

import spikeplace
from benchmarks import inputs
from benchmarks.accuracy import video_events
from benchmarks.measure import heading, row, targets
from benchmarks.pose import Target, scored
from spikeplace.core.poses import Poses
from spikeplace.sim import TripFiles

WORLD = inputs.REPORTED_WORLDS[0]
PRESET = "edges"  # the pose does not depend on the encoder, and this one leaves training out of the times
ROUTES = {
    "Three laps": ("first", "second"),
    "A figure of eight, three laps": ("first-eight", "eight"),
    "One lap, with 5% overlap": ("overlap", "lap"),
}
NOISES = {"SLAM: 0.05 m, lasting 5 s": (0.05, 5, True), "GNSS: 0.3 m, lasting 10 s, no yaw": (0.3, 10, False)}
JUMP_S = 3.0


def trip(name: str) -> TripFiles:
    return inputs.trip(name, WORLD)


def fitted(site: spikeplace.Site, truth: Poses, fixes: list[spikeplace.Fix]) -> list[spikeplace.Fix]:
    """The fixes after the shift, turn and scaling that best lay the map's places on their true positions."""
    factor, shift = np.polyfit(site.places.xy @ [1, 1j], truth.xy_at(site.places.t) @ [1, 1j], 1)
    moved = [complex(fix.x, fix.y) * factor + shift for fix in fixes]
    return [
        replace(f, x=z.real, y=z.imag, yaw=f.yaw + np.angle(factor))
        for f, z in zip(fixes, moved, strict=True)
    ]


def with_odometry() -> list[Target]:
    columns = ("within 0.1 m", "median, m", "`edges` alone, within 0.1 m", "median of the odometry itself, m")
    heading("Mapped with odometry, percent of a second trip", "", *columns)
    rows: list[Target] = []
    for label, names in ROUTES.items():
        first, second = map(trip, names)
        site = spikeplace.train(first.events, odometry=first.odometry, preset=PRESET)
        truth = spikeplace.read_poses(first.poses)
        ours, alone = (
            scored(fitted(site, truth, list(site.localize(second.events, sequence=n))), second)
            for n in (None, 1)
        )
        wheels, true = (
            p.xy_at(site.places.t) @ [1, 1j] for p in (spikeplace.read_poses(first.odometry), truth)
        )
        raw_m = np.median(abs(np.polyval(np.polyfit(wheels, true, 1), wheels) - true))
        row(label, f"{ours['within']:.1f}", f"{ours['median']:.3f}", f"{alone['within']:.1f}", f"{raw_m:.3f}")
        rows.append((f"{label}: within 0.1 m", ours["within"], "at least", 92))
        rows.append((f"{label}: median, m", ours["median"], "at most", 0.04))
    return rows


def with_noisy_poses() -> None:
    columns = ("median of the poses, m", "median of a second trip, m", "in ellipse, %")
    heading("Three laps, mapped with noisy poses at 10 Hz", "", *columns)
    first, second = trip("first"), trip("second")
    truth = spikeplace.read_poses(first.poses)
    for label, (noise_m, lasting_s, has_yaw) in NOISES.items():
        t, kept = truth.t[::10], np.exp(-0.1 / lasting_s)
        white = np.random.default_rng(0).normal(0, noise_m, (2, 2 * len(t)))
        noise = lfilter([(1 - kept**2) ** 0.5], [1, -kept], white)[:, len(t) :].T
        poses = Poses(t, truth.xy_at(t) + noise, truth.yaw_at(t) if has_yaw else None)
        site = spikeplace.train(first.events, poses, preset=PRESET, clock_offset=0)
        ours = scored(list(site.localize(second.events)), second)
        row(label, np.median(np.hypot(*noise.T)), ours["median"], ours["ellipse"])


def without_poses() -> list[Target]:
    """A lap ends where x goes back by most of the route."""
    recordings = {"the arena": (trip("first").events, trip("second").events)}
    if (inputs.DATA / "video-office").is_dir():
        recordings["`query.mp4`, on its own map"] = video_events("query"), video_events("query")
    rows: list[Target] = []
    for label, (taught, tested) in recordings.items():
        site = spikeplace.train(taught, preset=PRESET)
        x = np.array([fix.x for fix in site.localize(tested) if fix.status == "known"])
        ends = np.diff(x) < -0.8 * np.ptp(x)
        others = np.count_nonzero((abs(np.diff(x)) > JUMP_S) & ~ends)
        rows.append(
            (f"No poses, {label}: jumps beside the {ends.sum()} at a lap's end", others, "at most", 0)
        )
    return rows


def scaling() -> Target:
    costs_s = []
    for files in map(trip, ("lap", "lap", "ten-laps")):  # the first only warms up
        started_s = time.process_time()
        spikeplace.train(files.events, odometry=files.odometry, preset=PRESET)
        costs_s.append(time.process_time() - started_s)
    _, one_s, ten_s = costs_s
    return f"Ten laps ({ten_s:.1f} s of CPU) over one ({one_s:.1f} s)", ten_s / one_s, "at most", 12


def main() -> None:
    rows = with_odometry()
    with_noisy_poses()
    targets([*rows, *without_poses(), scaling()])
