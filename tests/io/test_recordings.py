import sqlite3
import sys
import tracemalloc
from contextlib import closing

import numpy as np
import pytest

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import EVENT, Sensor
from spikeplace.io.events.recordings import read
from spikeplace.runtime.binning.windows import windows

DAVIS = Sensor(346, 260)
CUTTABLE = [
    "a.npy",
    "a.txt",
    "a.aedat",
    "a.aedat4",
    "a.dat",
    "evt2.raw",
    "evt21.raw",
    "a.bag",
    "lz4.bag",
    "bz2.bag",
    "a.db3",
]


@pytest.mark.parametrize(
    ("name", "camera", "count", "on", "sensor"),
    [
        ("davis346.aedat4", None, 117_667, 72_363, "346x260"),
        ("davis346-short.aedat4", None, 6_676, 3_563, "346x260"),
        ("two-cameras.aedat4", 0, 50_000, 25_000, "346x260"),
        ("two-cameras.aedat4", "DAVIS346_R", 60_000, 30_000, "346x260"),
        ("davis240-v2.aedat", None, 162_771, 82_944, "240x180"),
        ("gen3-evt2.raw", None, 521_252, 185_861, "640x480"),
        ("gen41-evt3.raw", None, 219_596, 115_532, "1280x720"),
        ("ncars.dat", None, 4_407, 1_671, "54x61"),
        ("dvs.es", None, 473_225, 270_001, "320x240"),
        ("slider-depth.txt", None, 50_000, 21_147, "240x180"),
        ("ros1-evt3.bag", None, 343_474, 125_183, "640x480"),
        ("ros2-evt3", None, 343_474, 125_183, "640x480"),
    ],
)
def test_real_files(data, name, camera, count, on, sensor, caplog):
    recording = read(data / "event-files" / name, camera=camera)
    events = np.concatenate([window.data for window in windows(recording, 100_000)])
    assert (len(events), events["p"].sum(), str(recording.sensor)) == (count, on, sensor)
    assert all("inferred" in message for message in caplog.messages)


@pytest.mark.parametrize("name", ["gen3-evt2.raw", "ncars.dat"])
def test_our_decoders_agree_with_faery(data, name, read_all):
    import faery

    path = data / "event-files" / name
    if name.endswith("dat"):
        theirs = list(faery.dat.Decoder(path, (640, 480), None))
    else:
        theirs = [packet["events"] for packet in faery.evt.Decoder(path, (640, 480), None)]
    assert np.array_equal(read_all(path), np.concatenate([packet.view(EVENT) for packet in theirs]))


def test_libcaer_packets_join_up_in_time(data, read_all):
    events = read_all(data / "event-files" / "ros2-libcaer-cmp")
    assert np.ptp(events["t"]) == pytest.approx(1e6, rel=0.01)  # the bag's 100 packets of 10 ms
    assert 0 <= np.diff(events["t"]).min() <= np.diff(events["t"]).max() < 1000
    assert (events["x"].max(), events["y"].max()) == (345, 259)


def test_evt3_packets_are_on_the_bags_clock(data, read_all):
    assert read_all(data / "event-files" / "ros2-evt3")["t"][0] / 1e6 == pytest.approx(
        1675956550.319, abs=0.01
    )


def test_every_format_gives_back_its_events(any_format, events, write, read_all, caplog):
    path = write(any_format, events)
    assert np.array_equal(read_all(path, default_sensor=DAVIS), events)
    assert not caplog.messages


def test_evt21_vectors(tmp_path, read_all):
    words = [8 << 60 | 2 << 32, 1 << 60 | 5 << 54 | 64 << 43 | 7 << 32 | 0x80000005]
    (tmp_path / "a.raw").write_bytes(b"% evt 2.1\n% sensor_name GenX320\n" + np.array(words, "<u8").tobytes())
    assert read_all(tmp_path / "a.raw").tolist() == [(133, x, 7, 1) for x in (64, 66, 95)]


def test_evt2_time_wraps_at_34_bits(events, write, read_all):
    events["t"] += 2**34 - 2_200_000
    assert np.array_equal(read_all(write("evt2.raw", events)), events)


@pytest.mark.parametrize("name", ["a.npy", "a.txt", "a.aedat", "a.dat", "evt2.raw", "evt21.raw", "a.bag"])
@pytest.mark.parametrize("error_us", [-1_000_000, 3_600_000_000])
def test_a_stray_time_costs_one_event(name, error_us, events, write):
    events["t"][1500] += error_us
    kept = np.concatenate([window.data for window in windows(read(write(name, events)), 100_000)])
    assert np.array_equal(kept, np.delete(events, 1500))


