from fractions import Fraction

import av
import numpy as np
import pytest

import spikeplace
from spikeplace.core.errors import SpikeplaceError
from spikeplace.sim import convert_video

MS = Fraction(1, 1000)


def film(path, pictures, times_ms, rotation=0):
    height, width = pictures[0].shape
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", options={"qp": "0"}, width=width, height=height, time_base=MS)
        if rotation:
            stream.set_display_rotation(rotation)
        for picture, time_ms in zip(pictures, times_ms, strict=True):
            frame = av.VideoFrame.from_ndarray(picture.astype(np.uint8), "gray")
            frame.pts, frame.time_base = time_ms, MS
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def lamp_lights_up(height=48, width=64):
    """Four frames. In the third, the top left corner turns bright."""
    pictures = np.full((4, height, width), 30)
    pictures[2:, : height // 4, : width // 4] = 230
    return pictures


def on_events(trip):
    """Those of pixels that fired several times, which noise seldom does."""
    events = np.load(trip.events)
    events = events[events["p"] == 1]
    pixel = events["y"].astype(int) * 1000 + events["x"]
    return events[np.isin(np.bincount(pixel)[pixel], range(5, 12))]


def test_events_spread_between_the_frames_own_times(tmp_path):
    video = film(tmp_path / "a.mp4", lamp_lights_up(), [2000, 2100, 2400, 2450])
    trip = convert_video(video, tmp_path / "trip")
    events = on_events(trip)
    assert np.percentile(events["t"], [5, 50, 95]) / 1000 == pytest.approx([130, 255, 380], abs=25)
    assert np.percentile(events["x"], 98) < 16 and np.percentile(events["y"], 98) < 12
    assert np.load(trip.events)["t"].max() == pytest.approx(450_000, abs=3000)
    assert spikeplace.read(trip.folder).sensor == (64, 48)


def test_a_large_video_from_an_upright_phone_is_turned_and_scaled(tmp_path):
    video = film(tmp_path / "a.mp4", lamp_lights_up(360, 640), [0, 30, 60, 90], rotation=-90)
    trip = convert_video(video, tmp_path / "trip")
    assert spikeplace.read(trip.folder).sensor == (195, 346)
    events = on_events(trip)
    assert [np.median(events["x"]), np.median(events["y"])] == pytest.approx([195 * 7 / 8, 346 / 8], abs=3)
    assert spikeplace.read(convert_video(video, tmp_path / "trip", "128x96").folder).sensor == (128, 96)


def test_a_change_of_exposure_fires_no_more_than_noise(tmp_path):
    scene = np.random.default_rng(0).integers(60, 120, (48, 64))
    steady, brightened = (
        len(
            np.load(convert_video(film(tmp_path / "a.mp4", [scene, scene * gain], [0, 200]), tmp_path).events)
        )
        for gain in (1, 1.6)
    )
    assert brightened < 1.1 * steady


def test_what_is_no_video_is_named_and_an_older_trip_stays(tmp_path):
    video = film(tmp_path / "a.mp4", lamp_lights_up(), [0, 30, 60, 90])
    trip = convert_video(video, tmp_path / "trip")
    before = trip.events.read_bytes()
    (tmp_path / "cut.mp4").write_bytes(video.read_bytes()[:600])
    film(tmp_path / "still.mp4", lamp_lights_up()[:1], [0])
    film(tmp_path / "long.mkv", lamp_lights_up(), [0, 30, 60, 4_000_000])
    for name, cause in (("cut.mp4", "cannot"), ("still.mp4", "two"), ("long.mkv", "over"), ("no", "file")):
        with pytest.raises(SpikeplaceError, match=f"{name}: .*{cause}"):
            convert_video(tmp_path / name, trip.folder)
    with pytest.raises(SpikeplaceError, match="seed is -1"):
        convert_video(video, trip.folder, seed=-1)
    assert trip.events.read_bytes() == before


def test_clips_that_were_joined_with_their_own_times_are_refused_and_not_cut_short(tmp_path):
    clip = film(tmp_path / "a.ts", lamp_lights_up(), [0, 500, 1000, 1500])
    clip.write_bytes(2 * clip.read_bytes())
    with pytest.raises(SpikeplaceError, match=r"a\.ts: its time jumps back after 1\.5 s"):
        convert_video(clip, tmp_path / "trip")


def test_real_footage_fires_at_the_simulated_cameras_rate(data, tmp_path):
    events = np.load(convert_video(data / "video-office" / "reference.mp4", tmp_path).events, mmap_mode="r")
    assert events["t"][-1] == pytest.approx(64.1e6, abs=1e4)
    assert 0.4 < len(events) / 641 / (160 * 120) < 0.8
