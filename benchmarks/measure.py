"""Clocks, memory and tables."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

COMMAND = [sys.executable, "-m", "spikeplace"]


class Cost(NamedTuple):
    seconds: float
    peak_mb: float


class Spread(NamedTuple):
    """Of a measurement over several rounds."""

    median: float
    least: float
    most: float

    @classmethod
    def of(cls, rounds: np.ndarray) -> Spread:
        return cls(*map(float, np.quantile(rounds, (0.5, 0, 1))))

    def __float__(self) -> float:
        return self.median

    def __str__(self) -> str:
        return f"{_number(self.median)} ({_number(self.least)} to {_number(self.most)})"


def in_turn(
    works: Mapping[str, Callable[[], object]], rounds: int = 5, clock: Callable[[], float] = time.process_time
) -> dict[str, np.ndarray]:
    """Each work's seconds in each round, after one round to warm up. By default they are CPU time.

    The works take turns, so a slow spell of the machine hits all of them, and cancels in a round's ratio.
    """
    times = np.empty((len(works), rounds + 1))
    for turn in range(rounds + 1):
        for index, work in enumerate(works.values()):
            start = clock()
            work()
            times[index, turn] = clock() - start
    return dict(zip(works, times[:, 1:], strict=True))


def children_cpu_s() -> float:
    """A clock for `in_turn`: the CPU time of all the processes that this one has waited for."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds(work: Callable[[], object], repeats: int = 3, at_least_s: float = 0.0) -> float:
    """The best wall time of `repeats` calls, or of as many more as fit in `at_least_s`."""
    times: list[float] = []
    while len(times) < repeats or sum(times) < at_least_s:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_mb(status: str | None = None) -> float:
    """From Linux's own count for a process, by default this one. `ru_maxrss` inherits the parent's."""
    return int((status or Path("/proc/self/status").read_text()).split("VmHWM:")[1].split()[0]) / 1024


def alone(function: Callable[..., Any], *arguments: object) -> Any:
    """Call it in a new process, so that its memory and thread pools are its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def command(
    *arguments: object, repeats: int = 1, threads: int | None = None, source: Path | None = None
) -> Cost:
    """Of a whole `spikeplace` process. `source` is a folder with another version of the package."""
    script = (
        "import atexit, spikeplace.cli\n"
        "atexit.register(lambda: print(open('/proc/self/status').read()))\n"
        "spikeplace.cli.main()"
    )
    environment = os.environ | ({"OMP_NUM_THREADS": str(threads)} if threads else {})
    environment |= {"PYTHONPATH": str(source)} if source else {}
    outputs = []

    def run() -> None:
        call = [sys.executable, "-c", script, *map(str, arguments)]
        done = subprocess.run(call, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        outputs.append(done.stdout)

    return Cost(seconds(run, repeats), peak_mb(outputs[-1]))


def heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells: object) -> None:
    print("|", " | ".join(_number(c) if isinstance(c, float) else str(c) for c in cells), "|", flush=True)


def targets(rows: Iterable[tuple[str, float | Spread, str, float]]) -> None:
    """Rows of what, its measurement, "at least" or "at most", and the target."""
    heading("Targets", "What", "Measured", "Target", "")
    for what, measured, side, target in rows:
        met = float(measured) >= target if side == "at least" else float(measured) <= target
        shown = measured if isinstance(measured, Spread) else float(measured)
        row(what, shown, f"{side} {target:g}", "met" if met else "**missed**")


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
