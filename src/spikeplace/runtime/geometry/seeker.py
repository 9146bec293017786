"""Choosing the keyframes at which a lost or doubting tracker looks for a better pose."""

from collections.abc import Iterable
from itertools import zip_longest

import numpy as np

from spikeplace.core.site import Places
from spikeplace.runtime.geometry.view import Viewer
from spikeplace.runtime.places.route import scattered

HINTED, HINTED_AT_ONCE = 15, 3  # keyframes around a hinted pose, each tried twice; and so many a sample
MOST_IN_TURN = 3000  # among more keyframes, trying one a sample would take many minutes to hit


class Seeker:
    """`rooms` has each place's."""

    def __init__(self, viewer: Viewer, places: Places, rooms: np.ndarray) -> None:
        self._viewer, self._places, self._rooms = viewer, places, rooms
        self._searches = 0
        self._hinted: list[int] = []  # the keyframes to try in the next samples, last first

    @property
    def has_hint(self) -> bool:
        return bool(self._hinted)

    def hint(self, x: float, y: float, yaw: float, rooms: Iterable[int]) -> None:
        camera = np.array([x, y, yaw + self._viewer.mount.yaw])
        ranks = zip_longest(*(self._viewer.nearest(room, camera, HINTED).tolist() for room in rooms))
        self._hinted = [keyframe for rank in ranks for keyframe in rank if keyframe is not None][::-1] * 2

    def keyframes(self, recognised: np.ndarray, room: int, camera: np.ndarray) -> list[int]:
        """One of all in turn, a few hinted ones, those of the recognised places, and one near the camera."""
        viewer, places = self._viewer, self._places
        self._searches += 1
        count = len(viewer.rooms)
        keyframes = [scattered(self._searches, count)] if count <= MOST_IN_TURN else []
        keyframes += [self._hinted.pop() for _ in self._hinted[:HINTED_AT_ONCE]]
        for place in recognised:
            mapped = np.array([*places.xy[place], places.yaw[place] + viewer.geometry.mount.yaw])
            keyframes += viewer.nearest(int(self._rooms[place]), mapped, 1).tolist()
        if room >= 0:
            near = viewer.nearest(room, camera)
            keyframes.append(int(near[self._searches % len(near)]))
        return list(dict.fromkeys(keyframes)) or [scattered(self._searches, count)]
