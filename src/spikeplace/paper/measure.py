"""What one experiment measures with its trained map. Each trip is encoded once."""

from collections.abc import Mapping
from dataclasses import asdict, replace

import numpy as np

from spikeplace.core.presets import PRESETS
from spikeplace.core.samples import Encoding
from spikeplace.core.site import SiteData
from spikeplace.evaluation.latents import study
from spikeplace.evaluation.metrics import Figures
from spikeplace.evaluation.probes import embed
from spikeplace.evaluation.replay import Variant, replay
from spikeplace.evaluation.trial import PAPER_TOLERANCE_M, Trial
from spikeplace.mapping.inputs import Trip
from spikeplace.mapping.trips import TripSamples, in_motion
from spikeplace.paper.plan import MIXED, Experiment
from spikeplace.paper.rooms import generalization
from spikeplace.paper.sources import Source, truth
from spikeplace.reports.plots import event_picture, events_at, window_at
from spikeplace.runtime.binning import Binner
from spikeplace.runtime.binning.windows import Window
from spikeplace.runtime.encoders import make_encoder
from spikeplace.runtime.kernels.sparse import dense
from spikeplace.runtime.places.codes import fit_codebook, stored

Drawn = dict[str, np.ndarray]

SHOWN_AT = 0.15  # of the trip


def measure(
    experiment: Experiment,
    site: SiteData,
    trips: Mapping[str, Trip],
    trained: Trip,
    rooms: Mapping[str, Trip],
) -> tuple[Figures, Drawn]:
    """The figures on each of the trips, and the arrays that the report draws."""
    ways = {"code": site}
    if experiment.sequences and site.preset.network:
        ways["latents"] = latents_alone(site, TripSamples([trained], site.preset.binning))
    variants = {f"{way}-{n}": Variant(its, n) for way, its in ways.items() for n in experiment.sequences}
    trials = {
        name: Trial(
            replay(site, trip.recording, variants=variants).the_papers_way(), truth(trip), PAPER_TOLERANCE_M
        )
        for name, trip in trips.items()
    }
    tests = {
        name: trial.figures()
        | {"samples_scored": len(trial.scored), "chance": trial.chance()}
        | {"variants": {variant: trial.variant(variant) for variant in variants}}
        | ({"seen_trip": True} if name == MIXED else {})
        for name, trial in trials.items()
    }
    figures = {"label": experiment.label, "preset": asdict(site.preset), **_size(site), "tests": tests}
    main = trials[experiment.tests[0]]
    drawn = {"errors": main.errors}
    if experiment.latents and (latents := study(main)):
        figures["latents"] = latents.figures
        rows = main.rows_of(main.replay.notes.codes.items)
        means = latents.means[latents.rows.searchsorted(rows)]
        drawn |= {f"tsne_{name}": embed(means[:, part]) for name, part in latents.parts.items()}
        drawn |= {"tsne_cells": main.true_cells[rows], "means": latents.means}
        drawn |= {"t": main.elapsed_s[latents.rows], "cells": main.true_cells[latents.rows]}
    if rooms:
        replays = {name: replay(site, trip.recording) for name, trip in rooms.items()}
        figures["rooms"], points = generalization(trials["trip1"], replays)
        drawn |= points
    return figures, drawn


def latents_alone(site: SiteData, mapped: TripSamples) -> SiteData:
    """The map of the `mapped` samples as the paper would match it: by its place latents and nothing else."""
    encoder, network = make_encoder(site.preset, site.weights), site.preset.network
    encodings = [Encoding(encoder(sample).latents) for sample in mapped]
    codebook = fit_codebook("latents", encodings, network.place_latents if network else 0)
    codes, scales, lengths = stored(codebook, encodings)
    return replace(
        site, index=site.index._replace(codebook=codebook, codes=codes, scales=scales, lengths=lengths)
    )


def samples(sources: Mapping[str, Source]) -> Drawn:
    """The first trip's route, and one of its places on each trip: as a frame, as events and as a sample."""
    drawn: Drawn = {}
    for name, source in sources.items():
        trip = source.open(False)
        poses = truth(trip)
        moving = in_motion(poses, poses.t)
        route = drawn.setdefault("route", poses.xy[moving][::10])
        nearest = np.hypot(*(poses.xy[moving] - route[int(SHOWN_AT * len(route))]).T).argmin()
        t = poses.t[moving][nearest]
        drawn[f"{name}_events"] = event_picture(events_at(trip.recording, t))
        drawn[f"{name}_sample"] = event_picture(_binned(trip, window_at(trip.recording, t)))
        if source.has(pictures=True):
            camera = source.open(True)
            *_, pixels = window_at(camera.recording, t + truth(camera).t[0] - poses.t[0]).data
            drawn[f"{name}_frame"] = np.stack([pixels] * 3, axis=-1)
    return drawn


def _binned(trip: Trip, window: Window) -> np.ndarray:
    binning = PRESETS["paper"].binning
    entries = Binner(binning, trip.recording.sensor)(window).entries
    return dense([entries], binning)[0].sum(axis=0).transpose(2, 0, 1)


def _size(site: SiteData) -> Figures:
    statistics = ("running_mean", "running_var", "num_batches_tracked")
    learnt = sum(value.size for name, value in site.weights.items() if not name.endswith(statistics))
    return {
        "parameters_test": site.encoder_parameters if site.preset.network else learnt,
        "parameters_train": learnt,
        "code_length": site.index.codes.shape[1],
        "places": len(site.places.t),
    }
