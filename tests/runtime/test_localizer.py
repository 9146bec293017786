from dataclasses import astuple
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import spikeplace
from spikeplace import Localizer, SpikeplaceError
from spikeplace.core.events import EVENT
from spikeplace.runtime.geometry.tracker import PoseTracker
from spikeplace.sim import Conditions, simulate
from tests.conftest import between


def localize(site, packets, **options):
    localizer = Localizer(site, **options)
    return [fix for packet in packets for fix in localizer.push(packet)] + localizer.finish()


def noise(start_s, end_s, rate=70_000):
    rng, count = np.random.default_rng(0), round(rate * (end_s - start_s))
    events = np.empty(count, EVENT)
    events["t"] = np.sort(rng.uniform(start_s, end_s, count)) * 1e6
    events["x"], events["y"], events["p"] = rng.integers([346, 260, 2], size=(count, 3)).T
    return events


def errors(fixes, truth, shift_s=0.0):
    """In metres; infinite where the fix is refused."""
    t, x, y = np.array([(fix.t, fix.x, fix.y) for fix in fixes]).T
    error = np.hypot(*(truth.xy_at(t + shift_s) - np.column_stack([x, y])).T)
    return np.where([fix.status == "known" for fix in fixes], error, np.inf)


def rows(fixes):
    return [str(astuple(fix)) for fix in fixes]


@pytest.mark.parametrize("matcher", ["filter", "sequence"])
def test_a_second_trip_is_followed(site, events, truth, matcher):
    fixes = localize(site, [events], matcher=matcher)
    np.testing.assert_allclose(np.diff([fix.t for fix in fixes]), 0.1)
    assert np.isfinite([(fix.x, fix.y) for fix in fixes]).all()
    moving = [fix for fix in fixes if 3 < fix.t < truth.t[-1] - 3]
    assert np.mean(errors(moving, truth) < 0.25) > 0.9


def test_heading_and_covariance_describe_the_truth(site, events, truth):
    known = [fix for fix in localize(site, [events]) if fix.status == "known"]
    t = np.array([fix.t for fix in known])
    turned = np.angle(np.exp(1j * (truth.yaw_at(t) - [fix.yaw for fix in known])))
    assert np.median(np.abs(turned)) < 0.04
    offsets = truth.xy_at(t) - [(fix.x, fix.y) for fix in known]
    distances = [d @ np.linalg.solve(fix.covariance, d) for d, fix in zip(offsets, known, strict=True)]
    assert np.mean(np.array(distances) < 5.99) > 0.8
    assert np.median([fix.var_x for fix in known]) < 0.2**2


@settings(max_examples=8)
@given(st.lists(st.floats(0, 1), max_size=40), st.sampled_from(["filter", "sequence"]))
def test_fixes_do_not_depend_on_the_packets(site, events, cuts, matcher):
    part = between(events, 3, 5)
    packets = np.split(part, sorted(int(cut * len(part)) for cut in cuts))
    assert rows(localize(site, packets, matcher=matcher)) == rows(localize(site, [part], matcher=matcher))


@pytest.mark.parametrize("threads", [1, 3])
def test_a_whole_recording_gives_what_pushing_gives(site, trips, events, threads):
    assert rows(site.localize(trips["second"].events, threads=threads)) == rows(localize(site, [events]))


def test_a_finished_localizer_starts_afresh(site, events):
    localizer, part = Localizer(site), between(events, 3, 4)
    first = localizer.push(part) + localizer.finish()
    assert len(first) == 10
    assert rows(localizer.push(part) + localizer.finish()) == rows(first)


def test_another_building_is_unknown(site, trips):
    statuses = [fix.status for fix in site.localize(trips["elsewhere"].events)]
    assert statuses.count("unknown") > 100
    assert "known" not in statuses


def test_the_opposite_way_is_never_confidently_wrong(site, tmp_path):
    trip = simulate(tmp_path, Conditions(world=7, seed=3, room="office", laps=1, reverse=True))
    error = errors(list(site.localize(trip.events)), spikeplace.read_poses(trip.poses))
    assert not (np.isfinite(error) & (error > 0.5)).any()


def test_a_stop_holds_the_place(site, events, truth):
    fixes = localize(site, [between(events, 3, 7), noise(7, 12), between(events, 7, 9, 12)])
    stopped = [fix for fix in fixes if 7 < fix.t < 12]
    assert {fix.status for fix in stopped} == {"no_signal"}
    assert {(fix.x, fix.y) for fix in stopped} == {(fixes[39].x, fixes[39].y)}
    assert errors([fix for fix in fixes if fix.t > 12.2], truth, -5).max() < 0.3


@pytest.mark.parametrize("rate", [0, 70_000, 1_000_000])
def test_a_covered_lens_is_never_confidently_wrong(site, events, truth, rate):
    fixes = localize(site, [between(events, 3, 6), noise(6, 10, rate), between(events, 10, 13)])
    error = errors(fixes, truth)
    assert np.isinf(error[30:70]).all()
    assert error[np.isfinite(error)].max() < 0.4
    assert error[75:].max() < 0.4


def test_a_kidnapped_robot_is_found_again(site, events, truth):
    fixes = localize(site, [between(events, 3, 6), between(events, 10, 14, 6)])
    error = errors(fixes[30:], truth, 4)
    assert error[np.isfinite(error)].max() < 0.4
    assert error[10:].max() < 0.4


