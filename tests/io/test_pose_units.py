"""The units of positions, yaw and time, where a file does not name them."""

import numpy as np
import pytest

from spikeplace import SpikeplaceError, read, read_poses
from spikeplace.core.poses import wrapped
from spikeplace.mapping.clock import clock_offset
from tests.drive import MATRICES, XY, XYZ, YAW, Q, T, assert_drive


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ([T, 1000 * XY], {}, "--pose-unit mm"),
        ([T, 100 * XY], {}, "--pose-unit mm or cm"),
        ([np.arange(600) * 10, XY], {}, "--pose-time-unit"),
        ([np.arange(600) * 1000, XY], {}, "--pose-time-unit"),
    ],
)
def test_implausible_units_are_refused(saved, columns, options, message):
    with pytest.raises(SpikeplaceError, match=message):
        read_poses(saved(*columns, header="t,x,y"), **options)


def test_the_time_unit_can_be_given_but_not_against_the_file(saved):
    assert read_poses(saved(T * 200, XY, header="t,x,y"), time_unit="ms").period_s == pytest.approx(0.01)
    with pytest.raises(SpikeplaceError, match="leave out --pose-time-unit"):
        read_poses(saved(T, XY, header="t [s],x,y"), time_unit="ms")


def test_uneven_times_at_another_rate_are_not_taken_for_x(saved):
    path = saved(T + np.random.default_rng(0).uniform(0, 0.03, 600), XY)
    assert read_poses(path, rate_hz=20).xy == pytest.approx(XY)
    with pytest.raises(SpikeplaceError, match="leave out --pose-rate"):
        read_poses(path, rate_hz=100, unit="m")


def test_a_car_is_not_taken_for_centimetres(saved):
    assert read_poses(saved(5 * T, 250 * XY, header="t,x,y")).path_length_m == pytest.approx(2995)


def test_a_bare_theta_in_degrees_is_no_coordinate(saved):
    assert_drive(read_poses(saved(XY, np.degrees(wrapped(YAW))), rate_hz=20, unit="m"))


def test_with_a_rate_frame_numbers_are_not_seconds(saved):
    for columns in ([MATRICES], [XYZ, Q]):
        assert_drive(read_poses(saved(np.arange(600), *columns, delimiter=" "), rate_hz=20))


def test_frame_numbers_under_the_name_of_time(saved):
    path = saved(np.arange(600), XY, YAW, header="t,x,y,yaw")
    assert_drive(read_poses(path, rate_hz=20))
    assert read_poses(path, time_unit="s").duration_s == 599
    with pytest.raises(SpikeplaceError, match=r"frame numbers.*--pose-rate"):
        read_poses(path)
    assert read_poses(saved(np.arange(30), XY[::20], header="t,x,y")).duration_s == 29
    assert read_poses(saved(np.arange(600), MATRICES)).rate_assumed


def test_frame_numbers_outlast_their_recording(saved):
    poses = read_poses(saved(np.arange(600), 20 * XY, header="t,x,y"))
    frames = np.ones((600, 8, 8), np.uint8)
    assert clock_offset(read(frames, frame_ms=1000), poses) == 0
    with pytest.raises(SpikeplaceError, match=r"frame numbers.*--pose-rate"):
        clock_offset(read(frames, frame_ms=50), poses)


@pytest.mark.parametrize(("swing_deg", "noise_m"), [(2, 0), (5, 0), (30, 0.006)])
def test_a_small_yaw_in_degrees_is_told_by_the_bends(saved, swing_deg, noise_m):
    yaw = np.radians(swing_deg) * np.sin(T / 2)
    xy = np.cumsum(np.column_stack([np.cos(yaw), np.sin(yaw)]), axis=0) / 50
    xy += np.random.default_rng(0).normal(0, noise_m, xy.shape)
    assert read_poses(saved(T, xy, np.degrees(yaw), header="t,x,y,yaw")).yaw == pytest.approx(yaw)
    for radians in (yaw, yaw + 1, np.sin(T)):  # also with an offset, or on wheels that drive sideways
        assert read_poses(saved(T, xy, radians, header="t,x,y,yaw")).yaw == pytest.approx(radians)


def test_a_cars_noisy_satellite_fixes_are_metres(saved):
    t = np.arange(600.0)
    xy = np.cumsum(20 * np.column_stack([np.cos(np.sin(t / 13)), np.sin(np.sin(t / 13))]), axis=0)
    xy += np.random.default_rng(0).normal(0, 2, xy.shape)
    assert read_poses(saved(t, xy, header="t,x,y")).xy == pytest.approx(xy)
