import numpy as np
import pytest

from spikeplace.core.host_clock import HostClock

CAMERA_US = np.arange(0, 60_000_000, 20_000)


def followed(camera_us, host_us, **options):
    clock = HostClock(**options)
    pairs = zip(camera_us.tolist(), np.round(host_us).astype(int).tolist(), strict=True)
    return np.array([t + clock.offset_us(t, stamp) for t, stamp in pairs])


@pytest.mark.parametrize("drift", [-8e-5, 8e-5])
def test_it_follows_a_drifting_camera_through_random_delays(drift):
    camera_us = np.arange(0, 600_000_000, 20_000)
    true_us = 1.7e15 + camera_us * (1 + drift)
    delays_us = np.r_[80_000, np.random.default_rng(0).exponential(10_000, len(camera_us) - 1)]
    stamps_us = followed(camera_us, true_us + delays_us)
    assert (np.diff(stamps_us) > 0).all()
    assert np.abs(stamps_us - true_us)[1000:].max() < 2000


@pytest.mark.parametrize(("step_s", "within_s"), [(5000, 0), (-5000, 0), (3, 4.1), (-3, 6.1)])
def test_it_follows_a_computer_whose_clock_is_set(step_s, within_s):
    host_us = 10**15 + CAMERA_US + step_s * 10**6 * (CAMERA_US >= 20e6)
    settled = (CAMERA_US < 20e6) | ((20 + within_s) * 1e6 <= CAMERA_US)
    assert np.array_equal(followed(CAMERA_US, host_us)[settled], host_us[settled])


def test_it_follows_a_camera_that_restarts():
    assert np.array_equal(followed(CAMERA_US % 25_000_000, CAMERA_US + 7), CAMERA_US + 7)


@pytest.mark.parametrize("stall_s", [0.5, 1.5, 8])
def test_packets_that_were_stamped_late_keep_their_times(stall_s):
    held = (CAMERA_US >= 21e6) & ((21 + stall_s) * 1e6 > CAMERA_US)
    host_us = np.where(held, (21 + stall_s) * 1e6 + np.cumsum(held), CAMERA_US)
    assert np.array_equal(followed(CAMERA_US, host_us, slack_us=10_000), CAMERA_US)


def test_stamps_that_stand_still_are_ignored():
    assert np.array_equal(followed(CAMERA_US, 0 * CAMERA_US, wrap_us=1 << 24), CAMERA_US)
