"""Putting trips on a map, with an encoder that is already trained."""

from dataclasses import replace

import numpy as np

from spikeplace.core.cells import Cells
from spikeplace.core.presets import COUNTS, EDGES, PRESETS, method_of
from spikeplace.core.progress import progress
from spikeplace.core.settings import Preset
from spikeplace.core.site import Calibration, Index, MappedTrip, Places, SiteData
from spikeplace.mapping.calibration import EncodedSamples, calibrate, stricter
from spikeplace.mapping.geometry.build import merged
from spikeplace.mapping.pretrained import scaled_to
from spikeplace.mapping.trips import TripSamples, fingerprint
from spikeplace.mapping.upkeep import refreshed
from spikeplace.runtime.encoders import Encoder, Weights, make_encoder
from spikeplace.runtime.encoders.counts import encode_counts
from spikeplace.runtime.encoders.edges import EdgeEncoder
from spikeplace.runtime.places import route
from spikeplace.runtime.places.codes import fit_codebook, stored
from spikeplace.runtime.places.heading import with_lens

UNCALIBRATED = Calibration(0.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, ())


def new_map(
    preset: Preset,
    weights: dict[str, np.ndarray],
    cells: Cells,
    samples: TripSamples,
    trained_on: tuple[str, ...] = (),
) -> SiteData:
    """A map of these samples alone. `trained_on` identifies the training trips, if they are not these."""
    trips = _trips(samples)
    trained_on = trained_on or tuple(trip.fingerprint for trip in trips)
    places = _linked(samples.places, trips)
    weights = scaled_to(weights, samples)
    encoded, counts, edges = _encode(preset, weights, samples)
    coder = method_of(preset).coder
    latents = (preset.network.place_latents or preset.network.latents) if preset.network else 0
    if coder == "edges" and not any(trip.fingerprint in trained_on for trip in trips):
        latents = 0  # they mean little in a building that they were not trained in

    def index(coder: str, encoded: EncodedSamples, latents: int) -> Index:
        codebook = fit_codebook(coder, encoded.encodings, latents)
        index = Index(codebook, *stored(codebook, encoded.encodings), UNCALIBRATED)
        return index._replace(calibration=calibrate(index, places, encoded))

    counts_index = index(COUNTS.coder, counts, 0)
    edges_index = index(EDGES.coder, edges, 0) if edges.encodings else None
    own = {COUNTS: counts_index, EDGES: edges_index}.get(method_of(preset))
    first = samples.trips[0]
    site = SiteData(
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
        index=own or index(coder, encoded, latents),
        counts_index=counts_index,
        edges_index=edges_index,
        geometry=samples.geometry,
        places_only=samples.places_only,
    )
    return _with_heading(site, samples)


def append(site: SiteData, samples: TripSamples) -> SiteData:
    """The map with more trips. The places that it has keep their numbers and positions."""
    trips = site.trips + _trips(samples)
    added = samples.places._replace(
        trip=samples.places.trip + len(site.trips),
        stretch=samples.places.stretch + site.places.stretch[-1] + 1,
    )
    joined = [np.concatenate(pair) for pair in zip(site.places[:-1], added[:-1], strict=True)]
    places = _linked(Places._make([*joined, added.links]), trips)
    encoded, counts, edges = _encode(site.preset, site.weights, samples)
    first, geometry = len(site.places.t), site.geometry
    if geometry and samples.geometry:
        geometry = merged(geometry, samples.geometry, first, route.rooms(places, trips), samples.recognised)

    def grown(old: Index, encoded: EncodedSamples) -> Index:
        codes, scales, lengths = map(
            np.concatenate, zip(old[1:4], stored(old.codebook, encoded.encodings), strict=True)
        )
        index = old._replace(codes=codes, scales=scales, lengths=lengths)
        return index._replace(calibration=stricter(old.calibration, calibrate(index, places, encoded)))

    index, counts_index = grown(site.index, encoded), grown(site.counts_index, counts)
    edges_index = site.edges_index and grown(site.edges_index, edges)
    site = replace(site, trips=trips, places=places, geometry=geometry)
    site = replace(site, index=index, counts_index=counts_index, edges_index=edges_index)
    site = refreshed(site, first, samples.recognised)
    return _with_heading(replace(site, places=_linked(site.places, trips)), samples)


def _with_heading(site: SiteData, samples: TripSamples) -> SiteData:
    optics = samples.trips[0].recording.lens
    return with_lens(site, optics.lens) if optics and not site.metric else site


def _trips(samples: TripSamples) -> tuple[MappedTrip, ...]:
    recordings = [(trip.recording, trip.room) for trip in samples.trips]
    return tuple(
        MappedTrip("/".join(r.path.parts[-2:]), room, fingerprint(r), *spans_s)
        for (r, room), spans_s in zip(recordings, samples.spans_s, strict=True)
    )


def _linked(places: Places, trips: tuple[MappedTrip, ...]) -> Places:
    return places._replace(links=route.link(places, route.rooms(places, trips)))


def _encode(preset: Preset, weights: Weights, samples: TripSamples) -> list[EncodedSamples]:
    """Every sample's encoding by the preset, by `counts`, and by `edges` if it has the pixels for that."""
    own = make_encoder(preset, weights, latents=False)
    encoders: list[Encoder] = [own, encode_counts, EdgeEncoder(preset, {})]
    results = [EncodedSamples(encoder, len(samples), preset.binning.size) for encoder in encoders]
    has_edges = preset.binning.size >= PRESETS["edges"].binning.size or method_of(preset) == EDGES
    slow = len(samples) > 5000 or preset.matcher == "sequence"
    with progress("mapping", len(samples), enabled=slow) as report:
        for done, sample in enumerate(samples, 1):
            for encoded in results[: 2 + has_edges]:
                encoded.add(sample)
            report(done)
    return results
