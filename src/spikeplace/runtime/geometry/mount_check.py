"""Noticing that the camera has been turned on the robot since the map was made."""

import cmath
import logging
import math

import numpy as np

from spikeplace.core.poses import wrapped
from spikeplace.core.site import Places
from spikeplace.runtime.geometry.view import Viewer
from spikeplace.runtime.odometry import Motion

log = logging.getLogger(__name__)

MAX_SLANT, MAX_ASIDE = 0.12, 0.2  # what slip and errors explain: a share of the way, and keyframe spacings
LEAST, MEMORY = 1.0, 10.0  # keyframe spacings: the way that shows a slant, and over which steps add up
FITTED_PLACES = 20_000


class MountCheck:
    """A robot whose camera is turned seems to drive at a slant to the way that it faces.

    Where the wheels say that it drives straight on, the camera is at fault. Without them it may really be
    sliding sideways, as on omnidirectional wheels, so the slant only adds to the doubt about its heading,
    and not even that if the mapped trips slid too.

    Steps are complex: ahead + 1j x left, as seen half way through their turn.
    """

    def __init__(self, viewer: Viewer, places: Places) -> None:
        mount, self._spacing_m = viewer.mount, viewer.geometry.spacing_m
        ahead, lever_m, self._slides = _way_of_driving(places, viewer.geometry.fit.travel, self._spacing_m)
        self._to_robot = cmath.exp(1j * (mount.yaw - ahead))
        self._lever_m = lever_m + complex(mount.forward_m, mount.left_m) * cmath.exp(-1j * ahead)
        self._seen = self._driven = 0j  # the recent steps added up: by the camera, and by the wheels
        self.doubt_rad, self.agrees, self._warned = 0.0, True, False

    def check(self, measured: np.ndarray, motion: Motion | None) -> None:
        """Take the camera's step (forward, left, turn) between two measurements, and the wheels' motion."""
        forward_m, left_m, turn = measured.tolist()
        step = _halfway(forward_m, left_m, turn) * self._to_robot - 1j * turn * self._lever_m
        if abs(turn) * self._spacing_m > abs(step):  # nearly on the spot, which shows no direction
            return
        wheels = _halfway(*motion[1:]) if motion and not math.isnan(motion.turn_rad) else 0j
        kept = math.exp(-abs(step) / (MEMORY * self._spacing_m))
        self._seen = kept * self._seen + (step if step.real > 0 else -step)  # backing up is no slant
        self._driven = kept * self._driven + (wheels if wheels.real > 0 else -wheels)
        by_wheels, slant = abs(self._driven) > LEAST * self._spacing_m, abs(cmath.phase(self._seen))
        slant -= abs(cmath.phase(self._driven)) if by_wheels else 0.0
        way = abs(self._seen) / self._spacing_m
        if way < LEAST or (slant - MAX_SLANT) * way < MAX_ASIDE or (self._slides and not by_wheels):
            self.doubt_rad, self.agrees = 0.0, True
            return
        self.doubt_rad, self.agrees = slant, not by_wheels
        if not self._warned and (by_wheels or way > MEMORY / 2):  # wheels come into use only after a while
            self._warned = True
            log.warning(
                "the robot seems to drive %.0f degrees off the way that it faces; if its camera has been"
                " turned, turn it back, map again, or give its mount with --lens",
                math.degrees(slant),
            )


def _halfway(forward_m: float, left_m: float, turn: float) -> complex:
    return complex(forward_m, left_m) * cmath.exp(-0.5j * turn)


def _way_of_driving(places: Places, travel: float, spacing_m: float) -> tuple[float, float, bool]:
    """The mapped body's direction of travel, how far ahead of the axle it is, and whether it slid about.

        left = slant x ahead + lever x turn

    is fitted to its steps. A route of one even bend cannot tell the two apart, and gets no lever.
    """
    xy, yaw, stretch = (column[:FITTED_PLACES] for column in (places.xy, places.yaw, places.stretch))
    turns, follows = wrapped(np.diff(yaw)), np.diff(stretch) == 0
    steps = (np.diff(xy @ [1, 1j]) * np.exp(-1j * (yaw[:-1] + turns / 2 + travel)))[follows]
    causes = np.column_stack([steps.real, turns[follows] * spacing_m])
    normal = causes.T @ causes
    normal += np.diag([0, 1e-3 * normal[0, 0]]) + 1e-12 * np.eye(2)
    slant, lever = fitted = np.linalg.solve(normal, causes.T @ steps.imag)
    slides = np.abs(steps.imag - causes @ fitted).sum() > MAX_SLANT * np.abs(steps).sum()
    return travel + math.atan(slant), float(lever) * spacing_m, bool(slides)
