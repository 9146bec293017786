"""Simulated trips and trained maps, made once. They follow the Aachen routes where the test data is there."""

import compileall
import io
import os
import subprocess
import tarfile
from dataclasses import replace
from pathlib import Path

import spikeplace
from benchmarks.measure import command
from spikeplace import sim
from spikeplace.core.samples import Sample
from spikeplace.core.settings import SAMPLE_US
from spikeplace.runtime.binning import Binner
from spikeplace.runtime.binning.windows import Window, windows

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("SPIKEPLACE_DATA", ROOT.parent / "shared" / "data"))
FOLDER = Path(os.environ.get("SPIKEPLACE_BENCH", ROOT / "bench"))
RELEASE = "f8cccb3"  # 0.1.0
WORLD = 30
REPORTED_WORLDS = (80, 90)  # nothing was tuned on these, or on the next of each, which is its new building
SMALL_ROOMS = ("office", "passage", "hall")
BUSY, NARROW = {"people": 3, "flicker": True}, {"fov": 65, "sensor": (320, 240)}
TILTED = NARROW | {"tilt_deg": 8, "forward_m": 0.096, "left_m": 0.072}
PART_S = 90  # of a route, which is over a lap
TRIPS = {  # the route, how many seconds of it, and the conditions
    "first": (0, None, {}),
    "second": (1, None, {}),
    "dim": (2, None, {"dim": True}),
    "moved": (1, None, {"moved": True}),
    "fast": (1, None, {"speed": 1.6}),
    "first-busy": (0, PART_S, BUSY),
    "busy": (1, PART_S, BUSY),
    "weave": (1, PART_S, {"weave_m": 0.8}),
    "turns": (1, PART_S / 2, {"turns": 1 / 3, "backing": 0.1}),
    "first-tilted": (0, PART_S, TILTED),
    "tilted": (1, PART_S, TILTED),
    "narrow": (1, PART_S, NARROW),
    "wrong-lens": (1, PART_S / 2, {"fov": 130}),
    **{
        f"{lap}{room}": (None, None, {"room": room, "laps": 1})
        for room in SMALL_ROOMS
        for lap in ("first-", "")
    },
    "first-eight": (None, None, {"room": "eight"}),
    "eight": (None, None, {"room": "eight", "laps": 1}),
    "overlap": (None, None, {"laps": 1.05}),
    "lap": (None, None, {"laps": 1}),
    "ten-laps": (None, None, {"laps": 10}),
}


def trip(name: str, world: int = WORLD) -> sim.TripFiles:
    made, (number, seconds, conditions) = sim.TripFiles(FOLDER / f"world{world}" / name), TRIPS[name]
    if not made.conditions.exists():
        file = DATA / "aachen-routes" / f"trip{number}.csv"
        route = spikeplace.read_poses(file, rate_hz=100, unit="mm") if file.exists() else None
        if route and seconds:
            route = replace(route, t=route.t[route.t < seconds], xy=route.xy[route.t < seconds])
        sim.simulate(made.folder, sim.Conditions(world, list(TRIPS).index(name), **conditions), route)
    return made


def trained(preset: str, world: int = WORLD) -> Path:
    """The map of the first trip, with default settings."""
    path, first = FOLDER / f"world{world}" / f"{preset}.map", trip("first", world)
    if not path.exists():
        command("train", first.events, "--poses", first.poses, "--preset", preset, "-o", path)
    return path


def release() -> Path:
    """The source of the last release, for `command`, from this repository's history.

    Both versions are compiled to bytecode, as an install would be.
    """
    source = FOLDER / RELEASE / "src"
    if not source.exists():
        archive = subprocess.check_output(["git", "archive", RELEASE, "src"], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(source.parent, filter="data")
    for folder in (source, Path(spikeplace.__file__).parent):
        compileall.compile_dir(folder, quiet=1)
    return source


def trained_by_release() -> Path:
    """Its own map of the first trip, with its default settings."""
    path, first = FOLDER / RELEASE / f"world{WORLD}.map", trip("first")
    if not path.exists():
        command("train", first.events, "--poses", first.poses, "-o", path, source=release())
    return path


def windows_of(site: spikeplace.Site, path: Path) -> list[tuple[Window, Sample]]:
    """Every tenth window that shows a scene."""
    binner, stream = (
        Binner(site.preset.binning, site.sensor, site.hot),
        windows(spikeplace.read(path), SAMPLE_US),
    )
    pairs = ((w._replace(data=w.data.copy()), binner(w)) for n, w in enumerate(stream) if n % 10 == 0)
    return [pair for pair in pairs if pair[1].has_signal]
