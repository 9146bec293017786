"""Putting trips on a map, with an encoder that is already trained."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from spikeplace.core.cells import Cells
from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.progress import progress
from spikeplace.core.samples import NOTHING, Encoding, Sample
from spikeplace.core.settings import Preset
from spikeplace.core.site import Calibration, Index, MappedTrip, Places, SiteData
from spikeplace.mapping.calibration import calibrate, stricter
from spikeplace.mapping.trips import TripSamples, fingerprint
from spikeplace.runtime.encoders.spiking import encode_counts, make_encoder
from spikeplace.runtime.places import route
from spikeplace.runtime.places.codes import describe, fit_codebook, stored
from spikeplace.runtime.places.views import fit_mix

MIX_SAMPLES = 100
UNCALIBRATED = Calibration(1.0, 1.0, 0.0, 0.0, 0.0, ())


def new_map(
    preset: Preset,
    weights: dict[str, np.ndarray],
    cells: Cells,
    survey: TripSamples,
    trained_on: tuple[str, ...] = (),
) -> SiteData:
    """A map of the survey alone. `trained_on` identifies the training trips, if they are not these."""
    trips = _trips(survey)
    trained_on = trained_on or tuple(trip.fingerprint for trip in trips)
    places = _linked(survey.places, trips)
    mix, described, counts = _encode(preset, weights, survey, None)
    latents = (preset.network.place_latents or preset.network.latents) if preset.network else 0
    if mix.size and not any(trip.fingerprint in trained_on for trip in trips):
        latents = 0  # they mean little in a building that they were not trained in

    def index(described: list[Encoding], mix: np.ndarray, latents: int) -> Index:
        codebook = fit_codebook(described, mix, latents)
        index = Index(codebook, *stored(codebook, described), UNCALIBRATED)
        return index._replace(calibration=calibrate(index, places, described))

    counts_index = index(counts, NOTHING, 0)
    first = survey.drives[0]
    return SiteData(
        preset=preset,
        sensor=survey.sensor,
        frame_us=first.recording.frame_us,
        hot=survey.hot,
        weights=weights,
        cells=cells,
        trained_on=trained_on,
        metric=first.poses is not None,
        trips=trips,
        places=places,
        index=counts_index if preset.name == "counts" else index(described, mix, latents),
        counts_index=counts_index,
    )


def append(site: SiteData, survey: TripSamples) -> SiteData:
    """The map with more trips. The places that it has keep their numbers, positions and codes."""
    first = survey.drives[0]
    if survey.sensor != site.sensor:
        raise SpikeplaceError(
            f"{first.recording.path}: its sensor is {survey.sensor} and the map's is {site.sensor};"
            " make a map of its own, without --append"
        )
    if (first.poses is not None) != site.metric:
        made = "with poses, so give --poses" if site.metric else "without poses, so leave out --poses"
        raise SpikeplaceError(f"{first.recording.path}: the map that it would join was made {made}")
    trips = site.trips + _trips(survey)
    added = survey.places._replace(
        trip=survey.places.trip + len(site.trips), run=survey.places.run + site.places.run[-1] + 1
    )
    joined = [np.concatenate(pair) for pair in zip(site.places[:-1], added[:-1], strict=True)]
    places = _linked(Places._make([*joined, added.links]), trips)
    _, described, counts = _encode(site.preset, site.weights, survey, site.index.codebook.mix)

    def grown(old: Index, described: list[Encoding]) -> Index:
        codes, scales, lengths = map(
            np.concatenate, zip(old[1:4], stored(old.codebook, described), strict=True)
        )
        index = old._replace(codes=codes, scales=scales, lengths=lengths)
        return index._replace(calibration=stricter(old.calibration, calibrate(index, places, described)))

    index, counts_index = grown(site.index, described), grown(site.counts_index, counts)
    return replace(site, trips=trips, places=places, index=index, counts_index=counts_index)


def _trips(survey: TripSamples) -> tuple[MappedTrip, ...]:
    recordings = [(drive.recording, drive.room) for drive in survey.drives]
    return tuple(MappedTrip("/".join(r.path.parts[-2:]), room, fingerprint(r)) for r, room in recordings)


def _linked(places: Places, trips: tuple[MappedTrip, ...]) -> Places:
    return places._replace(links=route.link(places, route.rooms(places, trips)))


def _encode(
    preset: Preset, weights: dict[str, np.ndarray], survey: TripSamples, mix: np.ndarray | None
) -> tuple[np.ndarray, list[Encoding], list[Encoding]]:
    """The mix of channels, and every sample as the preset and as `counts` describe it."""
    encoder, counts = make_encoder(preset, weights), []

    def encodings(samples: Iterable[Sample]) -> Iterable[Encoding]:
        with progress(
            "mapping", len(survey), enabled=len(survey) > 5000 or preset.matcher == "sequence"
        ) as report:
            for sample in samples:
                counts.append(encode_counts(sample))
                report(len(counts))
                yield encoder(sample)

    rest = iter(encodings(survey))
    first = list(islice(rest, MIX_SAMPLES))
    if mix is None:
        mix = fit_mix(np.array([e.features for e in first])) if first[0].features.ndim == 3 else NOTHING
    return mix, [describe(encoding, mix) for encoding in chain(first, rest)], counts
