"""Tables of events as public tools lay them out, and the units of their times."""

import gzip
import json
import zipfile

import numpy as np
import pytest

import spikeplace
from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import EVENT
from spikeplace.io.events.recordings import read

EPOCH_US = 1_700_000_000_000_000
IN_UNIT = {"s": lambda t: t / 1e6, "ms": lambda t: t / 1e3, "us": lambda t: t, "ns": lambda t: t * 1000}


def named(events, names="t x y p", unit="us"):
    columns = [IN_UNIT[unit](events["t"]), events["x"], events["y"], events["p"]]
    return dict(zip(names.split(), columns, strict=True))


def rows(events, order="txyp", unit="us"):
    return np.stack([named(events, unit=unit)[role] for role in order], axis=1)


def hdf5(path, arrays, notes=()):
    import h5py

    with h5py.File(path, "w") as file:
        file.update(arrays)
        for owner, key, value in notes:
            file[owner].attrs[key] = value


def parquet(path, columns):
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.table(columns), path, row_group_size=700)


def npz(path, arrays):
    with path.open("wb") as file:
        np.savez_compressed(file, **arrays)


def npy(path, columns):
    with path.open("wb") as file:
        np.save(file, np.rec.fromarrays(columns.values(), names=list(columns)))


def csv(path, columns):
    lines = [columns, *zip(*(column.tolist() for column in columns.values()), strict=True)]
    path.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))


@pytest.mark.parametrize(
    ("name", "options", "count", "on"),
    [
        ("evt3-wraploss1.raw", {}, 3439, None),
        ("evt3-gap12.bag", {}, 2448, None),
        ("evt3-gap20.bag", {}, 1714, None),
        ("evt3-joined.raw", {}, 3445, 1745),
        ("esim-ns.txt", {"time_unit": "ns"}, 3445, 1745),
        ("t-ns.h5", {"time_unit": "ns"}, 3445, 1745),
        ("vid2e.npz", {"time_unit": "ns"}, 3445, 1745),
        ("ms.txt", {"time_unit": "ms"}, 3445, 1745),
        ("metavision-geometry.csv", {}, 3445, 1745),
        ("v2e.h5", {}, 3445, 1745),
        ("v2e.aedat", {"sensor": "346x260"}, 3445, 1745),
        ("v2e-labelled.txt", {}, 3445, 1745),
        ("metavision.hdf5", {}, 3445, 1745),
        ("ts-xs-ys-ps.h5", {}, 3445, 1745),
        ("dv.npy", {}, 3445, 1745),
        ("e2vid.zip", {}, 3445, 1745),
    ],
)
def test_field_files(name, options, count, on, data, run, read_all):
    path = data / "field-files" / name
    flags = [part for key, value in options.items() for part in (f"--{key.replace('_', '-')}", value)]
    figures = json.loads(run("info", path, "--json", *flags)[1])
    assert (figures["events"], figures["width"], figures["height"]) == (count, 346, 260)
    assert figures["duration_s"] == pytest.approx(39.990, abs=1e-4)
    assert figures["clock_restarts"] == figures["late_events"] == figures["stray_events"] == 0
    assert figures["size_source"] == "header" or name not in ("metavision-geometry.csv", "e2vid.zip")
    if on:
        found, same = read_all(path, **options), read_all(path.with_name("dv.npy"))
        assert figures["on_events"] == on and np.array_equal(found[["x", "y", "p"]], same[["x", "y", "p"]])
        assert np.ptp(found["t"] - same["t"]) == 0
    if options:
        with pytest.raises(SpikeplaceError, match=flags[0]):
            read(path)


def test_float_seconds_in_a_real_file(data, read_all):
    events = read_all(data / "field-files" / "real-seconds.hdf5")
    assert (len(events), events["t"][:3].tolist()) == (17, [0, 780, 1706])


@pytest.mark.parametrize("save", [hdf5, parquet, npz, npy, csv])
@pytest.mark.parametrize(
    ("names", "unit", "start_us"),
    [
        ("t x y p", "ns", EPOCH_US),  # Event-LAB
        ("timestamps x_coordinates y_coordinates polarities", "ns", EPOCH_US),  # NSAVP
        ("ts xs ys ps", "s", 0),
        ("Timestamp X Y Polarity", "us", EPOCH_US),
        ("time_ms x y pol", "ms", 0),
    ],
)
def test_every_container_knows_every_name(save, names, unit, start_us, events, tmp_path, read_all):
    events["t"] += start_us
    save(tmp_path / "a", named(events, names, unit))
    assert np.array_equal(read_all(tmp_path / "a"), events)


