import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import spikeplace
from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import EVENT
from spikeplace.core.poses import Poses
from spikeplace.io.lens import read_lens
from spikeplace.sim import Conditions, simulate

TINY = Conditions(laps=0.03, frames=True)


@pytest.fixture(scope="module")
def trip(tmp_path_factory):
    return simulate(tmp_path_factory.mktemp("trip"), TINY)


def at_rest(trip):
    events = np.load(trip.events)
    return events[events["t"] < 500_000]


def first_frame(trip):
    return np.asarray(Image.open(min(trip.frames.iterdir())))


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_events_poses_and_frames_share_one_clock(trip):
    events, poses = np.load(trip.events), np.genfromtxt(trip.poses, delimiter=",", names=True)
    assert events.dtype == EVENT
    assert (np.diff(events["t"]) >= 0).all()
    assert (events["x"].max(), events["y"].max(), set(events["p"])) == (345, 259, {0, 1})
    assert poses.dtype.names == ("t", "x", "y", "yaw")
    np.testing.assert_allclose(poses["t"], np.arange(len(poses)) / 100)
    assert events["t"][[0, -1]] / 1e6 == pytest.approx(poses["t"][[0, -1]], abs=1e-3)
    times_us = sorted(int(path.stem) for path in trip.frames.iterdir())
    assert times_us == list(range(50_000, round(poses["t"][-1] * 1e6) + 1, 100_000))
    assert first_frame(trip).shape == (260, 346)
    assert Conditions(**json.loads(trip.conditions.read_text())) == TINY


def test_event_rates_are_those_of_a_real_camera(trip):
    counts = np.bincount(np.load(trip.events)["t"] // 100_000)
    assert counts[:5] == pytest.approx(7000, rel=0.05)
    assert 20_000 < counts[12:23].mean() < 100_000


def test_a_trip_repeats_exactly_and_replaces_an_older_one(trip, tmp_path):
    simulate(tmp_path, replace(TINY, laps=0.01, seed=3))
    shares = []
    again = simulate(tmp_path, replace(TINY, frames=False), progress=shares.append)
    assert again.events.read_bytes() == trip.events.read_bytes()
    names = {"conditions.json", "events.npy", "lens.yaml", "odometry.csv", "poses.csv"}
    assert {path.name for path in tmp_path.iterdir()} == names
    assert shares == sorted(shares) and shares[-1] == 1


def test_dim_light_is_darker_and_noisier_with_the_same_hot_pixels(trip, tmp_path):
    dim = simulate(tmp_path, replace(TINY, laps=0.01, dim=True, seed=1))
    assert len(at_rest(dim)) > 1.5 * len(at_rest(trip))
    assert first_frame(dim).mean() < 0.5 * first_frame(trip).mean()
    hottest = [
        set(np.bincount(e["y"] * np.int64(346) + e["x"]).argsort()[-30:]) for e in map(at_rest, (trip, dim))
    ]
    assert len(hottest[0] & hottest[1]) >= 28


def test_another_camera_is_described_by_its_files_and_odometry_drifts_while_moving(tmp_path):
    route = Poses(np.array([0, 4, 6.0]), np.array([[1, 0], [1, 1], [1, 1.0]]), np.full(3, np.pi / 2))
    trip = simulate(tmp_path, Conditions(fov=65, sensor=(64, 48), wheel_error=0.1, drift_deg_s=1), route)
    lens = read_lens(trip.lens, spikeplace.read(trip.folder).sensor)
    assert (lens.sensor, lens.model, lens.fov_deg) == ((64, 48), "pinhole", pytest.approx(65))
    odometry = np.loadtxt(trip.odometry, delimiter=",", skiprows=1)
    assert odometry[0].tolist() == [0, 0, 0, 0]
    assert odometry[-1] == pytest.approx([6, 1.1, 1.1 * np.radians(2), np.radians(4)], abs=0.01)


def test_an_offset_camera_sees_what_a_centred_one_sees_from_there(tmp_path):
    def view(x, y, **mount):
        route = Poses(np.array([0, 0.1]), np.array([[x, y]] * 2), np.full(2, np.pi / 2))
        return first_frame(simulate(tmp_path, replace(TINY, sensor=(64, 48), **mount), route)).astype(int)

    offset = view(1.0, 0.0, forward_m=0.5, left_m=0.25)
    assert np.abs(offset - view(0.75, 0.5)).max() <= 1 < np.abs(offset - view(1.0, 0.0)).mean()


def test_a_route_elsewhere_keeps_its_coordinates(tmp_path):
    route = Poses(np.array([1e9, 1e9 + 0.5]), np.array([[5e5, 300.0], [5e5 + 0.2, 300.0]]))
    trip = simulate(tmp_path, route=route)
    poses = np.loadtxt(trip.poses, delimiter=",", skiprows=1)
    np.testing.assert_allclose(poses[[0, -1], :3], [[0, 5e5, 300], [0.5, 5e5 + 0.2, 300]], rtol=0, atol=1e-4)
    assert len(np.load(trip.events)) > 5 * 10_000


def test_conditions_may_be_numpy_numbers(tmp_path):
    conditions = Conditions(np.int64(1), laps=np.float32(0.02), fov=np.int64(65), sensor=(32, 32))
    assert Conditions(**json.loads(simulate(tmp_path, conditions).conditions.read_text())) == conditions


def test_an_interrupted_run_leaves_the_older_trip_whole(trip):
    def interrupt(share):
        raise KeyboardInterrupt

    before = contents(trip.folder)
    with pytest.raises(KeyboardInterrupt):
        simulate(trip.folder, replace(TINY, seed=1), progress=interrupt)
    assert contents(trip.folder) == before


def test_a_users_own_files_are_not_replaced(tmp_path):
    (tmp_path / "poses.csv").write_text("mine")
    with pytest.raises(SpikeplaceError, match="another folder"):
        simulate(tmp_path, TINY)
    with pytest.raises(SpikeplaceError, match="not a folder"):
        simulate(tmp_path / "poses.csv", TINY)
    assert (tmp_path / "poses.csv").read_text() == "mine"


@pytest.mark.parametrize(
    "bad",
    [
        {"world": -1},
        {"seed": 0.5},
        {"speed": 0},
        {"speed": None},
        {"speed": "2"},
        {"laps": np.nan},
        {"lens": "wide"},
        {"room": "attic"},
        {"fov": 5},
        {"fov": 150, "lens": "pinhole"},
        {"sensor": (8, 8)},
        {"sensor": (64, 640)},
        {"people": 1.5},
        {"turns": 0.5, "backing": 0.3},
    ],
)
def test_bad_conditions_are_named(bad, tmp_path):
    with pytest.raises(SpikeplaceError, match=next(iter(bad))):
        simulate(tmp_path, Conditions(**bad))
