"""Measuring how much the latents say about the cell, which the paper shows only in plots."""

import warnings
from collections.abc import Iterator

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import TSNE
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

FOLDS = 6
GAP_S = 2.0
MAX_GAP_SHARE = 0.05  # of the trip, so that a short one keeps samples to fit on
LEVEL_RANGE = (0.1, 0.9)
MIN_LEVEL_SAMPLES = 5


def gap_s(t: np.ndarray) -> float:
    return float(min(GAP_S, MAX_GAP_SHARE * np.ptp(t)))


def folds(t: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows to fit on and rows to score: a part of the trip, and all that is over `gap_s` away from it."""
    for scored in np.array_split(np.arange(len(t)), FOLDS):
        yield np.flatnonzero((t < t[scored[0]] - gap_s(t)) | (t > t[scored[-1]] + gap_s(t))), scored


def probe(features: np.ndarray, labels: np.ndarray, t: np.ndarray) -> float:
    """The accuracy of a linear classifier on each part of the trip, when it is fitted on the other parts."""
    right = 0
    for fitted, scored in folds(t):
        answers = labels[fitted][:1]
        if len(np.unique(labels[fitted])) > 1:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                warnings.filterwarnings("ignore", "The number of unique classes")
                model = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-3))
                answers = model.fit(features[fitted], labels[fitted]).predict(features[scored])
        right += int((answers == labels[scored]).sum())
    return right / len(labels)


def probe_ceiling(labels: np.ndarray, t: np.ndarray) -> float:
    """The best accuracy that `probe` could reach: it cannot name a label that it was not fitted on."""
    return float(sum(np.isin(labels[scored], labels[fitted]).sum() for fitted, scored in folds(t)) / len(t))


def separable_levels(values: np.ndarray, cells: np.ndarray) -> int:
    """The most cells in which one latent's central 80% of values do not overlap."""
    names, counts = np.unique(cells, return_counts=True)
    ranges = [np.quantile(values[cells == cell], LEVEL_RANGE) for cell in names[counts >= MIN_LEVEL_SAMPLES]]
    levels, top = 0, -np.inf
    for low, high in sorted(ranges, key=lambda ends: ends[1]):
        if low > top:
            levels, top = levels + 1, high
    return levels


def embed(vectors: np.ndarray) -> np.ndarray:
    """t-SNE [n, 2]."""
    if not np.ptp(vectors, axis=0).any():
        return np.zeros((len(vectors), 2))
    perplexity = min(30, (len(vectors) - 1) / 3)
    return TSNE(perplexity=perplexity, max_iter=500, random_state=0).fit_transform(vectors)
