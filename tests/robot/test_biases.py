"""Bias files, against the real driver's own types."""

import json
from types import SimpleNamespace

import neuromorphic_drivers as drivers
import pytest

from spikeplace import SpikeplaceError
from spikeplace.robot.biases import configuration, read_tuning

EVK4, DVXPLORER = drivers.Name.PROPHESEE_EVK4, drivers.Name.INIVATION_DVXPLORER
METAVISION = {
    "ll_biases_state": {"bias": [{"name": "bias_diff_on", "value": 20}, {"name": "bias_fo", "value": -10}]},
    "event_rate_control_state": {"enabled": True, "cd_event_count": 4000},
    "roi_state": {},
}


def configured(path, text, name=EVK4):
    path.write_text(text, encoding="utf-8")
    kind = getattr(drivers, name.name.lower())
    bounds = kind.BiasesBounds(**dict.fromkeys(vars(kind.BiasesBounds()), kind.Bounds(-85, 140)))
    return configuration(
        drivers, SimpleNamespace(name=lambda: name, biases_bounds=lambda: bounds), read_tuning(path)
    )


@pytest.mark.parametrize(
    ("name", "text", "limited"),
    [
        ("a.bias", "\ufeff% system_ID 49\r\n0x14  % bias_diff_on   %  v\r\n\r\n-10 % bias_fo\r\n", False),
        ("a.json", json.dumps(METAVISION, indent="\t"), True),
        ("a.yaml", "biases: {diff_on: 20, fo: -10}\nrate_limit: 20e6", True),
    ],
)
def test_each_kind_of_file_gives_the_same(tmp_path, name, text, limited):
    kind = drivers.prophesee_evk4
    expected = kind.Configuration(
        kind.Biases(diff_on=20, fo=-10), rate_limiter=kind.RateLimiter(200, 4000) if limited else None
    )
    assert configured(tmp_path / name, text).serialize() == expected.serialize()


def test_a_bias_may_be_named_on_or_be_a_switch(tmp_path):
    made = configured(tmp_path / "a.yaml", "biases: {on: 12, off: 3, log: true}", DVXPLORER)
    kind = drivers.inivation_dvxplorer
    assert made.serialize() == kind.Configuration(kind.Biases(on=12, off=3, log=True)).serialize()


@pytest.mark.parametrize(
    ("name", "text", "camera", "message"),
    [
        ("a.bias", "384 % bias_diff_on", EVK4, "takes -85 to 140"),
        ("a.bias", "3 % bias_diff_on", DVXPLORER, "has no bias 'diff_on'; give some of amp"),
        ("a.bias", "diff_on = 3", EVK4, "is not a value"),
        ("a.bias", "", EVK4, "sets nothing"),
        ("a.yaml", "rate_limit: 1e6", DVXPLORER, "has no rate limit"),
        ("a.yaml", "rate_limit: 20", EVK4, "not in events a second"),
        ("a.yaml", "biases: {fo: 1.5}", EVK4, "fo is 1.5, and not a whole number"),
        ("a.yaml", "biases:\n  fo: @", EVK4, "line 2"),
        ("a.yaml", "rate_limit:", EVK4, "sets nothing"),
        ("a.json", '{"ll_biases_state": {"bias": [{"value": 1}]}}', EVK4, "lacks the key 'name'"),
        ("a.json", '{"ONBn_coarse": 6}', EVK4, "ONBn_coarse"),
        ("a.xml", "<dv version='2.0'/>", EVK4, "not names with values"),
        ("a.yaml", "", EVK4, "not names with values"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(tmp_path, name, text, camera, message):
    with pytest.raises(SpikeplaceError, match=f"{name}: .*{message}"):
        configured(tmp_path / name, text, camera)
