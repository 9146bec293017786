"""Fitting the recognition model to a map, from its own trips alone, even from one lap.

Neighbouring samples show what a true match scores at best. For a building that is not on the map, the
trips' mirror image stands in: it has the same camera, light and kind of furniture, and is nowhere.
"""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from spikeplace.core.poses import wrapped
from spikeplace.core.samples import Encoding, Sample
from spikeplace.core.site import Calibration, Index, Places
from spikeplace.runtime.encoders import Encoder
from spikeplace.runtime.places.belief import Belief
from spikeplace.runtime.places.codes import Code, make_coder
from spikeplace.runtime.places.grain import HALVES, NOISE_GRAIN, grain
from spikeplace.runtime.places.route import usual_step

LAGS, PROBES = 64, 200  # each of this many samples is compared with that many after it
DECOYS, DECOY_RUN = 400, 50  # this many samples are mirrored, in runs of that many

# The settings of the fit. All are shares or log likelihoods, so none assumes a scale of similarity.
WORTH = 6.0  # the log likelihood of a very good match, over that of an unrelated place
GOOD = 0.9  # the quantile of the map's own similarities that counts as very good
LUCK = 2.0  # the log likelihood that the luckiest run of decoys may win above its level
DEVIATIONS = 2.5  # of the decoys' levels, that the ceiling is at least above their mean
# Shares of the way up to a neighbour's similarity. The rest is left for another day's light and furniture.
MARGIN, LUCK_MARGIN = 0.5, 0.25  # for the ceiling: from the decoys' usual level, and from their luckiest
POSE_MARGIN = 0.15  # for the floor, on a map with poses: a robot that turns aside soon has another pose


