"""The demo: two simulated trips, a map of the first, and the second localized on it."""

import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from spikeplace import sim
from spikeplace.core import outputs
from spikeplace.core.files import PathLike, as_path, check_output, write_file
from spikeplace.core.progress import progress
from spikeplace.evaluation.metrics import Figures
from spikeplace.evaluation.replay import replay
from spikeplace.evaluation.trial import Trial
from spikeplace.io.events.recordings import read
from spikeplace.io.poses import read_poses
from spikeplace.reports.drawing import picture_bytes, style
from spikeplace.reports.evaluate import check_report, evaluate
from spikeplace.reports.poster import poster
from spikeplace.reports.scores import as_text, headline
from spikeplace.training.train import train

log = logging.getLogger(__name__)

WEAVE_M = 0.6


def run_demo(output: PathLike, laps: float = 2, epochs: int | None = None) -> Figures:
    """Write `demo.map`, `routes.png` and the report, and keep both trips, which are over a gigabyte."""
    output = as_path(output, "a folder to write")
    check_output(output / "demo.map", outputs.MAP)
    check_output(output / "routes.png", outputs.DEMO_PICTURE)
    check_report(output)
    first, second = _simulate(output, laps)
    site = train(first.events, first.poses, epochs=epochs, clock_offset=0)
    site.save(output / "demo.map")
    log.info("localizing the second trip")
    recording, poses = read(second.events), read_poses(second.poses)
    figures = evaluate(output / "demo.map", recording, poses, output, clock_offset=0)
    tolerance = figures["protocol"]["tolerance"]
    trial = Trial(replay(site, recording), poses, tolerance)
    counts = Trial(replay(site.as_counts(), recording, sequence=1).the_papers_way(), poses, tolerance)
    with style():
        write_file(output / "routes.png", outputs.DEMO_PICTURE, picture_bytes(poster(trial, counts)))
    return figures


def summary(figures: Figures, output: Path) -> str:
    return (
        "On simulated data: a second trip through the arena, which weaves beside the mapped line.\n\n"
        f"{as_text(headline(figures))}\n\n"
        "counts needs no training; counts single matches one sample at a time. A refused fix is a miss.\n\n"
        f"Trips: {output / 'first'} and {output / 'second'}\n"
        f"Routes: {output / 'routes.png'}\nReport: {output / 'report.html'}"
    )


def _simulate(folder: Path, laps: float) -> list[sim.TripFiles]:
    with progress("simulating two trips", 1) as report, ThreadPoolExecutor() as pool:
        trips = [
            pool.submit(sim.simulate, folder / name, conditions, None, told)
            for name, conditions, told in (
                ("first", sim.Conditions(laps=laps), report),
                ("second", sim.Conditions(seed=1, laps=laps / 2, weave_m=WEAVE_M), None),
            )
        ]
        return [trip.result() for trip in trips]
