"""Every command as a whole process, and the same call from Python, on a short trip and a long one."""

import tempfile
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

import spikeplace
from benchmarks import inputs
from benchmarks.measure import Spread, children_cpu_s, command, heading, in_turn, row, targets
from spikeplace import sim
from spikeplace.core.settings import SAMPLE_US
from spikeplace.reports.video import filmed
from spikeplace.runtime.binning.windows import windows

LAPS = (0.1, 1)
Job = tuple[tuple[object, ...], Callable[[], object] | None]  # a command's arguments, and the same call


def follow(site: spikeplace.Site, trip: sim.TripFiles) -> None:
    follower, wheels = spikeplace.Follower(site), spikeplace.read_poses(trip.odometry)
    readings = deque(zip(wheels.t, *wheels.xy.T, wheels.yaw, strict=True))
    for window in windows(spikeplace.read(trip.events), SAMPLE_US):
        while readings and readings[0][0] <= (window.start_us + SAMPLE_US) / 1e6:
            follower.push_odometry(*readings.popleft())
        follower.push(window.data)
        follower.command()


def jobs(folder: Path, laps: float) -> dict[str, Job]:
    """In an order in which each finds the files that it reads."""
    path, trip = inputs.trained("compact"), sim.TripFiles(folder / "trip")
    site, events, pretrained = spikeplace.Site.load(path), trip.events, spikeplace.Site.pretrained
    new, film, out = folder / "new.map", folder / "run.mp4", folder / "out"
    posed, wheeled = ("--poses", trip.poses), ("--odometry", trip.odometry, "--lens", trip.lens)
    # The short trip turns too little for its lens to be found.
    wheels = {"odometry": trip.odometry, "lens": trip.lens}
    mapping, localizing = ("map", "pretrained", events, "-o", new), ("localize", path, events)
    return {
        "simulate": (
            ("simulate", "-o", trip.folder, "--world", inputs.WORLD, "--seed", 9, "--laps", laps),
            lambda: sim.simulate(trip.folder, sim.Conditions(inputs.WORLD, 9, laps=laps)),
        ),
        "info --poses": (("info", events, *posed), None),
        "map pretrained": (mapping, lambda: pretrained(events)),
        "map pretrained --odometry": ((*mapping, *wheeled), lambda: pretrained(events, **wheels)),
        "map pretrained --poses": ((*mapping, *posed), lambda: pretrained(events, trip.poses)),
        "info MAP": (("info", new), None),
        "edit": (
            ("edit", new, "--name", "dock=3s", "-o", new),
            lambda: spikeplace.Site.load(new).edit({"dock": "3s"}).save(new),
        ),
        "map --append --odometry": (
            ("map", path, events, *wheeled, "--append", "-o", new),
            lambda: site.map(events, append=True, **wheels),
        ),
        "localize": ((*localizing, "-o", folder / "fixes.csv"), lambda: deque(site.localize(events), 0)),
        "localize --video": (
            (*localizing, "--video", film),
            lambda: deque(filmed(spikeplace.Localizer(site), spikeplace.read(events), film), 0),
        ),
        "simulate --video": (
            ("simulate", "--video", film, "-o", folder / "filmed"),
            lambda: sim.convert_video(film, folder / "filmed"),
        ),
        "evaluate": (
            ("evaluate", path, events, "-o", out),
            lambda: spikeplace.evaluate(site, events, None, out),
        ),
        "evaluate --poses": (
            ("evaluate", path, events, *posed, "-o", out),
            lambda: spikeplace.evaluate(site, events, trip.poses, out),
        ),
        "Follower": ((), lambda: follow(site, trip)),
        "export": (("export", path, "-o", folder / "net.nir"), None),
        "export --measure": (("export", path, "--measure", events), None),
        "--help": (("--help",), None),
    }


def cost(arguments: tuple[object, ...], call: Callable[[], object] | None, warm: bool) -> list[float | str]:
    """The command's seconds and peak MB, and the call's seconds. A first call fills the kernels' caches."""
    cells: list[float | str] = ["", "", ""]
    if call and not warm:
        call()
    if arguments:
        start_s, peak_mb = children_cpu_s(), command(*arguments, threads=1).peak_mb
        cells[:2] = children_cpu_s() - start_s, peak_mb
    if call:
        start_s = time.process_time()
        call()
        cells[2] = time.process_time() - start_s
    return cells


def table(laps: tuple[float, ...] = LAPS) -> None:
    columns = [column for count in laps for column in (f"{count} laps, s", "MB", "from Python, s")]
    heading("Commands, CPU time on one thread", "", *columns)
    with tempfile.TemporaryDirectory() as scratch:
        lists = [jobs(Path(tempfile.mkdtemp(dir=scratch)), count) for count in laps]
        for name in lists[0]:
            row(
                f"`{name}`", *(cell for n, each in enumerate(lists) for cell in cost(*each[name], warm=n > 0))
            )


def mapping_over_localizing(trip: sim.TripFiles, rounds: int = 3) -> list[tuple[str, Spread, str, float]]:
    """Whole processes on one thread. The trip is localized on its own map."""
    with tempfile.TemporaryDirectory() as scratch:
        site, fixes = Path(scratch, "site.map"), Path(scratch, "fixes.csv")
        mapping = "map", "pretrained", trip.events, "-o", site
        works = {
            "--odometry": lambda: command(*mapping, "--odometry", trip.odometry, threads=1),
            "localize": lambda: command("localize", site, trip.events, "-o", fixes, "--threads=1", threads=1),
            "--poses": lambda: command(*mapping, "--poses", trip.poses, threads=1),
        }
        times = in_turn(works, rounds, children_cpu_s)
    localize = times.pop("localize")
    return [
        (
            f"`map pretrained {flag}` ({Spread.of(mapped).median:.1f} s),"
            f" times as long as `localize` ({Spread.of(localize).median:.1f} s)",
            Spread.of(mapped / localize),
            "at most",
            5,
        )
        for flag, mapped in times.items()
    ]


def training_over_released(trip: sim.TripFiles) -> tuple[str, float, str, float]:
    """Once each, as they take long. Both have their kernels compiled by then."""
    inputs.trained_by_release()
    costs_s = []
    with tempfile.TemporaryDirectory() as scratch:
        for number, source in enumerate((None, inputs.release())):
            start_s, site = children_cpu_s(), Path(scratch, f"{number}.map")
            command("train", trip.events, "--poses", trip.poses, "-o", site, threads=1, source=source)
            costs_s.append(children_cpu_s() - start_s)
    ours_s, released_s = costs_s
    what = f"`train` ({ours_s:.1f} s), times as long as release {inputs.RELEASE} ({released_s:.1f} s)"
    return what, ours_s / released_s, "at most", 0.5


def training_on_ten(trip: sim.TripFiles) -> list[tuple[str, float, str, float]]:
    with tempfile.TemporaryDirectory() as scratch:
        options = "--poses", trip.poses, "-o", Path(scratch, "site.map")
        one, ten = (command("train", *[trip.events] * trips, *options) for trips in (1, 10))
    return [
        (
            f"`train` on ten trips ({ten.seconds:.0f} s), times as long as on one",
            ten.seconds / one.seconds,
            "at most",
            11,
        ),
        (f"Its peak MB ({one.peak_mb:.0f} for one trip)", ten.peak_mb, "at most", 1500),
    ]


def main() -> None:
    inputs.release()  # which also compiles our source to bytecode, as an install does
    table()
    trip = inputs.trip("first")
    targets([*mapping_over_localizing(trip), training_over_released(trip), *training_on_ten(trip)])
