"""The live object that a robot feeds, and that evaluation drives too."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Frame, Packet, Recording, Sensor
from spikeplace.core.files import PathLike
from spikeplace.core.poses import Poses
from spikeplace.core.samples import Encoding, Fix, Sample
from spikeplace.core.settings import MatcherName
from spikeplace.core.site import SiteData
from spikeplace.io.mapfile import load_map
from spikeplace.io.poses import read_poses
from spikeplace.runtime.binning import Binner
from spikeplace.runtime.binning.windows import Window, Windower, windows
from spikeplace.runtime.encoders.spiking import make_encoder
from spikeplace.runtime.odometry import Odometer
from spikeplace.runtime.places.codes import Query, describe, query
from spikeplace.runtime.places.sequences import SequenceMatcher
from spikeplace.runtime.places.tracker import Tracker

log = logging.getLogger(__name__)

PAPER_SEQUENCE = 5
BATCH_WINDOWS, BATCH_EVENTS = 32, 1_000_000


class Observation(NamedTuple):
    """One sample on its way to the matcher. A sample without any event is not encoded."""

    sample: Sample
    encoding: Encoding | None
    query: Query | None


class Localizer:
    """Packets of events in, a fix for every sample out, however the stream is cut into packets.

    `matcher` is "filter" or "sequence", by default the preset's own; giving `sequence`, its length,
    chooses the second. `sensor` is the camera's size where it is not the map's. `odometry` is a recorded
    trip's, on the camera's clock, in place of `push_odometry`. `observer` is called with each sample's
    `Observation`.
    """

    def __init__(
        self,
        site: PathLike | SiteData,
        *,
        matcher: MatcherName | None = None,
        sequence: int | None = None,
        sensor: str | tuple[int, int] | None = None,
        odometry: PathLike | Poses | None = None,
        observer: Callable[[Observation], None] | None = None,
    ) -> None:
        self.site = site = site if isinstance(site, SiteData) else load_map(site)
        self.sensor = Sensor.parse(sensor) if sensor else site.sensor
        self.matcher = matcher or ("sequence" if sequence is not None else site.preset.matcher)
        if self.matcher not in ("filter", "sequence"):
            raise SpikeplaceError(f"there is no matcher {matcher!r}; choose filter or sequence")
        if self.matcher == "filter" and sequence is not None:
            raise SpikeplaceError("--sequence belongs to --matcher sequence; leave out one of the two")
        if self.sensor != site.sensor:
            log.warning(
                "the map was made with a %s sensor, and this one is %s: expect no match",
                site.sensor,
                self.sensor,
            )
        self.sequence = PAPER_SEQUENCE if sequence is None and self.matcher == "sequence" else sequence
        self._observer = observer
        self._binner = Binner(
            site.preset.binning, self.sensor, site.hot if self.sensor == site.sensor else None
        )
        self._encoder = make_encoder(site.preset, site.weights)
        self._wheels = None if odometry is None else read_poses(odometry, odometry=True)
        self._begin()

    def push(self, packet: Packet) -> list[Fix]:
        """Take events (fields `t` in microseconds, `x`, `y`, `p`) or a frame, and give the fixes now due."""
        return list(self._fixes(map(self._observe, self._windower.push(packet))))

    def push_window(self, window: Window) -> list[Fix]:
        """In place of `push`, for a caller that cuts the stream itself and may skip windows."""
        return list(self._fixes([self._observe(window)]))

    def push_encoded(self, sample: Sample, encoding: Encoding | None) -> list[Fix]:
        """In place of `push`, for a sample that another localizer with the same model has encoded."""
        return list(self._fixes([self._described(sample, encoding)]))

    def advance(self, t: float) -> list[Fix]:
        """Say that the camera's clock has reached `t` seconds with no more events."""
        return list(self._fixes(map(self._observe, self._windower.advance(round(t * 1e6)))))

    def push_odometry(self, t: float, x: float, y: float) -> None:
        """Take a position in metres, in any fixed frame, at `t` seconds on the camera's clock."""
        if not self.site.metric or self.matcher != "filter":
            raise SpikeplaceError("odometry needs --matcher filter and a map that was made with poses")
        self._odometer.add(t, x, y)

    def finish(self) -> list[Fix]:
        """End the stream and give its last fixes. The next packet begins a new stream."""
        fixes = [*self._fixes(map(self._observe, self._windower.finish())), *self._matcher.finish()]
        self._begin()
        return fixes

    def run(self, recording: Recording, threads: int | None = None) -> Iterator[Fix]:
        """The fixes that pushing a whole recording would give, with samples encoded on several threads."""
        if recording.sensor != self.sensor:
            raise SpikeplaceError(
                f"{recording.path}: its sensor is {recording.sensor}, where the localizer's is {self.sensor};"
                " give the Localizer the same sensor"
            )
        threads = threads or min(os.cpu_count() or 1, 4)
        stream = windows(recording, self.site.preset.binning.sample_us)
        yield from self._fixes(map(self._observe, stream) if threads == 1 else self._ahead(stream, threads))
        yield from self.finish()

    def _begin(self) -> None:
        self._windower = Windower(self.site.preset.binning.sample_us, self.sensor)
        self._matcher = (
            Tracker(self.site) if self.sequence is None else SequenceMatcher(self.site, self.sequence)
        )
        self._odometer = Odometer()
        if self._wheels is not None:
            for t, (x, y) in zip(self._wheels.t.tolist(), self._wheels.xy.tolist(), strict=True):
                self.push_odometry(t, x, y)

    def _observe(self, window: Window) -> Observation:
        sample = self._binner(window)
        return self._described(sample, self._encoder(sample) if len(sample.entries) else None)

    def _described(self, sample: Sample, encoding: Encoding | None) -> Observation:
        codebook = self.site.index.codebook
        return Observation(sample, encoding, encoding and query(codebook, describe(encoding, codebook.mix)))

    def _ahead(self, stream: Iterable[Window], threads: int) -> Iterator[Observation]:
        pending: deque[Future[list[Observation]]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for batch in _batches(stream):
                pending.append(pool.submit(list, map(self._observe, batch)))
                if len(pending) > 2 * threads:
                    yield from pending.popleft().result()
            for future in pending:
                yield from future.result()

    def _fixes(self, observations: Iterable[Observation]) -> Iterator[Fix]:
        for observation in observations:
            if self._observer:
                self._observer(observation)
            sample = observation.sample
            yield from self._matcher.update(sample, observation.query, self._odometer.travelled(sample.t))


def _batches(stream: Iterable[Window]) -> Iterator[list[Window]]:
    """Handing a thread single windows costs a good part of encoding them."""
    batch, events = [], 0
    for window in stream:
        batch.append(window)
        events += window.data.pixels.size if isinstance(window.data, Frame) else len(window.data)
        if len(batch) == BATCH_WINDOWS or events > BATCH_EVENTS:
            yield batch
            batch, events = [], 0
    yield batch
