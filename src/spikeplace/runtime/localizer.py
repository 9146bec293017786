"""The live object that a robot feeds, and that evaluation drives too."""

import copy
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Packet, Recording, Sensor
from spikeplace.core.files import PathLike
from spikeplace.core.poses import Poses
from spikeplace.core.samples import Encoding, Fix, Sample
from spikeplace.core.settings import MatcherName
from spikeplace.core.site import SiteData
from spikeplace.io.mapfile import load_map
from spikeplace.io.poses import read_poses
from spikeplace.runtime.binning import Binner
from spikeplace.runtime.binning.windows import Window, Windower, windows
from spikeplace.runtime.encoders import make_encoder
from spikeplace.runtime.odometry import Odometer
from spikeplace.runtime.odometry_check import OdometryCheck
from spikeplace.runtime.places.codes import Code, make_coder
from spikeplace.runtime.places.matcher import make_matcher
from spikeplace.runtime.places.route import usual_step
from spikeplace.runtime.threads import Mapper, in_threads

log = logging.getLogger(__name__)

PAPER_SEQUENCE = 5


class Observation(NamedTuple):
    """One sample on its way to the matcher. A sample without any event is not encoded."""

    sample: Sample
    encoding: Encoding | None
    code: Code | None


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
        self._coder = make_coder(site.index.codebook)
        self._wheels = None if odometry is None else read_poses(odometry, odometry=True)
        self._begin()

    def push(self, packet: Packet) -> list[Fix]:
        """Take events (fields `t` in microseconds, `x`, `y`, `p`) or a frame, and give the fixes now due."""
        return list(self._fixes(self._windower.push(packet)))

    def push_window(self, window: Window) -> list[Fix]:
        """In place of `push`, for a caller that cuts the stream itself and may skip windows."""
        return list(self._fixes([window]))

    def advance(self, t: float) -> list[Fix]:
        """Say that the camera's clock has reached `t` seconds with no more events."""
        return list(self._fixes(self._windower.advance(round(t * 1e6))))

    def push_odometry(self, t: float, x: float, y: float, yaw: float | None = None) -> None:
        """Take a pose in metres and radians, in any fixed frame, at `t` seconds on the camera's clock."""
        self._needs_metres()
        self._odometer.add(t, x, y, yaw)

    def finish(self) -> list[Fix]:
        """End the stream and give its last fixes. The next packet begins a new stream."""
        fixes = [*self._fixes(self._windower.finish()), *self._matcher.finish()]
        self._begin()
        return fixes

    def run(self, recording: Recording, threads: int | None = None) -> Iterator[Fix]:
        """The fixes that pushing a whole recording as a new stream would give, encoded on several threads."""
        if recording.sensor != self.sensor:
            raise SpikeplaceError(
                f"{recording.path}: its sensor is {recording.sensor}, where the localizer's is {self.sensor};"
                " give the Localizer the same sensor"
            )
        threads = threads or min(os.cpu_count() or 1, 4)
        own = copy.copy(self)  # takes the odometry that was pushed, and leaves nothing behind if abandoned
        self._begin()
        own._matcher = make_matcher(self.site, self.sequence)
        each = map if threads == 1 else partial(in_threads, threads=threads)
        return own._all_fixes(windows(recording, self.site.preset.binning.sample_us), each)

    def _all_fixes(self, windows: Iterable[Window], each: Mapper) -> Iterator[Fix]:
        yield from self._fixes(windows, each)
        yield from self._matcher.finish()

    def _begin(self) -> None:
        self._windower = Windower(self.site.preset.binning.sample_us, self.sensor)
        self._matcher = make_matcher(self.site, self.sequence)
        if self._wheels is not None:
            self._needs_metres()
        step_m = usual_step(self.site.places)
        period_s = self.site.preset.binning.period_s(self.site.frame_us)
        self._odometer, self._check = Odometer(step_m / period_s, self._wheels), OdometryCheck(step_m)

    def _needs_metres(self) -> None:
        if not self.site.metric or self.matcher != "filter":
            raise SpikeplaceError("odometry needs --matcher filter and a map that was made with poses")

    def _fixes(self, windows: Iterable[Window], each: Mapper = map) -> Iterator[Fix]:
        """The whole way from events to a pose. `each` may look at several windows at once."""

        def look(window: Window) -> Observation:
            sample = self._binner(window)
            if not len(sample.entries):
                return Observation(sample, None, None)
            encoding = self._encoder(sample)
            return Observation(sample, encoding, self._coder.code(encoding))

        for seen in each(look, windows):
            if self._observer:
                self._observer(seen)
            motion = self._check.passed(self._odometer.motion(seen.sample.t), seen.sample.has_signal)
            for fix in self._matcher.update(seen.sample, seen.code, motion.distance_m if motion else None):
                self._check.weigh(fix)
                yield fix
