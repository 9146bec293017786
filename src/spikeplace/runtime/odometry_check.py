"""Keeping odometry in a wrong unit from the filter, by comparing its distances with the camera's."""

import logging
import math

from spikeplace.core.samples import Fix
from spikeplace.runtime.odometry import PERSISTENT, Motion

log = logging.getLogger(__name__)

LEG_STEPS = 12  # the length of one comparison, in steps between places
MAX_RATIO = 1.7  # wheels slip and fixes wander, but feet are 3.3 times off
PATIENCE = 50  # samples


class OdometryCheck:
    """Withholds the wheels' motion until a leg of the route, measured by the camera, agrees with it.

    Before any verdict the wheels still serve while the camera is blind. They also serve by turns while
    it finds no place, since a robot may drive too fast to be followed without them.
    """

    def __init__(self, step_m: float) -> None:
        self._leg_m = LEG_STEPS * step_m
        self._start: Fix | None = None  # of the leg
        self._motion: Motion | None = None
        self._wheels_m = 0.0
        self._agreed = self._warned = False
        self._strikes = self._lost = 0

    def passed(self, motion: Motion | None, has_signal: bool) -> Motion | None:
        """The motion of a sample, if it may be believed."""
        self._motion = motion if has_signal else None
        if self._agreed:
            return motion
        on_trial = not has_signal or self._lost // PATIENCE % 2
        return motion if on_trial and not self._strikes else None

    def weigh(self, fix: Fix) -> None:
        """Take that sample's fix."""
        start = self._start
        if fix.status != "known" or self._motion is None or start is None or start.room != fix.room:
            self._lost += fix.status == "unknown"
            self._start, self._wheels_m = fix if fix.status == "known" else None, 0.0
            return
        self._wheels_m += self._motion.distance_m
        seen_m = math.hypot(fix.x - start.x, fix.y - start.y)
        shorter_m, longer_m = sorted((seen_m, self._wheels_m))
        alike = longer_m < MAX_RATIO * shorter_m
        if (shorter_m if alike else longer_m) < self._leg_m:
            return
        self._strikes = 0 if alike else self._strikes + 1
        self._agreed = not self._strikes or (self._agreed and self._strikes < PERSISTENT)
        if self._strikes == PERSISTENT and not self._warned:
            self._warned = True
            log.warning(
                "odometry went %.3g where the camera went %.3g m, and is not used until they agree;"
                " give it in metres",
                self._wheels_m,
                seen_m,
            )
        self._start, self._wheels_m = fix, 0.0
