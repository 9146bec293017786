"""Refusing a trip whose poses are in another frame than those of its room.

The trip is localized against what the room already holds. If the two frames differ, the recognised places
do not lie where the trip's poses say, but one move of the whole trip would put them there. A trip that is
not recognised, as when it covers new ground or is driven the other way, says nothing and is accepted.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from spikeplace.core.cells import Cells
from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.presets import find_preset
from spikeplace.core.samples import IMAGE_SIZE
from spikeplace.core.settings import Binning
from spikeplace.core.site import SiteData
from spikeplace.io.poses.faults import GLOBE_M
from spikeplace.mapping import build
from spikeplace.mapping.inputs import Trip
from spikeplace.mapping.trips import TripSamples
from spikeplace.runtime.localizer import Localizer
from spikeplace.runtime.places.route import usual_step

log = logging.getLogger(__name__)

MIN_FIXES, MIN_STEPS = 30, 20  # how many fixes, over how many steps between places, make a comparison
# Along the route a fix may err by so many reaches (over which places look alike), or so many steps.
REACHES, STEPS = 1.3, 10
GNSS_M = 10.0  # how far satellite fixes of one spot may differ from one day to the next
MANY_FIXES = 100  # fewer may all share one error, and are allowed more
ACROSS = 3.0  # a trip may run this many times further beside the mapped line than a fix errs along it
MIN_APART = 0.33  # the share of the fixes that must lie apart from their poses
MIN_GAIN = 2.5  # how many times closer the move must bring them


def check_trips(trips: Sequence[Trip], binning: Binning, site: SiteData | None = None) -> list[int]:
    """Compare each trip with the places that its room has in `site`, and with the room's earlier trips.

    Gives the numbers of the trips that were recognised in `site`.
    """
    _check_kinds(trips, binning, site)
    if trips[0].poses is None or trips[0].drifts:
        return []
    recognised = []
    if site:
        mapped = site if site.preset.matcher == "filter" else site.as_counts()
        rooms = {trip.room for trip in site.trips}
        recognised = [
            n for n, trip in enumerate(trips) if trip.room in rooms and _compare(trip, mapped, "the map")
        ]
    # No model may have been trained yet, so new trips are compared with each other by `counts`.
    binning = replace(binning, size=min(binning.size, IMAGE_SIZE), steps=1)
    counts = replace(find_preset("counts"), binning=binning)
    for room in dict.fromkeys(trip.room for trip in trips):
        together, earlier = [trip for trip in trips if trip.room == room], None
        for before, trip in pairwise(together):
            samples = TripSamples([before], binning)
            if earlier is None:
                cells = Cells.over(samples.places.xy, (4, 4))
                earlier = build.new_map(counts, {}, cells, samples)
            else:
                earlier = build.append(earlier, samples)
            name = str(before.recording.path) if len(earlier.trips) == 1 else "the trips before it"
            _compare(trip, earlier, name)
    return recognised


def _check_kinds(trips: Sequence[Trip], binning: Binning, site: SiteData | None) -> None:
    """A map has one unit of position, one sensor and one period of samples."""
    first = trips[0]
    name = "the map that it would join" if site else first.recording.path
    metric, sensor = (site.metric, site.sensor) if site else (first.poses is not None, first.recording.sensor)
    period_s = binning.period_s(site.frame_us if site else first.recording.frame_us)
    for trip in trips:
        path, own_s = trip.recording.path, binning.period_s(trip.recording.frame_us)
        if trip.recording.sensor != sensor:
            fault = f"its sensor is {trip.recording.sensor}, where {name} has {sensor}; make a map of its own"
        elif (trip.poses is not None) != metric and not _is_placed_by(site, trip):
            made = "with poses, so give --poses or --odometry" if metric else "without poses, so give none"
            fault = f"{name} was made {made}; metres and seconds cannot share a map"
        elif (trip.poses is None) != (first.poses is None):
            fault = f"only one of it and {first.recording.path} has poses; append them one at a time"
        elif abs(own_s - period_s) > 0.01 * period_s:
            fault = (
                f"its samples last {1000 * own_s:g} ms, where {name} has {1000 * period_s:g} ms;"
                " check --frame-ms, or make a map of its own"
            )
        else:
            continue
        raise SpikeplaceError(f"{path}: {fault}")


def _is_placed_by(site: SiteData | None, trip: Trip) -> bool:
    """A trip without poses may be localized on a map in metres, in a room that it has."""
    rooms = {mapped.room for mapped in site.trips} if site and site.metric else ()
    return trip.poses is None and trip.room in rooms


def _compare(trip: Trip, site: SiteData, name: str) -> bool:
    """Whether the trip is recognised."""
    assert trip.poses is not None
    fixes = Localizer(site, matcher="filter", lens=site.geometry and trip.recording.lens).run(trip.recording)
    known = [
        (fix.t, fix.x, fix.y, fix.yaw) for fix in fixes if fix.status == "known" and fix.room == trip.room
    ]
    t, x, y, yaw = np.array(known).reshape(-1, 4).T
    said = trip.poses.xy_at(t) @ [1, 1j]
    covered = np.isfinite(said)
    said, seen, yaw = said[covered], (x + 1j * y)[covered], yaw[covered]
    step_m = usual_step(site.places)
    if len(seen) < MIN_FIXES or np.hypot(np.ptp(seen.real), np.ptp(seen.imag)) < MIN_STEPS * step_m:
        log.info("%s: is not recognised in %s, so its frame is taken on trust", trip.recording.path, name)
        return False
    error = (said - seen) * np.exp(-1j * yaw)  # along the route, and across it
    allowed_m = (
        max(REACHES * site.index.calibration.reach, STEPS * step_m) * max(1, MANY_FIXES / len(seen)) ** 0.5
    )
    if min(abs(seen[0]), abs(said[0])) > GLOBE_M:
        allowed_m = max(allowed_m, GNSS_M)
    apart = np.hypot(error.real, error.imag / ACROSS) > allowed_m
    miss_m = np.median(abs(error))
    moved_m = min(_miss_once_moved(places, seen) for places in (said, said.conj()))  # or mirrored
    if apart.mean() > MIN_APART and miss_m > MIN_GAIN * moved_m:
        raise SpikeplaceError(
            f"{trip.poses.source}: is in another frame than {name}: the places seen in {trip.recording.path}"
            f" lie {miss_m:.2f} m from its poses; give poses in that frame, or a new --room"
        )
    return True


def _miss_once_moved(said: np.ndarray, seen: np.ndarray) -> float:
    """The median distance after the best shift, turn and scaling. Places are complex numbers."""
    terms = np.column_stack([said - said[0], np.ones(len(said))])
    close = np.ones(len(said), bool)
    for _ in range(5):  # each round leaves out the furthest fixes, which may be wrong
        misses = abs(terms @ np.linalg.lstsq(terms[close], seen[close], rcond=None)[0] - seen)
        close = misses <= np.quantile(misses, 0.7)
    return float(np.median(misses))
