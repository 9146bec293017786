"""Finding where trips pass a spot again: proposed by recognition, and confirmed by the landmarks.

Each keyframe's view is looked for among earlier keyframes, and the old map's. From a hit, the views
before and after it are measured in turn, for as long as the landmarks agree with the steps that were
driven. Such a run is a revisit. A look-alike gives a short and weak one, which the pose graph then judges.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from spikeplace.core.geometry import Geometry
from spikeplace.core.poses import wrapped
from spikeplace.mapping.geometry.images import EdgeImages
from spikeplace.mapping.geometry.steps import after, between, length
from spikeplace.runtime.geometry.edges import Panorama
from spikeplace.runtime.geometry.measure import Measurement
from spikeplace.runtime.geometry.patches import Canvas
from spikeplace.runtime.geometry.view import Viewer

MAP = -1  # in place of a view: the origin of the old map's frame
CANDIDATES = 2
UNDRIFTED = 6  # the nearest keyframe is tried too, if within so many spacings; a radian of turn counts as 5
RECENT = 12  # keyframes: going back to one of these is no revisit
NEAR = 5  # keyframes: the drift over so few is no matter
# Levels of support, from 0 by chance to 1 for a trip on its own landmarks. Look-alikes hover around START.
START, KEEP = 0.35, 0.2
MAX_MISSES = 3  # keyframes in a row
MAX_SLIP, MAX_SLIP_RAD = 0.6, np.radians(4)  # from where the steps lead; the first is in keyframe spacings
MIN_IN_VIEW = 60  # landmarks
MIN_EVIDENCE = 0.5


class Revisit(NamedTuple):
    earlier: np.ndarray  # [n] views, or MAP
    later: np.ndarray  # [n] views
    steps: np.ndarray  # [n, 3] from each earlier camera to the later
    evidence: float  # the sum of its levels over START

    def misses(self, cameras: np.ndarray) -> np.ndarray:
        """How far each later one of these cameras is from where it should be [n, 3], in the room's axes."""
        earlier = np.where(self.earlier[:, None] == MAP, 0, cameras[self.earlier])
        misses = cameras[self.later] - after(earlier, self.steps)
        return np.column_stack([misses[:, :2], wrapped(misses[:, 2])])

    def within(self, reach_m: float) -> Revisit:
        """Its views that lie so near their keyframes, which are measured best; or else the nearest one."""
        apart_m = np.where(self.earlier == MAP, 0, length(self.steps))
        near = apart_m <= max(reach_m, apart_m.min())
        return Revisit(self.earlier[near], self.later[near], self.steps[near], self.evidence)

    def miss_m(self, cameras: np.ndarray) -> float:
        return float(np.median(length(self.misses(cameras))))


def joined(revisits: Sequence[Revisit]) -> Revisit:
    *parts, evidence = zip(*revisits, strict=True)
    return Revisit._make([*map(np.concatenate, parts), sum(evidence)])


class Passes(NamedTuple):
    """Keyframes of every pass: the old map's, and then those of the new trips in the order of driving."""

    geometry: Geometry
    view: np.ndarray  # [keyframes] MAP for the old map's
    trip: np.ndarray  # MAP for the old map's
    room: np.ndarray


class _Hit(NamedTuple):
    keyframe: int
    reference: int
    camera: np.ndarray
    level: float


