import numpy as np
import pytest

from spikeplace.core.errors import SpikeplaceError
from spikeplace.sim import Conditions, Robot
from spikeplace.sim.people import PERSONAL_M, Person
from spikeplace.sim.scene import build_scene

START = (0.9, 0.1, 2.0)


def robot(lag_s=0.0, start=START, **conditions):
    return Robot(Conditions(sensor=(96, 72), **conditions), *start, lag_s=lag_s)


def run(robot, steps, speed=0.0, turn=0.0):
    readings = [robot.step(speed, turn) for _ in range(steps)]
    return np.concatenate([reading.events for reading in readings]), readings[-1]


def test_true_wheels_drive_an_arc_and_the_clock_advances():
    events, last = run(robot(wheel_error=0, drift_deg_s=0), 200, 0.2, -0.5)
    arc = 0.4 * (np.sin(1) - 1j * (1 - np.cos(1)))
    end = 0.9 + 0.1j + arc * np.exp(2j)
    assert last.pose == pytest.approx((2, end.real, end.imag, 1), abs=1e-4)
    assert last.odometry == pytest.approx((2, arc.real, arc.imag, -1), abs=0.01)
    assert (np.diff(events["t"]) >= 0).all() and 1_990_000 < events["t"][-1] < 2_000_000
    assert (events["x"].max(), events["y"].max()) == (95, 71)


def test_wheels_lag_and_their_errors_bend_the_truth_not_the_odometry():
    last = run(robot(lag_s=0.5, wheel_error=0.1, drift_deg_s=2), 300, 0.3)[1]
    assert last.odometry[1:] == pytest.approx((0.3 * 2.5, 0, 0), abs=0.01)
    assert np.hypot(last.pose.x - 0.9, last.pose.y - 0.1) == pytest.approx(0.75 / 1.1, abs=0.005)
    assert np.degrees(last.pose.yaw - 2) == pytest.approx(-6, abs=0.2)


def test_a_covered_lens_sees_as_little_as_a_parked_robot():
    driver = robot()
    parked, last = run(driver, 30)
    assert last.odometry[1:] == (0, 0, 0)
    assert len(run(driver, 30, 0.3, 0.5)[0]) > 3 * len(parked)
    driver.covered = True
    run(driver, 10, 0.3, 0.5)
    assert len(run(driver, 30, 0.3, 0.5)[0]) == pytest.approx(len(parked), rel=0.15)


def test_a_robot_stops_at_a_partition_and_can_back_away():
    driver = robot(start=(0, 0, np.pi))
    run(driver, 100, 1.0)
    assert driver.blocked and -0.375 < driver.pose.x < -0.33
    run(driver, 10, -1.0)
    assert not driver.blocked


def test_bad_starts_and_commands_are_refused():
    for start in ((-0.4, 0, 0), (50, 0, 0), (np.nan, 0, 0), (0.9, 0.1, np.inf)):
        with pytest.raises(SpikeplaceError, match="not a free spot"):
            robot(start=start)
    with pytest.raises(SpikeplaceError, match="finite"):
        robot().step(np.nan, 0)


def test_lamps_fire_at_100_hz_while_the_robot_is_parked():
    lit = Robot(Conditions(flicker=True), *START)
    events, grey = run(lit, 10)[0], lit.frame()
    counts = np.zeros(grey.shape)
    np.add.at(counts, (events["y"], events["x"]), 1)
    lamps, pale, dark = (
        counts[where].mean() for where in (grey > 245, (grey > 150) & (grey < 190), grey < 110)
    )
    assert lamps > 18 and lamps / 3 > pale > 5 * dark
    on_lamps = events[grey[events["y"], events["x"]] > 245]
    assert np.mean((on_lamps["t"] % 10_000 < 5_000) == on_lamps["p"]) > 0.98


def test_people_cross_in_front_of_a_parked_robot_and_hide_the_room():
    busy, empty = robot(people=3, fov=65), robot(fov=65).frame().astype(int)
    quiet = len(run(robot(fov=65), 20)[0])
    counts, hidden = np.transpose(
        [(len(run(busy, 20)[0]), np.mean(np.abs(busy.frame() - empty) > 10)) for _ in range(100)]
    )
    assert counts.max() > 5 * quiet and hidden.max() > 0.1
    assert counts.min() < 1.2 * quiet and hidden.min() < 0.001


def test_a_person_keeps_walking_clear_of_the_camera_and_the_furniture():
    scene, camera = build_scene(Conditions()), complex(*START[:2])
    person = Person(np.random.default_rng(0), scene, camera)
    way = np.array([(person.step(camera, 1j), person.position)[1] for _ in range(6000)])
    assert np.abs(way - camera).min() > PERSONAL_M - 1e-9
    assert np.percentile(scene.clearance_m(way), 2) > 0.15
    assert np.abs(np.diff(way[::100])).mean() > 0.5
