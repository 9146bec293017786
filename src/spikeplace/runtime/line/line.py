"""The taught line of a room: nodes at short steps, each with the arc that passes through it."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spikeplace.core.site import SiteData
from spikeplace.runtime.places.route import usual_step
from spikeplace.runtime.places.squares import Squares

LANE_SPACINGS = 2.5  # a keyframe serves a robot this far beside it
NODES_A_LANE = 5
ALIGNED = math.radians(45)  # two passes that differ by less run the same way
SQUARE = 0.1  # radians


def lane_m(site: SiteData) -> float:
    """Passes nearer to each other than this are one route, and a robot so near a named place is at it."""
    seen_m = LANE_SPACINGS * site.geometry.spacing_m if site.geometry else site.index.calibration.reach
    return max(seen_m, 3 * usual_step(site.places))


def travel_rad(site: SiteData) -> float:
    """The direction in which the body drives, from its own x axis. Nearly an axis is that axis."""
    travel = site.geometry.fit.travel if site.geometry else 0.0
    beside = math.remainder(travel, math.tau / 4)
    return travel - beside if abs(beside) < SQUARE else travel


class Beside(NamedTuple):
    """A position as seen from a node."""

    along_m: float
    left_m: float
    heading: float  # of the line there


class Arcs(NamedTuple):
    """Nodes, with the direction of travel and its change in radians a metre to the left."""

    xy: np.ndarray  # [n] complex
    heading: np.ndarray
    bend: np.ndarray

    @classmethod
    def through(cls, xy: np.ndarray) -> Arcs:
        steps = np.gradient(xy, edge_order=2 if len(xy) > 2 else 1)
        heading = np.unwrap(np.angle(steps))
        return cls(xy, heading, np.gradient(heading) / np.abs(steps).clip(min=1e-9))

    def take(self, nodes: np.ndarray | Sequence[int]) -> Arcs:
        return Arcs(self.xy[nodes], self.heading[nodes], self.bend[nodes])

    def beside(self, node: int, position: complex) -> Beside:
        heading, bend = float(self.heading[node]), float(self.bend[node])
        local = (position - complex(self.xy[node])) * cmath.exp(-1j * heading)
        turn = math.atan(bend * local.real)
        return Beside(local.real, local.imag - local.real * math.tan(turn / 2), heading + turn)


@dataclass(frozen=True)
class Line:
    """It consists of pieces, within which each node leads to the next."""

    arcs: Arcs
    piece: np.ndarray  # [n]
    onward: np.ndarray  # [n] the node that the route goes on to, or -1 where it ends
    finish: np.ndarray  # [n] the node at which this one's trip ended
    lane_m: float
    step_m: float  # the most between two nodes
    squares: Squares  # of the nodes, two lanes a side

    def nearest(self, position: complex, heading: float) -> int:
        """The nearest node, on the pass that runs most nearly this way where there are several."""
        xy, headings, _ = self.arcs
        numbers = self.squares.near(position)
        near = np.array(numbers) if numbers else np.arange(len(xy))
        turned = np.abs(np.sin((headings[near] - heading) / 2))
        node = int(near[(np.abs(xy[near] - position) + 2 * self.lane_m * turned).argmin()])
        for way in (-1, 1):  # the heading chose the pass, and must not choose the spot on it
            while self._leads(node, way) and abs(xy[node + way] - position) < abs(xy[node] - position):
                node += way
        after = int(self.onward[node])
        return after if after >= 0 and abs(xy[after] - position) < abs(xy[node] - position) else node

    def _leads(self, node: int, way: int) -> bool:
        return 0 <= node + way < len(self.piece) and self.piece[node + way] == self.piece[node]
