import pytest

from spikeplace.core.site import Calibration
from spikeplace.runtime.places.trust import GRACE, Trust

GOOD, HIDDEN, MIDDLING = (0.8, 0.85), (0.35, 0.4), (0.5, 0.55)  # similarity where expected, and at best


def known_after(*samples):
    trust = Trust(Calibration(0.55, 0.45, 30.0, 0.2, 0.0, ()))
    for sample in samples:
        trust.weigh(*sample)
    return trust.chance > 0.5


def test_a_middling_match_keeps_a_place_and_never_finds_one():
    assert known_after(GOOD, *[MIDDLING] * 100)
    assert not known_after(*[MIDDLING] * 100)


def test_brief_clutter_is_forgiven_and_a_far_better_match_elsewhere_is_not():
    assert known_after(GOOD, GOOD, *[HIDDEN] * 5)
    assert not known_after(GOOD, GOOD, (HIDDEN[0], 0.85))


@pytest.mark.parametrize(("hidden", "back"), [(GRACE, True), (3 * GRACE, False)])
def test_a_faded_track_comes_back_easily_only_for_a_while(hidden, back):
    faded = [GOOD, GOOD, *[HIDDEN] * hidden]
    assert not known_after(*faded)
    assert known_after(*faded, MIDDLING) == back
