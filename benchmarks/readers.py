"""Reading speed beside each format's library, the windower's speed, and the peak memory of `localize`.

The events are random, and are written by the tests' own writers. Times are the best of five.
"""

import runpy
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import aedat
import eventcv
import evt3
import faery
import h5py
import numpy as np
import pyarrow.parquet
from numpy.lib import format as npy
from rosbags.highlevel import AnyReader

from benchmarks import inputs
from benchmarks.measure import command, heading, row, seconds, targets
from spikeplace.core.events import EVENT, Sensor
from spikeplace.core.settings import SAMPLE_US
from spikeplace.io.events import prophesee
from spikeplace.io.events.recordings import read
from spikeplace.io.streams import Hints
from spikeplace.runtime.binning.windows import Windower

DAVIS = Sensor(346, 260)


def random_events(count: int, start_us: int = 0) -> np.ndarray:
    """One event a microsecond."""
    rng = np.random.default_rng(start_us)
    events = np.empty(count, EVENT)
    events["t"] = start_us + np.arange(count)
    for name, size in zip("xyp", (*DAVIS, 2), strict=True):
        events[name] = rng.integers(size, size=count)
    return events


def drain_s(work: Callable[[], Iterable]) -> float:
    return seconds(lambda: deque(work(), maxlen=0), 5)


def with_h5py(path: Path, *names: str) -> list[np.ndarray]:
    with h5py.File(path) as file:
        return [file[name][()] for name in names]


def with_rosbags(path: Path) -> Iterator:
    decoder = evt3.Decoder()
    with AnyReader([path]) as bag:
        for connection, _, data in bag.messages():
            if "Packet" in connection.msgtype:
                yield decoder.feed(bag.deserialize(data, connection.msgtype).events.tobytes())
            else:
                yield bag.deserialize(data, connection.msgtype)


def with_eventcv(path: Path) -> list:
    return [eventcv.load(str(path))]


LIBRARIES = {
    "a.aedat4": ("aedat", aedat.Decoder),
    "a.aedat": ("eventcv", with_eventcv),
    "evt2.raw": ("faery", lambda path: faery.evt.Decoder(path, DAVIS, None)),
    "evt21.raw": ("eventcv", with_eventcv),
    "a.dat": ("faery", lambda path: faery.dat.Decoder(path, DAVIS, None)),
    "a.es": ("faery", lambda path: faery.events_stream_from_file(path)),
    "dsec.h5": ("h5py", lambda path: with_h5py(path, *(f"events/{name}" for name in "txyp"))),
    "mvsec.hdf5": ("h5py", lambda path: with_h5py(path, "davis/left/events")),
    "a.parquet": ("pyarrow", lambda path: [pyarrow.parquet.read_table(path, use_threads=False)]),
    "a.npz": ("numpy", lambda path: np.load(path).values()),
    "a.npy": ("numpy", lambda path: [np.load(path)]),
    "a.bag": ("rosbags", with_rosbags),
}


def compare(path: Path, library: str, theirs: Callable[[Path], Iterable]) -> None:
    recording = read(path, default_sensor=DAVIS)
    millions = sum(map(len, recording)) / 1e6
    ours = millions / drain_s(recording.packets)
    peer = millions / drain_s(partial(theirs, path))
    row(path.name, ours, library, peer, f"{ours / peer:.0%}")


def load_writers() -> dict[str, Callable]:
    return runpy.run_path(str(inputs.ROOT / "tests" / "io" / "conftest.py"))["WRITERS"]


def evt3_speeds(folder: Path) -> None:
    """Whole files beside both libraries, in turns and by CPU time. The real clip is repeated 20 times."""
    load_writers()["evt3.raw"](folder / "random.raw", random_events(5_000_000))
    if (real := inputs.DATA / "event-files" / "gen41-evt3.raw").exists():
        header, last_line, words = real.read_bytes().partition(b"% system_ID 48\n")
        (folder / real.name).write_bytes(header + last_line + words * 20)
    heading("EVT3, million events a second", "File", "Our decoder", "With checks", "faery", "evt3")
    rows = []
    for path in sorted(folder.iterdir()):
        recording = read(path)
        works = [
            prophesee.open_events(path, Hints()).packets,
            recording.packets,
            partial(faery.evt.Decoder, path, recording.sensor, None),
            lambda path=path: [evt3.decode_file(str(path))],
            partial(evt3.decode_file_batches, str(path)),
        ]
        best_s = np.min([[cpu_s(work) for work in works] for _ in range(9)], axis=0)
        ours, checked, by_faery, *by_evt3 = (sum(map(len, recording)) / 1e6 / best_s).tolist()
        row(path.name, ours, checked, by_faery, max(by_evt3))
        ratio = ours / max(by_faery, *by_evt3)
        rows.append((f"EVT3 decoder over the faster library, {path.name}", ratio, "at least", 2))
    targets(rows)


def cpu_s(work: Callable[[], Iterable]) -> float:
    start = time.process_time()
    deque(work(), maxlen=0)
    return time.process_time() - start


def speeds(folder: Path) -> None:
    writers, events = load_writers(), random_events(5_000_000)
    heading("Readers", "File", "Mev/s", "Library", "Mev/s", "Ratio")
    for name, peer in LIBRARIES.items():
        if name.endswith(".bag"):  # slow to write
            writers[name](folder / name, events[:500_000], size=10_000)
        else:
            writers[name](folder / name, events)
        compare(folder / name, *peer)
        (folder / name).unlink()
    if (real := inputs.DATA / "event-files" / "ros1-evt3.bag").exists():
        compare(real, "rosbags", with_rosbags)

    def cut(size: int, count: int) -> Iterator:
        windower = Windower(SAMPLE_US, DAVIS)
        for begin in range(0, count, size):
            yield from windower.push(events[begin : begin + size])

    for size in (1000, 65_536):
        print(f"Windower, packets of {size}: {5 / drain_s(partial(cut, size, len(events))):.0f} Mev/s")
    print(f"Windower, overhead: {drain_s(partial(cut, 1, 10_000)) * 100:.1f} us a packet")


def memory(folder: Path) -> None:
    """Random events make no fix, so a simulated trip is played over and over."""
    trip, site, path = inputs.trip("second").events, inputs.trained("compact"), folder / "long.npy"
    peaks = []
    length_us = max(int(events["t"].max()) for events in read(trip, sensor=DAVIS)) + 1
    for count in (10**7, 10**8):
        with path.open("wb") as file:
            header = npy.header_data_from_array_1_0(np.empty(0, EVENT))
            npy.write_array_header_1_0(file, header | {"shape": (count,)})
            left, start_us = count, 0
            while left:
                for events in read(trip, sensor=DAVIS):
                    events["t"] += start_us
                    file.write(events[:left].data)
                    left -= len(events[:left])
                start_us += length_us
        peaks.append(command("localize", site, path, "-o", folder / "fixes.csv", repeats=2).peak_mb)
    what = f"Growth of `localize`'s {peaks[0]:.0f} MB from 10M to 100M events, %"
    targets([(what, 100 * (peaks[1] / peaks[0] - 1), "at most", 20)])


def main() -> None:
    for part in (speeds, evt3_speeds, memory):
        with tempfile.TemporaryDirectory() as scratch:
            part(Path(scratch))
