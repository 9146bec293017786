"""Putting trips on a map, with an encoder that is already trained."""

from dataclasses import replace

import numpy as np

from spikeplace.core.cells import Cells
from spikeplace.core.presets import COUNTS, EDGES, PRESETS, Method, method_of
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
    own, has_edges = method_of(preset), preset.binning.size >= PRESETS["edges"].binning.size
    latents = (preset.network.place_latents or preset.network.latents) if preset.network else 0
    if own.coder == "edges" and not any(trip.fingerprint in trained_on for trip in trips):
        latents = 0  # they mean little in a building that they were not trained in
    indexes = {}
    for method, encoded in _encode(preset, weights, samples, has_edges).items():
        codebook = fit_codebook(method.coder, encoded.encodings, latents if method == own else 0)
        index = Index(codebook, *stored(codebook, encoded.encodings), UNCALIBRATED)
        indexes[method] = index._replace(calibration=calibrate(index, places, encoded))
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
        index=indexes[own],
        counts_index=indexes[COUNTS],
        edges_index=indexes.get(EDGES),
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
    encodings = _encode(site.preset, site.weights, samples, site.edges_index is not None)
    first, geometry = len(site.places.t), site.geometry
    if geometry and samples.geometry:
        geometry = merged(geometry, samples.geometry, first, route.rooms(places, trips), samples.recognised)

    def grown(old: Index, encoded: EncodedSamples) -> Index:
        codes, scales, lengths = map(
            np.concatenate, zip(old[1:4], stored(old.codebook, encoded.encodings), strict=True)
        )
        index = old._replace(codes=codes, scales=scales, lengths=lengths)
        return index._replace(calibration=stricter(old.calibration, calibrate(index, places, encoded)))

    index = grown(site.index, encodings[method_of(site.preset)])
    counts_index = grown(site.counts_index, encodings[COUNTS])
    edges_index = site.edges_index and grown(site.edges_index, encodings[EDGES])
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


def _encode(
    preset: Preset, weights: Weights, samples: TripSamples, edges: bool
) -> dict[Method, EncodedSamples]:
    """Every sample's encoding by the preset and by `counts`, and by `edges` if that is asked for."""
    encoders: dict[Method, Encoder] = {COUNTS: encode_counts}
    if edges:
        encoders[EDGES] = EdgeEncoder(preset, {})
    encoders[method_of(preset)] = make_encoder(preset, weights, latents=False)
    results = {method: EncodedSamples(e, len(samples), preset.binning.size) for method, e in encoders.items()}
    slow = len(samples) > 5000 or preset.matcher == "sequence"
    with progress("mapping", len(samples), enabled=slow) as report:
        for done, sample in enumerate(samples, 1):
            for encoded in results.values():
                encoded.add(sample)
            report(done)
    return results
