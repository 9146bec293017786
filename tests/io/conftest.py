"""Writers for every event format: by its own library where there is one, or else from its specification."""

import numpy as np
import pytest

from spikeplace.core.events import EVENT
from spikeplace.io.events.recordings import read

WIDTH, HEIGHT = 346, 260
EVENT_MSG = "uint16 x\nuint16 y\nbuiltin_interfaces/Time ts\nbool polarity"
ARRAY_MSG = "std_msgs/Header header\nuint32 height\nuint32 width\nEvent[] events"


def columns(events):
    return (events[name].astype(np.int64) for name in "txyp")


def for_faery(events):
    import faery

    return events.view(faery.EVENTS_DTYPE)


def npy(path, events):
    with path.open("wb") as file:
        np.save(file, events)


def text(path, events):
    path.write_text("".join(f"{t / 1e6:.6f} {x} {y} {p}\n" for t, x, y, p in events.tolist()))


def aedat2(path, events):
    t, x, y, p = columns(events)
    pairs = np.stack([(HEIGHT - 1 - y) << 22 | (WIDTH - 1 - x) << 12 | p << 11, t], axis=1)
    pairs = np.insert(pairs, 1, [(1 << 31, t[0]), (1 << 10, t[0])], axis=0)  # a frame's pixel, and an input
    header = b"#!AER-DAT2.0\r\n# AEChip: eu.seebetter.ini.chips.davis.Davis346red\r\n"
    path.write_bytes(header + pairs.astype(">u4").tobytes())


def aedat4(path, events):
    import faery

    packets = np.array_split(for_faery(events), 10)
    faery.file_encoder.events_to_file(packets, path, (WIDTH, HEIGHT), file_type="aedat", zero_t0=False)


def dat(path, events):
    t, x, y, p = columns(events)
    header = f"% Version 2\n% Width {WIDTH}\n% Height {HEIGHT}\n\x0c\x08".encode()
    path.write_bytes(header + np.stack([t, x | y << 14 | p << 28], axis=1).astype("<u4").tobytes())


def evt2_words(events):
    t, x, y, p = columns(events)
    return np.stack([8 << 28 | t >> 6 & 0xFFFFFFF, p << 28 | (t & 63) << 22 | x << 11 | y], axis=1).ravel()


def evt2(path, events):
    header = f"% evt 2.0\n% geometry {WIDTH}x{HEIGHT}\n% end\n".encode()
    path.write_bytes(header + evt2_words(events).astype("<u4").tobytes())


def evt21(path, events, legacy=False):
    aligned = events.copy()
    aligned["x"] -= events["x"] % 32
    halves = [
        np.stack([0 * events["x"], 1 << events["x"].astype(int) % 32], axis=1).ravel(),
        evt2_words(aligned),
    ]
    header = f"% format EVT21;height={HEIGHT};width={WIDTH}{';endianness=legacy' * legacy}\n% end\n".encode()
    path.write_bytes(header + np.stack(halves[:: -1 if legacy else 1], axis=1).astype("<u4").tobytes())


def evt3(path, events):
    t, x, y, p = columns(events)
    words = np.stack([8 << 12 | t >> 12 & 0xFFF, 6 << 12 | t & 0xFFF, y, 2 << 12 | p << 11 | x], axis=1)
    header = f"% evt 3.0\n% format EVT3;height={HEIGHT};width={WIDTH}\n% end\n".encode()
    path.write_bytes(header + words.astype("<u2").tobytes())


def es(path, events):
    import faery

    packets = [for_faery(events.copy())]
    faery.file_encoder.events_to_file(packets, path, (WIDTH, HEIGHT), file_type="es", zero_t0=False)


def dsec(path, events):
    import h5py
    import hdf5plugin

    with h5py.File(path, "w") as file:
        file["t_offset"] = offset_us = events["t"].min()
        for name in "txyp":
            column = (events["t"] - offset_us).astype("u4") if name == "t" else events[name]
            file.create_dataset(f"events/{name}", data=column, **hdf5plugin.Blosc())


def mvsec(path, events, sides=("left",)):
    import h5py

    t, x, y, p = columns(events)
    with h5py.File(path, "w") as file:
        for skip, side in enumerate(sides):
            file[f"davis/{side}/events"] = np.stack([x, y, t / 1e6, 2 * p - 1], axis=1)[skip:]
            file[f"davis/{side}/image_raw"] = np.zeros((1, HEIGHT, WIDTH), np.uint8)


def parquet(path, events):
    import pyarrow.parquet

    table = pyarrow.table({name: events[name] for name in "txyp"})
    pyarrow.parquet.write_table(table, path)


