"""Maps without motion capture, in a simulated world that nothing was tuned on."""

import time
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

import spikeplace
from benchmarks import inputs
from benchmarks.measure import heading, row, targets
from benchmarks.pose import Target, scored
from benchmarks.trips import video_events
from spikeplace.core.events import Recording
from spikeplace.core.poses import Poses, wrapped
from spikeplace.mapping.geometry.steps import between, summed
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
START_S, LEG_S, PACKET = 5, 25, 1 << 16  # when a trip is under way, about half a lap, and events at a time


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
        matches = [replace(fix, status="known") for fix in site.localize(second.events, sequence=1)]
        ours, alone = (
            scored(fitted(site, truth, fixes), second)
            for fixes in (list(site.localize(second.events)), matches)
        )
        wheels, true = (
            p.xy_at(site.places.t) @ [1, 1j] for p in (spikeplace.read_poses(first.odometry), truth)
        )
        raw_m = np.median(abs(np.polyval(np.polyfit(wheels, true, 1), wheels) - true))
        row(label, f"{ours['within']:.1f}", f"{ours['median']:.3f}", f"{alone['within']:.1f}", f"{raw_m:.3f}")
        rows.append((f"{label}: within 0.1 m", ours["within"], "at least", 92))
        rows.append((f"{label}: median, m", ours["median"], "at most", 0.04))
    return rows


def with_noisy_poses() -> list[Target]:
    columns = ("median of the poses, m", "median of a second trip, m", "in ellipse, %")
    heading("Three laps, mapped with noisy poses at 10 Hz", "", *columns)
    first, second = trip("first"), trip("second")
    truth, rows = spikeplace.read_poses(first.poses), []
    for label, (noise_m, lasting_s, has_yaw) in NOISES.items():
        t, kept = truth.t[::10], np.exp(-0.1 / lasting_s)
        white = np.random.default_rng(0).normal(0, noise_m, (2, 2 * len(t)))
        noise = lfilter([(1 - kept**2) ** 0.5], [1, -kept], white)[:, len(t) :].T
        poses = Poses(t, truth.xy_at(t) + noise, truth.yaw_at(t) if has_yaw else None)
        site = spikeplace.train(first.events, poses, preset=PRESET, clock_offset=0)
        ours = scored(list(site.localize(second.events)), second)
        row(label, given_m := np.median(np.hypot(*noise.T)), ours["median"], ours["ellipse"])
        rows.append((f"{label}: median, times the poses'", ours["median"] / given_m, "at most", 1))
        rows.append((f"{label}: in ellipse, %", ours["ellipse"], "at least", 90))
    return rows


def without_poses() -> list[Target]:
    """A lap ends where x goes back by most of the route."""
    recordings = {"the arena": (trip("first").events, trip("second").events)}
    if (inputs.DATA / "video-office").is_dir():
        recordings["`query.mp4`, on its own map"] = video_events("query"), video_events("query")
    rows: list[Target] = []
    for label, (taught, tested) in recordings.items():
        site = spikeplace.train(taught, preset=PRESET)
        fixes = [fix for fix in site.localize(tested) if fix.status != "no_signal"]
        x = np.array([fix.x for fix in fixes if fix.status == "known"])
        rows.append(
            (
                f"No poses, {label}: known, % of samples with a scene",
                100 * len(x) / len(fixes),
                "at least",
                90,
            )
        )
        ends = np.diff(x) < -0.8 * np.ptp(x)
        others = np.count_nonzero((abs(np.diff(x)) > JUMP_S) & ~ends)
        rows.append(
            (f"No poses, {label}: jumps beside the {ends.sum()} at a lap's end", others, "at most", 0)
        )
    return rows


def new_ground(laps: int, worlds: tuple[int, ...]) -> tuple[Recording, Poses]:
    """A slalom that never meets itself, with its odometry: half laps, of which every other is mirrored.

    Mirrored or upside down, a world is a new building, so each gives four laps.
    """
    legs = list(product(worlds, (False, True), (False, True), (0, 1)))[: 2 * laps]
    trips = {world: inputs.trip("first", world) for world in worlds}
    sensor, t = spikeplace.read(trips[worlds[0]].events).sensor, np.arange(100 * LEG_S + 1) / 100

    def packets() -> Iterator[np.ndarray]:
        for number, (world, upside_down, mirrored, half) in enumerate(legs):
            events, start_us = np.load(trips[world].events, mmap_mode="r"), (START_S + half * LEG_S) * 10**6
            first, last = (bisect_left(events["t"], start_us + s * 10**6) for s in (0, LEG_S))
            for start in range(first, last, PACKET):
                packet = np.array(events[start : min(start + PACKET, last)].view(np.uint8)).view(events.dtype)
                packet["t"] += number * LEG_S * 10**6 - start_us
                if upside_down:
                    packet["y"] = sensor.height - 1 - packet["y"]
                if mirrored != half:
                    packet["x"] = sensor.width - 1 - packet["x"]
                yield packet

    steps = []
    for world, _, mirrored, half in legs:
        poses = spikeplace.read_poses(trips[world].poses).at(START_S + half * LEG_S + t)
        steps.append(between(poses[:-1], poses[1:]) * ([1, -1, -1] if mirrored != half else 1))
    path = summed(np.concatenate(steps))
    wheels = Poses(np.arange(len(path)) / 100, path[:, :2], wrapped(path[:, 2]))
    return Recording(Path("slalom"), sensor, packets), wheels


def scaling(what: str, one: tuple, ten: tuple) -> Target:
    """Of two recordings, each with its odometry."""
    costs_s = []
    for recording, odometry in (one, one, ten):  # the first only warms up
        started_s = time.process_time()
        spikeplace.train(recording, odometry=odometry, preset=PRESET, clock_offset=0)
        costs_s.append(time.process_time() - started_s)
    _, one_s, ten_s = costs_s
    return f"Ten {what} ({ten_s:.1f} s of CPU) over one ({one_s:.1f} s)", ten_s / one_s, "at most", 12


def main() -> None:
    rows = [*with_odometry(), *with_noisy_poses(), *without_poses()]
    rows.append(scaling("laps of a loop", *((t.events, t.odometry) for t in map(trip, ("lap", "ten-laps")))))
    worlds = WORLD, WORLD + 1, inputs.REPORTED_WORLDS[1]
    targets([*rows, scaling("laps' length of new ground", new_ground(1, worlds), new_ground(10, worlds))])
