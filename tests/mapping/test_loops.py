"""Maps from odometry, from noisy poses and from nothing, and trips that are appended to them."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from scipy.signal import lfilter

import spikeplace
from spikeplace import SpikeplaceError
from spikeplace.core.poses import Poses, wrapped
from spikeplace.mapping.geometry.steps import between, summed
from spikeplace.mapping.loops.graph import Looseness, PoseGraph
from spikeplace.mapping.loops.revisits import Revisit
from spikeplace.mapping.odometry import mended
from spikeplace.runtime.binning.windows import windows


@pytest.fixture(scope="module")
def model(site):
    """The map of the first trip's two laps, with the quickest encoder."""
    return spikeplace.Site.load(replace(site.as_counts(), edges_index=None))


@pytest.fixture(scope="module")
def truth(trips):
    return {name: spikeplace.read_poses(trip.poses) for name, trip in trips.items()}


def drifting(poses, deg_s, scale=1.015):
    path = poses.at(poses.t)
    steps = between(path[:-1], path[1:]) * [scale, scale, 1]
    steps[:, 2] += np.radians(deg_s) * np.diff(poses.t)
    path = summed(steps)
    return replace(poses, xy=path[:, :2], yaw=wrapped(path[:, 2]))


def errors_m(site, *truths, fitted=False):
    """Of each place, with `fitted` after the best shift, turn and scaling of the whole map."""
    places = site.places
    mapped = places.xy @ [1, 1j]
    true = np.concatenate([poses.xy_at(places.t[places.trip == n]) for n, poses in enumerate(truths)]) @ [
        1,
        1j,
    ]
    return abs((np.polyval(np.polyfit(mapped, true, 1), mapped) if fitted else mapped) - true)


def landmark_errors_m(site, trip, poses):
    fixes = [fix for fix in site.localize(trip.events) if fix.status == "known"]
    assert len(fixes) > 120
    return np.hypot(*(poses.xy_at(np.array([f.t for f in fixes])) - [(f.x, f.y) for f in fixes]).T)


def test_recordings_with_their_own_odometry_become_one_map(model, trips, truth):
    wheels = [drifting(truth["first"], 1.5), drifting(truth["second"], -1, 0.98).shifted(0.04)]
    both = model.map([trips["first"].events, trips["second"].events], odometry=wheels, clock_offset=0)
    assert errors_m(both, truth["first"], truth["second"], fitted=True).max() < 0.04
    assert both.places.xy[0] == pytest.approx(wheels[0].xy_at(both.places.t[:1])[0], abs=0.01)


def test_the_commands_take_odometry(run, trips, truth, tmp_path):
    trip, path = trips["second"], tmp_path / "wheels.map"
    assert run("train", trip.events, "--odometry", trip.odometry, "--preset", "counts", "-o", path)[0] == 0
    assert errors_m(spikeplace.Site.load(path), truth["second"], fitted=True).max() < 0.04
    with pytest.raises(SpikeplaceError, match="give one of the two"):
        spikeplace.train(trip.events, trip.poses, odometry=trip.odometry)


def test_odometry_is_refused_where_its_drift_cannot_be_taken_out(model, trips, clip):
    with pytest.raises(SpikeplaceError, match=r"odometry\.csv: its drift cannot.*as --poses"):
        model.map(clip, odometry=trips["second"].odometry, clock_offset=0)


def test_odometry_carries_on_across_a_reset(truth):
    whole = drifting(truth["first"], 0)
    path, late = whole.at(whole.t), whole.t >= 9
    path[late] = between(path[late][0], path[late])
    carried = mended(replace(whole, xy=path[:, :2], yaw=path[:, 2]))
    assert np.abs(carried.xy - whole.xy).max() < 0.03