def npz(path, events):
    np.savez(path, **{name: events[name] for name in "txyp"})


def bag(path, events, storage="ros1", compression=None, poses=(), size=100, package="dvs_msgs"):
    """dvs_msgs/EventArray on /dvs/events, and rows of t, x, y as PoseStamped on each topic of `poses`."""
    from rosbags import rosbag1, rosbag2
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    ros1 = storage == "ros1"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    store.register(get_types_from_msg(EVENT_MSG, f"{package}/msg/Event"))
    store.register(get_types_from_msg(ARRAY_MSG, f"{package}/msg/EventArray"))
    make = {name.split("/")[-1]: kind for name, kind in store.types.items() if not name.startswith("shape")}
    make["Time"] = store.types["builtin_interfaces/msg/Time"]
    if ros1:
        writer = rosbag1.Writer(path)
        writer.chunk_threshold = 2000
        if compression:
            writer.set_compression(writer.CompressionFormat[compression])
    else:
        writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage])

    def time(t_us):
        return make["Time"](t_us // 10**6, t_us % 10**6 * 1000)

    def write(connection, t_us, kind, *fields):
        header = make["Header"](*[0] * ros1, time(t_us), "f" * (t_us % 5))
        serialize = store.serialize_ros1 if ros1 else store.serialize_cdr
        writer.write(connection, t_us * 1000, serialize(make[kind](header, *fields), connection.msgtype))

    with writer:
        connection = writer.add_connection("/dvs/events", f"{package}/msg/EventArray", typestore=store)
        for number, part in enumerate(np.split(events, [0, 1, *range(size, len(events), size)])):
            items = [make["Event"](x, y, time(t), bool(p)) for t, x, y, p in part.tolist()]
            write(connection, int(events["t"][0]) + number, "EventArray", HEIGHT, WIDTH, items)
        for topic in poses:
            connection = writer.add_connection(topic, "geometry_msgs/msg/PoseStamped", typestore=store)
            for t, x, y in poses[topic]:
                pose = make["Pose"](make["Point"](x, y, 0), make["Quaternion"](0, 0, 1, 1))
                write(connection, round(t * 1e6), "PoseStamped", pose)


def bag_file(storage, pattern):
    def write(path, events):
        bag(path.with_suffix(".folder"), events, storage)
        next(path.with_suffix(".folder").glob(pattern)).rename(path)

    return write


WRITERS = {
    "a.npy": npy,
    "a.txt": text,
    "a.aedat": aedat2,
    "a.aedat4": aedat4,
    "a.dat": dat,
    "evt2.raw": evt2,
    "evt21.raw": evt21,
    "legacy.raw": lambda path, events: evt21(path, events, legacy=True),
    "evt3.raw": evt3,
    "a.es": es,
    "dsec.h5": dsec,
    "mvsec.hdf5": mvsec,
    "a.parquet": parquet,
    "a.npz": npz,
    "a.bag": bag,
    "lz4.bag": lambda path, events: bag(path, events, compression="LZ4"),
    "bz2.bag": lambda path, events: bag(path, events, compression="BZ2"),
    "ros2": lambda path, events: bag(path, events, "SQLITE3"),
    "dv_ros2": lambda path, events: bag(path, events, "SQLITE3", package="dv_ros2_msgs"),
    "a.db3": bag_file("SQLITE3", "*.db3"),
    "a.mcap": bag_file("MCAP", "*.mcap"),
}


def pytest_generate_tests(metafunc):
    if "any_format" in metafunc.fixturenames:
        metafunc.parametrize("any_format", WRITERS)


@pytest.fixture
def events():
    """Half a second, with an event in each far corner."""
    rng = np.random.default_rng(0)
    events = np.zeros(3000, EVENT)
    events["t"] = 2_000_000 + np.sort(rng.integers(0, 500_000, len(events)))
    for name, size in (("x", WIDTH), ("y", HEIGHT), ("p", 2)):
        events[name] = rng.integers(0, size, len(events))
    events["x"][:2], events["y"][:2] = (WIDTH - 1, 0), (0, HEIGHT - 1)
    return events


@pytest.fixture
def write(tmp_path):
    def write(name, events, **options):
        WRITERS[name](tmp_path / name, events, **options)
        return tmp_path / name

    return write


@pytest.fixture
def read_all():
    return lambda path, **options: np.concatenate([np.empty(0, EVENT), *read(path, **options)])


@pytest.fixture
def saved(tmp_path):
    def saved(*columns, header="", delimiter=","):
        path = tmp_path / "poses.txt"
        np.savetxt(path, np.column_stack(columns), "%.15g", delimiter, header=header, comments="")
        return path

    return saved
