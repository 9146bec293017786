import json

import numpy as np
import pytest

import spikeplace
from spikeplace.core.poses import Poses
from spikeplace.evaluation.consistency import agreement, jumps, losses
from spikeplace.evaluation.replay import Fixes


def run_along_x(x, statuses):
    rows = enumerate(zip(x, statuses, strict=True))
    return Fixes.of([spikeplace.Fix(n / 10, at, 0, 0, status, 1) for n, (at, status) in rows], None)


def test_a_loss_lies_where_the_robot_was_last_known_and_a_stop_is_none():
    statuses = ["unknown", "known", "no_signal", "known", "unknown", "no_signal", "unknown", "known"]
    fixes = run_along_x(np.arange(8.0), statuses)
    assert losses(fixes, fixes.has_scene, 0.1) == [
        {"t": 0.0, "duration_s": 0.1, "x": None, "y": None, "room": None},
        {"t": 0.4, "duration_s": 0.2, "x": 3.0, "y": 0.0, "room": ""},
    ]


def test_a_jump_is_further_than_the_robot_could_have_driven():
    fixes = run_along_x([0, 0.1, *[0] * 9, 1.1, 3.1], ["known"] * 2 + ["unknown"] * 9 + ["known"] * 2)
    assert jumps(fixes, 0.5, 0.1) == [{"t": 1.2, "distance_m": 2.0, "x": 1.1, "y": 0.0, "room": ""}]


def test_odometry_is_compared_in_its_own_frame():
    x = np.arange(60) * 0.03
    wheels = Poses(np.arange(60) / 10, np.column_stack([0 * x + 5, 1.1 * x]), 0 * x + np.pi / 2)
    assert agreement(run_along_x(x, ["known"] * 60), wheels) == pytest.approx(
        {"legs": 40, "scale": 1.1, "median_difference_m": 0.06, "median_difference_deg": 0}
    )
    assert agreement(run_along_x(x[:5], ["known"] * 5), wheels) is None


def test_evaluate_needs_no_poses(run, map_file, trips, clip, tmp_path):
    second = trips["second"]
    code, text = run("evaluate", map_file, second.events, "--odometry", second.odometry, "-o", tmp_path)
    figures = json.loads((tmp_path / "metrics.json").read_text())
    assert not code and "times lost" in text and figures["share_known"] > 0.9 and not figures["jumps"]
    assert figures["odometry"]["scale"] == pytest.approx(1, abs=0.05)
    assert spikeplace.evaluate(map_file, clip, output=tmp_path)["odometry"] is None  # it replaces its own
    with pytest.raises(spikeplace.SpikeplaceError, match="belong to --poses"):
        spikeplace.evaluate(map_file, clip, room="lab")
