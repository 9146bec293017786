"""The default matcher: a causal filter that knows when it is lost."""

import math
from dataclasses import replace

import numpy as np
from numba import njit

from spikeplace.core.samples import Fix, Sample, Status
from spikeplace.core.site import SiteData
from spikeplace.runtime.places import route
from spikeplace.runtime.places.belief import SPEEDS, Belief
from spikeplace.runtime.places.codes import Code
from spikeplace.runtime.places.trust import Trust

SHARPNESS = 11.0  # log likelihood for each unit of similarity
CARRIED = 1e-3  # the chance, each sample, of having been carried somewhere else
CARRIED_BLIND = 0.05  # the same while the camera sees nothing
TRUSTED = 0.5
ODOMETRY_SCALES = np.linspace(0.88, 1.16, len(SPEEDS))
MAX_SKIPPED = 20
SPREAD = 0.12  # of the distance at which mapped places are as unlike as this sample is from its match
LEAST_SPREAD = 0.185  # of the distance within which places look alike
ACROSS = 1.5  # times their sum across the route, where a robot may be beside every mapped line


class PlaceFilter:
    """Follows the robot along the mapped trips, and weighs each sample for or against knowing the place."""

    def __init__(self, site: SiteData) -> None:
        self._site, self._index, self._places = site, site.index, site.places
        self._calibration = site.index.calibration
        self._falloff = np.array(self._calibration.falloff[::-1])
        self._rooms, self._steps = route.rooms(site.places, site.trips), route.steps(site.places)
        self._step = route.usual_step(site.places)
        self._period_s = site.period_s
        self._ends = route.ends(site.places)
        self._belief = Belief(site.places.stretch, site.places.links)
        self.reset()

    def reset(self) -> None:
        """Go back to knowing nothing."""
        self._belief.places, self._belief.chances = self._belief.places[:0], self._belief.chances[:0]
        self._trust, self._stayed, self._similarity = Trust(self._calibration), 1.0, 0.0
        self._unseen = 0.0  # the distance driven since the camera last saw a scene
        self._beyond = 0.0  # and since it came to the end of a stretch
        self._last = Fix(math.nan, math.nan, math.nan, math.nan, "no_signal", 0.0)

    def update(self, sample: Sample, code: Code | None, travelled: float | None = None) -> list[Fix]:
        """The sample's fix. `travelled` is the distance since the sample before, by odometry."""
        if sample.restarted:
            self._trust.lose()
            self._stayed = 0.0
        shifts = self._shifts(sample.t, travelled)
        if code is not None and sample.has_signal:
            self._last = self._seeing(sample.t, code, shifts, travelled)
        else:
            self._last = self._blind(sample.t, code, shifts, travelled)
        return [self._last]

    def finish(self) -> list[Fix]:
        return []

    def candidates(self, count: int) -> np.ndarray:
        """Up to `count` of the likeliest places, best first, no two of which look alike for being near."""
        left = self._belief.places[np.argsort(-self._belief.chances.sum(axis=1))]
        chosen: list[int] = []
        while len(left) and len(chosen) < count:
            chosen.append(best := left[0])
            near = np.hypot(*(self._places.xy[left] - self._places.xy[best]).T) <= self._calibration.reach
            alike = np.cos(self._places.yaw[left] - self._places.yaw[best]) > 0.5
            left = left[~(near & alike & (self._rooms[left] == self._rooms[best]))]
        return np.array(chosen, np.int64)

    def _shifts(self, t: float, travelled: float | None) -> np.ndarray:
        if travelled is not None:
            return np.minimum(
                travelled / self._steps[self._belief.places, None] * ODOMETRY_SCALES, MAX_SKIPPED
            )
        periods = (t - self._last.t) / self._period_s
        return SPEEDS * (min(periods, MAX_SKIPPED) if periods > 0 else 1)

    def _seeing(self, t: float, code: Code, shifts: np.ndarray, travelled: float | None) -> Fix:
        moved_off, self._stayed, self._unseen = 1 - self._stayed * (1 - CARRIED), 1.0, 0.0
        foreseen, best = self._belief.update(
            lambda p: SHARPNESS * code.similarities(self._index, p),
            moved_off,
            shifts,
            self._trust.chance < TRUSTED,
        )
        self._trust.weigh(foreseen / SHARPNESS, best / SHARPNESS)
        # Past the end of a route its last place goes on looking right for a while.
        at_end = self._last.place >= 0 and self._ends[self._last.place]
        self._beyond = self._beyond + (self._step if travelled is None else travelled) if at_end else 0.0
        if self._beyond > self._calibration.reach:
            self._trust.lose()
        return self._estimate(t, code)

    def _blind(self, t: float, code: Code | None, shifts: np.ndarray, travelled: float | None) -> Fix:
        """A stop and a covered lens look the same. Only odometry can tell that the place still holds.

        A camera that gives not even noise may be dead, and nothing vouches for that.
        """
        self._unseen += math.inf if travelled is None or code is None else travelled
        if self._last.status == "known" and self._unseen < self._calibration.reach / 2:
            if travelled and travelled > self._step / 20:  # it creeps to a stop
                self._belief.coast(shifts)
                self._last = self._estimate(t, None) if len(self._belief.places) else self._last
            return replace(self._last, t=t)
        self._stayed *= 1 - CARRIED_BLIND
        self._trust.fade()
        if not len(self._belief.places):
            if code is not None and self._last.place < 0:
                place = int(code.similarities(self._index).argmax())
                self._last = fix_at(self._site, t, place, "no_signal", 0.0)
        elif travelled is None:
            self._belief.forget_speed()
        else:
            self._belief.coast(shifts)
            if len(self._belief.places):
                self._last = self._estimate(t, None)
        return replace(self._last, t=t, status="no_signal", confidence=0.0)

    def _estimate(self, t: float, code: Code | None) -> Fix:
        """The mean of the hypotheses around the likeliest place."""
        places, belief = self._places, self._belief
        best, share, (x, y, var_x, cov_xy, var_y, var_yaw) = _moments(
            belief.places, belief.chances, places.xy, places.yaw, self._rooms, self._calibration.reach
        )
        yaw, turn = float(places.yaw[best]), self._calibration.turn
        if code is not None:
            self._similarity = code.similarities(self._index, np.array([best]))[0]
            if turn:  # the sideways search measures the heading
                yaw, var_yaw = math.remainder(yaw + turn * code.shift(self._index, best), math.tau), 0.0
        apart = np.interp(self._similarity, self._falloff, np.arange(len(self._falloff), 0, -1))
        spread = float(SPREAD * apart * self._step + LEAST_SPREAD * self._calibration.reach) ** 2

        confidence = share * self._trust.chance
        status: Status = "known" if confidence > TRUSTED else "unknown"
        room = self._site.trips[places.trip[best]].room
        across, cos, sin = (ACROSS**2 - 1) * spread, math.cos(yaw), math.sin(yaw)
        var_x, var_y = var_x + spread + across * sin**2, var_y + spread + across * cos**2
        cov_xy -= across * sin * cos
        return Fix(t, x, y, yaw, status, confidence, room, best, var_x, cov_xy, var_y, var_yaw + turn**2)


