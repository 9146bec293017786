import numpy as np
import pytest
from PIL import Image

from spikeplace.core.errors import SpikeplaceError
from spikeplace.io.events.recordings import read
from spikeplace.io.folders import listed


def save(folder, names, shape=(4, 6), dtype=np.uint8, step=1):
    folder.mkdir(exist_ok=True)
    for number, name in enumerate(names):
        Image.fromarray(np.full(shape, step * number, dtype)).save(folder / name)
    return folder


def summary(recording):
    return [(frame.start_us, frame.period_us, frame.pixels.max()) for frame in recording]


def test_counts_keep_their_natural_order_and_depth(tmp_path):
    save(tmp_path, ["f_2.png", "f_10.png", "f_100.PNG"], dtype=np.uint16, step=300)
    (tmp_path / "._f_2.png").write_text("left by a file manager")
    recording = read(tmp_path, frame_ms=50, default_frame_us=7)
    assert (recording.sensor, recording.frame_us) == ((6, 4), 50_000)
    assert summary(recording) == [(0, 50_000, 0), (50_000, 50_000, 300), (100_000, 50_000, 600)]


@pytest.mark.parametrize("order", "CF")
def test_counts_in_an_array(order, tmp_path):
    counts = np.arange(72).reshape(3, 4, 6).copy(order)
    np.save(tmp_path / "a.npy", counts)
    assert np.array_equal([frame.pixels for frame in read(tmp_path / "a.npy", default_frame_us=10)], counts)


def test_bad_frames_are_refused(tmp_path):
    save(tmp_path, ["0.png", "1.png"])
    with pytest.raises(SpikeplaceError, match="--frame-ms"):
        read(tmp_path)
    with pytest.raises(SpikeplaceError, match="--frame-ms 0"):
        read(tmp_path, frame_ms=0)
    with pytest.raises(SpikeplaceError, match="frame 2 is 5x5"):
        list(read(save(tmp_path, ["2.png"], (5, 5)), frame_ms=1))
    (tmp_path / "2.png").write_text("no picture")
    with pytest.raises(SpikeplaceError, match=r"2\.png: cannot be read"):
        list(read(tmp_path, frame_ms=1))
    np.save(tmp_path / "a.npy", np.full((2, 4, 4), np.nan))
    with pytest.raises(SpikeplaceError, match="negative or missing"):
        list(read(tmp_path / "a.npy", frame_ms=1))


def test_pictures_are_grey_and_centred_on_their_stamps(tmp_path):
    save(tmp_path, ["label_9_timestamp_90000.png", "label_3_timestamp_130000.png"], (4, 6, 3))
    recording = read(tmp_path, pictures=True)
    assert summary(recording) == [(70_000, 40_000, 0), (110_000, 40_000, 1)]
    assert next(iter(recording)).pixels.shape == (4, 6)
    assert np.array_equal(recording.labels(), [[0.09, 0.13], [9, 3]])


def test_serial_numbers_are_not_stamps(tmp_path):
    with pytest.raises(SpikeplaceError, match="--frame-ms"):
        read(save(tmp_path, ["0000.png", "0001.png"]), pictures=True)


def test_a_simulated_trip_is_its_events_or_its_pictures(tmp_path, events, read_all):
    np.save(tmp_path / "events.npy", events)
    assert np.array_equal(read_all(tmp_path), events)
    with pytest.raises(SpikeplaceError, match="no camera frames"):
        read(tmp_path, pictures=True)
    save(tmp_path / "frames", ["000050000.png", "000150000.png"], (260, 346))
    for source in (tmp_path, tmp_path / "events.npy", tmp_path / "frames"):
        recording = read(source, pictures=True)
        assert summary(recording) == [(0, 100_000, 0), (100_000, 100_000, 1)]
        assert np.array_equal(read_all(recording.events()), events)


def test_a_davis_gives_its_own_frames(data):
    frames = list(read(data / "event-files" / "davis346.aedat4", pictures=True))
    assert frames[0][:2] == (1633953690978904 - 20_000, 40_000)
    colour = read(data / "event-files" / "two-cameras.aedat4", pictures=True, camera="_L")
    assert {frame.pixels.shape for frame in [*frames, *colour]} == {(260, 346)}


@pytest.mark.parametrize(
    "stems", [("0.1", "0.15", "0.2", "1", "1.05"), ("a_2.9_x", "a_10.1_x"), ("2024.1.9", "2024.1.10")]
)
def test_names_that_are_seconds_keep_their_order(stems, tmp_path):
    for stem in stems:
        (tmp_path / f"{stem}.png").touch()
    assert tuple(file.stem for file in listed(tmp_path, (".png",))) == stems