@pytest.mark.parametrize("name", [*CUTTABLE, "evt3.raw", "a.es"])
@pytest.mark.parametrize("zeros", [0, 70_001])
def test_a_power_loss_leaves_the_good_part(name, zeros, events, write, read_all, caplog):
    path = write(name, events)
    content = path.read_bytes()
    size = len(content) * 3 // 4 // 512 * 512 - (0 if zeros else 7)
    path.write_bytes(content[:size] + bytes(zeros))
    found = read_all(path, sensor=DAVIS)
    assert len(found) > len(events) / 3
    assert np.array_equal(found, events[: len(found)])
    assert "good part" in caplog.text or (not zeros and name not in CUTTABLE)


@pytest.mark.parametrize("zeros", [0, 70_001])
def test_a_db3_that_is_cut_anywhere_gives_no_wrong_event(zeros, events, write, read_all):
    path = write("a.db3", events)
    content = path.read_bytes()
    for size in range(
        len(content) * 3 // 4 // 512 * 512, len(content) - 4096, 1536
    ):  # short of the last page
        path.write_bytes(content[:size] + bytes(zeros))
        found = read_all(path, sensor=DAVIS)
        assert len(found) > len(events) / 3 and np.array_equal(found, events[: len(found)]), size


def test_a_black_image_at_the_end_of_a_db3_costs_no_event(events, write, read_all):
    path = write("a.db3", events)
    with closing(sqlite3.connect(path, autocommit=True)) as database:
        topic = database.execute("SELECT * FROM topics").fetchone()
        database.execute(
            f"INSERT INTO topics VALUES (99, '/image', 'sensor_msgs/msg/Image'{', ?' * (len(topic) - 3)})",
            topic[3:],
        )
        # Row 0 is read first, and its data lies on the file's last pages.
        database.execute("INSERT INTO messages VALUES (0, 99, 0, zeroblob(90000))")
    assert path.read_bytes().endswith(bytes(4096))
    assert np.array_equal(read_all(path, sensor=DAVIS), events)


def test_zeros_after_a_whole_file_add_nothing(any_format, events, write, read_all):
    if any_format == "a.parquet":
        pytest.skip("its index must end the file")
    path = write(any_format, events)
    with (next(path.glob("*.db3")) if path.is_dir() else path).open("ab") as file:
        file.write(bytes(5000))
    assert np.array_equal(read_all(path, sensor=DAVIS), events)


@pytest.mark.parametrize("name", ["dsec.h5", "mvsec.hdf5"])
def test_rows_that_were_never_filled_are_no_events(name, events, write, read_all, caplog):
    events["t"] -= events["t"][0]
    assert np.array_equal(read_all(write(name, np.r_[events, np.zeros(70_000, EVENT)])), events)
    assert "70,000 events are all zeros" in caplog.text


@pytest.mark.parametrize("zeros", [0, 9000])
def test_a_cut_mcap_without_its_metadata(zeros, data, tmp_path, read_all, caplog):
    (source,) = (data / "event-files" / "ros2-libcaer-cmp").glob("*.mcap")
    (tmp_path / source.name).write_bytes(source.read_bytes()[:2_000_000] + bytes(zeros))
    found = read_all(tmp_path)
    assert len(found) > 200_000
    assert np.array_equal(found, read_all(source)[: len(found)])
    assert "good part" in caplog.text


def test_an_mcap_whose_index_asks_for_all_memory_is_walked(events, write, read_all):
    path = write("a.mcap", events)
    content = bytearray(path.read_bytes())
    summary = int.from_bytes(content[-28:-20], "little")
    content[summary + 1 : summary + 9] = (1 << 60).to_bytes(8, "little")
    path.write_bytes(content)
    assert np.array_equal(read_all(path), events)


def test_undecodable_frames_cost_no_events(data, tmp_path, read_all, caplog):
    content = bytearray((data / "event-files" / "davis346.aedat4").read_bytes())
    at, spoiled = 18 + int.from_bytes(content[14:18], "little"), 0
    while spoiled < 3:
        stream, size = np.frombuffer(content[at : at + 8], "<u4").tolist()
        if stream == 1:
            content[at + 8 : at + 8 + size] = b"?" * size
            spoiled += 1
        at += 8 + size
    (tmp_path / "a.aedat4").write_bytes(content)
    assert len(read_all(tmp_path / "a.aedat4")) == 117_667
    assert "skipped 3 packets" in caplog.text


def test_several_cameras_are_never_merged(data, events, write, read_all):
    with pytest.raises(SpikeplaceError, match=r"2 cameras: 0 \(DAVIS346_L\), 1 \(DAVIS346_R\).*--camera"):
        read(data / "event-files" / "two-cameras.aedat4")
    path = write("mvsec.hdf5", events, sides=("left", "right"))
    assert np.array_equal(read_all(path, camera="right"), events[1:])
    for camera in (None, "davis", "2"):
        with pytest.raises(SpikeplaceError, match="--camera"):
            read(path, camera=camera)


