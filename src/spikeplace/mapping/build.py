"""Putting trips on a map, with an encoder that is already trained."""

import logging
from dataclasses import replace

import numpy as np

from spikeplace.core.cells import Cells
from spikeplace.core.geometry import Geometry
from spikeplace.core.presets import COUNTS, EDGES, PRESETS, method_of
from spikeplace.core.progress import progress
from spikeplace.core.settings import Preset
from spikeplace.core.site import Calibration, Index, MappedTrip, Places, SiteData
from spikeplace.mapping.calibration import Survey, calibrate, stricter
from spikeplace.mapping.geometry.build import EdgeImages, NoGeometryError, build_geometry, merged
from spikeplace.mapping.trips import TripSamples, fingerprint
from spikeplace.runtime.encoders import Encoder, Weights, make_encoder
from spikeplace.runtime.encoders.counts import encode_counts
from spikeplace.runtime.encoders.edges import EdgeEncoder
from spikeplace.runtime.places import route
from spikeplace.runtime.places.codes import fit_codebook, stored

UNCALIBRATED = Calibration(0.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, ())

log = logging.getLogger(__name__)


def new_map(
    preset: Preset,
    weights: dict[str, np.ndarray],
    cells: Cells,
    samples: TripSamples,
    trained_on: tuple[str, ...] = (),
    *,
    landmarks: bool = True,
) -> SiteData:
    """A map of these samples alone. `trained_on` identifies the training trips, if they are not these."""
    trips = _trips(samples)
    trained_on = trained_on or tuple(trip.fingerprint for trip in trips)
    places = _linked(samples.places, trips)
    images = EdgeImages(samples)
    survey, counts, edges = _encode(preset, weights, samples, images)
    geometry, places_only = (
        _geometry(samples, images, route.rooms(places, trips)) if landmarks else (None, "")
    )
    coder = method_of(preset).coder
    latents = (preset.network.place_latents or preset.network.latents) if preset.network else 0
    if coder == "edges" and not any(trip.fingerprint in trained_on for trip in trips):
        latents = 0  # they mean little in a building that they were not trained in

    def index(coder: str, survey: Survey, latents: int) -> Index:
        codebook = fit_codebook(coder, survey.encodings, latents)
        index = Index(codebook, *stored(codebook, survey.encodings), UNCALIBRATED)
        return index._replace(calibration=calibrate(index, places, survey))

    counts_index = index(COUNTS.coder, counts, 0)
    edges_index = index(EDGES.coder, edges, 0) if edges.encodings else None
    own = {COUNTS: counts_index, EDGES: edges_index}.get(method_of(preset))
    first = samples.trips[0]
    return SiteData(
        preset=preset,
        sensor=samples.sensor,
        frame_us=first.recording.frame_us,
        hot=samples.hot,
        weights=weights,
        cells=cells,
        trained_on=trained_on,
        metric=first.poses is not None,
        trips=trips,
        places=places,
        index=own or index(coder, survey, latents),
        counts_index=counts_index,
        edges_index=edges_index,
        geometry=geometry,
        places_only=places_only,
    )


def append(site: SiteData, samples: TripSamples) -> SiteData:
    """The map with more trips. The places that it has keep their numbers, positions and codes."""
    trips = site.trips + _trips(samples)
    added = samples.places._replace(
        trip=samples.places.trip + len(site.trips),
        stretch=samples.places.stretch + site.places.stretch[-1] + 1,
    )
    joined = [np.concatenate(pair) for pair in zip(site.places[:-1], added[:-1], strict=True)]
    places = _linked(Places._make([*joined, added.links]), trips)
    images = EdgeImages(samples)
    survey, counts, edges = _encode(site.preset, site.weights, samples, images)
    if site.geometry:
        room, first_place = route.rooms(places, trips), len(site.places.t)
        if more := _geometry(samples, images, room[first_place:], site.geometry)[0]:
            site = replace(site, geometry=merged(site.geometry, more, first_place, room))

    def grown(old: Index, survey: Survey) -> Index:
        codes, scales, lengths = map(
            np.concatenate, zip(old[1:4], stored(old.codebook, survey.encodings), strict=True)
        )
        index = old._replace(codes=codes, scales=scales, lengths=lengths)
        return index._replace(calibration=stricter(old.calibration, calibrate(index, places, survey)))

    index, counts_index = grown(site.index, survey), grown(site.counts_index, counts)
    edges_index = site.edges_index and grown(site.edges_index, edges)
    return replace(
        site, trips=trips, places=places, index=index, counts_index=counts_index, edges_index=edges_index
    )


def _geometry(
    samples: TripSamples, images: EdgeImages, room: np.ndarray, like: Geometry | None = None
) -> tuple[Geometry | None, str]:
    """The geometry of these samples, or why they have none."""
    try:
        geometry = build_geometry(samples, images, room, like)
    except NoGeometryError as cause:
        if like:
            log.warning("the new trips get no landmarks, so no pose is measured along them: %s", cause)
        else:
            log.info("this map recognises places only, and measures no pose: %s", cause)
        return None, str(cause)
    log.info(
        "%d landmarks, through a lens %.0f degrees wide", len(geometry.keyframes.rays), geometry.lens.fov_deg
    )
    return geometry, ""


def _trips(samples: TripSamples) -> tuple[MappedTrip, ...]:
    recordings = [(trip.recording, trip.room) for trip in samples.trips]
    return tuple(MappedTrip("/".join(r.path.parts[-2:]), room, fingerprint(r)) for r, room in recordings)


def _linked(places: Places, trips: tuple[MappedTrip, ...]) -> Places:
    return places._replace(links=route.link(places, route.rooms(places, trips)))


def _encode(preset: Preset, weights: Weights, samples: TripSamples, images: EdgeImages) -> list[Survey]:
    """Every sample's encoding by the preset, by `counts`, and by `edges` if it has the pixels for that."""
    encoders: list[Encoder] = [make_encoder(preset, weights), encode_counts, EdgeEncoder(preset, {})]
    surveys = [Survey(encoder, len(samples), preset.binning.size) for encoder in encoders]
    has_edges = preset.binning.size >= PRESETS["edges"].binning.size or method_of(preset) == EDGES
    slow = len(samples) > 5000 or preset.matcher == "sequence"
    with progress("mapping", len(samples), enabled=slow) as report:
        for done, sample in enumerate(samples, 1):
            for survey in surveys[: 2 + has_edges]:
                survey.add(sample)
            images.add(sample)
            report(done)
    return surveys