@pytest.mark.parametrize("speed", [0.5, 2])
def test_other_speeds_are_followed(site, events, truth, speed):
    part = between(events, 3, 13)
    part["t"] = part["t"] / speed
    fixes = localize(site, [part])[3:]
    error = np.hypot(
        *(truth.xy_at(np.array([fix.t for fix in fixes]) * speed) - [(fix.x, fix.y) for fix in fixes]).T
    )
    assert np.mean((error < 0.25) & [fix.status == "known" for fix in fixes]) > 0.9


def test_pixels_that_turn_hot_change_little(site, events, truth):
    part, hot = between(events, 3, 9), noise(3, 9, 200_000)
    hot["x"], hot["y"] = 100 + 40 * (hot["x"] % 4), 120
    mixed = np.concatenate([part, hot])
    error = errors(localize(site, [mixed[np.argsort(mixed["t"], kind="stable")]]), truth)
    np.testing.assert_allclose(error[3:], errors(localize(site, [part]), truth)[3:], atol=0.03)


def test_odometry_carries_the_position_through_the_dark_and_vouches_for_a_stop(site, events, truth):
    localizer = Localizer(site)
    for t in np.arange(0, 12, 0.05):
        x, y = truth.xy_at(np.array([min(t, 8)]))[0]
        localizer.push_odometry(t, 50 - y, x)  # a frame of its own
    packets = [between(events, 3, 5), noise(5, 7), between(events, 7, 8), noise(8, 11)]
    fixes = [fix for packet in packets for fix in localizer.push(packet)]
    dark = fixes[39]
    assert dark.status == "no_signal"
    assert np.hypot(*(truth.xy_at(np.array([dark.t]))[0] - (dark.x, dark.y))) < 0.25
    assert {fix.status for fix in fixes[50:]} == {"known"}


@pytest.mark.parametrize(("speed", "rate"), [(0.012, 70_000), (0, 0)])
def test_odometry_vouches_neither_for_a_long_creep_nor_for_a_dead_camera(site, events, truth, speed, rate):
    localizer = Localizer(site)
    for t in np.arange(0, 40, 0.05):
        localizer.push_odometry(t, *truth.xy_at(np.array([min(t, 8)]))[0] + speed * max(t - 8, 0))
    fixes = localizer.push(between(events, 3, 8)) + localizer.push(noise(8, 30, rate)) + localizer.advance(30)
    assert fixes[45].status == "known"
    assert {fix.status for fix in fixes[-50:]} == {"no_signal"}


@pytest.mark.parametrize("end_s", [4.3, 6, 10])
def test_driving_off_the_end_of_the_map_is_never_confidently_wrong(
    site, trips, events, truth, tmp_path, end_s
):
    np.save(tmp_path / "part.npy", between(events, 0, end_s))
    part = site.map(tmp_path / "part.npy", truth, clock_offset=0)
    error = errors(list(part.localize(trips["first"].events)), spikeplace.read_poses(trips["first"].poses))
    assert np.isfinite(error).sum() > 20
    assert error[np.isfinite(error)].max() < 0.5


def test_a_silent_camera_reports_no_signal(site, events):
    localizer = Localizer(site)
    localizer.push(between(events, 3, 5))
    fixes = localizer.advance(7.0)
    assert [fix.status for fix in fixes] == ["known"] + ["no_signal"] * 20
    assert fixes[-1].t == pytest.approx(6.95)


def test_a_real_davis_recording_streams_through(site, data):
    recording = spikeplace.read(data / "event-files" / "davis346.aedat4")
    t = np.concatenate([packet["t"] for packet in recording])
    fixes = localize(site, recording)
    assert len(fixes) == t.max() // 100_000 - t.min() // 100_000 + 1
    assert abs(fixes[0].t - t.min() / 1e6) <= 0.05
    assert "known" not in {fix.status for fix in fixes}


@pytest.mark.parametrize(
    "options", [{"matcher": "best"}, {"sequence": 0}, {"matcher": "filter", "sequence": 5}]
)
def test_bad_matchers_are_refused(site, options):
    with pytest.raises(SpikeplaceError):
        Localizer(site, **options)


def test_an_abandoned_run_leaves_nothing_behind(site, clip):
    recording, localizer = spikeplace.read(clip), spikeplace.Localizer(site, sequence=np.int64(5))
    whole = list(localizer.run(recording))
    abandoned = localizer.run(recording)
    next(abandoned)
    assert repr(list(localizer.run(recording))) == repr(whole)
    assert localizer.finish() == []


def test_a_run_builds_one_tracker_and_forgets_what_was_pushed(site, clip, events, monkeypatch):
    built = Mock(wraps=PoseTracker)
    monkeypatch.setattr("spikeplace.runtime.localizer.PoseTracker", built)
    localizer = Localizer(site)
    fresh = rows(localizer.run(spikeplace.read(clip)))
    assert built.call_count == 1
    localizer.push(between(events, 3, 5))
    assert rows(localizer.run(spikeplace.read(clip))) == fresh


def test_bad_times_and_threads_are_refused(site, clip):
    with pytest.raises(SpikeplaceError, match="nan is not a time"):
        Localizer(site).advance(float("nan"))
    with pytest.raises(SpikeplaceError, match="threads=-1"):
        site.localize(clip, threads=-1)
