"""Making one line of all that was driven in a room.

The first pass is the line. A later one adds to it only where it leaves the lane of what is there, and
fades out of the line and back into it. More laps therefore never move the line.
"""

import cmath
import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from spikeplace.core.poses import wrapped
from spikeplace.core.site import SiteData
from spikeplace.runtime.line.line import ALIGNED, NODES_A_LANE, Arcs, Line, lane_m, travel_rad
from spikeplace.runtime.places.route import usual_step
from spikeplace.runtime.places.squares import Squares

FADE = 10  # nodes over which one pass blends into another
ABOUT_TURN = math.radians(135)  # a route that would have to turn by more to go on has ended


def measured_lines(site: SiteData) -> dict[str, Line]:
    """Those of the rooms that have landmarks."""
    trips = np.unique(site.places.trip[site.geometry.keyframes.place]) if site.geometry else ()
    return _lines(site, {site.trips[trip].room for trip in trips})


def taught_line(site: SiteData, room: str) -> Line | None:
    """None where the robot never drove forward in that room."""
    return _lines(site, {room}).get(room)


def fade(count: int) -> np.ndarray:
    """Shares that rise smoothly to 1."""
    return np.sin(np.arange(1, count + 1) / count * np.pi / 2) ** 2


def _lines(site: SiteData, rooms: set[str]) -> dict[str, Line]:
    places, lane = site.places, lane_m(site)
    step_m = max(lane / NODES_A_LANE, usual_step(places))
    strokes: dict[str, list[tuple[int, np.ndarray]]] = {}
    for start, end in pairwise(np.flatnonzero(np.diff(places.stretch, prepend=-1, append=-1))):
        trip = int(places.trip[start])
        if (room := site.trips[trip].room) in rooms and end - start > 2:
            for xy in _strokes(places.xy[start:end], places.yaw[start:end] + travel_rad(site), step_m):
                strokes.setdefault(room, []).append((trip, xy))
    return {room: _joined(own, lane, step_m) for room, own in strokes.items()}


def _joined(strokes: list[tuple[int, np.ndarray]], lane: float, step_m: float) -> Line:
    """One room's line, from the trip and the nodes of each stroke."""
    sizes = [len(xy) for _, xy in strokes]
    driven = Arcs(*map(np.concatenate, zip(*(Arcs.through(xy) for _, xy in strokes), strict=True)))
    stroke, trip = np.repeat(np.arange(len(sizes)), sizes), np.repeat([t for t, _ in strokes], sizes)
    cover = _without_swerves(_covers(driven, stroke, lane, step_m), stroke, lane / step_m)
    xy, kept = _faded(driven, stroke, cover)

    # From here on only the kept nodes count. `node` gives one for each driven node: itself or its cover.
    node = (np.cumsum(kept) - 1)[np.where(kept, np.arange(len(kept)), cover)]
    own = np.flatnonzero(kept)
    heads = np.flatnonzero(np.r_[True, (np.diff(own) > 1) | (np.diff(stroke[own]) > 0)])
    tails, xy = np.r_[heads[1:], len(own)] - 1, xy[own]
    onward, heading = np.arange(len(own)) + 1, driven.heading[own]
    own_arcs, own_trip = driven.take(own), trip[own]
    for tail in tails:
        last = own[tail]
        if last + 1 < len(stroke) and stroke[last + 1] == stroke[last]:
            onward[tail] = node[last + 1]
        else:
            onward[tail] = _next_head(own_arcs, own_trip, heads, tail, lane, step_m)
            if onward[tail] < 0 <= cover[last]:
                onward[tail] = min(node[cover[last]] + 1, len(own) - 1)
    piece = np.searchsorted(heads, np.arange(len(own)), "right") - 1
    for tail in tails:
        head = heads[piece[onward[tail]]]
        if 0 <= onward[tail] <= head + 1 and math.cos(heading[tail] - heading[head]) > math.cos(ALIGNED):
            _meet(xy[heads[piece[tail]] : tail + 1], xy[head : tails[piece[head]] + 1], heading[[tail, head]])
    arcs = Arcs(*map(np.concatenate, zip(*map(Arcs.through, np.split(xy, heads[1:])), strict=True)))
    finish = node[np.searchsorted(trip, own_trip, "right") - 1]
    return Line(arcs, piece, onward, finish, lane, step_m, Squares.of(arcs.xy, 2 * lane))


def _strokes(positions: np.ndarray, headings: np.ndarray, step_m: float) -> Iterator[np.ndarray]:
    """The nodes of each run of forward driving in a stretch. Backing up and turns on the spot part them."""
    xy, headings = positions @ [1, 1j], np.unwrap(headings)
    steps = np.gradient(xy) * np.exp(-1j * headings)
    forward = steps.real > np.maximum(np.abs(steps.imag) / 2, np.abs(np.gradient(headings)) * step_m / 2)
    for start, end in _runs(forward):
        along_m = np.r_[0, np.abs(np.diff(xy[start:end])).cumsum()]
        if along_m[-1] > 2 * step_m:
            nodes_m = np.linspace(0, along_m[-1], math.ceil(along_m[-1] / step_m) + 1)
            yield np.interp(nodes_m, along_m, xy[start:end])


