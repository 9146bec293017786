"""Changing a map without its recordings: naming places, and dropping trips. Trips count from 1."""

import logging
import math
import re
from dataclasses import replace

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.geometry import Geometry
from spikeplace.core.site import NamedPlace, Places, SiteData
from spikeplace.runtime.line.line import ALIGNED, lane_m
from spikeplace.runtime.places import route

log = logging.getLogger(__name__)

Where = str | tuple[float, float] | None
"""A position, or as text `X,Y`, `ROOM:X,Y`, `42s` or `TRIP:42s`. None, or no text, removes a name."""

_NUMBER = r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*"


def with_name(site: SiteData, name: str, where: Where) -> SiteData:
    if not isinstance(name, str) or not (name := name.strip()) or not name.isprintable():
        raise SpikeplaceError(f"{name!r} is no name for a place; give a word, as in dock=42s")
    others = tuple(place for place in site.names if place.name != name)
    if where is None or (isinstance(where, str) and not where):
        if others == site.names:
            raise SpikeplaceError(f"{name}: no place has this name; to give it to one, add =X,Y or =42s")
        return replace(site, names=others)
    text = ",".join(map(str, where)) if isinstance(where, tuple | list | np.ndarray) else str(where)
    try:
        if time := re.fullmatch(rf"(?:\s*(\d+):)?{_NUMBER}s\s*", text):
            place = _at_time(site, int(time[1] or 1), float(time[2]))
        elif position := re.fullmatch(rf"(?:(.*):)?{_NUMBER},{_NUMBER}", text):
            place = _at_position(site, position[1], float(position[2]), float(position[3]))
        else:
            raise SpikeplaceError("is not a place; give a position such as 1.5,-2 or a time such as 42s")
    except SpikeplaceError as error:
        raise SpikeplaceError(f"{name}={text}: {error}") from None
    return replace(site, names=(*others, NamedPlace(name, *place)))


def _at_time(site: SiteData, number: int, seconds: float) -> tuple[str, float, float]:
    trip, own = site.trips[_trip(site, number)], site.places.trip == number - 1
    t, xy = site.places.t[own], site.places.xy[own]
    unplaced = f"trip {number} has no places then, as where it repeats another; give that one, or a position"
    if not len(t):
        raise SpikeplaceError(unplaced)
    if (np.diff(t) <= 0).any():
        raise SpikeplaceError(f"the clock of trip {number} restarts; give a position")
    if trip.span_s is None:
        log.warning("this map does not say when its trips began, so seconds count from the first motion")
    start_s, end_s = trip.span_s or (t[0], t[-1])
    if not 0 <= seconds <= end_s - start_s + site.period_s:
        raise SpikeplaceError(f"trip {number} lasts {end_s - start_s:.1f} s; give seconds from its start")
    # A standstill has no places, but the places before and after it lie on one spot.
    when_s = float(np.clip(start_s + seconds, *(trip.moved_s or (start_s, end_s))))
    around = xy[max(int(np.searchsorted(t, when_s)) - 1, 0) :][:2]
    if not t[0] <= when_s <= t[-1] or math.dist(around[0], around[-1]) > lane_m(site):
        raise SpikeplaceError(unplaced)
    x, y = (float(np.interp(when_s, t, axis)) for axis in xy.T)
    return trip.room, x, y


def _at_position(site: SiteData, room: str | None, x: float, y: float) -> tuple[str, float, float]:
    rooms = list(dict.fromkeys(trip.room for trip in site.trips))
    if room is not None and room not in rooms:
        raise SpikeplaceError(f"the map has no room {room!r}; its rooms are {', '.join(map(repr, rooms))}")
    distances = {name: _distance(site, name, x, y) for name in (rooms if room is None else [room])}
    near = [name for name, distance in distances.items() if distance <= lane_m(site)]
    if not near:
        raise SpikeplaceError(
            f"is {min(distances.values()):.3g} from the mapped route; give a position within"
            f" {lane_m(site):.2g} of it, or a time (`spikeplace info --picture` draws the route)"
        )
    if len(near) > 1:
        raise SpikeplaceError(f"lies on the routes of several rooms; name one, as in {near[-1]}:{x:g},{y:g}")
    return near[0], x, y


def _distance(site: SiteData, room: str, x: float, y: float) -> float:
    return float(np.hypot(*(site.places.xy[site.in_room(room)] - (x, y)).T).min(initial=np.inf))


def _trip(site: SiteData, number: int) -> int:
    if not isinstance(number, int | np.integer) or not 1 <= number <= len(site.trips):
        raise SpikeplaceError(
            f"there is no trip {number!r}; give 1 to {len(site.trips)}, as `spikeplace info` lists them"
        )
    return int(number) - 1


def without_trips(site: SiteData, numbers: list[int]) -> SiteData:
    """The other trips keep their positions and codes, and the landmarks that they are measured against."""
    dropped, old = [_trip(site, number) for number in numbers], site.places
    kept = ~np.isin(old.trip, dropped)
    if kept.sum() < 2:
        raise SpikeplaceError(
            "no place would be left, as an appended trip has none where it repeats another; make a new map"
        )
    left = [number for number in range(len(site.trips)) if number not in dropped]
    trips, trip = tuple(site.trips[number] for number in left), np.searchsorted(left, old.trip[kept])
    stretch = np.unique(old.stretch[kept], return_inverse=True)[1]
    places = Places(*(part[kept] for part in old))._replace(
        trip=trip.astype(np.int32), stretch=stretch.astype(np.int32)
    )
    places = places._replace(links=route.link(places, route.rooms(places, trips)))

    geometry = site.geometry and _handed_over(site, site.geometry, kept)
    new = replace(
        site,
        trips=trips,
        places=places,
        index=site.index.take(kept),
        counts_index=site.counts_index.take(kept),
        edges_index=site.edges_index and site.edges_index.take(kept),
        geometry=geometry,
        places_only="its landmarks went with a dropped trip"
        if site.geometry and not geometry
        else site.places_only,
    )
    for place in site.names:
        if _distance(new, place.room, place.x, place.y) > lane_m(site):
            raise SpikeplaceError(
                f"only that trip passes {place.name!r}; remove the name too, with --name {place.name}="
            )
    return new


def _handed_over(site: SiteData, geometry: Geometry, kept: np.ndarray) -> Geometry | None:
    """Laps share their keyframes, so one of a dropped trip stays where a kept place has no other."""
    from scipy.spatial import KDTree

    places, keyframes, lane = site.places, geometry.keyframes, lane_m(site)
    facing = np.exp(1j * places.yaw) / ALIGNED
    views = np.column_stack(
        [places.xy / lane, facing.real, facing.imag, 2.0 * route.rooms(places, site.trips)]
    )
    own = kept[keyframes.place]
    apart, heirs = KDTree(views[kept]).query(views[keyframes.place])
    spare = KDTree(views[keyframes.place[own]]).query(views[keyframes.place])[0] < geometry.spacing_m / lane
    stay = np.flatnonzero(own | ((apart < 1) & ~spare))
    if shared := len(stay) - own.sum():
        log.info("%d of its keyframes stay, since other trips are measured against them", shared)
    handed = keyframes._replace(place=heirs.astype(np.int32))
    return geometry._replace(keyframes=handed.take(stay)) if len(stay) else None
