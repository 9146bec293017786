"""The time of a `push`, and a map of 10 km of route beside a small one."""

import math
import time
from bisect import bisect_left
from dataclasses import replace
from itertools import cycle, product
from operator import itemgetter
from pathlib import Path

import numpy as np

import spikeplace
from benchmarks import inputs
from benchmarks.measure import Spread, command, heading, row, targets
from spikeplace.core.geometry import Keyframes
from spikeplace.core.site import Places
from spikeplace.evaluation.metrics import FAR_OFF_M
from spikeplace.mapping.trips import in_motion
from spikeplace.runtime.kernels.dots import quantise, unit
from spikeplace.runtime.places.route import steps

ROUTE_M = 10_000
OTHER_ROOMS = ("lap", *(f"first-{room}" for room in inputs.SMALL_ROOMS))  # one lap each, in other worlds
PERTURBATION = 0.3  # the length of the noise that is added to a code or a patch, as a share of its own
APART_M, IN_A_ROW = 40.0, 30  # of the copies, where they share one frame
ROUNDS, START_S, TIMED_S = 5, 30, 30
PACKETS_MS = {"whole samples": 100, "10 ms packets": 10}
JUMPS, WAIT_S = 20, 4


def with_other_rooms(site: spikeplace.Site) -> spikeplace.Site:
    """None of them is in the next world, where the robot is lost."""
    trips = [inputs.trip(name, world) for world, name in enumerate(OTHER_ROOMS, inputs.WORLD + 2)]
    return site.map([t.events for t in trips], [t.poses for t in trips], append=True, room=OTHER_ROOMS)


def filled_out(site: spikeplace.Site, one_frame: bool) -> spikeplace.Site:
    """The first trip, and perturbed copies of the others: side by side in its frame, or each in a room."""
    assert site.geometry and site.edges_index
    places, keyframes, rng = site.places, site.geometry.keyframes, np.random.default_rng(0)
    lengths_m = np.bincount(places.trip, steps(places))
    copied, others = [0], cycle(range(1, len(site.trips)))
    while lengths_m[copied].sum() < ROUTE_M:
        copied.append(next(others))

    originals, parts, views, codes, first, stretch = [], [], [], [], 0, 0
    for copy, trip in enumerate(copied):
        own, noise = np.flatnonzero(places.trip == trip), PERTURBATION * bool(copy)
        shift = one_frame * APART_M * np.array(divmod(copy, IN_A_ROW))
        t, xy, yaw, trips, stretches, links = (column[own] for column in places)
        links = np.where(links < 0, -1, links - own[0] + first).astype(np.int32)
        parts.append((t, xy + shift, yaw, trips - trip + copy, stretches - stretches[0] + stretch, links))
        seen = keyframes.take(np.flatnonzero(places.trip[keyframes.place] == trip))
        patches = (
            np.rint(127 * _perturbed(seen.patches, noise, rng)).astype(np.int8) if copy else seen.patches
        )
        place = (seen.place - own[0] + first).astype(np.int32)
        views.append((place, seen.camera + np.r_[shift, 0], np.diff(seen.starts), seen.rays, patches))
        codes.append(quantise(_perturbed(site.index.codes[own], noise, rng)))
        originals.append(own)
        first, stretch = first + len(own), parts[-1][4][-1] + 1

    taken, keyframes = np.concatenate(originals), Keyframes(*_joined(views))
    keyframes = keyframes._replace(starts=np.cumsum(np.r_[0, keyframes.starts], dtype=np.int32))
    rooms = ["" if one_frame or not copy else f"copy {copy}" for copy in range(len(copied))]
    return replace(
        site,
        trips=tuple(site.trips[trip]._replace(room=room) for trip, room in zip(copied, rooms, strict=True)),
        places=Places(*_joined(parts)),
        index=site.index.take(taken)._replace(**dict(zip(("codes", "scales"), _joined(codes), strict=True))),
        counts_index=site.counts_index.take(taken),
        edges_index=site.edges_index.take(taken),
        geometry=site.geometry._replace(keyframes=keyframes),
    )


