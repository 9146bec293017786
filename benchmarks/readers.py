"""Reading speed beside each format's library, the windower's speed, and the peak memory of `localize`.

The events are random, and are written by the tests' own writers. Ours and the library take turns, by
CPU time, and both open the file. Each figure is the median of the rounds, with the least and the most.
"""

import runpy
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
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
from benchmarks.measure import Spread, command, heading, in_turn, row, targets
from spikeplace.core.events import EVENT, Sensor
from spikeplace.core.settings import SAMPLE_US
from spikeplace.io.events import prophesee
from spikeplace.io.events.recordings import read
from spikeplace.io.streams import Hints
from spikeplace.runtime.binning.windows import Windower

DAVIS = Sensor(346, 260)
EVENTS = 5_000_000
BAG_EVENTS = 200_000  # rosbags writes and reads each as an object
LOCALIZED_EVENTS = (10**7, 10**8)
ROUNDS = 7


def random_events(count: int, start_us: int = 0) -> np.ndarray:
    """One event a microsecond."""
    rng = np.random.default_rng(start_us)
    events = np.empty(count, EVENT)
    events["t"] = start_us + np.arange(count)
    for name, size in zip("xyp", (*DAVIS, 2), strict=True):
        events[name] = rng.integers(size, size=count)
    return events


def rates(works: Mapping[str, Callable[[], Iterable]], events: int) -> dict[str, np.ndarray]:
    """Million events a second in each round, of works that each give a stream."""
    drained = {name: lambda work=work: deque(work(), maxlen=0) for name, work in works.items()}
    return {name: events / 1e6 / times_s for name, times_s in in_turn(drained, ROUNDS).items()}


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
    opened = partial(read, path, default_sensor=DAVIS)
    ours, peer = rates({"ours": opened, library: partial(theirs, path)}, sum(map(len, opened()))).values()
    row(path.name, Spread.of(ours), library, Spread.of(peer), Spread.of(ours / peer))


def load_writers() -> dict[str, Callable]:
    return runpy.run_path(str(inputs.ROOT / "tests" / "io" / "conftest.py"))["WRITERS"]


def evt3_speeds(folder: Path) -> None:
    """Whole files beside both libraries. The real clip is repeated 20 times."""
    load_writers()["evt3.raw"](folder / "random.raw", random_events(EVENTS))
    if (real := inputs.DATA / "event-files" / "gen41-evt3.raw").exists():
        header, last_line, words = real.read_bytes().partition(b"% system_ID 48\n")
        (folder / real.name).write_bytes(header + last_line + words * 20)
    heading("EVT3, million events a second", "File", "Our decoder", "With checks", "faery", "evt3")
    rows = []
    for path in sorted(folder.iterdir()):
        recording = read(path)
        works = {
            "decoder": prophesee.open_events(path, Hints()).packets,
            "checked": recording.packets,
            "faery": partial(faery.evt.Decoder, path, recording.sensor, None),
            "evt3, whole": lambda path=path: [evt3.decode_file(str(path))],
            "evt3, in batches": partial(evt3.decode_file_batches, str(path)),
        }
        ours, checked, by_faery, *ways = rates(works, sum(map(len, recording))).values()
        by_evt3 = max(ways, key=np.median)
        row(path.name, *map(Spread.of, (ours, checked, by_faery, by_evt3)))
        ratio = Spread.of(ours / max(by_faery, by_evt3, key=np.median))
        rows.append((f"EVT3 decoder, times as fast as the faster library, {path.name}", ratio, "at least", 2))
    targets(rows)


def speeds(folder: Path) -> None:
    writers, events = load_writers(), random_events(EVENTS)
    heading("Readers, million events a second", "File", "Ours", "Library", "Its own", "Ours, times as fast")
    for name, peer in LIBRARIES.items():
        if name.endswith(".bag"):
            writers[name](folder / name, events[:BAG_EVENTS], size=10_000)
        else:
            writers[name](folder / name, events)
        compare(folder / name, *peer)
        (folder / name).unlink()
    if (real := inputs.DATA / "event-files" / "ros1-evt3.bag").exists():
        compare(real, "rosbags", with_rosbags)


def windower_speeds(_folder: Path) -> None:
    events = random_events(EVENTS)

    def cut(size: int, count: int) -> Iterator:
        windower = Windower(SAMPLE_US, DAVIS)
        for begin in range(0, count, size):
            yield from windower.push(events[begin : begin + size])

    heading("Cutting a stream into windows", "What", "Measured")
    works = {f"Mev/s, in packets of {size:,}": partial(cut, size, EVENTS) for size in (1000, 65_536)}
    for what, rate in rates(works, EVENTS).items():
        row(what, Spread.of(rate))
    (rate,) = rates({"alone": partial(cut, 1, 10_000)}, 10_000).values()
    row("Microseconds for a packet of one event", Spread.of(1 / rate))


def memory(folder: Path) -> None:
    """Random events make no fix, so a simulated trip is played over and over."""
    trip, site, path = inputs.trip("second").events, inputs.trained("compact"), folder / "long.npy"
    peaks = []
    length_us = max(int(events["t"].max()) for events in read(trip, sensor=DAVIS)) + 1
    for count in LOCALIZED_EVENTS:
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
        repeats = 1 if peaks else 2  # the very first run may compile kernels, which takes memory
        peaks.append(command("localize", site, path, "-o", folder / "fixes.csv", repeats=repeats).peak_mb)
    what = f"Growth of `localize`'s {peaks[0]:.0f} MB from {LOCALIZED_EVENTS[0]:,} events to {count:,}, %"
    targets([(what, 100 * (peaks[1] / peaks[0] - 1), "at most", 20)])


def main() -> None:
    for part in (speeds, evt3_speeds, windower_speeds, memory):
        with tempfile.TemporaryDirectory() as scratch:
            part(Path(scratch))
