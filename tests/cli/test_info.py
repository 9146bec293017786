import json

import numpy as np
import pytest
from PIL import Image

import spikeplace
from spikeplace.cli.info import info
from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import EVENT, Sensor
from spikeplace.core.lens import Lens
from spikeplace.io.lens import write_lens


@pytest.fixture
def figures(capsys):
    def figures(path, **options):
        info(path, as_json=True, **options)
        return json.loads(capsys.readouterr().out)

    return figures


@pytest.fixture
def faulty(tmp_path):
    """Two seconds of events around 20 s of silence, with one hot pixel and one stray time."""
    rng = np.random.default_rng(0)
    events = np.zeros(20_000, EVENT)
    events["t"] = np.r_[0:1_000_000:100, 21_000_000:22_000_000:100]
    events["x"], events["y"] = rng.integers(64, size=(2, len(events)))
    events["x"][::10] = events["y"][::10] = events["p"][::4] = 1
    events["t"][5001] = 3_600_000_000
    np.save(tmp_path / "lap.npy", events)
    return tmp_path / "lap.npy"


def test_a_recordings_health(faulty, figures):
    expected = {"events": 20_000, "on_events": 5000, "width": 64, "height": 64, "duration_s": 21.9999}
    expected |= {
        "gaps": 1,
        "longest_gap_s": 20,
        "stray_events": 1,
        "hot_pixels": 1,
        "peak_events_per_s": 10_000,
    }
    found = figures(faulty)
    assert {name: found[name] for name in expected} == expected
    assert "inferred" in found["size_source"]


def test_poses_that_fit_and_poses_that_do_not(faulty, figures, tmp_path, capsys):
    poses = tmp_path / "poses.csv"
    poses.write_text("t,x,y\n" + "".join(f"{t},{t},0\n" for t in range(12)))
    assert figures(poses).items() >= {"poses": 12, "duration_s": 11, "path_length_m": 11, "gaps": 0}.items()
    assert figures(faulty, poses=poses).items() >= {"clock_offset_s": 0, "share_with_poses": 0.5}.items()
    poses.write_text("t,x,y\n900,0,0\n901,1,1\n")
    with pytest.raises(SpikeplaceError, match="cannot be lined up"):
        info(faulty, poses=poses, picture=tmp_path / "lap.png")
    assert "20,000" in capsys.readouterr().out
    assert np.asarray(Image.open(tmp_path / "lap.png")).std() > 0


@pytest.mark.parametrize("count", [0, 1])
def test_one_event_or_none(count, figures, tmp_path):
    np.save(tmp_path / "a.npy", np.ones(count, EVENT))
    found = figures(tmp_path / "a.npy", sensor="8x8", picture=tmp_path / "a.png")
    assert (found["events"], found["duration_s"]) == (count, 0)


def test_every_real_pose_file_is_told_from_events(data, figures):
    assert all(figures(path)["path_length_m"] > 0 for path in (data / "pose-files").iterdir())


def test_count_frames_and_their_map(data, figures, tmp_path):
    frames, poses = (data / "lens-indoor" / name for name in ("reference", "reference.csv"))
    found = figures(frames, frame_ms=1000, poses=poses)
    assert found.items() >= {"frames": 100, "duration_s": 100, "on_events": None, "clock_offset_s": 0}.items()
    site = spikeplace.train(frames, poses, preset="counts", frame_ms=1000)
    site.save(tmp_path / "a.map")
    expected = {"preset": "counts", "encoder_parameters": 0, "places": len(site.places.t)}
    assert figures(tmp_path / "a.map", picture=tmp_path / "a.svg").items() >= expected.items()


def test_a_container_without_events_says_what_it_holds(run, tmp_path):
    np.savez(tmp_path / "a.npz", picture=np.ones((9, 9)))
    assert "holds picture" in run("info", tmp_path / "a.npz")[0]


def test_a_lens_is_checked_against_the_recording(run, tmp_path):
    np.save(tmp_path / "a.npy", np.ones((2, 8, 8)))
    command = ("info", tmp_path / "a.npy", "--frame-ms", 100, "--json", "--lens", tmp_path / "lens.yaml")
    write_lens(tmp_path / "lens.yaml", Lens(Sensor(8, 8), 4, 4, 3.5, 3.5))
    assert json.loads(run(*command)[1])["lens_fov_deg"] == pytest.approx(90, abs=0.01)
    write_lens(tmp_path / "lens.yaml", Lens(Sensor(9, 8), 4, 4, 3.5, 3.5))
    assert "is for 9x8, but the sensor is 8x8" in run(*command)[0]