@njit(cache=True)
def _moments(
    places: np.ndarray, chances: np.ndarray, xy: np.ndarray, yaw: np.ndarray, rooms: np.ndarray, reach: float
) -> tuple[int, float, tuple[float, ...]]:
    """The likeliest place, the chance of being near it, and the mean and covariance of what is in reach."""
    weights = chances.sum(axis=1)
    best = places[weights.argmax()]
    share = total = x = y = xx = cross = yy = turned = 0.0
    for index, place in enumerate(places):
        dx, dy, weight = xy[place, 0] - xy[best, 0], xy[place, 1] - xy[best, 1], weights[index]
        distance = math.hypot(dx, dy) if rooms[place] == rooms[best] else math.inf
        share += weight * (distance <= 2 * reach)
        if distance <= reach:
            total, x, y = total + weight, x + weight * dx, y + weight * dy
            xx, cross, yy = xx + weight * dx * dx, cross + weight * dx * dy, yy + weight * dy * dy
            turned += weight * 2 * (1 - math.cos(yaw[place] - yaw[best]))
    x, y = x / total, y / total
    spread = xx / total - x * x, cross / total - x * y, yy / total - y * y, turned / total
    return best, share, (xy[best, 0] + x, xy[best, 1] + y, *spread)


def fix_at(site: SiteData, t: float, place: int, status: Status, confidence: float) -> Fix:
    """A fix on a mapped sample."""
    places = site.places
    x, y = places.xy[place].tolist()
    return Fix(
        t, x, y, float(places.yaw[place]), status, confidence, site.trips[places.trip[place]].room, place
    )