def _perturbed(rows: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    rows = unit(rows.astype(np.float32))
    return unit(rows + share * rows.std(axis=0) * rng.standard_normal(rows.shape, np.float32))


def _joined(parts: list[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def packets(path: Path, start_s: int, length_s: int, to_s: int, packet_ms: int = 100) -> list[np.ndarray]:
    """A part of a recording, on a clock by which it begins at `to_s`."""
    events = np.load(path, mmap_mode="r")
    ends = (bisect_left(events, 10**6 * t, key=itemgetter("t")) for t in (start_s, start_s + length_s))
    part = np.array(events[slice(*ends)])
    part["t"] += (to_s - start_s) * 10**6
    cuts_ms = np.arange(1000 * to_s, 1000 * (to_s + length_s), packet_ms)[1:]
    return np.split(part, np.searchsorted(part["t"], 1000 * cuts_ms))


def push_ms(
    localizers: dict[str, spikeplace.Localizer], path: Path, packet_ms: int
) -> tuple[dict[str, np.ndarray], list[spikeplace.Fix]]:
    """Each map's CPU time for each push [rounds, pushes], and all the fixes.

    The robot is first tracked for a moment. If it is then lost, it also looks where it last was.
    """
    before = packets(inputs.trip("second").events, START_S - 2, 2, START_S - 2)
    timed, fixes = packets(path, START_S, TIMED_S, START_S, packet_ms), []
    times = {name: np.empty((ROUNDS + 1, len(timed))) for name in localizers}
    for turn in range(ROUNDS + 1):
        for name, localizer in localizers.items():
            for packet in before:
                localizer.push(packet)
            for number, packet in enumerate(timed):
                start = time.thread_time()
                fixes += localizer.push(packet)
                times[name][turn, number] = 1000 * (time.thread_time() - start)
            localizer.finish()
    return {name: ms[1:] for name, ms in times.items()}, [fix for fix in fixes if fix.t > START_S]


def recoveries(localizer: spikeplace.Localizer) -> tuple[np.ndarray, int]:
    """The seconds to the first right fix [JUMPS, 2], from a cold start and after being carried off.

    And the number of wrong known fixes.
    """
    trip, delays, wrong = inputs.trip("second"), np.empty((JUMPS, 2)), 0
    poses = spikeplace.read_poses(trip.poses)
    t = np.arange(int(poses.t[-1]) - WAIT_S)
    starts = t[np.all([in_motion(poses, t + later) for later in range(WAIT_S)], axis=0)]
    for jump, pair in enumerate(np.random.default_rng(0).choice(starts, (JUMPS, 2))):
        for leg, start_s in enumerate(pair):
            to_s = leg * WAIT_S
            fixes = [
                fix for part in packets(trip.events, start_s, WAIT_S, to_s) for fix in localizer.push(part)
            ]
            known = [fix for fix in fixes if fix.status == "known" and fix.t > to_s]
            since_s = np.array([fix.t - to_s for fix in known])
            errors = [
                math.inf if fix.room else math.dist((fix.x, fix.y), true)
                for fix, true in zip(known, poses.xy_at(start_s + since_s), strict=True)
            ]
            delays[jump, leg] = since_s[np.less(errors, 0.1)].min(initial=np.inf)
            wrong += int(np.greater(errors, FAR_OFF_M).sum())
        localizer.finish()
    return delays, wrong


def saved_maps() -> dict[str, Path]:
    maps = {"small": inputs.trained("compact")}
    grown = with_other_rooms(spikeplace.Site.load(maps["small"]))
    for name, one_frame in (("10 km, in rooms", False), ("10 km, in one frame", True)):
        maps[name] = inputs.FOLDER / f"scale-{len(maps)}.map"
        filled_out(grown, one_frame).save(maps[name])
    return maps


def report(maps: dict[str, Path]) -> None:
    localizers = {name: spikeplace.Localizer(path) for name, path in maps.items()}
    second, elsewhere = inputs.trip("second").events, inputs.trip("second", inputs.WORLD + 1).events
    rows: list[tuple[str, float | Spread, str, float]] = []
    large, wrong = list(maps)[1:], 0

    heading("`push`, simulated, milliseconds of CPU", "Robot", "Packets", "Map", "Mean", "99th percentile")
    for (state, path), (cut, packet_ms) in product(
        {"tracking": second, "lost": elsewhere}.items(), PACKETS_MS.items()
    ):
        times, fixes = push_ms(localizers, path, packet_ms)
        slowest = {name: Spread.of(np.quantile(ms, 0.99, axis=1)) for name, ms in times.items()}
        for name, ms in times.items():
            row(state, cut, name, Spread.of(ms.mean(axis=1)), slowest[name])
        what = f"`push` of {cut}, {state}, 99th percentile on the slowest map, ms"
        rows.append((what, max(slowest.values()), "at most", 5))
        if state == "lost":
            wrong += sum(fix.status == "known" for fix in fixes)
        elif cut == "whole samples":
            for name in large:
                ratios = times[name].sum(axis=1) / times["small"].sum(axis=1)
                rows.append(
                    (
                        f"{name}: tracking, times as long as on the small map",
                        Spread.of(ratios),
                        "at most",
                        1.1,
                    )
                )

    columns = ("Places", "Landmarks", "File, MB", "`localize`, peak MB", "Cold start, s", "Carried off, s")
    heading("The maps", "", *columns)
    for name, localizer in localizers.items():
        site, (delays, misled) = localizer.site, recoveries(localizer)
        cost = command("localize", maps[name], second, "-o", inputs.FOLDER / "scale.csv")
        sizes = len(site.places.t), len(site.geometry.keyframes.rays), maps[name].stat().st_size / 1e6
        row(name, *map(float, sizes), cost.peak_mb, *map(Spread.of, delays.T))
        wrong += misled
        if name in large:
            rows.append((f"{name}: found again, the slowest of {delays.size}, s", delays.max(), "at most", 3))
            rows.append((f"{name}: peak MB of `localize`", cost.peak_mb, "at most", 1000))
    targets([*rows, ("Wrong known fixes, and any in another building", wrong, "at most", 0)])


def main() -> None:
    report(saved_maps())
