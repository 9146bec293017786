"""The demo: a map of one simulated trip, a second trip localized on it, and a robot that drives by it."""

import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spikeplace import sim
from spikeplace.core import outputs
from spikeplace.core.files import PathLike, as_path, check_output, write_file
from spikeplace.core.poses import Poses
from spikeplace.core.progress import progress
from spikeplace.evaluation.driving import Drive, drive, placed_beside
from spikeplace.evaluation.metrics import Figures
from spikeplace.evaluation.replay import replay
from spikeplace.evaluation.scoring import score
from spikeplace.evaluation.trial import Trial
from spikeplace.io.events.recordings import read
from spikeplace.io.poses import read_poses
from spikeplace.reports.drawing import picture_bytes, style
from spikeplace.reports.evaluate import check_report, write_report
from spikeplace.reports.poster import poster
from spikeplace.reports.scores import as_text, headline
from spikeplace.robot.follower import Follower
from spikeplace.training.train import train

log = logging.getLogger(__name__)

WEAVE_M = 0.6
DOCK_AT = 0.9  # of the first lap


class Outcome(NamedTuple):
    figures: Figures  # of the second trip
    driving: str  # in words


def run_demo(output: PathLike, laps: float = 2, epochs: int | None = None) -> Outcome:
    """Write `demo.map`, `routes.png` and the report, and keep both trips, which are over a gigabyte."""
    output = as_path(output, "a folder to write")
    check_output(output / "demo.map", outputs.MAP)
    check_output(output / "routes.png", outputs.DEMO_PICTURE)
    check_report(output)
    first, second = _simulate(output, laps)
    site = train(first.events, first.poses, epochs=epochs, clock_offset=0)
    taught = read_poses(first.poses)
    dock_s = DOCK_AT * taught.duration_s / max(laps, 1)
    site = site.edit({"dock": f"{dock_s}s"})
    site.save(output / "demo.map")
    log.info("localizing the second trip")
    recording, poses = read(second.events), read_poses(second.poses)
    figures, trial, *_ = scored = score(output / "demo.map", recording, poses, clock_offset=0)
    write_report(output, scored)
    alone = replay(site.as_edges() or site.as_counts(), recording, sequence=1).the_papers_way()
    baseline = Trial(alone, poses, trial.tolerance)
    log.info("the robot drives to the dock by itself")
    robot = placed_beside(sim.Conditions(seed=2), taught)
    driven = drive(Follower(site, to="dock"), robot, 30 + 2 * dock_s, lambda state, _: state == "arrived")
    with style():
        write_file(
            output / "routes.png", outputs.DEMO_PICTURE, picture_bytes(poster(trial, baseline, driven))
        )
    return Outcome(figures, _in_words(driven, taught, taught.xy_at(np.array([dock_s]))[0]))


def _in_words(driven: Drive, taught: Poses, dock: np.ndarray) -> str:
    end = "stopped" if driven.state[-1] == "arrived" else f"did not arrive: it was {driven.state[-1]},"
    reached_s, distances_m = driven.on_line(taught.xy)
    return (
        f"Then the robot was set down beside the line, and found it in {reached_s:.0f} s. It drove"
        f" {driven.along_m[-1]:.1f} m by itself,\nat a mean of {distances_m.mean():.3f} m from the line,"
        f" and {end} {np.linalg.norm(driven.xy[-1] - dock):.3f} m from the dock."
    )


def summary(outcome: Outcome, output: Path) -> str:
    return (
        "On simulated data: a second trip through the arena, which weaves beside the mapped line.\n\n"
        f"{as_text(headline(outcome.figures))}\n\n"
        "counts and edges need no training, and use the same landmarks; where marked single they only match\n"
        "one sample at a time. A refused fix is a miss.\n\n"
        f"{outcome.driving}\n\n"
        f"Trips: {output / 'first'} and {output / 'second'}\n"
        f"Routes: {output / 'routes.png'}\nReport: {output / 'report.html'}"
    )


def _simulate(folder: Path, laps: float) -> list[sim.TripFiles]:
    with progress("simulating two trips", 1) as report, ThreadPoolExecutor() as pool:
        trips = [
            pool.submit(sim.simulate, folder / name, conditions, None, told)
            for name, conditions, told in (
                ("first", sim.Conditions(laps=laps), report),
                ("second", sim.Conditions(seed=1, laps=laps, weave_m=WEAVE_M), None),
            )
        ]
        return [trip.result() for trip in trips]
