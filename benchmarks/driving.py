"""`Follower` in a simulated arena that nothing was tuned on, taught one lap with wheels alone."""

from dataclasses import replace

import numpy as np

import spikeplace
from benchmarks import inputs
from benchmarks.measure import heading, row, targets
from spikeplace import sim
from spikeplace.core.poses import Poses
from spikeplace.evaluation.driving import drive, placed_beside

WORLD, LAPS, TAUGHT_LAPS = 70, 10, 1.1
DOCK_S = 30
# Taught with wheels that read 1.5% long. The targets are the mean and the most distance from the line.
TESTS = {
    "Normal light, wheels 3% shorter": ({"wheel_error": -0.015}, 0.03, 0.15),
    "Dim light, wheels 3% longer": ({"dim": True, "wheel_error": 0.045}, 0.03, 0.15),
    "Moved furniture, wheels 3% shorter": ({"moved": True, "wheel_error": -0.015}, 0.03, 0.15),
    "A 65° lens, wheels 3% longer": ({"lens": "pinhole", "wheel_error": 0.045}, 0.05, 0.25),
}


def taught(lens: str | None, world: int) -> tuple[spikeplace.Site, Poses]:
    """The map, and the true line, which the map never saw."""
    trip = sim.TripFiles(inputs.FOLDER / f"world{world}" / f"taught-{lens or 'fisheye'}")
    path = trip.folder.with_suffix(".map")
    if not path.exists():
        sim.simulate(trip.folder, sim.Conditions(world, laps=TAUGHT_LAPS, lens=lens))
        spikeplace.train(trip.events, odometry=trip.odometry).edit({"dock": f"{DOCK_S}s"}).save(path)
    return spikeplace.Site.load(path), spikeplace.read_poses(trip.poses)


def measured(site: spikeplace.Site, line: Poses, conditions: sim.Conditions, laps: float) -> list[float]:
    length_m = laps * line.path_length_m / TAUGHT_LAPS
    follower, robot = spikeplace.Follower(site, speed=0.3), placed_beside(conditions, line)
    run = drive(follower, robot, 2 * length_m / 0.3, lambda _, driven_m: driven_m > length_m)
    reached_s, distances_m = run.on_line(line.xy)
    robot.covered = True
    covered_m = drive(follower, robot, 10).along_m[-1]

    follower, robot = (
        spikeplace.Follower(site, "dock", 0.3),
        placed_beside(replace(conditions, seed=2), line, -0.3),
    )
    arrived = drive(follower, robot, 3 * DOCK_S, lambda state, _: state == "arrived").state[-1] == "arrived"
    miss_m = np.linalg.norm(drive(follower, robot, 1).xy[-1] - line.xy_at(np.array([DOCK_S])))
    return [
        reached_s,
        laps * run.along_m[-1] / length_m,
        distances_m.mean(),
        distances_m.max(),
        float(np.count_nonzero((run.state[1:] == "lost") & (run.state[:-1] != "lost"))),
        miss_m if arrived else np.inf,
        covered_m,
    ]


def main(world: int = WORLD, laps: float = LAPS) -> None:
    columns = ("on the line, s", "laps", "mean, m", "most, m", "times lost", "from the dock, m", "covered, m")
    heading(f"Driving in simulated world {world}", "", *columns)
    rows = []
    for label, (settings, mean_m, most_m) in TESTS.items():
        conditions = sim.Conditions(world, seed=1, **settings)
        figures = measured(*taught(conditions.lens, world), conditions, laps)
        row(label, *figures)
        for column, figure, target in zip(
            columns, figures, (15, laps, mean_m, most_m, None, 0.05, 0.5), strict=True
        ):
            if target:
                rows.append(
                    (f"{label}: {column}", figure, "at least" if column == "laps" else "at most", target)
                )
    targets(rows)