class Finder:
    """`likeness` gives a keyframe's similarities to others, and `panorama` is the new trips'."""

    def __init__(
        self,
        passes: Passes,
        panorama: Panorama,
        images: EdgeImages,
        likeness: Callable[[int, np.ndarray], np.ndarray],
    ) -> None:
        self._passes, self._panorama, self._images, self._likeness = passes, panorama, images, likeness
        self._cameras = passes.geometry.keyframes.camera
        # Only cameras in one frame can be compared. The viewer keeps to one "room", so each search names
        # the keyframes that it may use as room 1.
        self._usable = np.zeros(len(self._cameras), np.int32)
        self._viewer = Viewer(passes.geometry, self._usable, panorama, passes.geometry.mount)

    def revisits(self) -> Iterator[Revisit]:
        passes, numbers = self._passes, np.arange(len(self._cameras))
        found = np.zeros(len(numbers), bool)  # later passes are tied to the first, and not to each other
        for keyframe in np.flatnonzero(passes.view != MAP).tolist():
            if found[keyframe]:
                continue
            earlier = numbers < keyframe - RECENT * (passes.trip == passes.trip[keyframe])
            known = np.flatnonzero(earlier & ~found & (passes.room == passes.room[keyframe]))
            if (hit := self._search(keyframe, known)) is None:
                continue
            hits = [*self._run(hit, -1, found)[::-1], hit, *self._run(hit, 1, found)]
            own, references, cameras, levels = map(np.array, zip(*hits, strict=True))
            if (evidence := float((levels - START).sum())) > MIN_EVIDENCE:
                found[own] = True
                views = passes.view[references]
                origins = np.where(views[:, None] == MAP, 0, self._cameras[references])
                yield Revisit(views, passes.view[own], between(origins, cameras[:, :3]), evidence)

    def _search(self, keyframe: int, known: np.ndarray) -> _Hit | None:
        """At the keyframes that look most alike, and at the one that is nearest if nothing has drifted."""
        if not len(known):
            return None
        camera, spacing_m = self._cameras[keyframe], self._passes.geometry.spacing_m
        near = known[np.square(self._cameras[known, :2] - camera[:2]) @ [1, 1] < (UNDRIFTED * spacing_m) ** 2]
        apart = between(self._cameras[near], camera)
        spacings = length(apart) / spacing_m + 5 * np.abs(apart[:, 2])
        order = np.argpartition(-self._likeness(keyframe, known), min(CANDIDATES, len(known) - 1))
        candidates = set(known[order[:CANDIDATES]].tolist())
        if (spacings < UNDRIFTED).any():
            candidates.add(int(near[spacings.argmin()]))
        image, hits = self._image(keyframe), []
        for reference in sorted(candidates):
            self._allow(keyframe, reference)
            hits.append(self._hit(keyframe, self._viewer.search(image, [reference])[1]))
        best = max(hits, key=lambda hit: hit.level)
        return best if best.level > START else None

    def _run(self, last: _Hit, way: int, found: np.ndarray) -> list[_Hit]:
        """The hits that follow this one, or with a `way` of -1 lead up to it."""
        trip, hits, keyframe = self._passes.trip, [], last.keyframe + way
        most_m = MAX_SLIP * self._passes.geometry.spacing_m
        while 0 <= keyframe < len(trip) and trip[keyframe] == trip[last.keyframe] and not found[keyframe]:
            gap, guess = abs(keyframe - last.keyframe), np.zeros(5)
            if gap > MAX_MISSES + 1:
                break
            guess[:3] = after(last.camera, between(self._cameras[last.keyframe], self._cameras[keyframe]))
            self._allow(keyframe, last.reference)
            if len(near := self._viewer.nearest(1, guess)):
                hit = self._hit(
                    keyframe, self._viewer.measure(self._image(keyframe), near, guess, self._viewer.rough)
                )
                slip = between(guess, hit.camera)
                if hit.level > KEEP and length(slip) < most_m and abs(slip[2]) < MAX_SLIP_RAD:
                    hits.append(last := hit)
            keyframe += way
        return hits

    def _allow(self, keyframe: int, reference: int) -> None:
        """The old map is in one frame throughout, and a new trip only over a few keyframes."""
        passes = self._passes
        if passes.trip[reference] == MAP:
            self._usable[:] = (passes.trip == MAP) & (passes.room == passes.room[reference])
        else:
            near = np.arange(max(reference - NEAR, 0), min(reference + NEAR + 1, len(passes.trip)))
            near = near[passes.trip[near] == passes.trip[reference]]
            self._usable[:] = 0
            self._usable[near] = (near < keyframe - RECENT // 2) | (
                passes.trip[near] != passes.trip[keyframe]
            )

    def _hit(self, keyframe: int, found: Measurement) -> _Hit:
        fit = self._passes.geometry.fit
        level = (found.support - fit.chance) / (fit.support - fit.chance) * (found.in_view >= MIN_IN_VIEW)
        return _Hit(keyframe, int(self._viewer.nearest(1, found.camera, 1)[0]), found.camera, level)

    def _image(self, keyframe: int) -> Canvas:
        return self._panorama(self._images[self._passes.geometry.keyframes.place[keyframe]])
