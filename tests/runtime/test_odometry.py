import tracemalloc
from itertools import islice

import numpy as np
import pytest

import spikeplace
from spikeplace import Localizer
from spikeplace.runtime.binning.windows import windows
from spikeplace.runtime.odometry import Odometer

SAMPLES_S = np.arange(0.05, 12, 0.1)


def circle(t):
    """At 0.5 m/s and 0.4 rad/s."""
    return t, 7 + 1.25 * np.sin(0.4 * t), -1.25 * np.cos(0.4 * t), np.angle(np.exp(0.4j * t))


def motions(readings, offset_s=0.0):
    """One row a sample, NaN for none, with each reading added only once it is due."""
    odometer, readings, rows = Odometer(0.5), list(readings), []
    for t in SAMPLES_S:
        while readings and readings[0][0] < t + 0.075:
            stamp, *pose = readings.pop(0)
            odometer.add(stamp + offset_s, *pose)
        rows.append(odometer.motion(t) or [np.nan] * 4)
    return np.array(rows)


def drive(rate_hz=20):
    return [circle(t) for t in 0.037 + np.arange(13 * rate_hz) / rate_hz]


@pytest.mark.parametrize("rate_hz", [1, 2, 5, 50, 500])
def test_motion_is_in_the_robots_frame_though_the_next_reading_has_not_come(rate_hz, caplog):
    rows = motions(drive(rate_hz))[12:]
    np.testing.assert_allclose(rows, np.tile([0.05, 0.05, 0.001, 0.04], (len(rows), 1)), atol=1e-4)
    assert not caplog.text


def test_without_yaw_there_is_only_a_distance():
    rows = motions(reading[:3] for reading in drive())[2:]
    assert rows[:, 0] == pytest.approx(0.05, abs=1e-3)
    assert np.isnan(rows[:, 1:]).all()


def test_yaw_in_degrees_is_not_used(caplog):
    rows = motions((t, x, y, np.degrees(yaw)) for t, x, y, yaw in drive())
    assert rows[5:, 0] == pytest.approx(0.05, abs=5e-3)
    assert np.isnan(rows[:, 3]).all()
    assert "give radians" in caplog.text


def test_repeated_and_swapped_stamps_clear_nothing():
    odometer, readings = Odometer(), drive()
    for reading in [*readings[:100], readings[99], readings[97], *readings[100:]]:
        odometer.add(*reading)
    assert [motion.distance_m for motion in list(map(odometer.motion, SAMPLES_S))[1:]] == pytest.approx(
        [0.05] * 119, abs=1e-3
    )


@pytest.mark.parametrize("rate_hz", [1, 20])
def test_a_reset_is_no_motion(rate_hz):
    _, x0, y0, _ = circle(6)
    rows = motions((t, x - x0 * (t > 6), y - y0 * (t > 6), yaw) for t, x, y, yaw in drive(rate_hz))
    assert np.nanmax(rows[:, 0]) < 0.051
    assert rows[72:, 0] == pytest.approx(0.05, abs=1e-3)


@pytest.mark.parametrize("offset_s", [1.7e9, 5, -1, -1000])
def test_another_clock_is_pointed_out_once_and_not_used(offset_s, caplog):
    assert np.isnan(motions(drive(), offset_s)).all()
    assert caplog.text.count("sync the clocks") == 1


def test_too_slow_a_rate_is_pointed_out(caplog):
    assert np.isnan(motions(circle(t) for t in range(0, 13, 3))).all()
    assert "1 Hz or more" in caplog.text


def test_readings_on_another_clock_do_not_pile_up():
    odometer = Odometer()
    tracemalloc.start()
    for step in range(5000):
        odometer.add(1.7e9 + step / 100, step, 0)
        if step % 10 == 0:
            odometer.motion(step / 100)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 100_000


@pytest.fixture(scope="module")
def errors(site, trips):
    """Of the known fixes of 15 s of a trip, with odometry that a function makes of the true positions."""
    truth = spikeplace.read_poses(trips["second"].poses)
    samples = list(islice(windows(spikeplace.read(trips["second"].events), 100_000), 150))

    def errors(wheels, rate_hz=20):
        localizer, fixes = Localizer(site), []
        stamps = list(np.arange(0, 17, 1 / rate_hz)) if wheels else [np.inf]
        for window in samples:
            while stamps[0] < window.start_us / 1e6 + 0.125:
                t = stamps.pop(0)
                localizer.push_odometry(t, *wheels(t, truth.xy_at(np.array([max(t, truth.t[0])]))[0]))
            fixes += localizer.push_window(window)
        t, x, y = np.array([(fix.t, fix.x, fix.y) for fix in fixes if fix.status == "known"]).T
        return np.hypot(*(truth.xy_at(t) - np.column_stack([x, y])).T)

    return errors


@pytest.mark.parametrize("scale", [1000, 3.28, 0.001])
def test_a_wrong_unit_is_pointed_out_and_does_not_mislead(errors, scale, caplog):
    np.testing.assert_allclose(errors(lambda _, xy: scale * xy), errors(None), atol=0.01)
    assert "give it in metres" in caplog.text


@pytest.mark.parametrize(("rate_hz", "reset_m"), [(1, 0), (20, 0.6), (20, 5)])
def test_slow_or_reset_odometry_loses_no_fix(errors, rate_hz, reset_m, caplog):
    error, without = errors(lambda t, xy: xy + reset_m * (t > 8), rate_hz), errors(None)
    assert len(error) >= len(without)
    assert error.max() < without.max() + 0.05
    assert not caplog.text
