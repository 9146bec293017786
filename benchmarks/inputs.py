"""Simulated trips and trained maps, made once. They follow the Aachen routes where the test data is there."""

import os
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
WORLD = 30
TRIPS = {  # the route, and the conditions
    "first": (0, {}),
    "second": (1, {}),
    "dim": (2, {"dim": True}),
    "moved": (1, {"moved": True}),
    "fast": (1, {"speed": 1.6}),
}


def trip(name: str, world: int = WORLD) -> sim.TripFiles:
    made, (number, conditions) = sim.TripFiles(FOLDER / f"world{world}" / name), TRIPS[name]
    if not made.conditions.exists():
        file = DATA / "aachen-routes" / f"trip{number}.csv"
        route = spikeplace.read_poses(file, rate_hz=100, unit="mm") if file.exists() else None
        sim.simulate(made.folder, sim.Conditions(world, list(TRIPS).index(name), **conditions), route)
    return made


def trained(preset: str, world: int = WORLD) -> Path:
    """The map of the first trip, with default settings. What training cost is noted beside it."""
    path, first = FOLDER / f"world{world}" / f"{preset}.map", trip("first", world)
    if not path.exists():
        cost = command("train", first.events, "--poses", first.poses, "--preset", preset, "-o", path)
        path.with_suffix(".cost").write_text(" ".join(map(str, cost)))
    return path


def windows_of(site: spikeplace.Site, path: Path) -> list[tuple[Window, Sample]]:
    """Every tenth window that shows a scene."""
    binner, stream = (
        Binner(site.preset.binning, site.sensor, site.hot),
        windows(spikeplace.read(path), SAMPLE_US),
    )
    pairs = ((w._replace(data=w.data.copy()), binner(w)) for n, w in enumerate(stream) if n % 10 == 0)
    return [pair for pair in pairs if pair[1].has_signal]
