"""Every command as a whole process, and the same call from Python, on a short trip and a usual one."""

import tempfile
from collections import deque
from pathlib import Path

import spikeplace
from benchmarks import inputs
from benchmarks.measure import command, heading, row, seconds
from spikeplace import sim


def costs(folder: Path, laps: float) -> dict[str, tuple[float, float, float | str]]:
    """Seconds and peak MB of the command, and seconds of the call."""
    path, trip, out = inputs.trained("compact"), sim.TripFiles(folder / "trip"), folder / "out"
    site, conditions = spikeplace.Site.load(path), sim.Conditions(inputs.WORLD, 9, laps=laps)
    posed = trip.events, "--poses", trip.poses
    jobs = {
        "simulate": (
            ("simulate", "-o", trip.folder, "--world", inputs.WORLD, "--seed", 9, "--laps", laps),
            lambda: sim.simulate(folder / "again", conditions),
        ),
        "info": (("info", trip.events), None),
        "info --poses": (("info", *posed), None),
        "map": (("map", path, *posed, "-o", folder / "new.map"), lambda: site.map(trip.events, trip.poses)),
        "localize": (
            ("localize", path, trip.events, "-o", folder / "fixes.csv"),
            lambda: deque(site.localize(trip.events), 0),
        ),
        "evaluate": (
            ("evaluate", path, *posed, "-o", out),
            lambda: spikeplace.evaluate(site, trip.events, trip.poses, out),
        ),
        "export": (("export", path, "-o", folder / "net.nir"), None),
        "export --measure": (("export", path, "--measure", trip.events), None),
        "--help": (("--help",), None),
    }
    repeats = 2 if laps < 1 else 1  # the short trip goes first, and fills the caches
    return {
        name: (*command(*arguments, repeats=repeats), seconds(call, repeats) if call else "")
        for name, (arguments, call) in jobs.items()
    }


def main() -> None:
    results = []
    for laps in (0.2, 3):
        with tempfile.TemporaryDirectory() as scratch:
            results.append(costs(Path(scratch), laps))
    heading(
        "Commands, on all cores",
        "",
        "0.2 laps, s",
        "MB",
        "from Python, s",
        "3 laps, s",
        "MB",
        "from Python, s",
    )
    for name in results[0]:
        row(f"`{name}`", *results[0][name], *results[1][name])
