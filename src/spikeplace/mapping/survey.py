"""What must be known of a whole recording before it is binned, from one pass over it."""

from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Frame, Recording
from spikeplace.core.settings import SAMPLE_US
from spikeplace.runtime.binning.hot_pixels import PixelCounter
from spikeplace.runtime.binning.windows import windows

RATE_US = 20_000


class Findings(NamedTuple):
    t: np.ndarray  # the middle of each window or frame, in seconds
    counts: np.ndarray  # its number of events
    hot: np.ndarray  # [height, width]: the pixels that fire whatever the camera sees


class Survey:
    """Reads the recording when its findings are first asked for: all of it, or only so many `windows`."""

    def __init__(self, recording: Recording, windows: int | None = None) -> None:
        self.recording, self._windows = recording, windows

    @cached_property
    def findings(self) -> Findings:
        recording, rows = self.recording, []
        pixels = PixelCounter(recording.sensor)
        for window in islice(windows(recording, RATE_US), self._windows):
            start_us, period_us, data, _ = window
            pixels.add(window)
            count = data.pixels.sum(dtype=float) if isinstance(data, Frame) else len(data)
            rows.append(((start_us + period_us / 2) / 1e6, count))
        if not rows:
            raise SpikeplaceError(f"{recording.path}: holds no events; check the recording")
        t, counts = np.array(rows).T
        return Findings(t, counts, pixels.hot(1 if recording.frame_us else SAMPLE_US // RATE_US))

    def rate(self) -> tuple[np.ndarray, np.ndarray]:
        """Times and their numbers of events, for a recording whose clock can be matched to another."""
        t, counts, _ = self.findings
        if (back := np.flatnonzero(np.diff(t) <= 0)).size:
            raise SpikeplaceError(
                f"{self.recording.path}: time restarts from {t[back[0]]:.3f} s to {t[back[0] + 1]:.3f} s, "
                "so no one offset fits its poses; split the recording there"
            )
        return t, counts