def test_odometry_without_yaw_faces_its_way_unless_that_turns_back():
    t = np.arange(0, 20, 0.02)
    circle = mended(Poses(t, np.column_stack([np.sin(t / 3), -np.cos(t / 3)])))
    assert np.abs(wrapped(circle.yaw - t / 3)).max() < 0.06
    with pytest.raises(SpikeplaceError, match=r"no yaw, and (9\.\d|10\.0) s.*t,x,y,yaw"):
        mended(Poses(t, np.column_stack([abs(t - 10) / 3, 0 * t])))


@pytest.mark.parametrize("false_evidence", [1.0, 100.0])
def test_a_look_alike_does_not_bend_the_graph(false_evidence):
    """Two laps of a circle of 400 views, whose opposite sides look the same."""
    true = summed(np.tile([0.04, 0, np.pi / 200], (799, 1)))
    drifted = summed(np.tile([0.04, 0, np.pi / 200 * 1.01], (799, 1)))
    graph = PoseGraph(
        drifted, np.zeros(800, int), np.full(800, 0.1), np.zeros(800, bool), 0.2, Looseness(0.02, 0.001)
    )
    earlier, steps = np.arange(0, 100, 5), np.zeros((20, 3))
    false = Revisit(earlier, earlier + 200, steps, false_evidence)
    (refused,) = graph.close([false, Revisit(earlier, earlier + 400, steps, 10.0)])
    assert refused is false
    assert np.abs(graph.cameras - true)[:, :2].max() < 0.03 < np.abs(drifted - true)[:, :2].max() / 5


def test_a_long_route_is_not_solved_again_for_each_of_its_loops(monkeypatch):
    """Forty loops of 40 views, one after another. The first also has a look-alike, which its end refutes."""
    turns = np.r_[np.full(40, np.pi / 20), np.zeros(10)]
    steps = np.tile(np.column_stack([np.full(50, 0.2), np.zeros(50), turns]), (40, 1))
    drifted, views = summed(steps + np.random.default_rng(0).normal(0, 0.002, steps.shape)), len(steps) + 1
    graph = PoseGraph(
        drifted, np.zeros(views, int), np.full(views, 0.1), np.zeros(views, bool), 0.2, Looseness(0.02, 0.001)
    )
    loops = [Revisit(np.array([n]), np.array([n + 40]), np.zeros((1, 3)), 5.0) for n in range(0, 2000, 50)]
    false = loops[0]._replace(steps=np.array([[0.2, 0, 0]]), evidence=4.0)
    solve, solutions = graph._solve, []
    monkeypatch.setattr(graph, "_solve", lambda: solutions.append(solve()))
    monkeypatch.setattr("spikeplace.mapping.loops.graph.HARMLESS", np.zeros(3))  # so that each is judged
    (refused,) = graph.close([*loops, false])
    assert refused is false and len(solutions) < 15
    assert max(loop.miss_m(graph.cameras) for loop in loops) < 0.02


@pytest.mark.parametrize("has_yaw", [True, False])
def test_poses_that_drift_are_refused(model, trips, truth, has_yaw):
    poses = drifting(truth["first"], 0.6)
    with pytest.raises(SpikeplaceError, match=r"poses\.csv: drifts from lap to lap.*same file as --odometry"):
        model.map(trips["first"].events, poses if has_yaw else replace(poses, yaw=None), clock_offset=0)


def test_noisy_poses_are_refined_and_the_map_owns_up_to_the_rest(model, trips, truth):
    true = truth["first"]
    noise = lfilter([0.1], [1, -0.995], np.random.default_rng(0).normal(0, 0.05, true.xy.shape), axis=0)
    noisy = replace(true, xy=true.xy + noise)
    refined = model.map(trips["first"].events, noisy, clock_offset=0)
    left_m, given_m = (np.sqrt(np.mean(e**2) / 2) for e in (errors_m(refined, true), np.hypot(*noise.T)))
    assert left_m < 0.7 * given_m
    assert left_m / 2 < refined.geometry.fit.frame_m < given_m


