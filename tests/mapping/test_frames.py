"""Poses that would make a wrong map: mirrored, with a jump, or in another frame than their room."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import spikeplace
from spikeplace import SpikeplaceError
from spikeplace.core.events import Frame, Recording, Sensor
from spikeplace.mapping.inputs import open_poses


@pytest.fixture(scope="module")
def recording(trips):
    return spikeplace.read(trips["second"].events)


def moved(poses, move):
    places = move(poses.xy @ [1, 1j])
    return replace(poses, xy=np.column_stack([places.real, places.imag]))


@pytest.mark.parametrize("up", ["z", "-z", "y", "-y"])
def test_the_events_tell_up_from_down(recording, truth, up):
    (x, y), flat = truth.xy.T, 0 * truth.t
    axes = {"z": (x, y, flat), "-z": (y, x, flat), "y": (x, flat, -y), "-y": (x, flat, y)}[up]
    poses = open_poses(dict(zip("txyz", (truth.t, *axes), strict=True)), recording, clock_offset=0)
    assert (poses.up, poses.up_source) == (up, "events")
    assert poses.xy == pytest.approx(truth.xy)


def test_a_heading_is_turned_over_with_the_positions_unless_up_is_given(recording, truth):
    (x, y), yaw = truth.xy.T, np.pi / 2 - truth.yaw
    table = {"t": truth.t, "x": y, "y": x, "z": 0 * x, "yaw": yaw}
    assert np.cos(open_poses(table, recording, clock_offset=0).yaw - truth.yaw) == pytest.approx(1)
    assert open_poses(table, recording, clock_offset=0, up="z").yaw == pytest.approx(yaw)


def test_plain_x_and_y_are_kept_with_a_warning_if_mirrored(recording, truth, caplog):
    table = {"t": truth.t, "x": truth.xy[:, 0], "y": -truth.xy[:, 1]}
    assert open_poses(table, recording, clock_offset=0).xy[:, 1] == pytest.approx(table["y"])
    assert "--up -z" in caplog.text


def test_a_guess_at_up_is_refused(clip, truth):
    table = {"t": truth.t, "x": truth.xy[:, 0], "y": 0 * truth.t, "z": truth.xy[:, 1]}
    with pytest.raises(SpikeplaceError, match="--up y or --up -y"):
        open_poses(table, spikeplace.read(clip), clock_offset=0)


def test_a_change_of_frame_is_refused_with_its_time_unless_it_does_no_harm(site, recording, clip, truth):
    jumped = moved(truth, lambda places: places + 2.1 * (truth.t >= 12))
    with pytest.raises(SpikeplaceError, match=r"jumps by 2\.1\d m at 12\.00 s"):
        site.map(recording, jumped)
    assert len(open_poses(jumped, spikeplace.read(clip), clock_offset=0).t) == len(truth.t)
    assert open_poses(jumped.shifted(-3), recording, odometry=True).t[0] == pytest.approx(0, abs=0.05)


def test_zeros_are_not_mapped(site, recording, truth):
    zeroed = moved(truth, lambda places: np.where(abs(truth.t - 8) < 1, 0, places + 5))
    places = site.map(recording, np.column_stack([truth.t, zeroed.xy]), clock_offset=0).places
    assert places.xy == pytest.approx(truth.xy_at(places.t) + np.array([5, 0]))


def test_kitti_needs_its_rate_to_be_mapped(data, recording):
    with pytest.raises(SpikeplaceError, match="--pose-rate"):
        open_poses(data / "field-files" / "real-kitti.txt", recording, clock_offset=0)


@pytest.mark.parametrize("move", [lambda p: p + 0.7, lambda p: 1j * (p - p[0]), np.conj])
def test_a_trip_in_another_frame_is_not_appended(site, recording, truth, move):
    with pytest.raises(SpikeplaceError, match=r"poses\.csv: is in another frame than the map.*--room"):
        site.map(recording, moved(truth, move), append=True, clock_offset=0)


def test_ordinary_trips_are_appended(site, recording, truth, trips):
    far = moved(truth, lambda places: places + 50)
    elsewhere = trips["elsewhere"].events, trips["elsewhere"].poses
    for trip, room in (((recording, truth), None), ((recording, far), "annex"), (elsewhere, None)):
        assert len(site.map(*trip, append=True, room=room, clock_offset=0).trips) == 2


def test_trips_that_are_given_together_share_a_frame(site, recording, truth, trips):
    both = [trips["first"].events, recording], [trips["first"].poses, moved(truth, lambda p: p + 5)]
    for make in (site.map, spikeplace.train):
        with pytest.raises(SpikeplaceError, match=r"is in another frame than .*events\.npy"):
            make(*both, clock_offset=0)


def test_seconds_and_metres_never_share_a_map(site, recording, truth):
    with pytest.raises(SpikeplaceError, match="metres and seconds"):
        site.map([recording, recording], [truth, None], room=["a", "b"], clock_offset=0)


def test_two_frame_periods_never_share_a_map():
    pixels = np.random.default_rng(0).poisson(3, (30, 7, 7)).astype(float)

    def frames(period_us):
        listed = [Frame(n * period_us, period_us, counts) for n, counts in enumerate(pixels)]
        return Recording(Path("frames"), Sensor(7, 7), lambda: iter(listed), period_us)

    with pytest.raises(SpikeplaceError, match=r"100 ms.*1000 ms"):
        spikeplace.train([frames(10**6), frames(10**5)], preset="counts")
    with pytest.raises(SpikeplaceError, match=r"100 ms.*1000 ms"):
        spikeplace.train(frames(10**6), preset="counts").map(frames(10**5), append=True, room="annex")
