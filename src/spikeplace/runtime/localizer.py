"""The live object that a robot feeds, and that evaluation drives too."""

import copy
import logging
import math
import operator
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Packet, Recording, Sensor
from spikeplace.core.files import PathLike
from spikeplace.core.lens import Lens, Optics
from spikeplace.core.poses import Poses
from spikeplace.core.samples import Encoding, Fix, Sample
from spikeplace.core.settings import MatcherName
from spikeplace.core.site import SiteData
from spikeplace.io.lens import read_optics
from spikeplace.io.mapfile import load_map
from spikeplace.io.poses import read_poses
from spikeplace.runtime.binning import Binner
from spikeplace.runtime.binning.windows import Window, Windower, windows
from spikeplace.runtime.encoders import make_encoder
from spikeplace.runtime.geometry.patches import Canvas
from spikeplace.runtime.geometry.second_camera import through_mapped_lens
from spikeplace.runtime.geometry.tracker import PoseTracker
from spikeplace.runtime.geometry.view import make_viewer
from spikeplace.runtime.line.guide import Guide
from spikeplace.runtime.odometry import Motion, Odometer
from spikeplace.runtime.odometry_check import OdometryCheck
from spikeplace.runtime.places.codes import Code, make_coder
from spikeplace.runtime.places.filter import PlaceFilter
from spikeplace.runtime.places.heading import with_lens
from spikeplace.runtime.places.matcher import Matcher, make_matcher
from spikeplace.runtime.places.route import usual_step
from spikeplace.runtime.threads import Mapper, default_threads, in_threads, reading_ahead

log = logging.getLogger(__name__)

PAPER_SEQUENCE = 5
CANDIDATES = 2  # places at which a lost tracker looks, each sample


class Observation(NamedTuple):
    """One sample on its way to the matcher. A sample without any event is not encoded."""

    sample: Sample
    encoding: Encoding | None
    code: Code | None


class Sight(NamedTuple):
    """What the camera saw in one sample, and where from if landmarks measured that."""

    sample: Sample
    image: Canvas | None = None
    room: int = -1
    camera: np.ndarray | None = None


