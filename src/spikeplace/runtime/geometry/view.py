"""One camera's way of looking at a map's landmarks."""

import cmath
from functools import lru_cache

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Sensor
from spikeplace.core.geometry import Geometry
from spikeplace.core.lens import Mount, Optics
from spikeplace.core.samples import Sample
from spikeplace.core.site import SiteData
from spikeplace.runtime.geometry.edges import Panorama, edge_image
from spikeplace.runtime.geometry.measure import Measurement, measure
from spikeplace.runtime.geometry.patches import Canvas, kernel
from spikeplace.runtime.geometry.projection import Grid, Landmarks
from spikeplace.runtime.geometry.start import guess_near
from spikeplace.runtime.places import route
from spikeplace.runtime.places.squares import Squares

KEYFRAMES = 3  # whose landmarks are matched at once
TURN_COST = 0.15  # a keyframe turned by this share of the field of view is as far off as one a spacing away
SWAY = np.radians(2)
LEAST_PIXELS = 8  # a side, of a camera's edge image
SQUARE = 10  # keyframe spacings a side
FEW_KEYFRAMES = 1000  # are compared one by one in less time than squares take


class Viewer:
    """Measures a camera (x, y, yaw, pitch, roll) against landmarks.

    `rooms` has each keyframe's. `squares` of the keyframes make a large map as quick as a small one.
    """

    def __init__(
        self,
        geometry: Geometry,
        rooms: np.ndarray,
        panorama: Panorama,
        mount: Mount,
        squares: Squares | None = None,
    ) -> None:
        self.geometry, self.rooms, self.panorama, self.mount = geometry, rooms, panorama, mount
        self._squares, self._all = squares, np.arange(len(rooms))
        spacing_m = geometry.spacing_m
        # The information of a first guess of the camera.
        self.rough = np.diag(np.array([spacing_m / 2, spacing_m / 2, 0.1, SWAY, SWAY]) ** -2)
        self._scales = np.array([spacing_m, TURN_COST * self.panorama.width_rad])
        self._landmarks = lru_cache(16)(lambda chosen: Landmarks.of(geometry.keyframes, np.array(chosen)))

    def image(self, sample: Sample) -> Canvas | None:
        return (
            self.panorama(edge_image(sample.counts))
            if sample.has_signal and sample.counts is not None
            else None
        )

    def nearest(self, room: int, camera: np.ndarray, count: int = KEYFRAMES) -> np.ndarray:
        """The keyframes of a room that show most nearly what this camera does, best first."""
        question = self.geometry.keyframes.camera, self.rooms, room, camera, self._scales, count
        if self._squares:
            near = np.array(self._squares.near(complex(camera[0], camera[1]), room), np.int64)
            chosen, worst = _nearest(near, *question)
            if worst < SQUARE**2:  # so none from further away could be better
                return chosen
        return _nearest(self._all, *question)[0]

    def measure(
        self, image: Canvas, keyframes: np.ndarray, guess: np.ndarray, prior: np.ndarray, zoom: float = 0.0
    ) -> Measurement:
        return measure(
            image, self._grid(zoom), self._landmarks(tuple(sorted(keyframes.tolist()))), guess, prior
        )

    def search(self, image: Canvas, keyframes: list[int], zoom: float = 0.0) -> tuple[int, Measurement]:
        """The room and the camera that fit best, of all those near any of these keyframes."""
        geometry, guesses = self.geometry, []
        for keyframe in keyframes:
            camera = geometry.keyframes.camera[keyframe]
            along = cmath.rect(geometry.spacing_m, camera[2] - geometry.mount.yaw + geometry.fit.travel)
            guess, votes = guess_near(image, self._grid(zoom), self._landmarks((keyframe,)), camera, along)
            guesses.append((votes, int(self.rooms[keyframe]), guess))
        guesses.sort(key=lambda guess: -guess[0])
        measured = [
            (room, self.measure(image, self.nearest(room, guess), guess, self.rough, zoom))
            for votes, room, guess in guesses[:2]
            if votes >= 0.7 * guesses[0][0]
        ]
        return max(measured, key=lambda found: found[1].support)

    def _grid(self, zoom: float) -> Grid:
        """As if the focal length were longer by that share."""
        column, row, _ = self.panorama.grid
        return Grid(column, row, self.geometry.step / (1 + zoom))


def make_viewer(site: SiteData, sensor: Sensor, optics: Optics | None) -> Viewer | None:
    """None for a map without landmarks. Without `optics`, the camera is taken to see what the map's did."""
    if (geometry := site.geometry) is None:
        return None
    lens = optics.lens if optics else geometry.lens.scaled(sensor)
    mount = optics.mount if optics and optics.mount else geometry.mount
    rooms = route.rooms(site.places, site.trips)[geometry.keyframes.place]
    positions = geometry.keyframes.camera[:, :2] @ [1, 1j]
    squares = (
        Squares.of(positions, SQUARE * geometry.spacing_m, rooms) if len(rooms) > FEW_KEYFRAMES else None
    )
    panorama = Panorama(lens, mount, geometry.step)
    if min(sensor) // panorama.pool < LEAST_PIXELS:
        raise SpikeplaceError(
            f"a {sensor} camera whose lens is {lens.fov_deg:.1f} degrees wide sees too little of this map's"
            " landmarks; check that the calibration is in pixels, or use a wider lens"
        )
    return Viewer(geometry, rooms, panorama, mount, squares)


@kernel
def _nearest(
    among: np.ndarray,
    cameras: np.ndarray,
    rooms: np.ndarray,
    room: int,
    camera: np.ndarray,
    scales: np.ndarray,
    count: int,
) -> tuple[np.ndarray, float]:
    """The best of some keyframes, and the last one's cost: its squared distance, in spacings, and turn."""
    costs, chosen = np.full(count, 1e30), np.full(count, -1)
    for k in among:
        cost = ((cameras[k, 0] - camera[0]) ** 2 + (cameras[k, 1] - camera[1]) ** 2) / scales[0] ** 2
        if cost < costs[-1] and rooms[k] == room:
            cost += (((cameras[k, 2] - camera[2] + np.pi) % (2 * np.pi) - np.pi) / scales[1]) ** 2
            for slot in range(count):
                if cost < costs[slot]:
                    costs[slot], cost, chosen[slot], k = cost, costs[slot], k, chosen[slot]
    return chosen[chosen >= 0], costs[-1]
