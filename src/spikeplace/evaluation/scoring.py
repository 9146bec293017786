"""Scoring a map on a trip with known poses, beside the baselines."""

import json
import logging
from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from typing import TYPE_CHECKING, NamedTuple, Unpack

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Recording
from spikeplace.core.files import PathLike, as_path
from spikeplace.core.poses import Poses
from spikeplace.core.settings import MatcherName
from spikeplace.core.site import SiteData
from spikeplace.evaluation.metrics import Figures
from spikeplace.evaluation.replay import Variant, replay
from spikeplace.evaluation.timing import further_offset_s
from spikeplace.evaluation.trial import Trial, choose_room, default_tolerance, unit_of
from spikeplace.io.simulated import TRIP_SETTINGS
from spikeplace.mapping.inputs import (
    Options,
    PosesLike,
    RecordingLike,
    one_or_many,
    open_odometry_beside_poses,
    open_poses,
    open_recording,
)
from spikeplace.mapping.site import Site

if TYPE_CHECKING:
    from spikeplace.evaluation.latents import Latents

log = logging.getLogger(__name__)

SiteLike = PathLike | SiteData
CLOCKS = {
    "same": "the poses are on the recording's clock",
    "given": "the offset was given",
    "found": "the offset was found from the event rate",
    "refined": "the offset was found from the event rate, then refined to fit this map's fixes;"
    " a constant delay of the fixes is therefore not counted as an error",
}


class Scores(NamedTuple):
    figures: Figures  # the content of metrics.json
    trial: Trial
    counts: Trial  # the training-free baseline on the same places
    latents: Latents | None


def score(
    site: SiteLike,
    recording: RecordingLike,
    poses: PosesLike,
    *,
    compare: Sequence[SiteLike] = (),
    tolerance: float | None = None,
    matcher: MatcherName | None = None,
    sequence: int | None = None,
    odometry: PosesLike | None = None,
    room: str | None = None,
    **options: Unpack[Options],
) -> Scores:
    """Replay the trip on each map. The arguments are those of `spikeplace.evaluate`."""
    sources = [site, *(one_or_many(compare))]
    sites, names = [Site.load(source) for source in sources], []
    for source, loaded in zip(sources, sites, strict=True):
        names.append(map_name(source, loaded))
        if loaded.metric != sites[0].metric:
            raise SpikeplaceError(
                f"{names[-1]}: only one of it and {names[0]} was made with poses; compare maps of one kind"
            )
    rooms = [choose_room(loaded, room, name) for loaded, name in zip(sites, names, strict=True)]
    recordings = [_open(recording, loaded, options) for loaded in sites]
    truths = [open_poses(poses, opened, **options) for opened in recordings]
    wheels = None if odometry is None else open_odometry_beside_poses(odometry, recordings[0])
    tolerance = tolerance or default_tolerance(sites[0])

    trial = Trial(replay(sites[0], recordings[0], matcher, sequence, wheels), truths[0], tolerance, rooms[0])
    clock = "given" if options.get("clock_offset") is not None else "found" if truths[0].offset_s else "same"
    if clock == "found" and trial.site.geometry and trial.fixes.sequence is None:
        clock, further_s = "refined", further_offset_s(trial, truths[0])
        truths = [truth.shifted(further_s) for truth in truths]
        trial = Trial(trial.replay, truths[0], tolerance, rooms[0])
    counts = _baseline(trial.site.as_counts(), trial, truths[0], wheels)
    baselines = _both_ways("counts", counts)
    if edges := trial.site.as_edges():
        baselines |= _both_ways("edges", _baseline(edges, trial, truths[0], wheels))
    baselines["chance"] = trial.chance()
    _, *compared = zip(names, sites, recordings, truths, rooms, strict=True)
    for name, other, opened, truth, its_room in compared:
        filtered = trial.fixes.sequence is None and (matcher or other.preset.matcher) == "filter"
        replayed = replay(other, opened, matcher, sequence, wheels if filtered else None)
        while name in baselines:
            name += "'"
        baselines[name] = Trial(replayed, truth, tolerance, its_room).figures() | {
            "preset": other.preset.name
        }

    latents = None
    if trial.site.preset.network:
        from spikeplace.evaluation.latents import study  # imports torch

        latents = study(trial)
    figures = trial.figures()
    figures = {"warnings": _warnings(trial, names[0], baselines)} | figures
    figures |= {
        "latents": latents.figures if latents else None,
        "baselines": baselines,
        "protocol": _protocol(trial, names[0], truths[0], wheels is not None)
        | {"clock_offset_s": truths[0].offset_s, "clock": CLOCKS[clock]}
        | {"options": json.loads(json.dumps(options, default=str))},  # a lens may be a path
    }
    for warning in figures["warnings"]:
        log.warning("WARNING: %s", warning)
    return Scores(figures, trial, counts, latents)


