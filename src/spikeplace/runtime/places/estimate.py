"""From the chances of places to a fix, with a covariance that owns up to what recognition cannot know.

A recognised place says where the map was driven, and not where the robot is. All that hints at the way
between them is the similarity: if mapped places k samples apart can look as alike as the sample and its
place do, then the robot may be k steps from that place, in any direction. Looking from there, it sees
the scene at another angle, so its heading is in doubt too.
"""

import math
from dataclasses import replace

import numpy as np
from numba import njit

from spikeplace.core.samples import Fix, Status
from spikeplace.core.site import SiteData
from spikeplace.runtime.places import route
from spikeplace.runtime.places.belief import Belief
from spikeplace.runtime.places.codes import Code

NEAR_REACHES = 2.0  # the fix is the mean of the places this near, and the confidence is their chance
RIVAL_REACHES = 40.0  # look-alikes that are further off count against the confidence, and not in the ellipse

# Standard deviations. They were set so that the 95% intervals hold on simulated trips in four kinds of room.
ALONG, ACROSS = 0.4, 0.9  # of the position, as shares of k + 1 steps
UNSEARCHED = 2.0  # times those for a coder with no sideways search, whose k shows turns more than distance
PARALLAX_RAD = 0.07  # of the heading, for each `reach` of those steps
UNMEASURED_RAD = 0.15  # of a heading that is only the mapped one
WIDEST_STEP_RAD = 0.05  # what a step of the sideways search may mean, where the map cannot tell


class Estimator:
    def __init__(self, site: SiteData) -> None:
        self._site, self._places, self._calibration = site, site.places, site.index.calibration
        self._rooms, self._step = route.rooms(site.places, site.trips), route.usual_step(site.places)
        self._have_poses, falloff = site.places.have_poses, self._calibration.falloff
        self._ends = route.ends(site.places)
        self._lags = np.array(falloff[::-1]), np.arange(len(falloff), 0, -1.0)

    def near(self, place: int, others: np.ndarray, reaches: float = 1.0) -> np.ndarray:
        """Which of the others are this close to a place, in its room and facing its way."""
        places = self._places
        return _near(place, others, places.xy, places.yaw, self._rooms, reaches * self._calibration.reach)

    def fix(self, t: float, belief: Belief, code: Code | None) -> Fix:
        """The mean around the likeliest place. Without a scene's code it is only a guess."""
        calibration, xy, places, there = self._calibration, self._places.xy, belief.places, belief.there
        best = int(places[top := there.argmax()])
        nearby = there * self.near(best, places, NEAR_REACHES)
        x, y, *spread = _moments(best, places, nearby, xy, self._places.yaw)
        if code is None:
            return replace(fix_at(self._site, t, best, "no_signal", 0.0), x=x, y=y)

        similarities, shift = belief.similarities, code.shift(self._site.index, best)
        confidence = float(nearby.sum())
        if self._have_poses:
            # What was believed may outlast a sample below the floor, but such a sample shows no pose.
            # Where a stretch ends, a fading match means that the robot has driven past the end.
            least = calibration.ceiling if self._ends[best] else calibration.floor
            confidence *= bool(similarities[top] >= least)
            # Along a corridor the same mistake is made at every sample, so their number does not help:
            # the fix is no surer than two samples like this one would make it.
            alone = np.exp(2 * calibration.sharpness * (similarities - similarities.max()).astype(float))
            alone *= self.near(best, places, RIVAL_REACHES)
            spread[:3] = _moments(best, places, alone, xy, self._places.yaw)[2:5]
        facing = float(self._places.yaw[best])
        yaw = math.remainder(facing + calibration.turn * shift, math.tau)
        status: Status = "known" if confidence > 0.5 else "unknown"
        room = self._site.trips[self._places.trip[best]].room
        apart = (float(np.interp(similarities[top], *self._lags)) + 1) * self._step
        var_x, cov_xy, var_y, var_yaw = self._widened(
            spread, facing, apart * (1 if code.columns.shape[1] > 1 else UNSEARCHED), shift
        )
        return Fix(t, x, y, yaw, status, confidence, room, best, var_x, cov_xy, var_y, var_yaw)

    def moved_to(self, place: int, fix: Fix) -> Fix:
        """A fix on a place that was chosen some other way. Its doubt grows by how far that is from `fix`."""
        if fix.status == "no_signal":
            return fix_at(self._site, fix.t, place, "unknown", 0.0)
        agrees = self.near(fix.place, np.array([place]), NEAR_REACHES)[0]
        there = fix_at(
            self._site, fix.t, place, fix.status if agrees else "unknown", float(fix.confidence * agrees)
        )
        dx, dy, turn = there.x - fix.x, there.y - fix.y, math.remainder(there.yaw - fix.yaw, math.tau)
        return replace(
            there,
            var_x=fix.var_x + dx * dx,
            cov_xy=fix.cov_xy + dx * dy,
            var_y=fix.var_y + dy * dy,
            var_yaw=fix.var_yaw + turn * turn,
        )

    def _widened(self, spread: list[float], facing: float, apart: float, shift: int) -> tuple[float, ...]:
        """The covariance of the robot's pose, from that of the mapped places that it may be `apart` from."""
        (var_x, cov_xy, var_y, var_yaw), turn = spread, self._calibration.turn
        along, across = (ALONG * apart) ** 2, (ACROSS * apart) ** 2
        if not self._site.metric:  # x is a time, and nothing is known of y or the heading
            return var_x + along, 0.0, math.inf, math.inf
        cos, sin = math.cos(facing), math.sin(facing)
        var_yaw = turn**2 if turn else var_yaw + UNMEASURED_RAD**2 + (WIDEST_STEP_RAD * shift) ** 2
        return (
            var_x + along * cos**2 + across * sin**2,
            cov_xy + (along - across) * sin * cos,
            var_y + along * sin**2 + across * cos**2,
            var_yaw + (PARALLAX_RAD * apart / self._calibration.reach) ** 2,
        )


