"""Making one route of the laps of trips without poses: each sample takes the x of its first pass.

The recognition model follows the samples along those before them, and along the old map. Where it is sure
for long enough, the trip repeats a route. Short gaps in such a run are bridged along the earlier pass.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from spikeplace.core.cells import Cells
from spikeplace.core.presets import PRESETS
from spikeplace.core.site import SiteData
from spikeplace.mapping import build
from spikeplace.mapping.trips import TripSamples
from spikeplace.runtime.encoders import make_encoder
from spikeplace.runtime.places import route
from spikeplace.runtime.places.belief import SPEEDS, Belief
from spikeplace.runtime.places.codes import make_coder

# In reaches, over which places look alike.
RECENT, MIN_RUN, MAX_GAP = 5, 5, 8  # no lap is shorter; a look-alike may last as long; a lap may stray so far
MIN_GROUND = 2  # of the earlier pass: a run that clings to one spot is a look-alike
FASTEST, LOOK_BACK = SPEEDS.max(), 500  # places a sample, and places


def fold(samples: TripSamples, site: SiteData | None) -> None:
    """Change the x of the samples' places, and note which were recognised."""
    draft = _draft(samples, site)
    first, x = len(draft.places.t) - len(samples), draft.places.xy[:, 0].copy()
    reach = round(draft.index.calibration.reach / route.usual_step(draft.places))
    matches = np.r_[np.full(first, -1), list(_matches(draft, samples, RECENT * reach))]
    for run in _runs(matches, draft, x, reach):
        samples.recognised[run - first] = True
    samples.places = samples.places._replace(xy=np.column_stack([x[first:], np.zeros(len(samples))]))


def _draft(samples: TripSamples, site: SiteData | None) -> SiteData:
    """A map with every sample as a place, by the best encoder that needs no training."""
    if site:
        return build.append(site.as_edges() or site.as_counts(), samples)
    name = "edges" if samples.binning.size >= PRESETS["edges"].binning.size else "counts"
    preset = replace(PRESETS[name], binning=samples.binning)
    return build.new_map(preset, {}, Cells.over(samples.places.xy, (4, 4)), samples)


def _matches(draft: SiteData, samples: TripSamples, recent: int) -> Iterator[int]:
    """For each sample the earlier place that it most likely shows, or -1."""
    places, index, rooms = draft.places, draft.index, route.rooms(draft.places, draft.trips)
    encoder, coder = make_encoder(draft.preset, {}), make_coder(index.codebook)
    belief, floor = Belief(places, index.calibration), index.calibration.floor

    def masked(similarities: Callable, own: int, before: int, chosen: np.ndarray) -> np.ndarray:
        shown = (chosen < before) & (rooms[chosen] == rooms[own])
        found = np.full(len(chosen), floor - 0.1, np.float32)
        found[shown] = similarities(index, chosen[shown])
        return found

    before = 0  # the robot has left the places before this one: it has since seen something quite unlike now
    for own, sample in enumerate(samples, len(places.t) - len(samples)):
        code, since = coder.code(encoder(sample)), np.arange(max(before, own - LOOK_BACK), own)
        unlike = since[code.similarities(index, since) < floor]
        trip_start = int(np.searchsorted(places.trip, places.trip[own]))
        before = max(int(unlike.max(initial=0)) - recent, before, trip_start)
        exact, rough = (
            partial(masked, way, own, before) for way in (code.similarities, code.rough_similarities)
        )
        belief.update(exact, rough=rough)
        best = int(belief.places[belief.there.argmax()])
        yield best if belief.there.sum() > 0.5 and best < own else -1


def _runs(matches: np.ndarray, draft: SiteData, x: np.ndarray, reach: int) -> Iterator[np.ndarray]:
    """The places of each run of matches that follows the route. Their `x` becomes that of the first pass."""
    trip, own_x, reach_s = draft.places.trip, x.copy(), draft.index.calibration.reach
    found = np.flatnonzero(matches >= 0)
    while len(found):
        last = start = found[0]
        x[start], count = x[matches[start]], 1
        for place in found[1:]:
            if place - last > MAX_GAP * reach or trip[place] != trip[start]:
                break
            # The match may have moved to another lap, so look for its x a little further along the last one.
            ahead = np.arange(
                max(matches[last] - reach, 0), min(matches[last] + FASTEST * (place - last) + reach, last)
            )
            ahead = ahead.astype(int)
            apart_s = np.abs(x[ahead] - x[matches[place]])
            if apart_s.min() < reach_s:
                way = np.linspace(matches[last], ahead[apart_s.argmin()], place - last + 1)
                x[last + 1 : place + 1], last, count = x[np.rint(way[1:]).astype(int)], place, count + 1
        if count < MIN_RUN * reach or len(np.unique(x[start : last + 1])) < MIN_GROUND * reach:
            x[start : last + 1] = own_x[start : last + 1]
            found = found[1:]
            continue
        yield _to_the_ends(np.arange(start, last + 1), matches, trip, x, reach)
        found = found[found > last]


def _to_the_ends(
    run: np.ndarray, matches: np.ndarray, trip: np.ndarray, x: np.ndarray, reach: int
) -> np.ndarray:
    """The model takes a while to be sure, so a run is carried on to an end of its trip that is near."""
    own = np.flatnonzero(trip == trip[run[0]])
    for end, rest in ((run[0], own[own < run[0]]), (run[-1], own[own > run[-1]])):
        if len(rest) < MIN_RUN * reach:
            earlier = np.flatnonzero(trip == trip[matches[end]])
            x[rest] = x[(matches[end] + rest - end).clip(earlier[0], earlier[-1])]
            run = np.union1d(run, rest)
    return run
