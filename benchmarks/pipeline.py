"""From events to fixes with `compact`: whole processes, and the live `Localizer`."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

import numpy as np

import spikeplace
from benchmarks import inputs
from benchmarks.measure import COMMAND, command, seconds, targets
from spikeplace.core.events import EVENT
from spikeplace.core.settings import SAMPLE_US

HD_RATE = 20_000_000
PACKET_US = 10_000


def as_aedat4(path: Path) -> Path:
    import faery

    target = path.with_suffix(".aedat4")
    if not target.exists():
        packets = (
            part.astype(faery.EVENTS_DTYPE)
            for packet in spikeplace.read(path)
            for part in np.array_split(packet, len(packet) // 4096 + 1)  # about 10 ms, as a camera writes
        )
        faery.file_encoder.events_to_file(packets, target, (346, 260), file_type="aedat", zero_t0=False)
    return target


def first_fix_s(site: Path, events: Path, read_only: bool) -> float:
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

        return min(once() for _ in range(4))


def push_p99_ms(site: spikeplace.Site, events: np.ndarray, packet_us: int) -> float:
    ends = np.searchsorted(events["t"], np.arange(packet_us, events["t"][-1], packet_us))
    localizer, times = spikeplace.Localizer(site), []
    for packet in np.split(events, ends):
        times.append(seconds(lambda packet=packet: localizer.push(packet), 1))
    return 1000 * float(np.quantile(times, 0.99))


def hd_rate(site: spikeplace.Site, events: np.ndarray) -> float:
    """Mev/s through `push`, on two seconds of the trip that are enlarged to 1280x720 and thickened."""
    rng = np.random.default_rng(0)
    part = events[slice(*np.searchsorted(events["t"], [30e6, 32e6]))]
    picked = part[np.sort(rng.integers(len(part), size=2 * HD_RATE))]
    large = np.empty(len(picked), EVENT)
    large["t"], large["p"] = picked["t"], picked["p"]
    for name, gain in (("x", 1280 / 346), ("y", 720 / 260)):
        large[name] = (picked[name] + rng.random(len(picked), np.float32) * 0.999) * gain
    localizer, packets = spikeplace.Localizer(site, sensor="1280x720"), np.array_split(large, 200)
    return len(large) / 1e6 / seconds(lambda: [*map(localizer.push, packets), localizer.finish()])


def main() -> None:
    path, second = inputs.trained("compact"), inputs.trip("second").events
    site, events = spikeplace.Site.load(path), np.load(second)
    duration_s, rows = events["t"][-1] / 1e6, []
    for file in (second, as_aedat4(second)):
        cost = command("localize", path, file, "--threads=1", "-o", inputs.FOLDER / "fixes.csv", repeats=3)
        what = (
            f"`localize` of {duration_s:.0f} s from `{file.suffix}` ({cost.peak_mb:.0f} MB), times real time"
        )
        rows.append((what, duration_s / cost.seconds, "at least", 50))
    one, two = (seconds(lambda n=n: deque(site.localize(second, threads=n), 0)) for n in (1, 2))
    targets(
        [
            *rows,
            ("First fix, s", first_fix_s(path, second, False), "at most", 1),
            ("First fix from a read-only install, s", first_fix_s(path, second, True), "at most", 1),
            (
                "`push` of 10 ms packets, 99th percentile, ms",
                push_p99_ms(site, events, PACKET_US),
                "at most",
                2,
            ),
            (
                "`push` of whole samples, 99th percentile, ms",
                push_p99_ms(site, events, SAMPLE_US),
                "at most",
                2,
            ),
            ("`push` from a 1280x720 sensor, Mev/s", hd_rate(site, events), "at least", HD_RATE / 1e6),
            ("Two threads, times one", one / two, "at least", 1.7),
        ]
    )
