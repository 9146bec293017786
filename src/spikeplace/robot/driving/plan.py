"""Choosing a way along the taught line, as legs that can each be driven without stopping."""

import cmath
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from spikeplace.core.poses import wrapped
from spikeplace.runtime.line.build import FADE, fade
from spikeplace.runtime.line.line import ALIGNED, Arcs, Line

ASIDE_COST = 3  # a metre beside the line costs as much as this many along it


class Leg(NamedTuple):
    """Between two legs the robot stops, and turns on the spot."""

    arcs: Arcs
    beyond_m: float = 0.0  # how far past its last node it ends


class Plan(NamedTuple):
    legs: list[Leg]
    next_lap: Mapping[int, int] = {}  # of a loop: the line's node for each of its own in its second lap


def along(line: Line, start: int) -> tuple[list[int], int | None]:
    """The nodes from `start` as they were taught, and for a loop the one of them that comes next."""
    nodes: dict[int, None] = {}
    node = start
    while node >= 0 and node not in nodes:
        nodes[node], node = None, int(line.onward[node])
    return list(nodes), node if node >= 0 else None


def straight(position: complex, goal: complex) -> Plan:
    return Plan([Leg(Arcs.through(np.array([position, goal])))])


class Planner:
    """Besides going on as taught, a robot may change lines where they touch, and where one begins or ends."""

    def __init__(self, line: Line) -> None:
        self.line, (xy, heading, _) = line, line.arcs
        tree, nodes = KDTree(np.column_stack([xy.real, xy.imag])), np.arange(len(xy))
        touching = tree.query_pairs(0.75 * line.step_m, output_type="ndarray")
        hops = [touching, touching[:, ::-1]]
        for head in np.flatnonzero(np.diff(line.piece, prepend=-1)):
            hops.append([(node, head) for node in tree.query_ball_point(tree.data[head], line.lane_m)])
        for tail in np.flatnonzero(np.diff(line.piece, append=-1)):
            hops.append([(tail, node) for node in tree.query_ball_point(tree.data[tail], line.lane_m)])
        start, end = np.unique(np.concatenate(hops), axis=0).T
        turn, hop = np.abs(wrapped(heading[end] - heading[start])), xy[end] - xy[start]
        backward = (turn < ALIGNED) & ((hop * np.exp(-1j * heading[start])).real < -line.step_m / 2)
        alike = (line.piece[start] == line.piece[end]) & (np.abs(start - end) * line.step_m < 2 * line.lane_m)
        usable = ~backward & ~alike & (line.onward[start] != end)
        costs_m = (ASIDE_COST * np.abs(hop) + line.lane_m * (1 + turn))[usable]
        taught = nodes[line.onward >= 0]
        self._costs_m = csr_array(
            (
                np.r_[costs_m, np.abs(xy[line.onward[taught]] - xy[taught]) + 1e-9],
                (np.r_[start[usable], taught], np.r_[end[usable], line.onward[taught]]),
            ),
            shape=(len(xy), len(xy)),
        )

    def onward(self, start: int) -> Plan:
        """Round the loop that the route leads into, or else to its end."""
        nodes, again = along(self.line, start)
        finish = self.line.finish[nodes[-1:]]
        if again is None and finish[0] > nodes[-1]:  # it was backed out of here, and driven on elsewhere
            nodes = self._shortest(start, finish, np.zeros(1)) or nodes
        # With one more lap, the robot need not slow down before it plans anew.
        lap = [] if again is None else nodes[nodes.index(again) :]
        return Plan(self._legs(nodes + lap), dict(enumerate(lap, len(nodes))))

    def to(self, start: int, goal: complex) -> Plan | None:
        """None if no taught route leads there. The last metres bend towards a goal beside the line."""
        line = self.line
        distance_m = np.abs(line.arcs.xy - goal)
        apart = np.diff(line.piece) != 0
        nearest = (
            np.r_[True, apart | (np.diff(distance_m) < 0)] & np.r_[apart | (np.diff(distance_m) >= 0), True]
        )
        ends = np.flatnonzero(nearest & (distance_m < distance_m.min() + line.lane_m / 2))
        if not (nodes := self._shortest(start, ends, ASIDE_COST * distance_m[ends])):
            return None
        *legs, (arcs, _) = self._legs(nodes)
        beyond_m, left_m, heading = arcs.beside(-1, goal)
        if len(arcs.xy) > FADE / 2:
            share = np.r_[np.zeros(len(arcs.xy)), fade(min(FADE, len(arcs.xy) - 1))][-len(arcs.xy) :]
            arcs = _shifted(arcs, share * left_m * 1j * cmath.exp(1j * heading))
        return Plan([*legs, Leg(arcs, beyond_m)])

    def _shortest(self, start: int, ends: np.ndarray, extra_m: np.ndarray) -> list[int]:
        costs_m, before = dijkstra(self._costs_m, indices=start, return_predecessors=True)
        nodes = [int(ends[(costs_m[ends] + extra_m).argmin()])]
        if math.isinf(costs_m[nodes[0]]):
            return []
        while nodes[-1] != start:
            nodes.append(int(before[nodes[-1]]))
        return nodes[::-1]

    def _legs(self, nodes: list[int]) -> list[Leg]:
        turns = np.abs(wrapped(np.diff(self.line.arcs.heading[nodes])))
        corners = (turns > ALIGNED) & ((np.diff(nodes) != 1) | (np.diff(self.line.piece[nodes]) != 0))
        return [Leg(self.line.arcs.take(part)) for part in np.split(nodes, np.flatnonzero(corners) + 1)]


def _shifted(arcs: Arcs, shifts: np.ndarray) -> Arcs:
    moved, changed = Arcs.through(arcs.xy + shifts), shifts != 0
    return Arcs(*(np.where(changed, new, old) for new, old in zip(moved, arcs, strict=True)))
