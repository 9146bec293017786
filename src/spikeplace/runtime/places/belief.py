"""The recognition model: a hidden Markov model over the mapped places, with a state for "off the map".

At each sample the robot is in one of three kinds of state:

    THERE (i, v)   at place i, driving at v places a sample
    ALIKE (i, v)   off the map, in a scene that resembles place i, and will resemble i + v next
    nowhere        off the map, in a scene that resembles nothing that is being followed

ALIKE is there because chance resemblances last: a strange corridor looks like a mapped one for many
samples. With s the sample's similarity to place i, and w the share of the sample that is news, the
likelihoods are

    THERE      exp(w sharpness s)
    ALIKE      exp(w sharpness clip(s, floor, ceiling))
    nowhere    exp(w sharpness floor)

So only a similarity above the ceiling wins a place, only one below the floor or a better match elsewhere
loses it, and one in between, as in dim light or among moved furniture, keeps what was believed.
`Calibration` holds these numbers for a map, and `Priors` the chances of moving between the states.
"""

import math
from collections.abc import Callable

import numpy as np
from numba import njit

from spikeplace.core.site import Calibration, Places
from spikeplace.runtime.places.route import scattered, usual_step

THERE, ALIKE = 0, 1
SPEEDS = np.array([-0.7, 0.25, 0.45, 0.7, 1.0, 1.3, 1.65, 2.1, 2.7])  # as multiples of the mapped speed
SKIP_REACHES = 4.0  # the longest skip
SKIP_LEVEL = 0.7  # it needs a match this far from floor to ceiling, or a lost robot would hop along poor ones

# These bound the cost of a sample, and are no part of the model.
LIKELIEST, MOST_SIMILAR = 48, 32  # the places that are followed
FEW_PLACES = 500  # a map of more is scanned in turns, as neighbouring places look alike
SCANNED = 6000  # places a sample, at most
LONG_SCAN, SHORTLIST = 1500, 128  # a longer scan is rough, and only so many of its best are compared in full