@pytest.mark.parametrize("order", ["txyp", "xytp", "xypt", "tpxy"])
@pytest.mark.parametrize("unit", ["s", "us"])
def test_plain_arrays(order, unit, events, tmp_path, read_all):
    table = rows(events, order, unit)
    for array in (table, np.asfortranarray(table), table.T, np.ascontiguousarray(table.T)):
        np.save(tmp_path / "a.npy", array)
        npz(tmp_path / "a.npz", {"arr_0": array})
        hdf5(tmp_path / "a.h5", {"events": array, "boxes": np.ones((9, 4))})
        for source in (array, *tmp_path.iterdir()):
            assert np.array_equal(read_all(source), events)


def test_a_fifth_column_numbers_or_flags_the_rows(events, read_all):
    assert np.array_equal(read_all(np.c_[np.arange(len(events)), rows(events, "xypt")]), events)
    assert np.array_equal(read_all(np.c_[rows(events), events["x"] % 2]), events)


def test_the_notes_of_a_file_give_its_unit_and_size(events, tmp_path):
    columns = named(events, "timestamps x_coordinates y_coordinates polarities", "ns")
    notes = [("left", "width", 640), ("left", "height", 480), ("left/timestamps", "units", b"nanoseconds")]
    hdf5(tmp_path / "nsavp", {f"left/{name}": column for name, column in columns.items()}, notes)
    hdf5(tmp_path / "metavision", {"CD/events": events}, [("/", "geometry", "640x480")])
    npz(tmp_path / "npz", columns | {"width": 640, "height": 480, "time_unit": "ns"})
    for path in tmp_path.iterdir():
        recording = read(path, time_unit="ms")
        assert recording.sensor == (640, 480) and np.array_equal(np.concatenate(list(recording)), events)


def test_a_missing_codec_says_how_to_convert(tmp_path):
    import h5py

    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        file.create_dataset("CD/events", (9,), EVENT, compression=0x8ECF, allow_unknown_filter=True)
    with pytest.raises(SpikeplaceError, match=r"ECF codec: convert it with `metavision_file_to_dat"):
        read(tmp_path / "a.hdf5")


def test_compressed_text_and_numbered_parts(events, write, tmp_path, read_all):
    text = write("a.txt", events).read_bytes()
    (tmp_path / "a.gz").write_bytes(gzip.compress(text))
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("lap/calib.txt", "__MACOSX/lap/._events.txt", "lap/events.txt"):
            archive.writestr(name, text if name == "lap/events.txt" else b"1 2 3 4")
    for number, part in enumerate(np.array_split(events, 12)):
        npz(tmp_path / f"{number}.npz", named(part))
    for path in (tmp_path / "a.gz", tmp_path / "a.zip", tmp_path):
        assert np.array_equal(read_all(path), events)


def test_v2e_writes_vga_in_another_layout(events, tmp_path, read_all):
    t, x, y, p = rows(events).T
    pairs = np.stack([(639 - x) << 1 | (479 - y) << 11 | p, t], axis=1).astype(">u4")
    (tmp_path / "a.aedat").write_bytes(b"#!AER-DAT2.0\r\n# by AEDat2Output in v2e\r\n" + pairs.tobytes())
    assert np.array_equal(read_all(tmp_path / "a.aedat", sensor="640x480"), events)


@pytest.fixture(scope="module")
def dense():
    """Three seconds at the rate of a moving DAVIS."""
    rng, events = np.random.default_rng(0), np.zeros(600_000, EVENT)
    events["t"] = np.sort(rng.integers(3_000_000, size=len(events)))
    for name, size in (("x", 346), ("y", 260), ("p", 2)):
        events[name] = rng.integers(size, size=len(events))
    return events


