import numpy as np
import pytest

from spikeplace.core.events import EVENT, Frame, Sensor
from spikeplace.core.poses import Poses
from spikeplace.core.presets import PRESETS
from spikeplace.core.settings import Binning
from spikeplace.mapping.trips import in_motion
from spikeplace.runtime.binning import Binner
from spikeplace.runtime.binning.hot_pixels import PixelCounter
from spikeplace.runtime.binning.windows import Window
from spikeplace.runtime.kernels.sparse import dense

DAVIS = Sensor(346, 260)


def window(events, start_us=0):
    return Window(start_us, 100_000, np.array(events, EVENT), False)


def noise(count, sensor=DAVIS, seed=0):
    rng, events = np.random.default_rng(seed), np.empty(count, EVENT)
    for name, top in zip(EVENT.names, (100_000, *sensor, 2), strict=True):
        events[name] = rng.integers(top, size=count)
    return events


def test_the_papers_sample_is_the_central_square_mean_pooled():
    binning = PRESETS["paper"].binning
    events = [
        (500_000, 45, 2, 1),
        (501_999, 46, 3, 1),
        (502_000, 46, 3, 0),
        (599_999, 300, 257, 0),
        (500_000, 44, 9, 1),
    ]
    sample = Binner(binning, DAVIS)(window(events, 500_000))
    assert sorted(sample.entries.tolist()) == [(0, 0, 0, 0, 0.5), (1, 0, 0, 1, 0.25), (49, 127, 127, 1, 0.25)]
    assert (sample.t, sample.events) == (0.55, 4)


@pytest.mark.parametrize(("size", "steps"), [(8, 250), (256, 4)])
@pytest.mark.parametrize("in_order", [True, False])
def test_a_sample_is_the_histogram_of_its_events(size, steps, in_order):
    sensor, binning = Sensor(size, size), Binning(size, steps)
    events, expected = noise(200_000, sensor), np.zeros((steps, size, size, 2))
    np.add.at(expected, (events["t"] * steps // 100_000, events["y"], events["x"], 1 - events["p"]), 1)
    sample = Binner(binning, sensor)(window(np.sort(events, order="t") if in_order else events))
    np.testing.assert_array_equal(dense([sample.entries], binning)[0], expected)


@pytest.mark.parametrize("sensor", [DAVIS, Sensor(80, 80), Sensor(640, 480)])
def test_an_even_sensor_gives_an_even_sample(sensor):
    y, x = np.indices(sensor[::-1]).reshape(2, -1)
    events = np.zeros(len(x), EVENT)
    events["x"], events["y"] = x, y
    binner = Binner(Binning(64, 4), sensor)
    for data in (events, Frame(0, 100_000, np.ones(sensor[::-1]))):
        sample = binner(Window(0, 100_000, data, False))
        np.testing.assert_allclose(dense([sample.entries], binner.binning).sum(axis=(0, 1, 4)), 1, rtol=1e-5)


def test_hot_pixels_go_and_thin_edges_stay():
    hot = [(t, 100 + t % 2, 50, 1) for t in range(400)]
    edge = [(t, 200, y, 1) for y in range(260) for t in range(20)]
    sample = Binner(Binning(64, 4), DAVIS)(window(hot + edge))
    assert sample.events == 258 * 20  # the edge's two ends have one neighbour each


def test_a_slow_hot_pixel_is_learnt_over_a_trip_and_masked():
    counter, slow = PixelCounter(DAVIS), [(5, 345, 0, 1)] * 3
    for seed in range(50):
        counter.add(window(noise(7000, seed=seed).tolist() + slow))
    assert np.argwhere(counter.hot()).tolist() == [[0, 345]]
    assert Binner(Binning(64, 4), DAVIS, counter.hot())(window(slow)).events == 0


@pytest.mark.parametrize("count", [0, 1, 30, 7000, 300_000])
def test_noise_is_not_a_scene(count):
    assert not Binner(Binning(64, 4), DAVIS)(window(noise(count))).has_signal


@pytest.mark.parametrize("speed", [0.02, 30])
def test_standstills_are_found_at_any_scale(speed):
    t = np.arange(0, 30, 0.01)
    x = speed * (t.clip(10, 14) + np.random.default_rng(0).normal(0, 1e-3, len(t)))
    turning = Poses(t, np.column_stack([x, 0 * x]), yaw=0.5 * t.clip(20, 22))
    at = np.arange(0.5, 32, 1.0)
    assert at[in_motion(turning, at)].tolist() == [10.5, 11.5, 12.5, 13.5, 20.5, 21.5]
