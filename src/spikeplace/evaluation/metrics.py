"""The figures of merit, on plain arrays. A refused fix has an infinite error."""

import math
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from spikeplace.core.poses import wrapped

Figures = dict[str, Any]

RECALL_AT = (1, 5, 10)
ELLIPSE_95 = -2 * math.log(0.05)  # the squared Mahalanobis distance, in two dimensions
INTERVAL_95 = 1.96  # deviations, in one
FAR_OFF_M, FAR_OFF_RAD = 0.3, math.radians(10)  # no robot can steer by a fix that is further off
SLACK = 1 + 1e-9  # an error of exactly the tolerance is within it, whatever the rounding


def radii(tolerance: float) -> dict[str, float]:
    return {"within_0.5m": 0.5, "within_0.25m": 0.25, "within_0.1m": 0.1, "within_tolerance": tolerance}


def within(errors: np.ndarray, radius: float) -> np.ndarray:
    return errors <= radius * SLACK


def percentile(errors: np.ndarray, share: float) -> float | None:
    """Rounded up to an error that occurred. None where that is a refusal."""
    value = float(np.quantile(errors, share, method="higher")) if len(errors) else math.inf
    return value if math.isfinite(value) else None


def accuracy(errors: np.ndarray, known: np.ndarray, tolerance: float) -> Figures:
    return {name: float(within(errors, radius).mean()) for name, radius in radii(tolerance).items()} | {
        "median_error_m": percentile(errors, 0.5),
        "p95_error_m": percentile(errors, 0.95),
        "share_known": float(known.mean()),
        "confidently_wrong": float((known & ~within(errors, tolerance)).mean()),
    }


def recall_at(ranked_errors: np.ndarray, tolerance: float) -> Figures:
    """From the distances [samples, ranks] of each sample's most similar places to its truth."""
    right = within(ranked_errors, tolerance)
    return {f"recall_at_{k}": float(right[:, :k].any(axis=1).mean()) for k in RECALL_AT}


def precision_recall(
    right: np.ndarray, known: np.ndarray, confidence: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Precision and recall as ever less confident known fixes are accepted.

    Equally confident fixes are accepted together, and recall is a share of all samples.
    """
    _, level = np.unique(-confidence[known], return_inverse=True)
    hits = np.bincount(level, right[known]).cumsum()
    return hits / np.bincount(level).cumsum(), hits / len(right)


def ellipse_coverage(offsets: np.ndarray, covariance: np.ndarray) -> float | None:
    """How often the 95% ellipse [n, 2, 2] holds the offset [n, 2]. None where there is no ellipse."""
    if not len(offsets) or not np.isfinite(covariance).all():
        return None
    distances = np.einsum("ni,nij,nj->n", offsets, np.linalg.inv(covariance), offsets)
    return float((distances <= ELLIPSE_95).mean())


def heading_coverage(turns: np.ndarray, variance: np.ndarray) -> float | None:
    """How often the 95% interval holds the heading's error. None where there is no interval."""
    if not len(turns) or not np.isfinite(variance).all():
        return None
    return float((np.abs(turns) <= INTERVAL_95 * np.sqrt(variance)).mean())


def far_off(errors: np.ndarray, turns: np.ndarray, known: np.ndarray) -> float:
    """The share of all samples that are known, and far off in position or in heading."""
    return float((known & (~within(errors, FAR_OFF_M) | (np.abs(turns) > FAR_OFF_RAD))).mean())


def heading_error_deg(yaw: np.ndarray, true_yaw: np.ndarray) -> float | None:
    """The median."""
    return percentile(np.degrees(np.abs(wrapped(yaw - true_yaw))), 0.5)


def chance(truth: np.ndarray, places: np.ndarray, total: int, tolerance: float) -> Figures:
    """The exact expectation of answering each sample with any of `total` mapped places.

    `places` [m, 2] are those in the truth's room; the others are misses.
    """
    asked, mapped, pairs = KDTree(truth), KDTree(places), len(truth) * total

    def pair_percentile(share: float) -> float | None:
        rank = math.ceil(share * (pairs - 1)) + 1
        if rank > len(truth) * len(places):
            return None
        low, high = 0.0, 2 * float(np.ptp(np.concatenate([truth, places]), axis=0).max())
        for _ in range(6):  # each round narrows the range 16 times, with no table of all pairs
            edges = np.linspace(low, high, 17)
            first = int(np.searchsorted(asked.count_neighbors(mapped, edges), rank))
            low, high = edges[max(first - 1, 0)], edges[first]
        return float(high)

    figures = {name: asked.count_neighbors(mapped, r * SLACK) / pairs for name, r in radii(tolerance).items()}
    near = mapped.query_ball_point(truth, tolerance * SLACK, return_length=True)
    left = np.arange(total, 0, -1)[: max(RECALL_AT)]
    all_miss = (1 - near[:, None] / left).clip(min=0)  # at each draw without replacement
    return (
        figures
        | {"median_error_m": pair_percentile(0.5), "p95_error_m": pair_percentile(0.95)}
        | {"share_known": 1.0, "confidently_wrong": 1 - figures["within_tolerance"]}
        | {f"recall_at_{k}": float(1 - all_miss[:, :k].prod(axis=1).mean()) for k in RECALL_AT}
    )
