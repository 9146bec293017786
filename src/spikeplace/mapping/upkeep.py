"""Keeping a map from growing where an appended trip only repeats it."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import binary_dilation, binary_opening
from scipy.spatial import KDTree

from spikeplace.core.site import Places, SiteData
from spikeplace.runtime.places import route

# A place repeats an old one that is within so many steps, or keyframe spacings, and is turned by less.
ASIDE_STEPS, ASIDE_SPACINGS, TURNED = 10, 1.7, np.radians(45)
MIN_NEW, LEAD_IN = 10, 10  # places: the shortest new stretch, and how far it reaches into the old route
SAME_STEPS, SAME_TURN = 1.5, np.radians(10)  # along the route: a sample this near can stand in for a place


def refreshed(site: SiteData, first: int, recognised: np.ndarray) -> SiteData:
    """Of a map whose places from `first` on are new. The result's places must be linked again.

    New places that repeat old ones are dropped, and hand their codes to those. So the old routes stay whole
    and where they were. Only places that are `recognised` [new places] can repeat anything.
    """
    places, rooms = site.places, route.rooms(site.places, site.trips)
    step_m, new = route.usual_step(places), np.arange(first, len(places.t))
    aside_m = ASIDE_SPACINGS * site.geometry.spacing_m if site.geometry else ASIDE_STEPS * step_m
    facing = np.exp(1j * places.yaw)
    points = np.column_stack([places.xy / aside_m, facing.real / TURNED, facing.imag / TURNED, 2.0 * rooms])
    distance, nearest = KDTree(points[:first]).query(points[new])
    apart = binary_opening(distance > 1, np.ones(MIN_NEW))
    kept = binary_dilation(apart, iterations=LEAD_IN) | ~recognised
    for part in np.split(kept, np.flatnonzero(np.diff(places.stretch[new])) + 1):
        part &= binary_opening(part, np.ones(min(MIN_NEW, len(part))))
    chosen = np.r_[np.arange(first), new[kept]]

    source = chosen.copy()
    turn = facing[new] / facing[nearest]
    along_m = ((places.xy[new] - places.xy[nearest]) @ [1, 1j] / facing[nearest]).real
    same = ~kept & (distance < 1) & (np.abs(along_m) < SAME_STEPS * step_m)
    same &= np.abs(np.angle(turn)) < SAME_TURN
    source[nearest[same]] = new[same]

    stretch = np.cumsum(
        np.r_[0, (np.diff(chosen) > 1) | (np.diff(places.stretch[chosen]) > 0)], dtype=np.int32
    )
    if geometry := site.geometry:
        number = np.r_[np.arange(first), np.where(kept, first + np.cumsum(kept) - 1, nearest)]
        keyframes = geometry.keyframes._replace(place=number[geometry.keyframes.place].astype(np.int32))
        geometry = geometry._replace(keyframes=keyframes)
    return replace(
        site,
        places=Places._make(part[chosen] for part in places)._replace(stretch=stretch),
        index=site.index.take(source),
        counts_index=site.counts_index.take(source),
        edges_index=site.edges_index and site.edges_index.take(source),
        geometry=geometry,
    )
