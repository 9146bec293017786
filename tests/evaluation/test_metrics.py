from itertools import combinations

import numpy as np
import pytest

from spikeplace.core.thinning import Thinned
from spikeplace.evaluation import metrics, probes
from spikeplace.paper.rooms import LEARNT, neighbour_accuracy
from spikeplace.reports.page import percent

REFUSED = np.inf


def test_refusals_are_misses_with_infinite_errors():
    errors = np.array([0.1, 0.25, 0.4, 2.0, REFUSED])
    assert metrics.accuracy(errors, np.isfinite(errors), 0.3) == {
        "within_0.5m": 0.6,
        "within_0.25m": 0.4,
        "within_0.1m": 0.2,
        "within_tolerance": 0.4,
        "median_error_m": 0.4,
        "p95_error_m": None,
        "share_known": 0.8,
        "confidently_wrong": 0.4,
    }


def test_refusing_the_worst_fixes_never_improves_a_percentile():
    errors = np.sort(np.random.default_rng(0).exponential(size=40))
    for share in (0.5, 0.95):
        answers = [metrics.percentile(np.r_[errors[:n], [REFUSED] * (40 - n)], share) for n in range(41)]
        assert set(answers) == {None, answers[-1]}
        assert answers[-1] >= np.quantile(errors, share)


def test_recall_counts_a_right_place_anywhere_among_the_first_k():
    ranked = np.full((4, 10), 9.0)
    ranked[0, 0] = ranked[1, 4] = ranked[2, 5] = 1.0
    assert metrics.recall_at(ranked, 1.0) == {"recall_at_1": 0.25, "recall_at_5": 0.5, "recall_at_10": 0.75}


def test_precision_and_recall_accept_ties_together_and_never_a_refusal():
    right, known = np.array([[1, 1, 0, 1, 0], [1, 1, 1, 1, 0]], bool)
    precision, recall = metrics.precision_recall(right, known, np.array([0.9, 0.8, 0.8, 0.1, 1.0]))
    assert precision == pytest.approx([1, 2 / 3, 3 / 4])
    assert recall == pytest.approx([1 / 5, 2 / 5, 3 / 5])


def test_the_ellipse_holds_95_percent_of_its_own_gaussian():
    covariance = np.array([[4.0, 1.5], [1.5, 1.0]])
    offsets = np.random.default_rng(0).multivariate_normal([0, 0], covariance, 20_000)
    ellipses = np.tile(covariance, (len(offsets), 1, 1))
    assert metrics.ellipse_coverage(offsets, ellipses) == pytest.approx(0.95, abs=0.005)
    assert metrics.ellipse_coverage(offsets, ellipses * np.nan) is None


def test_headings_wrap():
    assert metrics.heading_error_deg(np.radians([179]), np.radians([-179])) == pytest.approx(2)


@pytest.mark.parametrize("elsewhere", [0, 2])
def test_chance_equals_trying_every_answer(elsewhere):
    rng = np.random.default_rng(1)
    truth, places = rng.uniform(0, 2, (7, 2)), rng.uniform(0, 2, (11, 2))
    errors = np.c_[np.linalg.norm(truth[:, None] - places, axis=2), np.full((7, elsewhere), REFUSED)]
    chance = metrics.chance(truth, places, 11 + elsewhere, 0.4)
    for key, value in metrics.accuracy(errors.ravel(), np.ones(errors.size, bool), 0.4).items():
        assert chance[key] == pytest.approx(value, abs=1e-6), key
    for k in metrics.RECALL_AT:
        draws = [(errors[:, drawn] <= 0.4).any(axis=1) for drawn in combinations(range(11 + elsewhere), k)]
        assert chance[f"recall_at_{k}"] == pytest.approx(np.mean(draws))


def test_a_probe_is_never_fitted_near_the_time_that_it_scores():
    t = np.arange(600) / 10
    folds = list(probes.folds(t))
    assert all(np.abs(t[fitted, None] - t[scored]).min() > probes.GAP_S for fitted, scored in folds)
    assert np.array_equal(np.concatenate([scored for _, scored in folds]), np.arange(600))


def test_a_probe_finds_the_cell_but_gains_nothing_from_remembering_the_moment():
    rng, t = np.random.default_rng(0), np.arange(600) / 10
    cells = np.arange(600) // 20 % 5
    assert probes.probe(np.eye(5)[cells] + rng.normal(0, 0.1, (600, 5)), cells, t) == 1
    moment = np.repeat(rng.normal(size=(30, 40)), 20, axis=0)
    assert probes.probe(moment, cells, t) < 0.45


def test_levels_are_cells_whose_values_do_not_overlap():
    cells = np.repeat(np.arange(5), 20)
    values = np.array([0, 0.1, 5, 10, 10.1])[cells] + np.tile(np.linspace(0, 1, 20), 5)
    assert probes.separable_levels(values, cells) == 3


def test_neighbours_in_time_do_not_count_for_their_room():
    codes = np.array([[1, 0, 0], [1, 0.1, 0], [0, 0, 1], [0, 1, 0], [0, 1, 0.1], [1, 0.3, 0]])
    room, t = np.array([0, 0, 0, 1, 1, LEARNT]), np.array([0, 0.1, 5, 0, 5, 0])
    accuracy, chance = neighbour_accuracy(codes, room, t, gap_s=2)
    assert accuracy == 2 / 5
    assert chance == pytest.approx(np.mean([1 / 4, 1 / 4, 2 / 5, 1 / 5, 1 / 5]))


def test_thinning_is_even_and_bounded():
    kept = Thinned(10)
    for number in range(100):
        kept.offer(number, number)
    assert list(kept.items) == list(range(0, 100, 16))


def test_a_share_is_not_rounded_to_perfection():
    assert [*map(percent, (0, 1e-5, 0.99999, 1))] == ["0.0%", "0.1%", "99.9%", "100.0%"]


def test_a_known_fix_is_far_off_by_its_position_or_its_heading():
    errors, turns = np.array([0.3, 0.31, 0.0, 0.0, np.inf]), np.radians([9, 0, -11, 0, 90])
    assert metrics.far_off(errors, turns, known=np.isfinite(errors)) == 0.4
    assert metrics.heading_coverage(turns, np.full(5, np.radians(5) ** 2)) == 0.6
    assert metrics.heading_coverage(turns, np.full(5, np.nan)) is None
