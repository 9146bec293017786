"""Where the samples of some trips lie on the map, and their landmarks."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.poses import wrapped
from spikeplace.core.settings import Binning
from spikeplace.core.site import SiteData
from spikeplace.mapping.agreement import check_trips
from spikeplace.mapping.geometry.build import DISAGREES, MAX_LAG_S, NoGeometryError
from spikeplace.mapping.geometry.images import EdgeImages
from spikeplace.mapping.geometry.priors import CLOCK, faults_of
from spikeplace.mapping.geometry.steps import after, between
from spikeplace.mapping.inputs import Trip
from spikeplace.mapping.loops.given import by_poses
from spikeplace.mapping.loops.laps import fold
from spikeplace.mapping.loops.revisits import MAP
from spikeplace.mapping.loops.smoothing import smoothed
from spikeplace.mapping.loops.solve import Solved, by_odometry
from spikeplace.mapping.loops.views import Views, level_cameras, on_body
from spikeplace.mapping.trips import TripSamples, places_of

log = logging.getLogger(__name__)

MIN_SENSOR_SIDE = 64


def lay_out(trips: Sequence[Trip], binning: Binning, site: SiteData | None = None) -> TripSamples:
    """The samples of trips that begin a map, or that join `site`, with their places and geometry solved."""
    trips = [replace(trip, poses=trip.poses and smoothed(trip.poses)) for trip in trips]
    recognised = check_trips(trips, binning, site)
    obstacle, images = _obstacle(trips, site), EdgeImages()
    start_x = float(site.places.xy[:, 0].max()) if site else 0.0
    samples = TripSamples(trips, binning, start_x, None if obstacle else images)
    samples.recognised, first = np.isin(samples.places.trip, recognised), trips[0]
    try:
        if obstacle:
            raise NoGeometryError(obstacle)
        _solve(samples, images, site)
    except (NoGeometryError, np.linalg.LinAlgError) as error:
        cause = str(error) if isinstance(error, NoGeometryError) else DISAGREES
        if first.poses and first.drifts:
            raise SpikeplaceError(
                f"{first.poses.source}: its drift cannot be taken out of a map, as {cause};"
                " to map it as it is, give it as --poses"
            ) from error
        if first.poses is None and site and site.metric:
            raise SpikeplaceError(
                f"{first.recording.path}: cannot be placed on the map, as {cause}; give its --poses"
            ) from error
        if site is None:
            log.info("this map recognises places only, and measures no pose: %s", cause)
        elif site.geometry:
            log.warning("the new trips get no landmarks, so no pose is measured along them: %s", cause)
        samples.places_only = cause
        if first.poses is None:
            fold(samples, site)
    return samples


def _obstacle(trips: Sequence[Trip], site: SiteData | None) -> str | None:
    """Why these trips cannot have landmarks, whatever they show."""
    if site and not site.geometry:
        return "the map has no landmarks"
    for trip in trips:
        if trip.recording.frame_us:
            return "it was made from frames, and landmarks need events"
        if trip.poses is None and not site:
            return "it was made without poses"
        if trip.poses and not trip.poses.on_floor:
            return f"the poses of {trip.recording.path.name} do not lie on one floor"
    sensor = trips[0].recording.sensor
    return f"a {sensor} sensor is too small" if min(sensor) < MIN_SENSOR_SIDE else None


def _solve(samples: TripSamples, images: EdgeImages, site: SiteData | None) -> None:
    views, first = Views(samples, images, site), samples.trips[0]
    if first.poses and not first.drifts:
        solved = by_poses(views)
    else:
        solved = by_odometry(views, {trip.room for trip in site.trips} if site else set())
    geometry = views.geometry(solved.rig)
    if solved.refined:  # a map that may lie so far off may also be turned, the more the smaller it is
        across_m = 2 * np.linalg.norm(geometry.keyframes.camera[:, :2].std(axis=0)) + geometry.spacing_m
        frame_rad = max(geometry.fit.frame_rad, float(solved.frame_m / across_m))
        geometry = geometry._replace(fit=geometry.fit._replace(frame_m=solved.frame_m, frame_rad=frame_rad))
    samples.geometry = geometry
    samples.places_only, t, trip = "", samples.places.t, samples.places.trip
    samples.recognised = np.isin(
        trip, [views.trip[r.later[0]] for r in solved.revisits if r.earlier[0] == MAP]
    )
    poses = _poses(views, solved)
    samples.places = places_of(t, poses[:, :2].copy(), wrapped(poses[:, 2]), trip)
    log.info(
        "%d landmarks, through a lens %.0f degrees wide", len(geometry.keyframes.rays), geometry.lens.fov_deg
    )


def _poses(views: Views, solved: Solved) -> np.ndarray:
    """The body's at each sample [samples, 3]. Views are so close together that a straight line joins them."""
    places, rig = views.samples.places, solved.rig
    mount = views.like.mount if views.like else rig.mount  # as fixes on this map have it
    body = after(level_cameras(rig), between(on_body(mount), np.zeros(3)))
    body[:, 2] = np.unwrap(body[:, 2])
    poses = np.empty((len(places.t), 3))
    for number, trip in enumerate(views.samples.trips):
        own, seen = np.flatnonzero(places.trip == number), views.trip == number
        poses[own] = np.column_stack([np.interp(own, views.sample[seen], axis) for axis in body[seen].T])
        if trip.poses and not solved.refined:
            shift_s = faults_of(rig.bundle.shared)[number, CLOCK]
            given = 2 if trip.poses.yaw is None else 3
            poses[own, :given] = trip.poses.at(places.t[own] + shift_s * (abs(shift_s) > MAX_LAG_S))[
                :, :given
            ]
    return poses