def test_doubt_about_the_frame_widens_fixes_and_leaves_them_known(model, trips):
    geometry = model.geometry._replace(fit=model.geometry.fit._replace(frame_m=0.3))
    fixes = [
        f for f in replace(model, geometry=geometry).localize(trips["second"].events) if f.status == "known"
    ]
    assert len(fixes) > 120
    assert np.median([(fix.var_x, fix.var_y) for fix in fixes]) == pytest.approx(0.3**2, rel=0.05)


def test_exact_poses_stay_but_for_their_clock(model, trips, truth):
    assert errors_m(model, truth["first"]).max() == model.geometry.fit.frame_m == 0
    late = model.map(trips["second"].events, truth["second"].shifted(0.04), clock_offset=0)
    assert errors_m(late, truth["second"]).max() < 0.005


@pytest.mark.parametrize("off_m", [None, 0.2])
def test_the_same_lap_refreshes_the_map_and_does_not_move_it(model, trips, truth, off_m):
    poses = off_m and replace(truth["second"], xy=truth["second"].xy + np.array([off_m, 0]))
    again = model.map(trips["second"].events, poses, append=True, clock_offset=0)
    old, new = model.geometry.keyframes, again.geometry.keyframes
    assert np.array_equal(again.places.xy, model.places.xy)
    assert (again.index.codes != model.index.codes).any(axis=1).sum() > 50
    assert len(new.place) < 1.2 * len(old.place)
    assert not np.isin(new.camera[:, 0], old.camera[:, 0]).all()
    assert np.median(landmark_errors_m(again, trips["first"], truth["first"])) < 0.02


def test_a_trip_extends_the_map_where_it_leaves_it(model, trips, truth):
    begun = islice(windows(spikeplace.read(trips["first"].events), 100_000), 90)
    half = spikeplace.read(np.concatenate([window.data for window in begun]), sensor=model.sensor)
    half = model.map(half, truth["first"], lens=trips["first"].lens, clock_offset=0)
    whole = half.map(trips["second"].events, odometry=trips["second"].odometry, append=True)
    assert 60 < len(whole.places.t) - len(half.places.t) < 120
    assert errors_m(whole, truth["first"], truth["second"]).max() < 0.04


def test_a_trip_that_is_not_recognised_is_not_placed(model, trips):
    with pytest.raises(SpikeplaceError, match=r"events\.npy: is not recognised in the map.*--room"):
        model.map(trips["elsewhere"].events, odometry=trips["elsewhere"].odometry, append=True)


def test_without_poses_laps_become_one_route_with_a_heading(trips, truth):
    taught = spikeplace.train(trips["first"].events, preset="edges", lens=trips["first"].lens)
    fixes = [fix for fix in taught.localize(trips["second"].events) if fix.status == "known"]
    t, x, yaw, place = np.array([(fix.t, fix.x, fix.yaw, fix.place) for fix in fixes]).T
    assert taught.places.xy[:, 0].max() < 0.6 * taught.places.t[-1]
    assert len(fixes) > 120
    assert np.count_nonzero(abs(np.diff(x)) > 2) <= 2  # it starts and ends where a lap does
    assert np.quantile(np.hypot(*(truth["first"].xy_at(x) - truth["second"].xy_at(t)).T), 0.9) < 0.25
    turned = wrapped(truth["second"].yaw_at(t) - truth["first"].yaw_at(taught.places.t[place.astype(int)]))
    assert np.median(abs(turned - yaw)) < np.median(abs(turned)) / 2
    again = taught.map(trips["second"].events, append=True)
    assert len(again.places.t) < len(taught.places.t) + 30


@pytest.mark.parametrize("names", [["reference"], ["query"], ["reference", "query"]])
def test_a_corridor_that_is_walked_once_is_not_taken_for_laps(data, names):
    """Its lens's rim lies off centre, which makes all its pictures look alike."""
    walks = [data / "corridor-rgb" / name for name in names]
    places = spikeplace.train(walks, preset="edges", frame_ms=1000).places
    assert all((np.diff(places.xy[places.trip == trip, 0]) > 0).all() for trip in range(len(names)))