class EncodedSamples:
    """What one encoder makes of the `count` samples that are being mapped, which are `size` a side."""

    def __init__(self, encoder: Encoder, count: int, size: int) -> None:
        self._encoder, self._size, self._every = encoder, size, -(-count // DECOYS)
        self.encodings: list[Encoding] = []
        self.decoys: dict[int, Encoding] = {}  # of mirror images, by the sample's number
        self.grains: list[float] = []

    def add(self, sample: Sample) -> None:
        number = len(self.encodings)
        self.encodings.append(self._encoder(sample))
        if number // DECOY_RUN % self._every == 0:
            entries = sample.entries.copy()
            entries["x"] = self._size - 1 - entries["x"]
            self.decoys[number] = self._encoder(sample._replace(entries=entries, image=sample.image[:, ::-1]))
            self.grains.append(grain(sample.image, HALVES))


def calibrate(index: Index, places: Places, encoded: EncodedSamples) -> Calibration:
    """From the encodings of the last places in the index."""
    encodings = encoded.encodings
    first, coder, step = len(places.t) - len(encodings), make_coder(index.codebook), usual_step(places)
    lags = np.arange(1, min(LAGS, len(encodings) // 2) + 1)
    numbers = np.unique(np.linspace(0, len(encodings) - len(lags) - 1, PROBES, dtype=int))
    probes = {first + number: coder.code(encodings[number]) for number in numbers}
    later = np.array([code.similarities(index, place + lags) for place, code in probes.items()], float)
    usual = np.minimum.accumulate(later.mean(axis=0))
    reach = max(int(np.count_nonzero(usual > (usual[0] + usual[-1]) / 2)), 4) * step
    falloff = np.maximum.accumulate(np.quantile(later, GOOD, axis=0)[::-1])[::-1]

    decoys = {first + number: coder.code(decoy) for number, decoy in encoded.decoys.items()}
    some = np.linspace(0, len(places.t) - 1, PROBES, dtype=int)
    unrelated = float(np.mean([code.similarities(index, some) for code in decoys.values()]))
    plainest = float(np.quantile(encoded.grains, 0.05))
    model = Calibration(
        sharpness=WORTH / max(float(np.quantile(later[:, 0], GOOD)) - unrelated, 0.01),
        floor=unrelated,
        ceiling=1.0,
        jolts=1.0,
        grain=plainest / 3 if plainest > NOISE_GRAIN else -1.0,
        reach=reach,
        turn=_turn(index, places, probes, lags[:4]),
        falloff=tuple(falloff.tolist()),
    )

    # A symmetric scene is its own mirror image, so each decoy's true surroundings are hidden from it.
    hidden = min(3 * reach, len(encodings) * step / 5)
    levels = np.array(list(_chance_levels(index, places, decoys, hidden, model)))
    # Something fixed in the view, such as a mast, is shared by all real views and by no mirrored one.
    # It shows where the map's own far places look more alike than the decoys' best matches do. The decoys
    # are then raised by what they lack, and gradually, so that a map near that point changes little.
    afar = _usual_afar(index, places, probes, some, hidden)
    levels += max(min(afar - unrelated, 2 * (afar - levels.mean())), 0)
    chance, luckiest, match = float(levels.mean()), _luckiest(levels, LUCK / model.sharpness), float(usual[0])
    floor = chance + POSE_MARGIN * max(match - chance, 0) * places.have_poses
    ceiling = max(
        chance + MARGIN * (match - chance),
        luckiest + LUCK_MARGIN * (match - luckiest),
        chance + DEVIATIONS * float(levels.std()),
    )
    jolts = float(np.count_nonzero(later[:, 0] < floor) + 0.5) / len(later)
    return model._replace(floor=floor, ceiling=ceiling, jolts=jolts)


def stricter(old: Calibration, new: Calibration) -> Calibration:
    """For a map that has grown. The old trips' events are gone, so each number takes its safer value."""
    lags = max(len(old.falloff), len(new.falloff))
    falloffs = [np.pad(one.falloff, (0, lags - len(one.falloff)), constant_values=-1) for one in (old, new)]
    return old._replace(
        sharpness=min(old.sharpness, new.sharpness),
        floor=max(old.floor, new.floor),
        ceiling=max(old.ceiling, new.ceiling),
        jolts=min(old.jolts, new.jolts),
        grain=min(old.grain, new.grain),  # or the camera would count as standing in the plainer room
        turn=old.turn or new.turn,
        falloff=tuple(np.maximum(*falloffs).tolist()),
    )


def _chance_levels(
    index: Index, places: Places, decoys: Mapping[int, Code], hidden: float, model: Calibration
) -> Iterator[float]:
    """How well each decoy matches where the model, following the best look-alikes, expects it to."""

    def similarities(code: Code, own: int, chosen: np.ndarray) -> np.ndarray:
        return np.where(_near(places, chosen, own, hidden), model.floor, code.similarities(index, chosen))

    belief = Belief(places, model)
    for own, code in decoys.items():
        yield belief.update(partial(similarities, code, own))


def _usual_afar(
    index: Index, places: Places, probes: Mapping[int, Code], some: np.ndarray, hidden: float
) -> float:
    """The median similarity of the probes to those of `some` places that are not near them."""
    far = [code.similarities(index, some[~_near(places, some, own, hidden)]) for own, code in probes.items()]
    return float(np.median(np.concatenate([*far, [-1.0]])))  # a robot may never leave one spot


def _near(places: Places, chosen: np.ndarray, own: int, hidden: float) -> np.ndarray:
    return np.hypot(*(places.xy[chosen] - places.xy[own]).T) < hidden


def _luckiest(levels: np.ndarray, allowed: float) -> float:
    """The least ceiling that no run of consecutive levels exceeds by more than `allowed` in all."""
    sums = np.r_[0, np.cumsum(levels)]
    return max(float((sums[run:] - sums[:-run] - allowed).max()) / run for run in range(1, len(sums)))


def _turn(index: Index, places: Places, probes: Mapping[int, Code], lags: np.ndarray) -> float:
    """The heading for a step of the sideways search, or 0 if the trips turn too little to show it."""
    pairs = [(place, later) for place in probes for later in place + lags]
    shifts = np.array([probes[place].shift(index, later) for place, later in pairs])
    turns = wrapped(np.array([places.yaw[place] - places.yaw[later] for place, later in pairs]))
    moved = np.abs(shifts) >= 2
    if moved.sum() < 10:
        return 0.0
    low, middle, high = np.quantile(turns[moved] / shifts[moved], [0.25, 0.5, 0.75])
    return float(middle) if high - low < abs(middle) else 0.0  # on a straight route the shifts are noise