class Localizer:
    """Packets of events in, a fix for every sample out, however the stream is cut into packets.

    `matcher` is "filter" or "sequence", by default the preset's own; giving `sequence`, its length,
    chooses the second. `sensor` is the camera's size where it is not the map's, and `lens` its calibration.
    `odometry` is a recorded trip's, on the camera's clock, in place of `push_odometry`. `observer` is called
    with each sample's `Observation`.
    """

    sight: Sight  # of the newest sample

    def __init__(
        self,
        site: PathLike | SiteData,
        *,
        matcher: MatcherName | None = None,
        sequence: int | None = None,
        sensor: str | tuple[int, int] | None = None,
        odometry: PathLike | Poses | None = None,
        lens: PathLike | Lens | Optics | None = None,
        observer: Callable[[Observation], None] | None = None,
    ) -> None:
        self.site = site = site if isinstance(site, SiteData) else load_map(site, to_localize=True)
        given = Sensor.parse(sensor) if sensor else None
        optics = None if lens is None else read_optics(lens, given)
        self.sensor = optics.lens.sensor if optics else given or site.sensor
        self.matcher = matcher or ("sequence" if sequence is not None else site.preset.matcher)
        if self.matcher not in ("filter", "sequence"):
            raise SpikeplaceError(f"there is no matcher {matcher!r}; choose filter or sequence")
        if self.matcher == "filter" and sequence is not None:
            raise SpikeplaceError("--sequence belongs to --matcher sequence; leave out one of the two")
        self._viewer = make_viewer(site, self.sensor, optics) if self.matcher == "filter" else None
        if optics and self.matcher == "filter" and not site.metric and self.sensor == site.sensor:
            self.site, optics = (site := with_lens(site, optics.lens)), None  # it only gives the heading
        self.optics = optics  # of a second camera
        if optics and not self._viewer:
            raise SpikeplaceError("--lens needs --matcher filter and a map with landmarks; leave it out")
        if self.sensor != site.sensor and not optics:
            log.warning(
                "the map was made with a %s sensor, and this one is %s: expect no match without --lens",
                site.sensor,
                self.sensor,
            )
        length = PAPER_SEQUENCE if sequence is None else operator.index(sequence)
        self.sequence = length if self.matcher == "sequence" else None
        self._observer = observer
        self._encodes_all = bool(observer) or not self._viewer  # a tracked robot needs no recognition
        hot = site.hot if self.sensor == site.sensor and not optics else None
        self._binner = Binner(
            site.preset.binning, self.sensor, hot, self._viewer.panorama.pool if self._viewer else 0
        )
        self._encoder = make_encoder(site.preset, site.weights, latents=observer is not None)
        if optics and self._viewer:
            self._encoder = through_mapped_lens(site, self._viewer, self._encoder)
        self._coder = make_coder(site.index.codebook)
        self._guide = Guide(site, self.matcher)
        self._step_m = usual_step(site.places)
        self._wheels = None if odometry is None else read_poses(odometry, odometry=True)
        self._begin()
        _ = self._matcher, self._tracker  # built now, so that the first packet does not wait for them

    @property
    def now_s(self) -> float | None:
        """How far the camera's clock has come, in seconds."""
        return None if (now_us := self._windower.now_us) is None else now_us / 1e6

    def push(self, packet: Packet) -> list[Fix]:
        """Take events (fields `t` in microseconds, `x`, `y`, `p`) or a frame, and give the fixes now due."""
        return list(self._fixes(self._windower.push(packet)))

    def push_window(self, window: Window) -> list[Fix]:
        """In place of `push`, for a caller that cuts the stream itself and may skip windows."""
        return list(self._fixes([window]))

    def advance(self, t: float) -> list[Fix]:
        """Say that the camera's clock has reached `t` seconds with no more events."""
        if not math.isfinite(t):
            raise SpikeplaceError(f"{t} is not a time in seconds: give the camera's clock")
        return list(self._fixes(self._windower.advance(round(t * 1e6))))

    def push_odometry(self, t: float, x: float, y: float, yaw: float | None = None) -> None:
        """Take a pose in metres and radians, in any fixed frame, at `t` seconds on the camera's clock."""
        self._needs_metres()
        self._odometer.add(t, x, y, yaw)

    def hint(self, x: float, y: float, yaw: float, room: str | None = None) -> None:
        """Look near this pose first, in `room` or in all. Only the landmarks there can make it known."""
        rooms = sorted({trip.room for trip in self.site.trips})
        if not math.isfinite(x + y + yaw) or room not in (None, *rooms):
            raise SpikeplaceError(f"the hint {x}, {y}, {yaw} must be finite, and in one of the rooms {rooms}")
        if self._tracker:  # recognition alone compares every sample with every place in any case
            self._tracker.hint(x, y, yaw, range(len(rooms)) if room is None else [rooms.index(room)])

    def finish(self) -> list[Fix]:
        """End the stream and give its last fixes. The next packet begins a new stream."""
        fixes = [*self._fixes(self._windower.finish()), *map(self._guide, self._matcher.finish())]
        self._begin()
        return fixes

    def run(self, recording: Recording, threads: int | None = None) -> Iterator[Fix]:
        """The fixes that pushing a whole recording as a new stream would give.

        With more than one thread, the recording is read ahead, and encoded ahead if every sample must be.
        """
        if recording.sensor != self.sensor:
            raise SpikeplaceError(
                f"{recording.path}: its sensor is {recording.sensor}, where the localizer's is {self.sensor};"
                " give the Localizer the same sensor"
            )
        if (threads := threads or default_threads()) < 1:
            raise SpikeplaceError(f"threads={threads} is not a number of threads; give 1 or more")
        own = copy.copy(self)  # takes any odometry or hint, and leaves nothing behind if abandoned
        self._begin()
        if own._begun:
            own._forget()
        ahead = partial(in_threads, threads=threads) if self._encodes_all else reading_ahead
        each = map if threads == 1 else ahead
        return own._all_fixes(windows(recording, self.site.preset.binning.sample_us), each)

    def _all_fixes(self, windows: Iterable[Window], each: Mapper) -> Iterator[Fix]:
        yield from self._fixes(windows, each)
        yield from map(self._guide, self._matcher.finish())

    def _begin(self) -> None:
        self._windower = Windower(self.site.preset.binning.sample_us, self.sensor)
        self._forget()
        if self._wheels is not None:
            self._needs_metres()
        self._odometer = Odometer(self._step_m / self.site.period_s, self._wheels)

    def _forget(self) -> None:
        """Drop all that the samples so far have shown. The next stream builds its own, if there is one."""
        self._begun, self._check = False, OdometryCheck(self._step_m)
        for name in ("_matcher", "_tracker"):
            vars(self).pop(name, None)

    @cached_property
    def _matcher(self) -> Matcher:
        return make_matcher(self.site, self.sequence)

    @cached_property
    def _tracker(self) -> PoseTracker | None:
        return PoseTracker(self.site, self._viewer) if self._viewer else None

    def _needs_metres(self) -> None:
        if not self.site.metric or self.matcher != "filter":
            raise SpikeplaceError("odometry needs --matcher filter and a map made with --poses or --odometry")

    def _fixes(self, windows: Iterable[Window], each: Mapper = map) -> Iterator[Fix]:
        """The whole way from events to a pose. `each` may look at several windows at once."""

        def look(window: Window) -> tuple[Sample, Canvas | None, Observation | None]:
            sample = self._binner(window)
            image = self._viewer.image(sample) if self._viewer else None
            return sample, image, self._describe(sample) if self._encodes_all else None

        for sample, image, seen in each(look, windows):
            self._begun = True
            if self._observer and seen:
                self._observer(seen)
            motion = self._check.passed(self._odometer.motion(sample.t), sample.has_signal)
            if self._tracker:
                recognise = partial(self._recognise, sample, motion, seen)
                fixes = [self._tracker.update(sample, image, motion, recognise)]
            else:
                fixes = self._match(sample, motion, seen)
            self.sight = Sight(sample, image, *(self._tracker.measured if self._tracker else ()))
            for fix in fixes:
                self._check.weigh(fix)
                yield self._guide(fix)

    def _describe(self, sample: Sample) -> Observation:
        encoding = self._encoder(sample) if len(sample.entries) else None
        return Observation(sample, encoding, encoding and self._coder.code(encoding))

    def _match(self, sample: Sample, motion: Motion | None, seen: Observation | None) -> list[Fix]:
        code = (seen or self._describe(sample)).code
        return self._matcher.update(sample, code, motion)

    def _recognise(
        self, sample: Sample, motion: Motion | None, seen: Observation | None, afresh: bool
    ) -> tuple[Fix, np.ndarray]:
        assert isinstance(self._matcher, PlaceFilter)
        if afresh:
            self._matcher.reset()
        return self._match(sample, motion, seen)[0], self._matcher.candidates(CANDIDATES)
