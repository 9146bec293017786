"""From events to fixes with `compact`: whole processes beside the last release, file formats, and threads."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import deque
from functools import partial
from itertools import takewhile
from pathlib import Path
from unittest import mock

import faery
import numpy as np

import spikeplace
from benchmarks import inputs
from benchmarks.measure import COMMAND, Spread, alone, children_cpu_s, command, in_turn, targets
from spikeplace.core.events import EVENT

DAVIS = (346, 260)
HD_RATE = 20_000_000
PACKET_US = 10_000  # as DV writes
SHORT_S = 10
FORMATS = {  # the file's name, and how faery writes it
    "AEDAT4": ("lz4.aedat4", {"file_type": "aedat"}),
    "EVT3": ("evt3.raw", {"file_type": "evt", "version": "evt3"}),
}

Row = tuple[str, float | Spread, str, float]


def converted(path: Path, name: str, options: dict[str, str]) -> Path:
    if not (target := path.with_name(name)).exists():
        packets = (
            part.view(faery.EVENTS_DTYPE)
            for events in spikeplace.read(path)
            for part in np.split(events, np.flatnonzero(np.diff(events["t"] // PACKET_US)) + 1)
        )
        faery.file_encoder.events_to_file(packets, target, DAVIS, zero_t0=False, **options)
    return target


def between(path: Path, start_s: float, end_s: float) -> np.ndarray:
    packets = takewhile(lambda events: events["t"][0] < end_s * 1e6, spikeplace.read(path))
    return np.concatenate([e[(start_s * 1e6 <= e["t"]) & (e["t"] < end_s * 1e6)] for e in packets])


def on_one_thread(site: Path, files: dict[str, Path], short: Path, output: Path) -> list[Row]:
    """By the CPU time of whole processes."""
    run = partial(command, "localize", "--threads=1", threads=1)
    ours = partial(run, "-o", output, site)
    theirs = partial(
        run, "-o", output.with_stem("release"), inputs.trained_by_release(), source=inputs.release()
    )
    works = {name: partial(ours, files[name]) for name in ("AEDAT4", "`.npy`")}
    works |= {"release": partial(theirs, files["`.npy`"])}
    works |= {"short": partial(ours, short), "short release": partial(theirs, short)}
    cpu_s = in_turn(works, clock=children_cpu_s)
    duration_s = np.load(files["`.npy`"], mmap_mode="r")["t"][-1] / 1e6
    ratios = {
        duration_s: cpu_s["`.npy`"] / cpu_s["release"],
        SHORT_S: cpu_s["short"] / cpu_s["short release"],
    }
    return [
        (
            f"`localize` of {s:.0f} s with landmarks, times as long as release 0.1.0 without them",
            Spread.of(ratio),
            "at most",
            1,
        )
        for s, ratio in ratios.items()
    ] + [
        (f"`localize` from {name}, times real time", Spread.of(duration_s / cpu_s[name]), "at least", 50)
        for name in ("`.npy`", "AEDAT4")
    ]


def over_npy(what: str, wall_s: dict[str, np.ndarray]) -> list[Row]:
    return [
        (
            f"{what} from {name}, times as long as from `.npy`",
            Spread.of(wall_s[name] / wall_s["`.npy`"]),
            "at most",
            1.3,
        )
        for name in FORMATS
    ]


def as_commands(site: Path, files: dict[str, Path], output: Path) -> list[Row]:
    """By the wall time of whole processes with default settings."""
    fixes, peaks_mb = set(), []

    def run(file: Path) -> None:
        peaks_mb.append(command("localize", site, file, "-o", output).peak_mb)
        fixes.add(output.read_bytes())

    wall_s = in_turn({name: partial(run, file) for name, file in files.items()}, clock=time.perf_counter)
    if len(fixes) != 1:
        raise RuntimeError("the formats gave different fixes")
    return over_npy(f"`localize` (up to {max(peaks_mb):.0f} MB)", wall_s)


def from_python(path: Path, files: dict[str, Path], short: Path) -> list[Row]:
    """By the wall time of the call alone, which hides none of the decoding behind the start of a process."""
    site = spikeplace.Site.load(path)

    def run(file: Path, threads: int | None = None) -> None:
        deque(site.localize(file, threads=threads), 0)

    works = {name: partial(run, file) for name, file in files.items()}
    works |= {"one": partial(run, files["`.npy`"], 1), "short": partial(run, short)}
    wall_s = in_turn(works | {"short on one": partial(run, short, 1)}, clock=time.perf_counter)
    gain = Spread.of(wall_s["short on one"] / wall_s["short"])
    return [
        *over_npy("`Site.localize`", wall_s),
        (
            "The default threads, times as fast as one",
            Spread.of(wall_s["one"] / wall_s["`.npy`"]),
            "at least",
            1.7,
        ),
        (f"The same on {SHORT_S} s", gain, "at least", 1),
    ]


def first_fix_s(site: Path, events: Path, read_only: bool) -> Spread:
    """From the start of a process to its first row. A read-only copy caches its kernels elsewhere."""
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {"PYTHONUNBUFFERED": "1"}
        if read_only:
            package = shutil.copytree(Path(spikeplace.__file__).parent, Path(scratch, "spikeplace"))
            for cache in list(package.rglob("__pycache__")):
                shutil.rmtree(cache)
            subprocess.run([sys.executable, "-m", "compileall", "-q", package], check=True)
            subprocess.run(["chmod", "-R", "a-w", package], check=True)
            environment |= {"PYTHONPATH": scratch, "XDG_CACHE_HOME": f"{scratch}/cache"}
        # Root writes anywhere, unless it gives that up.
        humble = ["setpriv", "--bounding-set=-dac_override"] if read_only and not os.geteuid() else []

        def once() -> float:
            start, call = time.perf_counter(), [*humble, *COMMAND, "localize", site, events, "--threads=1"]
            with subprocess.Popen(call, env=environment, stdout=subprocess.PIPE) as process:
                if not (process.stdout.readline() and process.stdout.readline()):
                    raise RuntimeError("localize gave no fix")
                waited = time.perf_counter() - start
                process.kill()
            return waited

        once()  # which may compile the kernels
        return Spread.of(np.array([once() for _ in range(5)]))


def hd_rate(site: Path, path: Path) -> Spread:
    """Mev/s through `push`, on two seconds of the trip that are enlarged to 1280x720 and thickened."""
    rng, part = np.random.default_rng(0), between(path, 30, 32)
    picked = part[np.sort(rng.integers(len(part), size=2 * HD_RATE))]
    large = np.empty(len(picked), EVENT)
    large["t"], large["p"] = picked["t"], picked["p"]
    for name, gain in zip("xy", np.divide((1280, 720), DAVIS).tolist(), strict=True):
        large[name] = (picked[name] + rng.random(len(picked), np.float32) * 0.999) * gain
    localizer, packets = spikeplace.Localizer(site, sensor="1280x720"), np.array_split(large, 200)
    cpu_s = in_turn({"push": lambda: [*map(localizer.push, packets), localizer.finish()]})["push"]
    return Spread.of(len(large) / 1e6 / cpu_s)


def main() -> None:
    site, second = inputs.trained("compact"), inputs.trip("second").events
    files = {"`.npy`": second} | {name: converted(second, *how) for name, how in FORMATS.items()}
    with tempfile.TemporaryDirectory() as scratch:
        short, output = Path(scratch, "short.npy"), Path(scratch, "fixes.csv")
        np.save(short, between(second, 20, 20 + SHORT_S))
        rows = on_one_thread(site, files, short, output) + as_commands(site, files, output)
        with mock.patch.dict(os.environ):
            os.environ.pop("OPENBLAS_NUM_THREADS", None)  # as in a user's own program
            rows += alone(from_python, site, files, short)
    targets(
        [
            *rows,
            ("First fix, s", first_fix_s(site, second, False), "at most", 1),
            ("First fix from a read-only install, s", first_fix_s(site, second, True), "at most", 1),
            ("`push` from a 1280x720 sensor, Mev/s", hd_rate(site, second), "at least", HD_RATE / 1e6),
        ]
    )
