"""An STDP network read out by weighted neuronal assignment (Hussaini, Milford and Fischer, RA-L 2022)."""

import zlib
from pathlib import Path

import numpy as np
from scipy.ndimage import uniform_filter

from spikeplace.baselines.diehl_cook import NEURONS, Circuit
from spikeplace.core.progress import progress
from spikeplace.core.samples import Encoding, Sample
from spikeplace.core.settings import Binning, Schedule
from spikeplace.mapping.store import SampleStore
from spikeplace.runtime.encoders import Encoder, Weights
from spikeplace.runtime.kernels.sparse import dense

PATCH = 7
MAX_RATE_HZ = 63.75
PLACES = 100  # four neurons a place
MIN_RECORDED = 600  # presentations that assign the neurons
MIN_SHARE = 0.1  # a neuron votes for a place only if over this share of its training spikes fell there
MANY_PLACES = 0.02  # a neuron that fired for this share of all places has its vote divided among them


def input_rates_hz(entries: np.ndarray, binning: Binning) -> np.ndarray:
    """Each pixel standardised within the patch around it, with -1 to 1 spread over the rates."""
    picture = dense([entries], binning)[0].sum(axis=(0, 3), dtype=float)
    inside, total, squares = (
        uniform_filter(values, PATCH, mode="constant")
        for values in (np.ones_like(picture), picture, picture**2)
    )
    mean = total / inside
    deviation = np.sqrt(np.maximum(squares / inside - mean**2, 0)) + 1e-4 * picture.max() + 1e-12
    return (MAX_RATE_HZ / 2 * (1 + np.clip((picture - mean) / deviation, -1, 1))).ravel()


class Assignment:
    """Scores places by a sample's spikes, given each neuron's training spikes [neurons, places]."""

    def __init__(self, trained: np.ndarray) -> None:
        share = trained / np.maximum(trained.sum(axis=1, keepdims=True), 1)
        kept = share > MIN_SHARE
        places = np.count_nonzero(trained, axis=1, keepdims=True)
        divisor = np.where(places >= MANY_PLACES * trained.shape[1], places, 1)
        self._votes = kept * share / divisor
        self._support = kept * trained / np.maximum((kept * trained).sum(axis=0), 1)

    def __call__(self, spikes: np.ndarray) -> np.ndarray:
        return ((spikes @ self._votes) * ((spikes > 0) @ self._support)).astype(np.float32)


def fit(
    store: SampleStore,
    binning: Binning,
    schedule: Schedule,
    cells: np.ndarray,
    seed: int,
    checkpoint: tuple[Path, str] | None,
) -> dict[str, np.ndarray]:
    """Learn without labels, then count spikes by place with learning off. Nothing is checkpointed.

    The places are equal stretches of the trip, not cells: a cell is seen from every heading.
    """
    rng, samples = np.random.default_rng(seed), len(store)
    circuit, trained = Circuit.random(binning.size**2, rng), np.zeros((NEURONS, PLACES), np.float32)

    def passes(presentations: int) -> np.ndarray:
        return np.concatenate([rng.permutation(samples) for _ in range(0, presentations, samples)])

    learnt, recorded = passes(max(schedule.epochs * samples, schedule.min_updates)), passes(MIN_RECORDED)
    with progress("training", len(learnt) + len(recorded)) as report:
        for done, index in enumerate(np.r_[learnt, recorded].tolist()):
            learn = done < len(learnt)
            spikes = circuit.present(input_rates_hz(store[index], binning), rng, learn)
            if not learn:
                trained[:, index * PLACES // samples] += spikes
            report(done + 1, f"{spikes.sum():.0f} spikes a picture")
    parts = (part.astype(np.float32) for part in (*circuit, trained))
    return dict(zip(weight_shapes(binning), parts, strict=True))


def weight_shapes(binning: Binning) -> dict[str, tuple[int, ...]]:
    return {
        "encoder.synapses": (binning.size**2, NEURONS),
        "delay_steps": (binning.size**2, NEURONS),  # drawn, not learnt
        "encoder.raised_mv": (NEURONS,),
        "encoder.trained_spikes": (NEURONS, PLACES),
    }


def make_encoder(binning: Binning, weights: Weights) -> Encoder:
    synapses, delay_steps, raised_mv, trained = (weights[name].copy() for name in weight_shapes(binning))
    circuit = Circuit(synapses, delay_steps.astype(np.uint8), raised_mv)
    scores = Assignment(trained)

    def encode(sample: Sample) -> Encoding:
        # The picture seeds its own spikes: repeatable in any order, yet no two pictures share their noise.
        rng = np.random.default_rng(zlib.crc32(sample.entries.tobytes()))
        spikes = circuit.present(input_rates_hz(sample.entries, binning), rng, learn=False)
        return Encoding(features=scores(spikes))

    return encode
