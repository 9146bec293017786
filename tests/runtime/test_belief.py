"""The recognition model, on made-up similarities."""

import numpy as np
import pytest

from spikeplace.core.site import Calibration, Places
from spikeplace.runtime.places.belief import Belief

COUNT, LEFT_AT, BETTER_AT = 200, 50, 70
MODEL = Calibration(sharpness=8, floor=0.1, ceiling=0.45, jolts=1, grain=0, reach=8, turn=0, falloff=(0.9,))


@pytest.mark.parametrize(
    ("split_at", "measured", "taken"),
    [(COUNT, False, True), (COUNT, True, False), (BETTER_AT - 5, False, False)],
    ids=["nearby", "against odometry", "on another stretch"],
)
def test_a_better_match_soon_takes_over_only_where_the_robot_can_skip_to_it(split_at, measured, taken):
    x, zeros = np.arange(COUNT, dtype=float), np.zeros(COUNT, np.int32)
    stretch, links = (x >= split_at).astype(np.int32), np.full((COUNT, 3), -1, np.int32)
    belief = Belief(Places(x, np.column_stack([x, zeros]), 0 * x, zeros, stretch, links), MODEL)

    def peak(place, height):
        return height * np.exp(-(((x - place) / 3) ** 2))

    for place in range(LEFT_AT):
        belief.update(peak(place, 0.8).take, measured=measured)
    for step in range(4):
        belief.update((peak(LEFT_AT + step, 0.5) + peak(BETTER_AT + step, 0.8)).take, measured=measured)
    assert (belief.there[belief.places >= BETTER_AT].sum() > 0.5) == taken
    assert belief.chances.sum() + belief.nowhere == pytest.approx(1)
