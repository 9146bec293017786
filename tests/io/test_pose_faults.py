import json

import numpy as np
import pytest

from spikeplace import SpikeplaceError, read_poses
from spikeplace.io.poses.faults import frame_changes


def drive(rate_hz=20, speed_m_s=0.3):
    """Times and positions of 80 s, with standstills at the start and from 40 to 50 s."""
    t = np.arange(80 * rate_hz) / rate_hz
    speed = speed_m_s * np.interp(t, [2, 3, 39, 40, 50, 51], [0, 1, 1, 0, 0, 1])
    yaw = np.cumsum(speed) / rate_hz / speed_m_s * 0.1
    return t, np.cumsum(speed[:, None] * np.column_stack([np.cos(yaw), np.sin(yaw)]), axis=0) / rate_hz


def read(t, xy):
    return read_poses({"t": t, "x": xy[:, 0], "y": xy[:, 1]})


def changes_s(poses):
    return [poses.t[jump.row] for jump in frame_changes(poses)]


@pytest.mark.parametrize("noise_m", [0, 0.005])
@pytest.mark.parametrize("at_s", [20, 45])
@pytest.mark.parametrize(
    ("rate_hz", "speed_m_s", "jump_m"), [(20, 0.3, 0.5), (100, 0.3, 0.5), (1, 0.3, 2), (10, 10, 10)]
)
def test_a_loop_closure_is_found(rate_hz, speed_m_s, jump_m, at_s, noise_m):
    t, xy = drive(rate_hz, speed_m_s)
    xy += 5 + np.random.default_rng(0).normal(0, noise_m, xy.shape)
    assert changes_s(read(t, xy)) == []
    xy[t >= at_s, 1] += jump_m
    assert changes_s(read(t, xy)) == [at_s]


@pytest.mark.parametrize(("at_s", "gap_s"), [(20, 0), (45, 0), (20, 15)])
def test_a_reset_is_found(at_s, gap_s):
    t, xy = drive()
    xy[t >= at_s] -= xy[t == at_s]
    kept = (t < at_s - gap_s) | (t >= at_s)
    assert changes_s(read(t[kept], xy[kept])) == [at_s]


@pytest.mark.parametrize("value", ["zeros", "stale", "elsewhere"])
@pytest.mark.parametrize(("begin_s", "end_s"), [(10, 13), (20, 30)])
def test_what_a_lost_tracker_wrote_is_left_out(value, begin_s, end_s):
    t, xy = drive()
    gone, written = (t > begin_s) & (t < end_s), xy + 1
    written[gone] = {"zeros": 0, "stale": written[t == begin_s], "elsewhere": written[gone] + 2}[value]
    poses = read(t, written)
    assert np.array_equal(poses.xy, xy[~gone] + 1)
    assert (poses.lost, changes_s(poses)) == (gone.sum(), [])


@pytest.mark.parametrize("value", [0, 0.01])
def test_a_tracker_may_start_late_and_stop_early(value):
    t, xy = drive()
    gone = (t < 5) | (t > 75)
    poses = read(t, np.where(gone[:, None], value, xy + 1))
    assert (poses.lost, changes_s(poses)) == (gone.sum(), [])


def test_single_rows_of_zeros():
    t, xy = drive()
    xy += 1
    xy[7::50] = 0
    assert read(t, xy).lost == 32


def test_odometry_starts_with_zeros_and_a_route_may_cross_the_origin():
    t, xy = drive()
    for path in (xy, xy - xy[300]):
        assert np.array_equal(read(t, path).xy, path)
        assert changes_s(read(t, path)) == []


@pytest.mark.parametrize("seed", range(4))
def test_jumps_within_a_sources_own_noise_are_ordinary(seed):
    rng = np.random.default_rng(seed)
    t, xy = drive(10)
    corrections = np.cumsum(rng.normal(0, 0.15, xy.shape) * (rng.random((len(t), 1)) < 0.03), axis=0)
    satellites = np.repeat(rng.normal(0, 1.5, (16, 2)), 50, axis=0)
    slow = np.repeat(xy[::20], 20, axis=0) - xy  # a fix every 2 s, written at 10 Hz
    for noise in (corrections, satellites, slow, rng.standard_t(4, xy.shape)):
        poses = read(t, xy + 9 + noise)
        assert changes_s(poses) == []
        assert poses.covers(t).mean() > 0.6


@pytest.mark.parametrize("name", ["brisbane-7x7", "video-office"])
def test_an_index_may_wrap(data, name):
    poses = read_poses(data / name / "query.csv")
    assert np.diff(poses.xy[:, 0]).min() < -60
    assert (poses.lost, changes_s(poses)) == (0, [])


def test_info_describes_faults_and_does_not_refuse(run, tmp_path):
    t, xy = drive()
    xy[t >= 60] += 2
    xy[200:220] = 0
    np.savetxt(tmp_path / "lap.csv", np.column_stack([t, xy]), delimiter=",", header="t,x,y")
    code, said = run("info", tmp_path / "lap.csv", "--json")
    assert not code
    assert json.loads(said).items() >= {"lost_poses": 20, "jumps_at_s": [60], "changes_frame": True}.items()


def test_two_runs_in_one_file_are_not_shuffled_together():
    t, xy = drive()
    with pytest.raises(SpikeplaceError, match=r"restarts after 39\.95 s"):
        read(np.where(t < 40, t, t - 39.98), xy)


def test_a_bad_first_row_is_not_taken_for_a_title(tmp_path):
    (tmp_path / "lap.tum").write_text("0 ca.1 2 0 0 0 0 1\n1 2 2 0 0 0 0 1\n2 3 2 0 0 0 0 1\n")
    with pytest.raises(SpikeplaceError, match="line 1"):
        read_poses(tmp_path / "lap.tum")
