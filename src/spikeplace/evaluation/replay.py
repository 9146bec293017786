"""Replaying a recording through a `Localizer`, and keeping what scoring needs."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from spikeplace.core.events import Recording
from spikeplace.core.poses import Poses
from spikeplace.core.samples import Fix
from spikeplace.core.settings import MatcherName
from spikeplace.core.site import SiteData
from spikeplace.core.thinning import Thinned
from spikeplace.runtime.localizer import Localizer, Observation
from spikeplace.runtime.places.codes import make_coder
from spikeplace.runtime.places.sequences import SequenceMatcher

RANKS = 10
PLOTTED = 600  # the most samples, and the most places, whose codes and similarities are kept for plots
FRAMES = 128  # samples that are kept whole


class Fixes(NamedTuple):
    """The fix of every sample, as columns."""

    t: np.ndarray
    xy: np.ndarray  # [n, 2]
    yaw: np.ndarray
    known: np.ndarray
    confidence: np.ndarray
    room: np.ndarray
    place: np.ndarray
    covariance: np.ndarray  # [n, 2, 2]
    var_yaw: np.ndarray
    has_scene: np.ndarray
    sequence: int | None  # None for the filter

    @classmethod
    def of(cls, fixes: list[Fix], sequence: int | None) -> Fixes:
        rows = [
            (
                f.t,
                (f.x, f.y),
                f.yaw,
                f.status == "known",
                f.confidence,
                f.room,
                f.place,
                f.covariance,
                f.var_yaw,
                f.status != "no_signal",
            )
            for f in fixes
        ]
        return cls._make([*(np.array([row[column] for row in rows]) for column in range(10)), sequence])

    def unrefused(self) -> Fixes:
        """The paper's way: the best match of every scene is an answer, whatever its status."""
        return self._replace(
            known=self.has_scene, covariance=self.covariance * np.nan, var_yaw=self.t * np.nan
        )

    def take(self, rows: np.ndarray) -> Fixes:
        return self._replace(**{name: getattr(self, name)[rows] for name in self._fields[:-1]})


class Variant(NamedTuple):
    """Another way to match the same encodings: by sequences of this length, on a map with the same model."""

    site: SiteData
    sequence: int


class Notes:
    """What is kept for the report: about 3 kB of every sample, and the larger parts of a few."""

    def __init__(self, site: SiteData) -> None:
        self._index = site.index
        self.place_stride = -(-len(site.places.t) // PLOTTED)
        self.ranked: list[np.ndarray] = []  # the most similar places, best first; -1 without a signal
        self.best_similarity: list[float] = []
        self.images: list[np.ndarray] = []
        self.heads: dict[int, np.ndarray] = {}  # the latents' means, then their log variances
        self.codes: Thinned[np.ndarray] = Thinned(PLOTTED)
        self.similarities: Thinned[np.ndarray] = Thinned(PLOTTED)
        self.entries: Thinned[np.ndarray] = Thinned(FRAMES)

    def add(self, seen: Observation) -> None:
        number, ranked, best = len(self.ranked), np.full(RANKS, -1), -1.0
        if seen.encoding is not None and seen.code is not None and seen.sample.has_signal:
            similarities, columns = seen.code.similarities(self._index), seen.code.columns
            top = np.argpartition(-similarities, min(RANKS, len(similarities)) - 1)[:RANKS]
            ranked[: len(top)] = top[np.argsort(-similarities[top])]
            best = float(similarities[ranked[0]])
            self.heads[number] = seen.encoding.latents
            self.codes.offer(number, columns[:, columns.shape[1] // 2].copy())
            self.similarities.offer(number, similarities[:: self.place_stride].copy())
            self.entries.offer(number, seen.sample.entries)
        self.ranked.append(ranked)
        self.best_similarity.append(best)
        self.images.append(np.sqrt(seen.sample.image).astype(np.float16))


@dataclass(frozen=True)
class Replay:
    """The fixes of one recording on one map, with the notes taken on the way."""

    site: SiteData
    recording: Recording
    fixes: Fixes
    notes: Notes
    cost_s: np.ndarray  # of binning, encoding and matching each sample
    variants: dict[str, Fixes]

    def the_papers_way(self) -> Replay:
        """With every sequence's best match as an answer. The filter's refusals stand."""
        return self if self.fixes.sequence is None else replace(self, fixes=self.fixes.unrefused())

    @property
    def period_s(self) -> float:
        return self.site.preset.binning.period_s(self.recording.frame_us)


def replay(
    site: SiteData,
    recording: Recording,
    matcher: MatcherName | None = None,
    sequence: int | None = None,
    odometry: Poses | None = None,
    variants: Mapping[str, Variant] | None = None,
) -> Replay:
    """Push every packet, as a robot does. The variants cost no second encoding."""
    followers = {name: SequenceMatcher(*variant) for name, variant in (variants or {}).items()}
    coders = {name: make_coder(variant.site.index.codebook) for name, variant in (variants or {}).items()}
    followed: dict[str, list[Fix]] = {name: [] for name in followers}
    notes, cost_s = Notes(site), []
    spent_s = since = 0.0

    def observe(seen: Observation) -> None:
        nonlocal spent_s, since
        cost_s.append(spent_s + time.perf_counter() - since)
        notes.add(seen)
        for name, follower in followers.items():
            followed[name] += follower.update(seen.sample, seen.encoding and coders[name].code(seen.encoding))
        spent_s, since = 0.0, time.perf_counter()

    localizer = Localizer(
        _with_variances(site),
        matcher=matcher,
        sequence=sequence,
        sensor=recording.sensor,
        odometry=odometry,
        lens=recording.lens,
        observer=observe,
    )
    fixes = []
    for packet in recording:
        since = time.perf_counter()
        fixes += localizer.push(packet)
        spent_s += time.perf_counter() - since
    since = time.perf_counter()
    fixes += localizer.finish()
    others = {name: Fixes.of(followed[name] + f.finish(), f.length) for name, f in followers.items()}
    return Replay(site, recording, Fixes.of(fixes, localizer.sequence), notes, np.array(cost_s), others)


def _with_variances(site: SiteData) -> SiteData:
    """The same map, whose encoder gives the log variances after the means. Matching reads only means."""
    if site.preset.network is None:
        return site
    both = {
        f"mean.{part}": np.concatenate([site.weights[f"{head}.{part}"] for head in ("mean", "log_variance")])
        for part in ("weight", "bias")
    }
    return replace(site, weights=site.weights | both)
