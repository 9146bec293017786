import numpy as np

from spikeplace.robot.cameras import HostClock


def test_the_host_clock_follows_a_drifting_camera_through_random_delays():
    rng, clock = np.random.default_rng(0), HostClock()
    camera_us = np.arange(0, 600_000_000, 20_000)
    for drift in (-8e-5, 8e-5):
        true_s = 1.7e9 + drift * 1e6 + camera_us / 1e6 * (1 + drift)
        delays_s = np.r_[0.08, rng.exponential(0.01, len(camera_us) - 1)]
        stamps_us = np.array(
            [t + clock.offset_us(t, s) for t, s in zip(camera_us, true_s + delays_s, strict=True)]
        )
        assert (np.diff(stamps_us) > 0).all()
        assert np.abs(stamps_us / 1e6 - true_s)[1000:].max() < 0.002


def test_it_follows_a_computer_whose_clock_is_set():
    clock = HostClock()
    assert clock.offset_us(1_000_000, 11.0) == 10_000_000
    assert clock.offset_us(2_000_000, 5002.0) == 5_000_000_000