def test_where_the_size_comes_from(events, write, caplog):
    bare, sized, other = write("a.npy", events), write("a.dat", events), Sensor(640, 480)
    for recording, sensor, source in [
        (read(bare, sensor="400x300", default_sensor=other), (400, 300), "--sensor"),
        (read(bare, default_sensor=other), other, "the map"),
        (read(sized, default_sensor=other), DAVIS, "header"),
        (read(bare), DAVIS, "inferred from the events"),
    ]:
        assert (recording.sensor, recording.sensor_source) == (sensor, source)
    assert "inferred 346x260" in caplog.text
    with pytest.raises(SpikeplaceError, match="346x260, not 640x480"):
        read(sized, sensor=other)


def test_events_outside_the_sensor_name_both_sizes(data, read_all):
    with pytest.raises(SpikeplaceError, match=r"gen3-evt2\.raw: .*x = 635.*width is 346"):
        read_all(data / "event-files" / "gen3-evt2.raw", sensor="346x260")


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("t,x,y,p\n", "{t},{x},{y},{p}\n"),
        ("", "{x},{y},{p},{t}\r\n"),
        ("346 260\n", "{s:.6f} {x} {y} {sign}\n"),
        ('\ufeffLap 1\n\n"Polarity";"X";"Y";"Time (ms)"\n', "{on};{x};{y};{ms}\n"),
        ("time;x;y;p\nms;px;px;-\n", "{ms};{x};{y};{p}\n"),
        ("# timestamp [ns]\tx\ty\tpolarity\n", "{t}000\t{x}\t{y}\t{p}\n"),
    ],
)
def test_text_layouts(header, row, events, tmp_path, read_all, monkeypatch):
    monkeypatch.setattr("spikeplace.io.events.text.STEP_CHARACTERS", 10_000)
    rows = [
        row.format(t=t, x=x, y=y, p=p, s=t / 1e6, ms=str(t / 1e3).replace(".", ","), sign=2 * p - 1, on=p > 0)
        for t, x, y, p in events.tolist()
    ]
    (tmp_path / "a.csv").write_bytes((header + "".join(rows)).rstrip().encode())
    assert np.array_equal(read_all(tmp_path / "a.csv"), events)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no such file"),
        (b"", "is empty"),
        (bytes(5000), "is empty"),
        (bytes(range(256)), "no known format"),
        (b"t,x,y\n0,1,2\n", "not a table of events"),
        (b"t,x,y,p\n", "holds no events"),
        (b"t,x,y,p\n1,2,3,1\n2,3,four,1\n", "line 3 has 'four'"),
        (b"about 1,2,3,1\n2,3,4,1\n3,3,4,0\n", "line 1 has 'about 1'"),
        (b"t;x;y;p\n3.811;2;3;1\n", "seconds or grouped digits"),
        (b"1 2 3 0\n2 3 4 3\n", "polarity"),
        (b"#!AER-DAT3.1\r\n", "not version 2.0 or 4"),
        (b"#!AER-DAT4.0\r\n", "cannot be read"),
        (b"% evt 4.0\n\1\2", "EVT2.1"),
        (np.zeros((5, 3)), "structured array"),
        (np.array([{}]), "structured array"),
    ],
)
def test_wrong_files_get_one_line(content, message, tmp_path, read_all):
    path = tmp_path / "wrong.npy"
    if content is not None:
        path.write_bytes(content) if isinstance(content, bytes) else np.save(path, content)
    with pytest.raises(SpikeplaceError, match=rf"^\S*wrong\.npy: [^\n]*{message}[^\n]*$"):
        read_all(path)


@pytest.mark.parametrize("count", [0, 1])
def test_one_event_or_none(count, write, read_all):
    assert len(read_all(write("a.npy", np.zeros(count, EVENT)), sensor=DAVIS)) == count


def test_a_missing_extra_says_how_to_install_it(events, write, monkeypatch):
    path = write("dsec.h5", events)
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(SpikeplaceError, match=r"pip install .*\[formats\]"):
        read(path)


def test_streaming_holds_little_of_a_file(write):
    events = np.ones(4_000_000, EVENT)
    events["t"] = np.arange(len(events))
    recording = read(write("a.npy", events), sensor=DAVIS)
    next(windows(recording, 10_000))  # loads the kernels
    tracemalloc.start()
    count = sum(len(window.data) for window in windows(recording, 10_000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == len(events)
    assert peak < events.nbytes / 2


@pytest.mark.parametrize("conditions", ['{"light": "dim"}', "[1, 2]", "not JSON"])
def test_a_user_s_own_conditions_are_not_the_simulator_s(conditions, events, write, read_all):
    in_ns = events.copy()
    in_ns["t"] *= 1000
    path = write("a.npy", in_ns)
    path = path.rename(path.with_name("events.npy"))
    path.with_name("conditions.json").write_text(conditions)
    assert read(path, time_unit="ns", default_sensor=Sensor(640, 480)).sensor == (640, 480)
    assert np.array_equal(read_all(path, time_unit="ns"), events)
