from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import EVENT, Frame, Recording, Sensor
from spikeplace.core.poses import Poses
from spikeplace.io.events.recordings import read
from spikeplace.io.poses import read_poses
from spikeplace.mapping.clock import clock_offset
from spikeplace.sim.conditions import Conditions
from spikeplace.sim.trip import simulate


def wandering(seconds, seed=0):
    return np.exp(10 * gaussian_filter1d(np.random.default_rng(seed).normal(size=100 * seconds), 30))


def trip(speeds, start_s=0.0):
    """A straight drive, with an event rate that follows its speed, at 100 Hz."""
    t = start_s + np.arange(len(speeds)) / 100
    counts = np.random.default_rng(1).poisson(5 + 20 * speeds)
    events = np.zeros(counts.sum(), EVENT)
    events["t"] = np.repeat(np.rint(t * 1e6) + 5000, counts)
    xy = np.stack([(np.cumsum(speeds) - speeds) / 100, 0 * t], axis=1)
    return Recording(Path("lap.npy"), Sensor(1, 1), lambda: iter(np.array_split(events, 100))), Poses(t, xy)


@pytest.mark.parametrize("dim", [False, True])
def test_simulated_trips(dim, tmp_path):
    simulated = simulate(tmp_path, Conditions(laps=0.3, seed=5, dim=dim, frames=True))
    poses = read_poses(simulated.poses)
    assert read(tmp_path).sensor_source == "the simulator's camera"
    assert clock_offset(read(tmp_path), poses) == 0
    assert clock_offset(read(tmp_path, pictures=True), poses.shifted(-2.345)) == pytest.approx(
        2.345, abs=0.05
    )


def test_the_broad_match_of_a_short_trip_is_not_taken_for_an_offset(tmp_path):
    poses = read_poses(simulate(tmp_path, Conditions(world=111, seed=112, laps=0.12, dim=True)).poses)
    assert clock_offset(read(tmp_path), poses) == clock_offset(read(tmp_path), replace(poses, yaw=None)) == 0
    assert clock_offset(read(tmp_path), poses.shifted(-0.6)) == pytest.approx(0.6, abs=0.15)


@pytest.mark.parametrize("start_s", [0, 1.7e9])
@pytest.mark.parametrize("offset_s", [0, 0.2, -3.217, 41, -1.5e9])
def test_the_offset_is_found_and_reported(start_s, offset_s, caplog):
    recording, poses = trip(wandering(90), start_s)
    found = clock_offset(recording, poses.shifted(-offset_s))
    assert found == (pytest.approx(offset_s, abs=0.03) if offset_s else 0)
    assert len(caplog.messages) == bool(offset_s)


def test_poses_without_a_clock_that_cover_a_part():
    recording, poses = trip(wandering(60), 900)
    part = Poses(poses.t[:3000] - 900, poses.xy[1234:4234], clocked=False)
    assert clock_offset(recording, part) == pytest.approx(912.34, abs=0.03)


def test_dated_clocks_that_agree_are_not_read_to_the_end():
    recording, poses = trip(wandering(300), 1.7e9)
    packets = recording.packets()
    assert clock_offset(replace(recording, packets=lambda: packets), poses) == 0
    assert len(list(packets)) > 50


@pytest.mark.parametrize(
    "speeds", [np.ones(3000), np.linspace(1, 2, 200), np.ones(2), np.tile(wandering(5), 10)]
)
def test_steady_short_and_repeating_routes_work_on_one_clock_only(speeds):
    recording, poses = trip(speeds)
    assert clock_offset(recording, poses) == clock_offset(recording, replace(poses, clocked=False)) == 0
    with pytest.raises(
        SpikeplaceError, match=r"lap\.npy runs from 0\.0.*from 1700000000\.000.*--clock-offset"
    ):
        clock_offset(recording, poses.shifted(1.7e9))


def test_near_clocks_are_never_taken_for_one_in_silence(caplog):
    recording, poses = trip(np.tile(wandering(5), 10))
    with pytest.raises(SpikeplaceError, match="fit about as well"):
        clock_offset(recording, poses.shifted(2))
    recording, poses = trip(np.ones(3000))
    assert clock_offset(recording, poses.shifted(2)) == 0
    assert "taken as one clock" in caplog.text


def test_another_trips_poses_are_refused():
    with pytest.raises(SpikeplaceError, match="cannot be lined up"):
        clock_offset(trip(wandering(60))[0], trip(wandering(60, seed=7), 1.7e9)[1])


def test_a_restarted_clock_is_refused():
    (late, poses), (early, _) = trip(wandering(3), 900), trip(wandering(3))
    with pytest.raises(SpikeplaceError, match="time restarts"):
        clock_offset(replace(late, packets=lambda: iter([*late, *early])), poses)


def test_count_frames_need_poses_that_cover_them():
    frames = [Frame(k * 10**6, 10**6, np.ones((1, 1))) for k in range(20)]
    recording = Recording(Path("frames"), Sensor(1, 1), lambda: iter(frames), 10**6)
    poses = Poses(np.arange(20) + 0.5, np.zeros((20, 2)))
    assert clock_offset(recording, poses) == 0
    with pytest.raises(SpikeplaceError, match="cannot be lined up"):
        clock_offset(recording, poses.shifted(100))
