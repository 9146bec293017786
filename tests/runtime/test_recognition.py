"""Fixes from recognition alone, on maps whose landmarks are taken away."""

from dataclasses import replace

import numpy as np
import pytest

import spikeplace
from spikeplace import Localizer
from spikeplace.core.events import EVENT
from spikeplace.core.poses import Poses, wrapped
from spikeplace.mapping.calibration import stricter
from spikeplace.runtime.binning import Binner
from spikeplace.runtime.binning.windows import windows
from spikeplace.runtime.encoders import make_encoder
from spikeplace.runtime.places.codes import make_coder
from spikeplace.runtime.places.filter import PlaceFilter
from spikeplace.sim import Conditions, simulate
from tests.conftest import between


@pytest.fixture(scope="module")
def plain(site):
    return replace(site, geometry=None)


def standing(start_s, end_s, patch=None):
    """A still camera's noise. `patch` gives the left edge of a busy part of the view at each time."""
    rng, count = np.random.default_rng(0), round((140_000 if patch else 70_000) * (end_s - start_s))
    events = np.empty(count, EVENT)
    events["t"] = np.sort(rng.uniform(start_s, end_s, count)) * 1e6
    events["x"], events["y"], events["p"] = rng.integers([346, 260, 2], size=(count, 3)).T
    if patch:
        busy = events[::2]
        busy["x"], busy["y"] = patch(busy["t"] / 1e6 - start_s) + busy["x"] // 6, 40 + busy["y"] // 2
    return events


def localize(site, packets, odometry=None, **options):
    localizer = Localizer(site, odometry=odometry, **options)
    return [fix for packet in packets for fix in localizer.push(packet)] + localizer.finish()


def known(fixes, after_s=0):
    return [fix for fix in fixes if fix.status == "known" and fix.t > after_s]


def errors(fixes, truth, shift_s=0.0):
    """Metres and radians, and whether the 95% ellipse and interval hold them."""
    t, x, y, yaw, var_yaw = np.array([(f.t + shift_s, f.x, f.y, f.yaw, f.var_yaw) for f in fixes]).T
    offsets, turns = truth.xy_at(t) - np.column_stack([x, y]), np.abs(wrapped(truth.yaw_at(t) - yaw))
    squares = np.array([d @ np.linalg.solve(f.covariance, d) for d, f in zip(offsets, fixes, strict=True)])
    return np.hypot(*offsets.T), turns, squares < 5.99, turns < 1.96 * np.sqrt(var_yaw)


def parked_at(truth, t_s, turn_rad_s=0.0):
    """Odometry of a robot that stops then, and turns on the spot from a second later."""
    t = np.arange(0, 20, 0.05)
    turned = turn_rad_s * (t - t_s - 1).clip(min=0)
    return Poses(t, truth.xy_at(t.clip(max=t_s)), wrapped(truth.yaw_at(t.clip(max=t_s)) + turned))


@pytest.mark.parametrize("matcher", ["filter", "sequence"])
@pytest.mark.parametrize("counts", [False, True])
def test_every_matcher_knows_its_building_and_no_other(plain, trips, events, truth, matcher, counts):
    site = plain.as_counts() if counts else plain
    fixes = known(localize(site, [between(events, 2, 12)], matcher=matcher))
    metres, _, in_ellipse, in_interval = errors(fixes, truth)
    assert np.sum(metres < 0.25) > 85
    assert min(in_ellipse.mean(), in_interval.mean()) >= 0.9
    assert np.median([np.trace(fix.covariance) for fix in fixes]) < 0.35**2
    assert not known(localize(site, [np.load(trips["elsewhere"].events)], matcher=matcher))


@pytest.mark.parametrize("at_s", [5, 8, 11])
def test_a_splice_into_another_building_is_unknown_at_once(plain, trips, events, at_s):
    elsewhere = np.load(trips["elsewhere"].events, mmap_mode="r")
    fixes = localize(plain, [between(events, at_s - 2, at_s), between(elsewhere, at_s, at_s + 2)])
    assert fixes[19].status == "known"
    assert not known(fixes, at_s)


@pytest.mark.parametrize("to_s", [2, 8, 11])
def test_a_robot_that_is_carried_off_is_right_again_within_a_second(plain, events, truth, to_s):
    fixes = known(localize(plain, [between(events, 3, 6), between(events, to_s, to_s + 2, 6)]), 6)
    assert len(fixes) >= 10
    assert errors(fixes, truth, to_s - 6)[0].max() < 0.3


def test_turning_on_the_spot_and_backing_up_give_no_wrong_fix(plain, tmp_path):
    conditions = Conditions(world=7, seed=4, room="office", laps=0.4, turns=0.5, backing=0.1)
    trip = simulate(tmp_path, conditions)
    fixes = known(plain.localize(trip.events))
    metres, radians, in_ellipse, in_interval = errors(fixes, spikeplace.read_poses(trip.poses))
    assert len(fixes) > 50
    assert metres.max() < 0.5
    assert np.degrees(radians.max()) < 25
    assert min(in_ellipse.mean(), in_interval.mean()) >= 0.9


