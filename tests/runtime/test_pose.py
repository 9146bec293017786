"""The pose that landmarks measure, on simulated trips through the office of the `site` fixture."""

from dataclasses import replace

import numpy as np
import pytest

import spikeplace
from spikeplace.core.poses import wrapped
from spikeplace.mapping.trips import in_motion
from spikeplace.runtime.geometry.evidence import Evidence
from spikeplace.runtime.geometry.measure import Measurement
from spikeplace.runtime.geometry.projection import arctan2
from spikeplace.runtime.geometry.uncertainty import Uncertainty
from spikeplace.runtime.geometry.view import make_viewer
from spikeplace.sim import Conditions, Robot, simulate

OFFICE = {"world": 7, "room": "office"}


def lap(folder, laps=0.6, **conditions):
    return simulate(folder, Conditions(seed=5, laps=laps, **OFFICE, **conditions))


def errors(fixes, trip):
    """In metres and degrees, of the samples in motion; infinite where the fix is refused."""
    truth = spikeplace.read_poses(trip.poses)
    t, *pose = np.array([(fix.t, fix.x, fix.y, fix.yaw) for fix in fixes]).T
    off, known = np.column_stack(pose) - truth.at(t), np.array([fix.status == "known" for fix in fixes])
    metres, degrees = np.hypot(off[:, 0], off[:, 1]), np.degrees(np.abs(wrapped(off[:, 2])))
    assert not (known & ((metres > 0.3) | (degrees > 10))).any()
    return (np.where(known, error, np.inf)[in_motion(truth, t)] for error in (metres, degrees))


def drive(robot, localizer, seconds, speed=0.0, turn=0.0, wheels=None):
    """The fixes with their true poses. `wheels` stands in for the robot's own odometry."""
    fixes, poses = [], []
    for _ in range(round(100 * seconds)):
        events, odometry, pose = robot.step(speed, turn)
        localizer.push_odometry(odometry[0], *(wheels or odometry[1:]))
        for fix in localizer.push(events):
            fixes.append(fix)
            poses.append(pose[1:])
    return fixes, np.array(poses), odometry[1:]


def underway(site, **conditions):
    """A robot that has driven for long enough to be known, and has come to a stop."""
    robot, localizer = (
        Robot(Conditions(**OFFICE, **conditions), 0.9, 0, np.pi / 2),
        spikeplace.Localizer(site),
    )
    drive(robot, localizer, 2.0, 0.3, 0.55)
    fixes, _, wheels = drive(robot, localizer, 0.5)
    assert fixes[-1].status == "known"
    return robot, localizer, wheels


def test_a_second_trip_is_measured_to_centimetres(site, trips):
    metres, degrees = errors(list(site.localize(trips["second"].events)), trips["second"])
    assert np.mean(metres < 0.05) > 0.97
    assert np.median(metres) < 0.01
    assert np.median(degrees) < 0.2


def test_so_is_one_beside_the_line_and_its_ellipse_holds(site, tmp_path):
    trip = lap(tmp_path, 1, weave_m=0.4)
    fixes, truth = list(site.localize(trip.events)), spikeplace.read_poses(trip.poses)
    metres, _ = errors(fixes, trip)
    assert np.mean(metres < 0.1) > 0.9
    known = [fix for fix in fixes if fix.status == "known"]
    off = np.array([(fix.x, fix.y) for fix in known]) - truth.xy_at(np.array([fix.t for fix in known]))
    assert (
        np.mean([e @ np.linalg.inv(fix.covariance) @ e < 5.99 for e, fix in zip(off, known, strict=True)])
        > 0.9
    )
    assert np.median([fix.var_x + fix.var_y for fix in known]) < 0.02**2


def test_turning_on_the_spot_and_backing_up(site, tmp_path):
    trip = lap(tmp_path, 1, turns=1 / 3, backing=0.1)
    alone, _ = errors(list(site.localize(trip.events)), trip)
    with_wheels, _ = errors(list(site.localize(trip.events, odometry=trip.odometry, clock_offset=0)), trip)
    assert np.mean(alone < 0.1) > 0.75
    assert np.mean(with_wheels < 0.1) > 0.95


def test_another_lens_is_refused_until_its_calibration_is_given(site, tmp_path, caplog):
    trip = lap(tmp_path, fov=130)
    assert "known" not in {fix.status for fix in site.localize(trip.events)}
    assert "--lens" in caplog.text
    metres, _ = errors(list(site.localize(trip.events, lens=trip.lens)), trip)
    assert np.mean(metres < 0.05) > 0.9


def test_a_narrow_camera_uses_the_fisheyes_map(site, tmp_path, run, map_file):
    trip = lap(tmp_path, fov=65, sensor=(320, 240))
    seen = []
    localizer = spikeplace.Localizer(site, lens=trip.lens, observer=seen.append)
    metres, _ = errors(localizer.push(np.load(trip.events)), trip)
    assert np.mean(metres < 0.1) > 0.8
    # On a long route it is found only if recognition names its place.
    t, best = np.array(
        [(s.t, code.similarities(site.index).argmax()) for s, _, code in seen if s.has_signal]
    ).T
    off = site.places.xy[best.astype(int)] - spikeplace.read_poses(trip.poses).xy_at(t)
    assert np.mean(np.hypot(*off.T) < 0.3) > 0.8
    status, out = run("localize", map_file, trip.events, "--lens", trip.lens)
    assert (status, out.count(",known,") > 70) == (0, True)
    with pytest.raises(spikeplace.SpikeplaceError, match="--lens needs"):
        spikeplace.Localizer(site, lens=trip.lens, matcher="sequence")