@pytest.mark.parametrize(
    ("unit", "convert"),
    [
        ("ns", lambda t: t * 1000),
        ("ns", lambda t: t * 1000 + t % 499),  # from a simulator
        ("ns", lambda t: t * 1000 + 1500 * 10**9),
        ("ms", lambda t: t / 1000),
        ("ms", lambda t: t // 1000),
        ("ms", lambda t: (t + EPOCH_US) // 1000),
        ("us", lambda t: t + 0.25),
    ],
)
def test_a_unit_that_is_left_open_is_never_guessed_wrong(unit, convert, dense, read_all):
    columns = named(dense) | {"t": convert(dense["t"])}
    with pytest.raises(SpikeplaceError, match="--time-unit"):
        read(columns)
    assert np.ptp(read_all(columns, time_unit=unit)["t"] - dense["t"]) < 1000


@pytest.mark.parametrize("unit", ["s", "us"])
def test_ordinary_recordings_need_no_option(unit, dense, read_all):
    coarse, parked, silent = dense.copy(), dense.copy(), dense[::100].copy()
    coarse["t"] -= coarse["t"] % 1000
    parked["t"][:400_000] *= 200
    parked["t"][400_000:] += parked["t"][399_999]
    silent["t"][3000:] += 3600 * 10**6
    for events in (coarse, parked, silent):
        assert np.array_equal(read_all(named(events, unit=unit)), events)


def test_whole_milliseconds_at_any_rate(dense, caplog):
    with pytest.raises(SpikeplaceError, match="--time-unit"):
        read(named(dense) | {"t": dense["t"] // 10_000})
    list(read(named(dense[::9]) | {"t": dense["t"][::9] // 100}))  # so sparse that it may be a short clip
    assert "lasts only 30 ms; if t is not in us, give --time-unit" in caplog.text


def test_whole_milliseconds_from_a_robot_that_begins_parked(dense, read_all):
    noise = dense[::10].copy()  # 5,000 events a second, and then 200,000
    noise["t"] = noise["t"] * 4 - 12_000_000
    events = np.r_[noise, dense]
    columns = named(events) | {"t": (events["t"] + 12_000_000) // 1000}
    with pytest.raises(SpikeplaceError, match=r"^dict: .*--time-unit.*likely ms"):
        read_all(columns)
    assert np.array_equal(read_all(named(events)), events)


@pytest.mark.parametrize("name", ["slider-depth.txt", "davis346.aedat4", "davis240-v2.aedat"])
def test_a_short_clip_in_nanoseconds_is_told_by_its_edges(name, data, read_all):
    events = read_all(data / "event-files" / name)
    events = events[events["t"] < events["t"][0] + 200_000]
    events["t"] -= events["t"][0]
    assert np.array_equal(read_all(named(events)), events)
    with pytest.raises(SpikeplaceError, match=r"--time-unit.*likely ns"):
        read(named(events) | {"t": events["t"] * 999})


@pytest.mark.parametrize("side", [32, 260])
def test_a_parked_cameras_noise_is_not_taken_for_nanoseconds(side, dense, read_all):
    noise = dense[::30].copy()
    noise["t"] *= 250
    noise["x"], noise["y"] = 345 - noise["x"] % side, 259 - noise["y"] % side
    assert np.array_equal(read_all(named(noise)), noise)


def test_times_too_coarse_to_use_are_refused(events, read_all):
    events["t"] += EPOCH_US
    for unit in (None, "s"):
        with pytest.raises(SpikeplaceError, match="too coarse"):
            read_all(rows(events, unit="s").astype(np.float32), time_unit=unit)


def test_events_and_frames_in_memory(events, read_all):
    import pyarrow

    dated = named(events) | {"t": events["t"].astype("M8[us]").astype("M8[ns]")}
    for source in (events, named(events), dated, pyarrow.table(dated)):
        assert np.array_equal(read_all(source), events)
    assert [frame.start_us for frame in read(np.ones((2, 8, 8)), frame_ms=1)] == [0, 1000]


def test_an_array_serves_as_a_trip(clip):
    sites = (spikeplace.train(source, preset="counts") for source in (clip, np.load(clip)))
    assert np.array_equal(*(site.places.t for site in sites))


@pytest.mark.parametrize("source", [None, 3, [1, 2], np.zeros(5), np.ones((9, 3)), {"t": [1]}, np.array(2)])
def test_a_wrong_type_gets_one_line(source):
    with pytest.raises(SpikeplaceError, match=r"not a recording; give|save events as"):
        spikeplace.read(source)


@pytest.mark.parametrize("option", [{"time_unit": "min"}, {"sensor": 346}, {"frame_ms": "fast"}])
def test_a_wrong_option_gets_one_line(option, events):
    with pytest.raises(SpikeplaceError, match=r"is not (known|a)"):
        read(events, **option)


def test_times_that_would_be_misread_are_refused(tmp_path):
    t, zeros = np.linspace(0, 0.5, 100), np.zeros(100, int)
    hdf5(tmp_path / "offset.h5", {"t": t, "x": zeros, "y": zeros, "p": zeros, "t_offset": 1.6e9})
    with pytest.raises(SpikeplaceError, match="not whole microseconds"):
        read(tmp_path / "offset.h5")
    (tmp_path / "split.csv").write_text("x,y,ts_sec,ts_nsec,polarity\n1,2,17,5000,1\n3,4,17,9000,0\n")
    split = dict.fromkeys(("x", "y", "stamp.sec", "stamp.nanosec", "polarity"), zeros)
    for source in (tmp_path / "split.csv", split, np.rec.fromarrays(split.values(), names=list(split))):
        with pytest.raises(SpikeplaceError, match="two columns"):
            read(source)


def test_rows_of_any_name_beside_their_size(tmp_path):
    npz(tmp_path / "rows.npz", {"data": np.array([[10, 5, 6, 1], [20, 3, 2, 0]]), "width": 64, "height": 48})
    recording = read(tmp_path / "rows.npz")
    assert recording.sensor == (64, 48)
    assert np.concatenate(list(recording)).tolist() == [(10, 5, 6, 1), (20, 3, 2, 0)]
