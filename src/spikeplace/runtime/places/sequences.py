"""The paper's matcher (its equation 5): the cosine between sequences of codes.

The cosine names a best place for any scene at all. So the recognition model runs beside it, and a fix is
known only where the model knows the robot to be near that place.
"""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.samples import Fix, Sample
from spikeplace.core.site import SiteData
from spikeplace.runtime.odometry import Motion
from spikeplace.runtime.places.codes import Code
from spikeplace.runtime.places.estimate import Estimator, fix_at
from spikeplace.runtime.places.filter import NOWHERE, PlaceFilter

MAX_SEQUENCE = 201


class _Seen(NamedTuple):
    filtered: Fix  # what the model makes of it
    has_signal: bool
    length: float
    dots: np.ndarray | None  # with every place


class SequenceMatcher:
    """A fix is that of a sequence's middle sample, so it comes half a sequence late.

    Sequences shorten at the ends of the stream and of the mapped trips.
    """

    def __init__(self, site: SiteData, length: int) -> None:
        if not 1 <= length <= MAX_SEQUENCE:
            raise SpikeplaceError(f"--sequence is 1 to {MAX_SEQUENCE} samples, not {length}")
        self._site, self.length = site, length
        self._seen: deque[_Seen] = deque(maxlen=length)
        self._before, self._after = length // 2, (length - 1) // 2
        self._waiting = 0
        self._last = NOWHERE
        self._filter, self._estimator = PlaceFilter(site), Estimator(site)

    def update(self, sample: Sample, code: Code | None, motion: Motion | None = None) -> list[Fix]:
        fixes = self.finish() if sample.restarted else []
        [filtered] = self._filter.update(sample, code)
        if code is None:
            self._seen.append(_Seen(filtered, False, 0.0, None))
        else:
            dots = code.similarities(self._site.index) * self._site.index.lengths * code.length
            self._seen.append(_Seen(filtered, sample.has_signal, code.length, dots))
        self._waiting += 1
        return [*fixes, self._next()] if self._waiting > self._after else fixes

    def finish(self) -> list[Fix]:
        fixes = [self._next() for _ in range(self._waiting)]
        self._seen.clear()
        return fixes

    def _next(self) -> Fix:
        middle = len(self._seen) - self._waiting
        self._waiting -= 1
        seen = self._seen[middle]
        if seen.has_signal:
            self._last = self._estimator.moved_to(int(self._cosines(middle).argmax()), seen.filtered)
            return self._last
        if self._last.place < 0 and seen.dots is not None:
            self._last = fix_at(self._site, seen.filtered.t, int(seen.dots.argmax()), "no_signal", 0.0)
        return replace(self._last, t=seen.filtered.t, status="no_signal", confidence=0.0)

    def _cosines(self, middle: int) -> np.ndarray:
        stretch, lengths = self._site.places.stretch, self._site.index.lengths
        dot, asked, mapped = np.zeros((3, len(stretch)))
        for offset, seen in enumerate(self._seen, -middle):
            if (
                seen.has_signal
                and seen.dots is not None
                and offset >= -self._before
                and abs(offset) < len(stretch)
            ):
                here = slice(max(-offset, 0), len(stretch) - max(offset, 0))
                there = slice(max(offset, 0), len(stretch) - max(-offset, 0))
                follows = stretch[here] == stretch[there]
                dot[here] += follows * seen.dots[there]
                asked[here] += follows * seen.length**2
                mapped[here] += follows * lengths[there] ** 2
        return dot / np.sqrt(asked * mapped + 1e-30)
