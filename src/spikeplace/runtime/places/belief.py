"""A sparse Bayes filter over mapped places and speeds.

A hypothesis is a place and a speed, in places a sample. Only the likeliest places are kept, and the
best matches of every sample join them, so that a robot which is carried away is found again.
"""

from collections.abc import Callable

import numpy as np
from numba import njit

SPEEDS = np.array([0.0, 0.45, 0.7, 1.0, 1.3, 1.65, 2.1, 2.7])
USUAL_SPEEDS = np.array([0.03, 0.07, 0.15, 0.45, 0.15, 0.07, 0.06, 0.02])
KEEP_SPEED, ANY_SPEED = 0.98, 0.007
WOBBLE = 0.02  # the chance of ending up a place short, and the same of a place too far
CHANGE_PASS = 0.1  # the chance of moving over to where another lap went
KEPT_PLACES, SEEDS = 96, 32
FEW_PLACES = 500  # a map is scanned in turns, as neighbouring places look alike
SCAN_LOST, SCAN_KNOWN = 30_000, 8_000  # places a sample, on a large map
GOLDEN = 0.618  # steps the scan's first place irregularly, so that it cannot keep missing a moving robot


def speed_changes() -> np.ndarray:
    """The chances [from, to] of each change of speed between two samples."""
    neighbours = np.abs(np.subtract.outer(*[np.arange(len(SPEEDS))] * 2)) == 1
    nearby = (1 - KEEP_SPEED - ANY_SPEED) * neighbours / neighbours.sum(axis=1, keepdims=True)
    return KEEP_SPEED * np.eye(len(SPEEDS)) + nearby + ANY_SPEED * USUAL_SPEEDS


@njit(cache=True, nogil=True)
def predict(
    places: np.ndarray,
    chances: np.ndarray,
    shifts: np.ndarray,
    stretch: np.ndarray,
    links: np.ndarray,
    seeds: np.ndarray,
    seed_chances: np.ndarray,
    slots: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Move chances [places, speeds] on by shifts [places, speeds], and add the seeds.

    What drives off the end of a stretch is lost. `slots` has -1 for every place, before and after.
    """
    speeds = chances.shape[1]
    most = min(len(stretch), len(places) * (1 + links.shape[1]) * 4 * speeds + len(seeds))
    reached, moved = np.empty(most, np.int64), np.empty((most, speeds))
    count = np.zeros(1, np.int64)

    def slot_of(place: int) -> int:
        if slots[place] < 0:
            slots[place], reached[count[0]], moved[count[0]] = count[0], place, 0
            count[0] += 1
        return slots[place]

    for index, place in enumerate(places):
        others = np.count_nonzero(links[place] >= 0)
        for option in range(-1, others):
            start = place if option < 0 else links[place, option]
            share = CHANGE_PASS / others if option >= 0 else 1 - CHANGE_PASS * (others > 0)
            for speed in range(speeds):
                whole = int(np.floor(shifts[index, speed]))
                part = shifts[index, speed] - whole
                steady = 1 - 2 * WOBBLE
                spread = (
                    WOBBLE * (1 - part),
                    steady * (1 - part) + WOBBLE * part,
                    steady * part + WOBBLE * (1 - part),
                    WOBBLE * part,
                )
                for offset in range(4):
                    target = start + whole + offset - 1
                    if 0 <= target < len(stretch) and stretch[target] == stretch[start]:
                        moved[slot_of(target), speed] += share * spread[offset] * chances[index, speed]
    for seed in seeds:
        moved[slot_of(seed)] += seed_chances
    slots[reached[: count[0]]] = -1
    return reached[: count[0]], moved[: count[0]]


class Belief:
    """The chances of the likeliest places, given that the robot is somewhere on the map."""

    def __init__(self, stretch: np.ndarray, links: np.ndarray) -> None:
        self._stretch, self._links = stretch, links
        self._changes = speed_changes()
        self._slots = np.full(len(stretch), -1, np.int32)
        self._turn = 0.0
        self.places, self.chances = np.empty(0, np.int64), np.empty((0, len(SPEEDS)))

    def update(
        self,
        evidence: Callable[[np.ndarray], np.ndarray],
        moved_off: float,
        shifts: np.ndarray = SPEEDS,
        lost: bool = True,
    ) -> tuple[float, float]:
        """Move on by a sample, and weigh places by their log likelihoods, which `evidence` gives.

        `moved_off` is the chance that the robot is now anywhere at all. Returns the log likelihood
        of the sample under the belief as it was, and at the place that suits it best.
        """
        self._turn = (self._turn + GOLDEN) % 1
        count = len(self._stretch)
        stride = max(min(count // FEW_PLACES, 3), count // (SCAN_LOST if lost else SCAN_KNOWN), 1)
        scanned = np.arange(int(self._turn * stride), count, stride)
        seeds = scanned[_best(evidence(scanned), SEEDS)]
        places, chances = self._predict(
            shifts, moved_off, seeds, (moved_off if len(self.places) else 1) / len(scanned)
        )
        likelihood = evidence(places).astype(np.float64)
        top = likelihood.max()
        total = self._keep(places, chances * np.exp(likelihood - top)[:, None])
        return float(top + np.log(total)), float(top)

    def coast(self, shifts: np.ndarray) -> None:
        """Move on with nothing to see."""
        self._keep(*self._predict(shifts, 0.0, self.places[:0], 0.0))

    def forget_speed(self) -> None:
        self.chances = self.chances.sum(axis=1, keepdims=True) * USUAL_SPEEDS

    def _predict(
        self, shifts: np.ndarray, moved_off: float, seeds: np.ndarray, seed_chance: float
    ) -> tuple[np.ndarray, np.ndarray]:
        chances = self.chances @ self._changes * (1 - moved_off)
        return predict(
            self.places,
            chances,
            np.full(chances.shape, shifts),
            self._stretch,
            self._links,
            seeds,
            seed_chance * USUAL_SPEEDS,
            self._slots,
        )

    def _keep(self, places: np.ndarray, chances: np.ndarray) -> float:
        totals = chances.sum(axis=1)
        kept = _best(totals, KEPT_PLACES)
        total = totals[kept].sum() + 1e-300
        self.places, self.chances = places[kept], chances[kept] / total
        return total


def _best(values: np.ndarray, count: int) -> np.ndarray:
    return np.argpartition(values, -count)[-count:] if len(values) > count else np.arange(len(values))
