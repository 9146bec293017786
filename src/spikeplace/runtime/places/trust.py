"""Whether the robot is on the map at all: a sequential test on the similarities of its samples."""

import math

from spikeplace.core.site import Calibration

LOST_ODDS, SURE_ODDS = -4.0, 7.0  # the limits of the log odds
GRACE, DOUBT_ODDS = 20, -1.0  # for this many samples, a track that has faded comes back easily
CLUTTER = 4.0  # times gain - keep: a dip and a better match that add up to less are partly forgiven
RIVAL = 11.0  # the log odds by which a better match elsewhere shows that the robot was carried


class Trust:
    """Starts lost."""

    def __init__(self, calibration: Calibration) -> None:
        self._calibration = calibration
        self._odds, self._grace = LOST_ODDS, 0

    @property
    def chance(self) -> float:
        return 1 / (1 + math.exp(-self._odds))

    def weigh(self, foreseen: float, best: float) -> None:
        """Take a sample's similarity to where it was expected, and to its best match."""
        gain, keep, slope = self._calibration[:3]
        self._grace = GRACE if self._odds > 0 else self._grace - 1
        if slope * (best - foreseen) > RIVAL:
            self._odds, self._grace = min(self._odds, 0), 0
        pivot, floor = (keep, DOUBT_ODDS) if self._grace > 0 else (gain, LOST_ODDS)
        surplus = foreseen - pivot
        if self._odds > 0 and surplus < 0:  # clutter makes a shallow dip, with no better place
            surplus *= min((best - foreseen - surplus) / max(CLUTTER * (gain - keep), 1e-6), 1) ** 2
        self._odds = min(max(self._odds + slope * surplus, floor), SURE_ODDS)

    def fade(self) -> None:
        """Take a sample that shows nothing."""
        self._odds, self._grace = min(self._odds, max(self._odds - 1, 0)), 0

    def lose(self) -> None:
        self._odds, self._grace = LOST_ODDS, 0
