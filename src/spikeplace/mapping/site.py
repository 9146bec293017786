"""A map, as users handle it. What makes maps is imported when used, so that localizing starts quickly."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Unpack

from spikeplace.core.cells import Cells
from spikeplace.core.files import PathLike
from spikeplace.core.presets import PRETRAINED
from spikeplace.core.samples import Fix
from spikeplace.core.settings import MatcherName
from spikeplace.core.site import SiteData
from spikeplace.io.mapfile import load_map, save_map
from spikeplace.mapping.edit import Where, with_name, without_trips
from spikeplace.mapping.inputs import (
    Options,
    PosesLike,
    RecordingLike,
    fitted_to,
    one_or_many,
    open_poses,
    open_recording,
    open_trips,
)
from spikeplace.runtime.localizer import Localizer


class Site(SiteData):
    """A trained model and the places that it has mapped."""

    @classmethod
    def load(cls, source: PathLike | SiteData) -> Site:
        return cls(**vars(source if isinstance(source, SiteData) else load_map(source)))

    @classmethod
    def pretrained(
        cls,
        recordings: RecordingLike | Sequence[RecordingLike],
        poses: PosesLike | Sequence[PosesLike] | None = None,
        *,
        odometry: PosesLike | Sequence[PosesLike] | None = None,
        room: str | Sequence[str] | None = None,
        **options: Unpack[Options],
    ) -> Site:
        """A map of some trips with the encoder that the package ships: no training, and no torch."""
        from spikeplace.mapping import build
        from spikeplace.mapping.layout import lay_out
        from spikeplace.mapping.pretrained import pretrained_weights

        trips = open_trips(recordings, poses, room, PRETRAINED.binning, odometry, **options)
        preset = fitted_to(PRETRAINED, trips[0].recording)
        samples = lay_out(trips, preset.binning)
        cells = Cells.over(samples.floor_plan(), (4, 4))
        return Site.load(build.new_map(preset, pretrained_weights(), cells, samples))

    def save(self, path: PathLike) -> None:
        save_map(self, path)

    def map(
        self,
        recordings: RecordingLike | Sequence[RecordingLike],
        poses: PosesLike | Sequence[PosesLike] | None = None,
        *,
        odometry: PosesLike | Sequence[PosesLike] | None = None,
        append: bool = False,
        room: str | Sequence[str] | None = None,
        **options: Unpack[Options],
    ) -> Site:
        """A new map of other trips with the same model. With `append` it keeps these places too.

        `odometry` takes the place of `poses`, where those drift. `room` names the places of each trip.
        Different rooms may have different coordinates.
        """
        from spikeplace.mapping import build
        from spikeplace.mapping.layout import lay_out

        trips = open_trips(recordings, poses, room, self, odometry, **options)
        samples = lay_out(trips, self.preset.binning, self if append else None)
        if append:
            return Site.load(build.append(self, samples))
        return Site.load(build.new_map(self.preset, self.weights, self.cells, samples, self.trained_on))

    def edit(self, names: Mapping[str, Where] | None = None, *, drop_trip: int | Sequence[int] = ()) -> Site:
        """A new map with these places named, and then without these trips, which count from 1.

        A place is `(x, y)`, or text as on the command line, such as "42s". None removes the name.
        """
        site: SiteData = self
        for name, where in (names or {}).items():
            site = with_name(site, name, where)
        dropped = one_or_many(drop_trip)
        return Site.load(without_trips(site, dropped) if dropped else site)

    def localize(
        self,
        recording: RecordingLike,
        *,
        matcher: MatcherName | None = None,
        sequence: int | None = None,
        odometry: PosesLike | None = None,
        threads: int | None = None,
        **options: Unpack[Options],
    ) -> Iterator[Fix]:
        """Stream the fix of every sample of a recording."""
        recording = open_recording(recording, self, **options)
        wheels = None if odometry is None else open_poses(odometry, recording, odometry=True, **options)
        localizer = Localizer(
            self,
            matcher=matcher,
            sequence=sequence,
            sensor=recording.sensor,
            odometry=wheels,
            lens=recording.lens,
        )
        return localizer.run(recording, threads)

    def __repr__(self) -> str:
        return f"<Site: {self.preset.name}, {len(self.places.t)} places from {len(self.trips)} trips>"
