"""One pass over a recording for `info`, and its picture."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from spikeplace.core import outputs
from spikeplace.core.events import Frame, Recording
from spikeplace.core.files import write_file
from spikeplace.core.settings import SAMPLE_US
from spikeplace.core.thinning import Thinned
from spikeplace.io.streams import blaming
from spikeplace.runtime.binning.hot_pixels import PixelCounter
from spikeplace.runtime.binning.windows import Window, Windower

SNAPSHOTS = 4


class Scan:
    """A recording's events as the file has them, and their rate once faulty times are mended."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.period_us = recording.frame_us or SAMPLE_US
        self.events = self.on_events = 0
        self.windower = Windower(self.period_us, recording.sensor, str(recording.path))
        self.pixels = PixelCounter(recording.sensor)
        self.segments_us: list[list[int]] = []  # the first and last time of each
        snapshots: Thinned[np.ndarray] = Thinned(2 * SNAPSHOTS)
        rows: list[tuple[float, float]] = []
        for number, window in enumerate(self._windows()):
            self.pixels.add(window)
            rows.append(((window.start_us + window.period_us / 2) / 1e6, self._note(window)))
            if snapshots.wants(number):
                alone = PixelCounter(recording.sensor)
                alone.add(window)
                snapshots.offer(number, alone.counts)
        self.snapshots = list(snapshots.items.items())  # a window's number, and its counts by pixel
        self.t, self.counts = np.array(rows).reshape(-1, 2).T

    def figures(self) -> dict[str, Any]:
        recording, hot = self.recording, self.pixels.hot()
        duration_s = sum(last_us - first_us for first_us, last_us in self.segments_us) / 1e6
        begins, ends = np.flatnonzero(np.diff(np.r_[False, self.counts == 0, False])).reshape(-1, 2).T
        frames = {"frames": len(self.t)} if recording.frame_us else {}
        return frames | {
            "events": round(self.counts.sum()) if frames else self.events,
            "on_events": None if frames else self.on_events,
            "width": recording.sensor.width,
            "height": recording.sensor.height,
            "size_source": recording.sensor_source,
            "start_s": self.segments_us[0][0] / 1e6 if self.segments_us else None,
            "duration_s": duration_s,
            "mean_events_per_s": round(self.counts.sum() / duration_s) if duration_s else None,
            "peak_events_per_s": round(
                self.counts.max(initial=0) * 1e6 / min(self.period_us, duration_s * 1e6 or np.inf)
            ),
            "gaps": len(begins),
            "longest_gap_s": int((ends - begins).max(initial=0)) * self.period_us / 1e6,
            "late_events": self.windower.dropped["late"],
            "stray_events": self.windower.dropped["stray"],
            "clock_wraps": self.windower.wraps,
            "clock_restarts": self.windower.restarts,
            "hot_pixels": int(hot.sum()),
            "share_from_hot_pixels": float(self.pixels.counts[hot].sum() / max(self.pixels.counts.sum(), 1)),
        }

    def _windows(self) -> Iterator[Window]:
        for packet in self.recording:
            if not isinstance(packet, Frame):
                self.events += len(packet)
                self.on_events += int(np.count_nonzero(packet["p"]))
            with blaming(self.recording.path):
                ready = self.windower.push(packet)
            yield from ready
        yield from self.windower.finish()

    def _note(self, window: Window) -> float:
        """Extend the segment to this window's events, and count them."""
        if isinstance(window.data, Frame):
            times, count = (
                np.array([0, window.period_us]) + window.start_us,
                window.data.pixels.sum(dtype=float),
            )
        else:
            times, count = window.data["t"], len(window.data)
        if len(times):
            if window.restarted or not self.segments_us:
                self.segments_us.append([int(times.min()), 0])
            self.segments_us[-1][1] = int(times.max())
        return count


def draw(path: Path, scan: Scan | None, route: np.ndarray | None) -> None:
    """Event frames above the event rate, and the route [n, 2] beside it."""
    from matplotlib.figure import Figure

    from spikeplace.reports.drawing import picture_bytes

    figure = Figure(figsize=(12, 6) if scan else (7, 6), layout="constrained")
    grid = figure.add_gridspec(2, SNAPSHOTS)
    if scan:
        period_s = scan.period_us / 1e6
        middles = (np.arange(SNAPSHOTS) + 0.5) * len(scan.snapshots) / SNAPSHOTS
        for column, index in enumerate(np.unique(middles.astype(int)) if scan.snapshots else []):
            number, counts = scan.snapshots[index]
            axes = figure.add_subplot(
                grid[0, column], title=f"{period_s * 1000:g} ms at {number * period_s:.1f} s"
            )
            axes.imshow(counts, cmap="gray_r", vmin=0, vmax=max(np.quantile(counts, 0.995), 1))
            axes.set(xticks=[], yticks=[])
        span = grid[1, :] if route is None else grid[1, :-1]
        axes = figure.add_subplot(span, xlabel="seconds from the start", ylabel="events a second")
        axes.stairs(scan.counts / period_s, np.arange(len(scan.counts) + 1) * period_s)
    if route is not None:
        axes = figure.add_subplot(grid[1, -1] if scan else grid[:, :], xlabel="x", ylabel="y")
        axes.plot(*route.T, ".", markersize=2)
        axes.plot(*route[0], "o", label="start")
        axes.set_aspect("equal", adjustable="datalim")
        axes.legend()
    write_file(path, outputs.PICTURE, picture_bytes(figure, path.suffix.lower(), dpi=110))