def test_a_blind_turn_is_carried_by_odometry(plain, events, truth):
    odometry = parked_at(truth, 7, turn_rad_s=0.5)
    fixes = known(localize(plain, [between(events, 3, 7), standing(7, 11)], odometry), 7)
    metres, radians, *_ = errors(fixes, odometry)
    assert len(fixes) == 40
    assert metres.max() < 0.25
    assert np.degrees(radians.max()) < 6
    assert fixes[-1].var_yaw > fixes[0].var_yaw


def test_odometry_without_yaw_does_not_vouch_for_the_heading(plain, events, truth):
    odometry = replace(parked_at(truth, 7), yaw=None)
    last = localize(plain, [between(events, 3, 7), standing(7, 9)], odometry)[-1]
    assert last.status == "known"
    assert last.var_yaw > 1


@pytest.mark.parametrize("patch", [lambda t: 95 * t, lambda t: 0 * t + 200], ids=["person", "lamp"])
def test_what_moves_before_a_parked_robot_does_not_move_its_fix(plain, events, truth, patch):
    packets, odometry = [between(events, 3, 7), standing(7, 10, patch)], parked_at(truth, 7)
    assert not known(localize(plain, packets), 7)
    fixes = known(localize(plain, packets, odometry), 7)
    assert len(fixes) == 30
    assert errors(fixes, odometry)[0].max() < 0.25


def test_still_wheels_do_not_vouch_for_a_robot_that_is_carried(plain, events, truth):
    packets = [between(events, 3, 7), standing(7, 8), between(events, 11, 13, 8)]
    fixes = known(localize(plain, packets, parked_at(truth, 7)), 8)
    assert len(fixes) >= 10
    assert errors(fixes, truth, 3)[0].max() < 0.3


def test_a_heading_that_the_map_cannot_measure_is_not_claimed(plain, events, truth):
    straight = plain.index._replace(calibration=plain.index.calibration._replace(turn=0.0))
    fixes = known(localize(replace(plain, index=straight), [between(events, 3, 6)]))
    assert np.degrees(np.sqrt(min(fix.var_yaw for fix in fixes))) > 10 / 1.96


def test_a_map_without_poses_claims_neither_y_nor_a_heading(plain, events):
    fixes = known(localize(replace(plain, metric=False), [between(events, 3, 5)]))
    assert {(fix.var_y, fix.var_yaw) for fix in fixes} == {(np.inf, np.inf)}
    assert all(0 < fix.var_x < 1 for fix in fixes)


def test_one_sample_after_a_reset_names_distinct_candidates(plain, events, truth):
    seen, places = [], PlaceFilter(plain)
    localize(plain, [between(events, 3, 4), between(events, 9, 9.1)], observer=seen.append)
    for one in seen[:10]:
        places.update(one.sample, one.code)
    places.reset()
    assert not len(places.candidates(3))
    places.update(seen[-1].sample, seen[-1].code)
    best, *others = plain.places.xy[places.candidates(3)]
    assert np.linalg.norm(best - truth.xy_at(np.array([9.05]))) < 0.25
    assert np.linalg.norm(others - best, axis=1).min() > plain.index.calibration.reach


def test_a_view_that_does_not_change_neither_moves_the_fix_nor_wins_a_place(plain, events):
    seen, places = [], PlaceFilter(plain)
    localize(plain, [between(events, 3, 4)], observer=seen.append)

    def shown(views):
        return [places.update(one.sample._replace(t=0.1 * n), one.code)[0] for n, one in enumerate(views)]

    fixes = shown(seen + seen[-1:] * 30)
    assert np.hypot(fixes[-1].x - fixes[9].x, fixes[-1].y - fixes[9].y) < 0.06
    places.reset()
    assert not known(shown(seen[:1] * 100))


def test_appending_never_makes_the_model_surer(plain):
    old = plain.index.calibration
    new = old._replace(sharpness=99, floor=-1, ceiling=old.ceiling + 0.1, falloff=(1.0,))
    both = stricter(old, new)
    assert (both.sharpness, both.floor, both.ceiling) == (old.sharpness, old.floor, new.ceiling)
    assert both.falloff == (1.0, *old.falloff[1:])


def test_a_blocked_part_of_the_view_is_no_sign_of_a_known_place(trips):
    def right_half(name):
        events = np.load(trips[name].events)
        return between(events[events["x"] > 173], 0, 15)

    site = spikeplace.train(right_half("first"), preset="edges", sensor=(346, 260))
    encoder, coder = make_encoder(site.preset, {}), make_coder(site.index.codebook)
    binner = Binner(site.preset.binning, site.sensor)
    strange = windows(spikeplace.read(right_half("elsewhere"), sensor=site.sensor), 100_000)
    similarities = [coder.code(encoder(binner(window))).similarities(site.index) for window in strange]
    assert np.median(similarities) < site.index.calibration.floor