def _covers(driven: Arcs, stroke: np.ndarray, lane: float, step_m: float) -> np.ndarray:
    """For each node, the nearest earlier one beside it that runs the same way and has no cover; or -1."""
    xy, back = driven.xy.tolist(), np.exp(-1j * driven.heading).tolist()
    strokes, least = stroke.tolist(), math.cos(ALIGNED)
    squares, cover = Squares(lane), np.full(len(xy), -1)
    for node, position in enumerate(xy):
        nearest_m = lane
        for other in squares.near(position):
            local = (position - xy[other]) * back[other]
            if abs(local.real) < step_m and abs(local) < nearest_m:
                just_left = node - other < 4 and strokes[other] == strokes[node]
                if (back[other] / back[node]).real > least and not just_left:
                    nearest_m, cover[node] = abs(local), other
        if cover[node] < 0:
            squares.add(node, position)
    return cover


def _without_swerves(cover: np.ndarray, stroke: np.ndarray, lane_nodes: float) -> np.ndarray:
    """A lap that cuts a corner runs across the line for a moment. That is no branch."""
    for start, end in _runs(cover < 0):
        if start and end < len(cover):
            before, after = cover[start - 1], cover[end]
            lanes = 2 if stroke[start - 1] == stroke[end] else 1  # where it stopped, this may be a dead end
            if end - start < lanes * lane_nodes and abs(after - before) < 4 * lane_nodes:
                cover[start:end] = before
                cover[(cover >= start) & (cover < end)] = before
    return cover


def _faded(driven: Arcs, stroke: np.ndarray, cover: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nodes' positions, and which are kept: those without cover, and the few next to them that blend."""
    xy, kept = driven.xy.copy(), cover < 0
    starts = np.flatnonzero(np.diff(stroke, prepend=-1, append=-1))
    ends = {
        first + at
        for first, last in pairwise(starts)
        for start, end in _runs(kept[first:last])
        for at in (start, start + 1, end - 2, end - 1)
    }
    rising = np.r_[fade(FADE)[:-1], np.ones(len(xy))]
    for first, last in pairwise(starts):
        for start, end in _runs(cover[first:last] >= 0) + first:
            share = np.ones(end - start)
            # Where the line itself begins or ends, `_meet` closes the gap.
            if start > first and cover[start] not in ends:
                share = np.minimum(share, rising[: end - start])
            if end < last and cover[end - 1] not in ends:
                share = np.minimum(share, rising[: end - start][::-1])
            for node in start + np.flatnonzero(share < 1):
                _, left_m, heading = driven.beside(cover[node], xy[node])
                xy[node] -= share[node - start] * left_m * 1j * cmath.exp(1j * heading)
                kept[node] = True
        for start, end in _runs(kept[first:last]) + first:
            if end - start == 1:  # a piece needs two nodes to have a direction
                kept[end if end < last else start - 1] = True
    return xy, kept


def _next_head(arcs: Arcs, trip: np.ndarray, heads: np.ndarray, tail: int, lane: float, step_m: float) -> int:
    """The beginning of a piece that a robot at the end of another would drive on to; or -1."""
    local = (arcs.xy[heads] - arcs.xy[tail]) * cmath.exp(-1j * arcs.heading[tail])
    if tail + 1 in heads and trip[tail + 1] == trip[tail] and abs(arcs.xy[tail + 1] - arcs.xy[tail]) < lane:
        return tail + 1
    turn = np.abs(wrapped(arcs.heading[heads] - arcs.heading[tail]))
    just_driven = (trip[heads] == trip[tail]) & (heads <= tail) & ((tail - heads) * step_m < 3 * lane)
    behind = (turn < ALIGNED) & (local.real < -2 * step_m)
    distance_m = np.where((turn < ABOUT_TURN) & ~just_driven & ~behind, np.abs(local), np.inf)
    return int(heads[distance_m.argmin()]) if distance_m.min() < lane else -1


def _meet(before: np.ndarray, after: np.ndarray, headings: np.ndarray) -> None:
    """Close the sideways gap between the end of one piece and the beginning of another, half on each."""
    left = 1j * cmath.exp(1j * np.angle(np.exp(1j * headings).sum()))
    gap = (after[0] - before[-1]) / left
    between = max(round(-gap.imag / abs(after[1] - after[0])), 0)  # nodes that would fit into the gap
    for nodes, shift in ((before, gap.real * left), (after[::-1], -gap.real * left)):
        count = min(FADE, len(nodes) // 2)
        nodes[-count:] += shift * fade(2 * count + between)[:count]


def _runs(flags: np.ndarray) -> np.ndarray:
    """The start and the end [n, 2] of each run of True."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