def _open(source: RecordingLike, site: SiteData, options: Options) -> Recording:
    """A recording that is already open may be of the other kind than this map reads: events or pictures."""
    if isinstance(source, Recording) and site.preset.binning.pictures:
        source = source if source.frame_us else source.path
    elif isinstance(source, Recording) and source.events:
        source = source.events()
    return open_recording(source, site, **options)


def _baseline(site: SiteData, trial: Trial, poses: Poses, odometry: Poses | None) -> Trial:
    """The trial again, with training-free codes of the same places."""
    length = trial.fixes.sequence
    matcher: MatcherName = "filter" if length is None else "sequence"
    replayed = replay(site, trial.replay.recording, matcher, length, odometry, {"single": Variant(site, 1)})
    return Trial(replayed, poses, trial.tolerance, trial.room)


def _both_ways(name: str, baseline: Trial) -> dict[str, Figures]:
    """A baseline's figures with the trial's matcher, and from single samples."""
    figures, untimed = baseline.figures(), {"latency_ms": None, "latency_p95_ms": None}
    return {name: figures, f"{name}_single": figures | baseline.variant("single") | untimed}


def _warnings(trial: Trial, name: str, baselines: dict[str, Figures]) -> list[str]:
    seen = [name] * trial.seen_trip + [n for n, b in baselines.items() if "preset" in b and b["seen_trip"]]
    return [*map(seen_warning, seen)]


def seen_warning(name: str) -> str:
    return f"{name} has learnt or mapped this very trip: its figures say nothing about another trip."


def map_name(source: SiteLike, site: SiteData) -> str:
    return site.preset.name if isinstance(source, SiteData) else as_path(source, "a map").name


def common_protocol(
    site: SiteData, name: str, recording: Recording, tolerance: float, odometry: bool
) -> Figures:
    """The part of a protocol that needs no true poses."""
    return {
        "spikeplace": version("spikeplace"),
        "map": name,
        "mapped_trips": [trip.name for trip in site.trips],
        "places": len(site.places.t),
        "places_only": None if site.geometry else site.places_only,
        "recording": str(recording.path),
        "simulated": (recording.path.parent / TRIP_SETTINGS).is_file(),
        "unit": unit_of(site),
        "tolerance": tolerance,
        "odometry": odometry,
        "preset": asdict(site.preset),
    }


def _protocol(trial: Trial, name: str, poses: Poses, odometry: bool) -> Figures:
    site = trial.site
    cells = "the excitation guide's answer, from the latents' means"
    if not trial.guided:
        guide = site.preset.network and site.preset.network.place_latents
        why = "the map is not of the trips that the guide learnt" if guide else "this model has no guide"
        cells = f"the cell of the fix, since {why}"
    return common_protocol(site, name, trial.replay.recording, trial.tolerance, odometry) | {
        "poses": poses.source,
        "room": trial.room,
        "samples": len(trial.replay.fixes.t),
        "samples_scored": len(trial.scored),
        "scored": "samples taken in motion; a fix that is not known, or names another room, is a miss",
        "percentiles": "misses by refusal or room count as infinite; null where it falls on one",
        "cell_accuracy": cells,
        "true_heading": "the direction of travel" if poses.yaw is None else "from the poses",
        "cells": asdict(trial.cells),
    }
