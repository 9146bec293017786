from dataclasses import replace

import numpy as np
import pytest

import spikeplace
from spikeplace.core.site import NamedPlace
from spikeplace.runtime import localizer
from spikeplace.runtime.line.guide import Guide
from spikeplace.runtime.places import route
from tests.routes import circle, curve, drawn, path


def guided(site, rows):
    guide = Guide(site, "filter")
    fixes = [guide(spikeplace.Fix(0.0, x, y, yaw, "known", 1.0)) for x, y, yaw in rows]
    return np.array([(fix.offset, fix.heading_error) for fix in fixes]).T


def beside(rows, left_m, turned=0.0):
    return rows + np.column_stack(
        [-left_m * np.sin(rows[:, 2]), left_m * np.cos(rows[:, 2]), 0 * rows[:, 2] + turned]
    )


@pytest.mark.parametrize("scale", [1, 30])
@pytest.mark.parametrize(("left_m", "turned"), [(0.4, 0.2), (-0.7, -0.5)])
def test_left_is_positive_at_any_scale(site, scale, left_m, turned):
    rows = beside(circle(1), left_m, turned) * (scale, scale, 1)
    offset, heading_error = guided(drawn(site, circle(1.2), scale=scale), rows)
    np.testing.assert_allclose(offset / scale, left_m, atol=0.01)
    np.testing.assert_allclose(heading_error, turned, atol=0.03)


@pytest.mark.parametrize("laps", [0.99, 1.1, 3.5])
def test_laps_make_one_line_without_a_step(site, laps):
    offset, heading_error = guided(drawn(site, circle(laps, widening_m=0.14)), circle(2))
    assert np.abs(np.diff(offset)).max() < 0.015 and np.abs(np.diff(heading_error)).max() < 0.05
    assert offset[len(offset) // 4] == pytest.approx(0.07, abs=0.005)  # halfway round the first lap


def test_a_lap_that_cuts_a_corner_makes_no_branch(site):
    along_m = np.linspace(0, 6, 2000)
    first, second = (curve(along_m + side * 0.15j * np.tanh((along_m - 3) / 0.25)) for side in (1, -1))
    alone, both = (guided(drawn(site, *laps), second) for laps in ([first], [first, second]))
    np.testing.assert_array_equal(both, alone)


def test_the_pass_that_runs_the_robots_way_counts(site):
    turn = np.linspace(0, 2.1 * np.pi, 2000)
    eight = curve(3 * np.sin(turn) + 1.5j * np.sin(2 * turn))
    np.testing.assert_allclose(guided(drawn(site, eight), beside(eight, 0.25))[0], 0.25, atol=0.015)
    both_ways = drawn(site, path(0, 5), path(5 + 0.2j, 0.2j))
    np.testing.assert_allclose(
        guided(both_ways, [(2, 0.15, 0), (2, 0.05, np.pi)]), [[0.15, 0.15], [0, 0]], atol=1e-6
    )


def test_only_known_fixes_are_near_the_nearest_name_of_their_room(site):
    names = NamedPlace("a", "", 1, 0), NamedPlace("b", "", 1.4, 0), NamedPlace("c", "hall", 3, 0)
    guide = Guide(replace(drawn(site, path(0, 5)), names=names), "filter")
    assert [guide(spikeplace.Fix(0, x, 0, 0, "known", 1)).near for x in (0.3, 1.1, 1.3, 3)] == [
        "",
        "a",
        "b",
        "",
    ]
    unknown = guide(spikeplace.Fix(0, 1, 0, 0, "unknown", 0))
    assert not unknown.near and np.isnan([unknown.offset, unknown.heading_error]).all()


def test_a_map_of_places_does_not_know_the_offset(site, clip):
    measured, recognised = ([*used.localize(clip)][-2] for used in (site, replace(site, geometry=None)))
    assert measured.status == recognised.status == "known"
    assert abs(measured.offset) < 0.3 and np.isnan(recognised.offset)
    assert recognised.heading_error == pytest.approx(measured.heading_error, abs=0.3)


def test_a_hint_finds_the_pose_without_recognition_and_a_wrong_one_is_not_believed(
    site, trips, clip, monkeypatch
):
    monkeypatch.setattr(route, "GOLDEN", 0)  # it would try all of so small a map's keyframes in turn
    monkeypatch.setattr(localizer, "CANDIDATES", 0)
    events, truth = np.load(clip), spikeplace.read_poses(trips["second"].poses)
    x, y, yaw = truth.at(events["t"][:1] / 1e6)[0]

    def known(*hint):
        hinted = spikeplace.Localizer(site)
        hinted.hint(*hint)
        fixes = [fix for fix in hinted.push(events) if fix.status == "known"]
        assert all(np.linalg.norm(truth.xy_at(np.array([f.t])) - (f.x, f.y)) < 0.1 for f in fixes)
        return len(fixes)

    assert known(x + 0.2, y, yaw + 0.2) >= 12 > known(-x, -y, yaw + np.pi)
    with pytest.raises(spikeplace.SpikeplaceError, match="must be finite"):
        known(np.nan, 0, 0)
