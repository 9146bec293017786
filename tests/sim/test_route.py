import numpy as np
import pytest
from scipy.spatial import KDTree

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.poses import Poses
from spikeplace.sim import Conditions
from spikeplace.sim.building import Building
from spikeplace.sim.journey import journey
from spikeplace.sim.rooms import ROOMS


def driven(route=None, seed=0, **conditions):
    return journey(np.random.default_rng(seed), Conditions(**conditions), route)[1:]


def test_generated_laps_cruise_between_standstills_and_differ():
    one, other = (driven(seed=seed, laps=1)[0] for seed in (0, 1))
    speed_m_s = np.linalg.norm(np.diff(one.xy, axis=0), axis=1) * 100
    assert np.median(speed_m_s) == pytest.approx(0.3, rel=0.1)
    assert speed_m_s[:50].max() < 1e-6 and speed_m_s[-50:].max() < 1e-6
    apart_m = KDTree(one.xy).query(other.xy)[0]
    assert 0.05 < apart_m.mean() < 0.2


def test_heading_follows_travel_and_holds_through_a_jittery_stop():
    t = np.arange(900) / 100
    xy = np.stack([0 * t, np.interp(t, [0, 3, 6, 9], [0, 1, 1, 2])], axis=1)
    poses, attitude = driven(Poses(t, xy + np.random.default_rng(0).normal(0, 1e-4, xy.shape)))
    assert np.abs(poses.yaw - np.pi / 2).max() < 0.25
    assert np.ptp(attitude[400:500], axis=0).max() < 1e-3
    assert np.ptp(attitude[:250], axis=0).min() > 1e-3


def test_speed_and_reverse_apply_to_a_given_route():
    route = Poses(np.array([10.0, 14.0]), np.array([[0.0, 0], [1, 0]]), np.array([0.1, 0.1]))
    poses, _ = driven(route, speed=2, reverse=True)
    assert poses.t[[0, -1]] == pytest.approx([0, 2])
    assert poses.xy[[0, -1], 0] == pytest.approx([1, 0])
    assert poses.yaw == pytest.approx(0.1 - np.pi)


@pytest.mark.parametrize("duration_s", [0.01, 1e9])
def test_routes_of_absurd_length_are_refused(duration_s):
    with pytest.raises(SpikeplaceError, match=r"mine\.csv"):
        driven(Poses(np.array([0, duration_s]), np.eye(2), source="mine.csv"))


@pytest.mark.parametrize("room", ROOMS)
def test_similar_routes_of_a_large_site_get_the_same_fit(room):
    xy = np.array([[100.6, 200], [130.6, 215]])
    one, wider = (Building.around(route, Conditions(room=room)) for route in (xy, np.r_[xy, xy[:1] - 0.1]))
    assert one.clearance_m(xy @ [1, 1j]).min() > 0
    assert (one.scale, one.shift) == (wider.scale, wider.shift)
