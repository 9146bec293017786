"""Learning what similarities mean from the mapped trips alone, even from one lap.

Neighbouring samples show what a true match scores. For an unknown place, the filter is run on the
trip's mirror image, with the surroundings of each true position hidden from it.
"""

from functools import partial

import numpy as np

from spikeplace.core.poses import wrapped
from spikeplace.core.samples import Encoding
from spikeplace.core.site import Calibration, Index, Places
from spikeplace.runtime.places.belief import Belief
from spikeplace.runtime.places.codes import Code, make_coder
from spikeplace.runtime.places.filter import CARRIED, SHARPNESS
from spikeplace.runtime.places.route import usual_step
from spikeplace.runtime.places.trust import LOST_ODDS

LAGS = 64
PROBES = 150
UNKNOWN_SAMPLES = 600
GAIN_SHARE, KEEP_SHARE = 0.52, 0.36  # of the way from an unknown place's similarity to a true match's
MAX_SLOPE = 30.0
MARGIN = 0.8  # of the way to "known" that the unknown place may come


def calibrate(index: Index, places: Places, encodings: list[Encoding]) -> Calibration:
    """From the encodings of the last places in the index."""
    first = len(places.t) - len(encodings)
    falloff, turn = _neighbours(index, places, encodings, first)
    far = float(falloff[-1])
    alike = max(int(np.count_nonzero(falloff > (falloff[0] + far) / 2)), 4)
    reach = alike * usual_step(places)

    start = max(len(encodings) - UNKNOWN_SAMPLES, 0) // 2
    coder = make_coder(index.codebook)
    belief, unknown = Belief(places.stretch, places.links), []
    for place, encoding in enumerate(encodings[start : start + UNKNOWN_SAMPLES], first + start):
        mirrored = coder.code(encoding, mirrored=True)
        hidden = min(3 * reach, len(encodings) * usual_step(places) / 5)
        evidence = partial(_evidence, mirrored, index, places.xy, places.xy[place], hidden)
        unknown.append(belief.update(evidence, CARRIED)[0] / SHARPNESS)

    usual = float(np.mean(unknown))
    gain, keep = (usual + share * max(float(falloff[0]) - usual, 0) for share in (GAIN_SHARE, KEEP_SHARE))
    gained = np.r_[0, np.cumsum(np.subtract(unknown, gain))]
    luckiest = float((gained - np.minimum.accumulate(gained)).max())
    slope = min(MAX_SLOPE, MARGIN * -LOST_ODDS / max(luckiest, 1e-9))
    return Calibration(gain, keep, slope, reach, turn, tuple(falloff.tolist()))


def stricter(old: Calibration, new: Calibration) -> Calibration:
    """For a map that has grown: there are more places to mistake."""
    return old._replace(
        gain=max(old.gain, new.gain), keep=max(old.keep, new.keep), slope=min(old.slope, new.slope)
    )


def _evidence(
    asked: Code, index: Index, xy: np.ndarray, own: np.ndarray, hidden: float, places: np.ndarray
) -> np.ndarray:
    return SHARPNESS * np.where(
        np.hypot(*(xy[places] - own).T) < hidden, 0, asked.similarities(index, places)
    )


def _neighbours(
    index: Index, places: Places, encodings: list[Encoding], first: int
) -> tuple[np.ndarray, float]:
    """The similarity at each lag, never rising, and the heading for a step of the sideways search."""
    lags = np.arange(1, min(LAGS, len(encodings) // 2) + 1)
    coder, similarities, shifts, turns = make_coder(index.codebook), [], [], []
    for probe in np.unique(np.linspace(0, len(encodings) - len(lags) - 1, PROBES, dtype=int)):
        asked, place = coder.code(encodings[probe]), first + probe
        similarities.append(asked.similarities(index, place + lags))
        for later in place + lags[:4]:
            shifts.append(asked.shift(index, later))
            turns.append(wrapped(places.yaw[place] - places.yaw[later]))
    moved = np.abs(shifts) >= 2
    turn = float(np.median(np.array(turns)[moved] / np.array(shifts)[moved])) if moved.sum() >= 10 else 0.0
    return np.minimum.accumulate(np.mean(similarities, axis=0, dtype=float)), turn