def fix_at(site: SiteData, t: float, place: int, status: Status, confidence: float) -> Fix:
    """A fix on a mapped sample."""
    places = site.places
    x, y = places.xy[place].tolist()
    return Fix(
        t, x, y, float(places.yaw[place]), status, confidence, site.trips[places.trip[place]].room, place
    )


@njit(cache=True, nogil=True)
def _near(
    place: int, others: np.ndarray, xy: np.ndarray, yaw: np.ndarray, rooms: np.ndarray, distance: float
) -> np.ndarray:
    near = np.empty(len(others), np.bool_)
    for index, other in enumerate(others):
        close = math.hypot(xy[other, 0] - xy[place, 0], xy[other, 1] - xy[place, 1]) <= distance
        near[index] = close and rooms[other] == rooms[place] and math.cos(yaw[other] - yaw[place]) > 0
    return near


@njit(cache=True, nogil=True)
def _moments(
    best: int, places: np.ndarray, weights: np.ndarray, xy: np.ndarray, yaw: np.ndarray
) -> tuple[float, ...]:
    """The weighted mean of x and y. Then their covariance and the yaw's variance about the best place."""
    total = weights.sum() + 1e-300
    x = y = xx = cross = yy = turned = 0.0
    for index, place in enumerate(places):
        dx, dy, weight = xy[place, 0] - xy[best, 0], xy[place, 1] - xy[best, 1], weights[index] / total
        x, y = x + weight * dx, y + weight * dy
        xx, cross, yy = xx + weight * dx * dx, cross + weight * dx * dy, yy + weight * dy * dy
        turned += weight * 2 * (1 - math.cos(yaw[place] - yaw[best]))
    return xy[best, 0] + x, xy[best, 1] + y, xx, cross, yy, turned
