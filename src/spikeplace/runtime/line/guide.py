"""Giving a known fix its `offset`, `heading_error` and `near`."""

import math
from dataclasses import replace

from spikeplace.core.samples import Fix
from spikeplace.core.site import SiteData
from spikeplace.runtime.line.build import measured_lines
from spikeplace.runtime.line.line import lane_m, travel_rad


class Guide:
    """`matcher` is the localizer's: only the filter measures a pose, or searches for a heading."""

    def __init__(self, site: SiteData, matcher: str) -> None:
        self._site, self._lane_m, self._travel = site, lane_m(site), travel_rad(site)
        self._has_heading = matcher == "filter" and site.index.calibration.turn != 0
        self._lines = measured_lines(site) if matcher == "filter" else {}

    def __call__(self, fix: Fix) -> Fix:
        if fix.status != "known":
            return fix
        offset = heading_error = math.nan
        if line := self._lines.get(fix.room):
            position, heading = complex(fix.x, fix.y), fix.yaw + self._travel
            _, offset, taught = line.arcs.beside(line.nearest(position, heading), position)
            heading_error = math.remainder(heading - taught, math.tau)
        elif self._has_heading:
            heading_error = math.remainder(fix.yaw - self._site.places.yaw[fix.place], math.tau)
        return replace(fix, offset=offset, heading_error=heading_error, near=self._near(fix))

    def _near(self, fix: Fix) -> str:
        named = [
            (math.hypot(p.x - fix.x, p.y - fix.y), p.name) for p in self._site.names if p.room == fix.room
        ]
        distance_m, name = min(named, default=(0.0, ""))
        return name if distance_m <= self._lane_m else ""