class Belief:
    """The chance of each state. Places that are not followed count as `nowhere`."""

    def __init__(self, places: Places, calibration: Calibration) -> None:
        self._stretch, self._links, self._calibration = places.stretch, places.links, calibration
        self._slots = np.full(len(places.t), -1, np.int32)
        self._furthest = round(SKIP_REACHES * calibration.reach / usual_step(places))  # in places
        priors = calibration.priors
        speeds = 1 / (1 + ((SPEEDS - 1) / priors.speed_spread) ** 2)
        self._speeds, kinds = speeds / speeds.sum(), np.array([priors.there, 1 - priors.there])
        self._fresh = np.outer(kinds, self._speeds)  # the chances [kind, speed] at a place that is new
        self._changes = np.kron(_redrawn(priors.doubt, kinds), _redrawn(priors.speed_change, self._speeds))
        self.reset()

    def reset(self) -> None:
        self.places, self.chances = np.empty(0, np.int64), np.empty((0, *self._fresh.shape))
        self.similarities = np.empty(0, np.float32)  # of `places` to the last sample that was taken
        self.nowhere, self._scans = 1.0, 0

    @property
    def there(self) -> np.ndarray:
        """The chance that the robot is at each of `places`."""
        return self.chances[:, THERE].sum(axis=1)

    def update(
        self,
        similarities: Callable[[np.ndarray], np.ndarray],
        shifts: np.ndarray = SPEEDS,
        cut: float = 0.0,
        news: float = 1.0,
        measured: bool = False,
        rough: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> float:
        """Take a sample, whose similarity to any places the function gives.

        `shifts` [speeds] or [places, speeds] are the places driven since the sample before, and `cut` is
        the chance of having been carried off meanwhile. A robot whose shifts are `measured` skips no places.
        `rough` ranks places about as `similarities` does, in less time.
        Returns the one similarity that would have made the sample as likely as it was.
        """
        sharpness, floor, ceiling = self._calibration[:3]
        seeds = scanned = self._scan()
        if rough and len(scanned) > LONG_SCAN:
            seeds = scanned[_best(rough(scanned), SHORTLIST)]
        seeds = seeds[_best(similarities(seeds), MOST_SIMILAR)]
        cut += (1 - cut) * self._calibration.priors.carried
        self.chances, self.nowhere = self.chances * (1 - cut), self.nowhere * (1 - cut) + cut
        places, chances = self._predict(shifts, seeds, self.nowhere / len(scanned), news)

        similarity = similarities(places)
        if not measured:
            good = np.flatnonzero(similarity > floor + SKIP_LEVEL * (ceiling - floor))
            skip = news * self._calibration.priors.skip
            _skip(places, chances, good, self._stretch, self._speeds, skip, self._furthest)
        kept, top = _weigh(chances, similarity, news * sharpness, floor, ceiling)
        self.nowhere *= math.exp(news * sharpness * (floor - top))
        self.similarities = similarity[kept]
        return top + math.log(self._keep(places[kept], chances[kept])) / sharpness

    def coast(self, shifts: np.ndarray) -> None:
        """Move on with nothing to see."""
        places, chances = self._predict(shifts, self.places[:0], 0.0)
        kept = _best(chances.sum(axis=(1, 2)), LIKELIEST)
        self._keep(places[kept], chances[kept])

    def _scan(self) -> np.ndarray:
        """The places among which this sample looks for new matches."""
        count = len(self._stretch)
        stride = max(min(count // FEW_PLACES, 3), math.ceil(count / SCANNED))
        self._scans += 1  # the first place jumps about, so that no scan keeps missing a moving robot
        return np.arange(scattered(self._scans, stride), count, stride)

    def _predict(
        self, shifts: np.ndarray, seeds: np.ndarray, each: float, news: float = 1.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The chances a sample later. Each of the seeds takes the chance `each` from `nowhere`."""
        priors, shape = self._calibration.priors, self.chances.shape
        places, chances, ended = _drive(
            self.places,
            (self.chances.reshape(-1, len(self._changes)) @ self._changes).reshape(shape),
            np.full((len(self.places), len(SPEEDS)), shifts),
            self._stretch,
            self._links,
            seeds,
            each * self._fresh,
            priors.slip,
            news * priors.other_pass,
            self._slots,
        )
        self.nowhere = max(self.nowhere - each * len(seeds), 0.0) + ended
        return places, chances

    def _keep(self, places: np.ndarray, chances: np.ndarray) -> float:
        total = chances.sum() + self.nowhere
        self.places, self.chances, self.nowhere = places, chances / total, self.nowhere / total
        return total


def _redrawn(rate: float, prior: np.ndarray) -> np.ndarray:
    """The chances [from, to] of a state that is kept, or at this rate drawn anew from its prior."""
    return (1 - rate) * np.eye(len(prior)) + rate * prior


@njit(cache=True, nogil=True)
def _best(values: np.ndarray, count: int) -> np.ndarray:
    """Where the largest values are, in any order."""
    return np.argpartition(-values, count)[:count] if len(values) > count else np.arange(len(values))


@njit(cache=True, nogil=True)
def _weigh(
    chances: np.ndarray, similarities: np.ndarray, sharpness: float, floor: float, ceiling: float
) -> tuple[np.ndarray, float]:
    """Multiply the chances by their likelihoods, over that of the top similarity so that none overflows.

    Gives the places to follow, and that similarity.
    """
    top, totals = max(similarities.max(), floor), np.zeros(len(chances))
    for place, similarity in enumerate(similarities):
        there = math.exp(sharpness * (similarity - top))
        alike = math.exp(sharpness * (min(max(similarity, floor), ceiling) - top))
        for speed in range(chances.shape[2]):
            chances[place, THERE, speed] *= there
            chances[place, ALIKE, speed] *= alike
            totals[place] += chances[place, THERE, speed] + chances[place, ALIKE, speed]
    # A new match is followed though it is still unlikely, or it could never become likely.
    followed = np.zeros(len(chances), np.bool_)
    followed[_best(totals, LIKELIEST)] = True
    followed[_best(similarities, MOST_SIMILAR)] = True
    return np.flatnonzero(followed), top


@njit(cache=True, nogil=True)
def _skip(
    places: np.ndarray,
    chances: np.ndarray,
    good: np.ndarray,
    stretch: np.ndarray,
    speeds: np.ndarray,
    skip: float,
    furthest: int,
) -> None:
    """Let chances skip to the `good` rows of `places` along their stretch, the less the further they are.

    No speed leads past a few places that match badly, so without this a better match beyond them would
    have to be won from `nowhere`. The speed is drawn anew, and the kind is kept.
    """
    arrived = np.zeros((len(good), chances.shape[1]))
    for index, place in enumerate(places):
        there, alike, left = chances[index, THERE].sum(), chances[index, ALIKE].sum(), 1.0
        for number, row in enumerate(good):
            apart = abs(places[row] - place)
            if apart < furthest and stretch[places[row]] == stretch[place]:
                share = skip * (furthest - apart) / furthest**2
                arrived[number, THERE] += share * there
                arrived[number, ALIKE] += share * alike
                left -= share
        chances[index] *= left
    for number, row in enumerate(good):
        chances[row] += arrived[number, :, None] * speeds


@njit(cache=True, nogil=True)
def _drive(
    places: np.ndarray,
    chances: np.ndarray,
    shifts: np.ndarray,
    stretch: np.ndarray,
    links: np.ndarray,
    seeds: np.ndarray,
    seed_chances: np.ndarray,
    slip: float,
    other_pass: float,
    slots: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Move chances [places, kinds, speeds] on by shifts [places, speeds], and add the seeds.

    Gives the places reached, their chances, and the chance of having driven off the end of a stretch.
    `slots` has -1 for every place, before and after.
    """
    _, kinds, speeds = chances.shape
    most = min(len(stretch), len(places) * (1 + links.shape[1]) * 4 * speeds + len(seeds))
    reached, moved = np.empty(most, np.int64), np.empty((most, kinds, speeds))
    count, ended, steady = 0, 0.0, 1 - 2 * slip
    for seed in seeds:
        slots[seed], reached[count], moved[count] = count, seed, seed_chances
        count += 1
    for index, place in enumerate(places):
        others = np.count_nonzero(links[place] >= 0)
        for option in range(-1, others):
            start = place if option < 0 else links[place, option]
            share = other_pass / others if option >= 0 else 1 - other_pass * (others > 0)
            for speed in range(speeds):
                # A shift ends between two places, and a slip takes it one further either way.
                whole = int(np.floor(shifts[index, speed]))
                part = shifts[index, speed] - whole
                near, far = steady * (1 - part) + slip * part, steady * part + slip * (1 - part)
                there, alike = share * chances[index, THERE, speed], share * chances[index, ALIKE, speed]
                for offset, weight in enumerate((slip * (1 - part), near, far, slip * part)):
                    target = start + whole + offset - 1
                    if not (0 <= target < len(stretch) and stretch[target] == stretch[start]):
                        ended += weight * (there + alike)
                        continue
                    if slots[target] < 0:
                        slots[target], reached[count], moved[count] = count, target, 0
                        count += 1
                    moved[slots[target], THERE, speed] += weight * there
                    moved[slots[target], ALIKE, speed] += weight * alike
    slots[reached[:count]] = -1
    return reached[:count], moved[:count], ended
