"""The views of some trips, and what the camera makes of them: bundles, landmarks and revisits."""

import numpy as np

from spikeplace.core.geometry import Geometry
from spikeplace.core.lens import Mount
from spikeplace.core.presets import COUNTS
from spikeplace.core.site import Index, SiteData
from spikeplace.mapping.build import UNCALIBRATED
from spikeplace.mapping.geometry import keyframes
from spikeplace.mapping.geometry.build import TOO_FEW, NoGeometryError, build_geometry
from spikeplace.mapping.geometry.camera import Rig, calibrate
from spikeplace.mapping.geometry.images import EdgeImages
from spikeplace.mapping.geometry.priors import PoseTable, fixed
from spikeplace.mapping.geometry.steps import length
from spikeplace.mapping.geometry.tracks import follow
from spikeplace.mapping.loops.graph import Looseness, PoseGraph
from spikeplace.mapping.loops.revisits import MAP, RECENT, Finder, Passes, Revisit
from spikeplace.mapping.loops.sight import from_tracks
from spikeplace.mapping.trips import TripSamples
from spikeplace.runtime.encoders.counts import encode_counts
from spikeplace.runtime.geometry.edges import Panorama, pooling
from spikeplace.runtime.places.codes import fit_codebook, make_coder, stored

MIN_VIEWS, MIN_TRACKS = 12, 150
FEW_CORNERS = 20  # followed into a view


class Views:
    """Of samples that begin a map, or that join `site`. `t`, `trip` and `room` are each view's."""

    def __init__(self, samples: TripSamples, images: EdgeImages, site: SiteData | None) -> None:
        self.samples, self._site, self.like = samples, site, site.geometry if site else None
        self._images, places = images, samples.places
        # Without poses a stop ends a stretch, though the camera goes on from where it was.
        self._tracks = tracks = follow(
            self._images, places.stretch if samples.trips[0].poses else places.trip
        )
        self.sample, self.t, self.trip = tracks.samples, places.t[tracks.samples], places.trip[tracks.samples]
        if len(self.t) < MIN_VIEWS or len(tracks.first) < MIN_TRACKS:
            raise NoGeometryError(TOO_FEW)
        names = [trip.room for trip in samples.trips] + [trip.room for trip in (site.trips if site else ())]
        self._rooms = np.unique(names, return_inverse=True)[1]  # of the new trips, then of the map's
        self.room = self._rooms[self.trip]
        self._moving_s = np.diff(self.sample, prepend=-1) * samples.binning.period_s(None)

    def given(self, shift_s: np.ndarray | float = 0.0) -> np.ndarray:
        """The body's poses [views, 3] as the trips have them, so many seconds after each view."""
        body, t = np.empty((len(self.t), 3)), self.t + shift_s
        for number, trip in enumerate(self.samples.trips):
            assert trip.poses is not None
            body[self.trip == number] = trip.poses.at(t[self.trip == number])
        return body

    def adjusted(self, as_odometry: bool) -> Rig:
        """Under the trips' poses, or only the steps between those. Trips without any follow their tracks."""
        samples, like, pool = self.samples, self.like, pooling(self.samples.sensor)
        first = samples.trips[0]
        lens = first.recording.lens.lens if first.recording.lens else like.lens if like else None
        poses: PoseTable = self.given
        mount = None
        if like and lens and not first.poses:
            poses, mount = fixed(from_tracks(self._tracks, lens, pool, self._moving_s, like)), like.mount
        moving_s = self._moving_s if as_odometry else None
        return calibrate(self._tracks, poses, self.trip, samples.sensor, pool, lens, moving_s, mount)

    def geometry(self, rig: Rig) -> Geometry:
        if not rig.lens_known and np.median(rig.bundle.points[:, 4]) < keyframes.MAX_MISFIT:
            raise NoGeometryError(
                "its trips turn too little to find the lens; give a calibration with --lens"
            )
        return build_geometry(rig, self._images, self.t, self.room, self.like)

    def graph(self, rig: Rig, looseness: Looseness) -> PoseGraph:
        tracks = rig.tracks
        followed = np.bincount(tracks.view, minlength=len(self.t)) - np.bincount(
            tracks.first, minlength=len(self.t)
        )
        return PoseGraph(
            level_cameras(rig),
            self.trip,
            self._moving_s,
            followed < FEW_CORNERS,
            self.spacing_m(rig),
            looseness,
        )

    def spacing_m(self, rig: Rig) -> float:
        return self.like.spacing_m if self.like else keyframes.spacing_of(rig.bundle)

    def revisits(self, rig: Rig) -> list[Revisit]:
        # Keyframes are kept once for each room. With short legs as rooms, every pass gets its own.
        driven_m = np.r_[0, np.cumsum(length(np.diff(rig.bundle.cameras, axis=0)))]
        leg = (driven_m // (RECENT * self.spacing_m(rig))).astype(np.int32) + self.trip
        draft = build_geometry(rig, self._images, self.t, leg, self.like, draft=True)
        place, site = draft.keyframes.place, self._site
        view = np.searchsorted(self.sample, place)
        passes = Passes(draft, view, self.trip[view], self.room[view])
        counts = [encode_counts(self.samples.store.sample(number)) for number in place]
        codebook = site.counts_index.codebook if site else fit_codebook(COUNTS.coder, counts, 0)
        codes = list(stored(codebook, counts))
        if site and self.like:
            old = self.like.keyframes
            mapped, rooms = np.full(len(old.place), MAP), self._rooms[len(self.samples.trips) :]
            labels = zip((mapped, mapped, rooms[site.places.trip[old.place]]), passes[1:], strict=True)
            passes = Passes(
                draft._replace(keyframes=old.extended(draft.keyframes)), *map(np.concatenate, labels)
            )
            codes = [
                np.concatenate([a[old.place], b]) for a, b in zip(site.counts_index[1:4], codes, strict=True)
            ]
        index, coder = Index._make([codebook, *codes, UNCALIBRATED]), make_coder(codebook)

        def likeness(keyframe: int, others: np.ndarray) -> np.ndarray:
            own = counts[keyframe - len(index.codes)]  # the old map's keyframes come first
            return coder.code(own).similarities(index, others)

        panorama = Panorama(rig.lens, rig.mount, draft.step, rig.pool)
        return list(Finder(passes, panorama, self._images, likeness).revisits())


def level_cameras(rig: Rig) -> np.ndarray:
    """Their x, y and yaw [views, 3], as keyframes and measurements have them."""
    return keyframes.levelled(rig.bundle.cameras, rig.mount)[:, :3]


def on_body(mount: Mount) -> np.ndarray:
    """The step from the body to its level camera."""
    return np.array([mount.forward_m, mount.left_m, mount.yaw])
