"""Finding the lens, the mount and the landmarks, on simulated trips."""

import re
from dataclasses import replace

import numpy as np
import pytest

import spikeplace
from spikeplace.core.events import Sensor
from spikeplace.core.poses import Poses, wrapped
from spikeplace.sim import Conditions, simulate

TILTED = {"fov": 65, "sensor": (320, 240), "tilt_deg": 8, "forward_m": 0.096, "left_m": 0.072}


def mapped(trip, poses=None, **options):
    return spikeplace.train(trip.events, poses or trip.poses, preset="counts", clock_offset=0, **options)


def test_the_fisheye_is_found_and_two_laps_take_the_room_of_one(site, trips):
    geometry, lap_m = site.geometry, spikeplace.read_poses(trips["first"].poses).path_length_m / 2
    assert geometry.lens.fov_deg == pytest.approx(146.7, abs=1.5)
    assert np.hypot(geometry.mount.forward_m, geometry.mount.left_m) < 0.02
    assert geometry.keyframes.nbytes < 40_000 * lap_m


def test_a_narrow_tilted_camera_off_centre_is_found(tmp_path):
    site = mapped(simulate(tmp_path / "first", Conditions(world=7, room="eight", laps=1, **TILTED)))
    lens, mount = site.geometry.lens, site.geometry.mount
    assert lens.sensor == Sensor(320, 240)
    assert lens.fov_deg == pytest.approx(65, abs=1.5)
    assert np.degrees(mount.pitch) == pytest.approx(8, abs=1.5)
    trip = simulate(tmp_path / "second", Conditions(world=7, seed=1, room="eight", laps=0.3, **TILTED))
    fixes = [fix for fix in site.localize(trip.events) if fix.status == "known"]
    turns = [fix.yaw for fix in fixes] - spikeplace.read_poses(trip.poses).yaw_at(
        np.array([f.t for f in fixes])
    )
    assert np.degrees(np.median(np.abs(wrapped(turns)))) < 0.2
    assert (mount.forward_m, mount.left_m) == pytest.approx((0.096, 0.072), abs=0.03)


def test_poses_on_a_late_clock_and_of_a_turned_body_give_fixes_of_that_body(trips):
    given, truth = (spikeplace.read_poses(trips[name].poses) for name in ("first", "second"))
    site = mapped(trips["first"], replace(given, t=given.t + 0.04, yaw=wrapped(given.yaw + 0.5)))
    fixes = [fix for fix in site.localize(trips["second"].events) if fix.status == "known"]
    off = np.array([(f.x, f.y, f.yaw - 0.5) for f in fixes]) - truth.at(np.array([f.t for f in fixes]))
    assert len(fixes) > 140
    assert np.median(np.hypot(off[:, 0], off[:, 1])) < 0.008  # the clock alone would make it 0.012
    assert np.degrees(np.median(np.abs(wrapped(off[:, 2])))) < 0.3


def test_a_straight_corridor_never_hides_that_the_robot_faces_aside(tmp_path):
    t = np.linspace(0, 14, 141)
    line = Poses(t, np.column_stack([0.3 * t - 2, 0 * t]), 0 * t)
    taught = simulate(tmp_path / "taught", Conditions(world=7, room="passage"), line)
    askew = replace(line, yaw=np.full(len(t), np.radians(10)))
    tested = simulate(tmp_path / "tested", Conditions(world=7, seed=1, room="passage"), askew)
    for lens in (None, taught.lens):
        site = mapped(taught, lens=lens)
        fixes = [fix for fix in site.localize(tested.events) if fix.status == "known"]
        assert all(abs(fix.yaw - np.radians(10)) < 4 * fix.var_yaw**0.5 for fix in fixes)
    assert len(fixes) > 110
    assert np.degrees(np.median([fix.yaw for fix in fixes])) == pytest.approx(10, abs=0.5)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda poses: replace(poses, on_floor=False), "one floor"),
        (lambda poses: replace(poses, yaw=poses.yaw + 0.3 * np.sin(3 * poses.t)), "headings of its poses"),
        (
            lambda poses: replace(poses, xy=poses.xy * [1, -1], yaw=-poses.yaw + np.sin(poses.t)),
            "no camera|turn too little|could not",
        ),
    ],
)
def test_a_map_without_geometry_says_why(trips, spoil, cause):
    site = mapped(trips["second"], spoil(spikeplace.read_poses(trips["second"].poses)))
    assert site.geometry is None
    assert re.search(cause, site.places_only)
