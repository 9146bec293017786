"""Telling a parked camera from one that moves, where the landmarks say nothing.

Flicker and passers-by show a parked camera a scene, but seldom one that changes all across the view.
When people do fill it, they come bit by bit and soon leave. A camera that is picked up sees it at once.
"""

import numpy as np

from spikeplace.core.samples import Sample
from spikeplace.runtime.kernels.images import blur

ROWS, COLUMNS = 4, 8  # of tiles
CHANGED = 0.08  # four times what Poisson noise gives a tile
WHOLE, SUDDEN = 6, 3  # columns that change, and that join in one sample
PATIENCE_SUDDEN, PATIENCE = 2, 25  # samples


class Parking:
    def __init__(self) -> None:
        self._columns, self._patience = COLUMNS, PATIENCE

    @property
    def holds(self) -> bool:
        """Whether wheels that stand may still be believed."""
        return self._patience > 0

    def view_moves(
        self, before: Sample | None, sample: Sample, still: bool, scene: bool, explained: bool
    ) -> bool:
        """Take a sample, and whether the wheels stand, it shows a scene, and the landmarks explain that."""
        last, self._columns = (
            self._columns,
            _changed_columns(before, sample) if scene and not explained else 0,
        )
        if self._columns < WHOLE or not still:
            self._patience = PATIENCE
        elif self._columns - last >= SUDDEN:
            self._patience = min(self._patience - 1, PATIENCE_SUDDEN)
        else:
            self._patience -= 1
        return explained or self._columns >= WHOLE


def _changed_columns(before: Sample | None, sample: Sample) -> int:
    if before is None or before.counts is None or sample.counts is None:
        return COLUMNS
    change = blur(np.sqrt(sample.counts + 0.375) - np.sqrt(before.counts + 0.375), 1.0) ** 2
    height, width = change.shape[0] // ROWS, change.shape[1] // COLUMNS
    bands = change[: ROWS * height, : COLUMNS * width].reshape(ROWS, height, COLUMNS * width).sum(axis=1)
    tiles = bands.reshape(ROWS, COLUMNS, width).sum(axis=2)
    return int(np.count_nonzero(tiles.max(axis=0) > CHANGED * height * width))