def test_a_lens_that_shows_less_than_a_landmark_is_refused(site):
    with pytest.raises(spikeplace.SpikeplaceError, match="sees too little"):
        spikeplace.Localizer(site, lens=replace(site.geometry.lens, fx=1e5, fy=1e5))


@pytest.fixture(scope="module")
def panned(tmp_path_factory):
    return lap(tmp_path_factory.mktemp("panned"), pan_deg=20)


def test_a_camera_that_was_turned_on_the_robot_is_noticed(site, panned, tmp_path, caplog):
    alone = [fix for fix in site.localize(panned.events) if fix.status == "known"]
    assert "has been turned" in caplog.text
    assert len(alone) > 50 and all(fix.var_yaw > np.radians(15) ** 2 for fix in alone[20:])
    with_wheels = site.localize(panned.events, odometry=panned.odometry, clock_offset=0)
    # The wheels are believed after a dozen steps, and must then drive a keyframe spacing to show their way.
    known = np.array([complex(fix.x, fix.y) for fix in with_wheels if fix.status == "known"])
    assert np.abs(np.diff(known)).sum() < 0.8

    caplog.clear()
    (lens := tmp_path / "turned.yaml").write_text(panned.lens.read_text() + "mount:\n  yaw_deg: 20\n")
    _, degrees = errors(list(site.localize(panned.events, lens=lens)), panned)
    assert np.median(degrees) < 1 and "has been turned" not in caplog.text


def test_a_robot_whose_wheels_say_that_it_drives_at_a_slant_is_believed(site, panned, caplog):
    wheels = spikeplace.read_poses(panned.odometry)
    wheels = replace(wheels, yaw=wheels.yaw + np.radians(20))
    fixes = [
        fix for fix in site.localize(panned.events, odometry=wheels, clock_offset=0) if fix.status == "known"
    ]
    assert len(fixes) > 50 and np.median([fix.var_yaw for fix in fixes]) < np.radians(1) ** 2
    assert "has been turned" not in caplog.text


def test_a_parked_robot_keeps_its_pose_under_flicker_and_among_people(site):
    robot, localizer, _ = underway(site, flicker=True, people=2)
    fixes, poses, _ = drive(robot, localizer, 6)
    assert {fix.status for fix in fixes} == {"known"}
    assert np.abs(np.array([(fix.x, fix.y) for fix in fixes]) - poses[:, :2]).max() < 0.03


def test_a_robot_that_stops_gently_keeps_its_pose(site, trips):
    trip = trips["second"]
    fixes = list(site.localize(trip.events, odometry=trip.odometry))[-12:]
    end = spikeplace.read_poses(trip.poses).xy[-1]
    assert {fix.status for fix in fixes[:-1]} == {"known"} and np.hypot(
        *(end - (fixes[-2].x, fixes[-2].y))
    ) < 0.03


def test_a_blind_turn_follows_the_wheels_and_owns_up_to_their_error(site):
    robot, localizer, _ = underway(site)
    robot.covered = True
    drive(robot, localizer, 2.0, turn=0.8)
    fixes, poses, _ = drive(robot, localizer, 0.5)
    off = abs(wrapped(fixes[-1].yaw - poses[-1, 2]))
    assert off < 2 * fixes[-1].var_yaw ** 0.5 < np.radians(10)


def test_a_robot_that_is_carried_to_another_building_is_lost_though_its_wheels_stand(site):
    _, localizer, wheels = underway(site)
    elsewhere = Robot(Conditions(world=8, room="office"), 0.9, 0, np.pi / 2)
    for _ in range(250):
        elsewhere.step(0, 0)
    fixes, _, _ = drive(elsewhere, localizer, 1.5, 0.3, 0.55, wheels)
    assert "known" not in {fix.status for fix in fixes[4:]}


def test_a_new_track_needs_broad_support_in_more_than_its_first_sample(site):
    fit, half_rad = site.geometry.fit, np.radians(site.geometry.lens.fov_deg) / 2
    camera, supports = (np.zeros(5), np.eye(5)), np.full(200, fit.support)
    broad, narrow = (
        Measurement(*camera, fit.misfit, 0.0, supports, half_rad * np.linspace(side, 1, 200), np.ones(200))
        for side in (-1, 0.3)
    )

    def confirmed_by(*samples):
        evidence = Evidence(make_viewer(site, site.sensor, None))
        for found in samples:
            evidence.weigh(found)
        return evidence.confirmed

    assert confirmed_by(broad, broad, narrow) and not confirmed_by(broad, *[narrow] * 10)


@pytest.mark.parametrize(("spacings", "sharp"), [(2.5, True), (3.5, False), (-3.5, False)])
def test_a_pose_far_past_its_keyframe_is_not_sharp_however_well_it_fits(site, spacings, sharp):
    geometry, camera = site.geometry, np.zeros(5)
    camera[:3] = geometry.keyframes.camera[0, :3]
    camera[:2] += spacings * geometry.spacing_m * np.array([np.cos(camera[2]), np.sin(camera[2])])
    found = Measurement(camera, 1e9 * np.eye(5), geometry.fit.misfit, 0.0, *np.ones((3, 200)))
    uncertainty = Uncertainty(make_viewer(site, site.sensor, None), site.period_s)
    uncertainty.settle(found, 0, np.zeros(3), geometry.fit.noise)
    assert uncertainty.sharp(blind=False) == sharp


def test_the_quick_arctangent_is_close():
    y, x = np.random.default_rng(0).normal(size=(2, 500))
    np.testing.assert_allclose(list(map(arctan2, y, x, strict=True)), np.arctan2(y, x), atol=2e-5)
