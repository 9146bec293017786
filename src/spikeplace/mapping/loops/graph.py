"""A pose graph over the views of some trips, which revisits join only where they fit.

Each view has a pose and a scale, and each trip a remaining error of its turns and a drift:

    step between two views / exp(scale)  =  step of the bundle + (0, 0, share x turn + drift x time)

Revisits are further steps, and given poses are steps from the origin. Revisits are taken strongest
first, and each must lie within what the graph so far leaves open. So a look-alike is never taken, where
a robust weight alone would let a whole run of them pull against the odometry.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from spikeplace.core.poses import wrapped
from spikeplace.mapping.geometry.steps import Term, after, between, jacobian, length, step_terms
from spikeplace.mapping.loops.revisits import MAP, Revisit

NODE = 4  # x, y, yaw and the logarithm of the scale
# Lengths are in keyframe spacings. A bundle's errors grow with the square root of the way driven.
STEP_NOISE = np.array([0.015, 0.015, np.radians(0.08)])  # after one spacing
REVISIT_NOISE = np.array([0.06, 0.06, np.radians(0.3)])
FAULT_DOUBTS = np.array([0.01, np.radians(0.06)])  # of turns as a share, and radians a second
BLIND = 8.0  # a step that few corners were followed across is this many times as noisy
GATE = 8.0  # deviations, as real errors have far heavier tails than these
HARMLESS = np.array([0.5, 0.5, np.radians(2)])  # a revisit that is this near its place can bend nothing
JOINING_EVIDENCE = 2.0  # nothing checks the first revisit that ties a trip to others
INDEPENDENT = 0.1  # a revisit is judged without others that explain at most this share of its variance
PROBES = 12


class Looseness(NamedTuple):
    """How far a bundle may be off, which depends on what it was adjusted under."""

    scale: float  # of a whole trip
    wander: float  # of the scale, after one spacing
    steps: float = 1.0  # times STEP_NOISE


class _Edges(NamedTuple):
    start: np.ndarray
    end: np.ndarray
    steps: np.ndarray
    noise: np.ndarray


class PoseGraph:
    """`cameras` [views, 3] are a bundle's. `trip`, `moving_s` and `blind` are each view's, since the last."""

    def __init__(
        self, cameras: np.ndarray, trip: np.ndarray, moving_s: np.ndarray, blind: np.ndarray,
        spacing_m: float, looseness: Looseness,
    ) -> None:  # fmt: skip
        self._nodes = np.pad(cameras, [(0, 1), (0, 1)])  # the last is the origin, MAP
        self._trip, self._faults = trip, np.zeros((trip.max() + 1, 2))
        self._unit = np.array([spacing_m, spacing_m, 1.0])
        later = np.flatnonzero(np.diff(trip) == 0) + 1
        steps = between(cameras[later - 1], cameras[later])
        way = np.sqrt(length(steps) / spacing_m + 3 * np.abs(steps[:, 2]) + 0.02) * np.where(
            blind[later], BLIND, 1
        )
        self._driven = _Edges(
            later - 1, later, steps, looseness.steps * way[:, None] * STEP_NOISE * self._unit
        )
        self._moving_s, self._wander = moving_s[later], looseness.wander * way
        self._scale_doubt = looseness.scale * np.sqrt(np.bincount(trip))[trip]
        self._given: list[_Edges] = []
        self.revisits: list[Revisit] = []
        self.group = np.append(np.arange(len(self._faults)), MAP)
        """For each trip, the first one that it shares a frame with, or MAP."""

    @property
    def cameras(self) -> np.ndarray:
        return self._nodes[:-1, :3]

    def hold(self, cameras: np.ndarray, noise_m: float) -> None:
        """Tie every view to a given position."""
        views, noise = np.arange(len(cameras)), np.tile([noise_m, noise_m, 1e3], (len(cameras), 1))
        self._given, self.group[:] = [_Edges(np.full(len(views), MAP), views, cameras, noise)], MAP
        self._solve()

    def close(self, revisits: Sequence[Revisit]) -> list[Revisit]:
        """Take those that fit, and give the others."""
        waiting, refused = sorted(revisits, key=lambda revisit: -revisit.evidence), []
        self._solve()
        while waiting:
            taken = len(self.revisits)
            refused += self._judge(waiting)
            if len(self.revisits) == taken:
                break
            self._solve()
            near = [
                self._in_one_frame(r) and (self._misses(r) < HARMLESS * self._unit).all() for r in waiting
            ]
            self.revisits += [r for r, is_near in zip(waiting, near, strict=True) if is_near]
            waiting = [r for r, is_near in zip(waiting, near, strict=True) if not is_near]
        self._solve()
        return refused

    def _judge(self, waiting: list[Revisit]) -> list[Revisit]:
        """Take revisits off the list until the graph must be solved again, and give those that do not fit.

        Loops in distant parts of a route say little about each other, so they share one solution.
        """
        refused: list[Revisit] = []
        taken: list[sparse.csr_array] = []  # the whitened derivatives of each
        while waiting:
            revisit, middle = waiting[0], len(waiting[0].later) // 2
            if not self._in_one_frame(revisit):
                if self._join(waiting.pop(0)):
                    self.revisits.append(revisit)
                    break
                refused.append(revisit)
                continue
            slopes, covariances = self._doubt(revisit.earlier[middle], revisit.later[middle])
            spread = slopes @ covariances + np.diag((REVISIT_NOISE * self._unit) ** 2)
            whiten = np.linalg.inv(np.linalg.cholesky(spread))
            if taken and np.square(sparse.vstack(taken) @ covariances @ whiten.T).sum() > INDEPENDENT:
                break
            if np.linalg.norm(whiten @ self._errors(*revisit[:3])[middle]) < GATE:
                self.revisits.append(waiting.pop(0))
                taken.append(sparse.csr_array(whiten) @ slopes)
            else:
                refused.append(waiting.pop(0))
        return refused

    def _doubt(self, start: int, end: int) -> tuple[sparse.csr_array, np.ndarray]:
        """Of the step between two views: its derivatives [3, unknowns], and its covariances with those."""
        terms = self._steps(np.array([start]), np.array([end]))[1]
        slopes = self._free(jacobian(terms, np.ones(3), self._nodes.size + self._faults.size))
        return slopes, self._factor.solve(slopes.toarray().T)

    def doubt_m(self, views: np.ndarray) -> float:
        """The usual deviation of these views' positions, in each axis."""
        probes = views[np.linspace(0, len(views) - 1, PROBES, dtype=int)]
        doubts = (self._doubt(MAP, view) for view in probes)
        return float(np.sqrt([np.diag(slopes @ covariances)[:2] for slopes, covariances in doubts]).mean())

    def _misses(self, revisit: Revisit) -> np.ndarray:
        """By how much the graph usually differs from it [3]."""
        return np.median(np.abs(self._errors(revisit.earlier, revisit.later, revisit.steps)), axis=0)

    def _groups(self, revisit: Revisit) -> tuple[int, int]:
        earlier = MAP if revisit.earlier[0] == MAP else self._trip[revisit.earlier[0]]
        return self.group[earlier], self.group[self._trip[revisit.later[0]]]

    def _in_one_frame(self, revisit: Revisit) -> bool:
        return len(set(self._groups(revisit))) == 1

    def _join(self, revisit: Revisit) -> bool:
        """Move the later of two groups of trips, as a whole, onto the other."""
        if revisit.evidence < JOINING_EVIDENCE:
            return False
        middle, (earlier, later) = len(revisit.later) // 2, self._groups(revisit)
        now = self._nodes[revisit.later[middle], :3]
        there = after(self._nodes[revisit.earlier[middle]], revisit.steps[middle])
        kept, moved = sorted((earlier, later))
        now, there = (now, there) if moved == later else (there, now)
        views = np.flatnonzero(self.group[self._trip] == moved)
        self._nodes[views, :3] = after(there, between(now, self._nodes[views]))
        self.group[self.group == moved] = kept
        return True

    def _steps(self, start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, list[Term]]:
        """As they are in the graph, in the scale of their starts, with their derivatives."""
        nodes, rows = self._nodes, 3 * np.arange(len(start))
        steps, shrink = between(nodes[start], nodes[end]), np.exp(-nodes[start, 3])
        steps[:, :2] *= shrink[:, None]
        first = NODE * (start % len(nodes))
        terms = step_terms(rows, first, NODE * end, steps, shrink * np.exp(-1j * nodes[start, 2]))
        return steps, [*terms, (rows, first + 3, -steps[:, 0]), (rows + 1, first + 3, -steps[:, 1])]

    def _errors(self, start: np.ndarray, end: np.ndarray, measured: np.ndarray) -> np.ndarray:
        errors = self._steps(start, end)[0] - measured
        errors[:, 2] = wrapped(errors[:, 2])
        return errors

    def _free(self, slopes: sparse.csr_array) -> sparse.csr_array:
        """Without the origin's columns."""
        return slopes[:, np.r_[: self._nodes.size - NODE, self._nodes.size : slopes.shape[1]]]

    def _solve(self) -> None:
        """Gauss-Newton, until nothing moves."""
        first = np.searchsorted(self._trip, np.unique(self.group[self.group != MAP]))
        anchors = _Edges(
            np.full(len(first), MAP), first, self._nodes[first, :3], np.full((len(first), 3), 1e-3)
        )
        noise = REVISIT_NOISE * self._unit
        closed = [_Edges(*revisit[:3], np.tile(noise, (len(revisit.later), 1))) for revisit in self.revisits]
        edges = _Edges(*map(np.concatenate, zip(self._driven, anchors, *self._given, *closed, strict=True)))
        robust = np.arange(len(edges.end)) >= len(edges.end) - sum(len(part.end) for part in closed)
        for round_ in range(12):
            residuals, slopes = self._linearised(edges, robust & (round_ > 1))
            normal = (slopes.T @ slopes).tocsc()
            self._factor = splu(normal, "COLAMD", diag_pivot_thresh=0, options={"SymmetricMode": True})
            nodes, faults = np.split(-self._factor.solve(slopes.T @ residuals), [self._nodes.size - NODE])
            self._nodes[:-1] += (moves := nodes.reshape(-1, NODE))
            self._faults += faults.reshape(-1, 2)
            if (round_ > 1 or not closed) and np.abs(moves[:, :2]).max() < 0.02 * self._unit[0]:
                break

    def _linearised(self, edges: _Edges, robust: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
        """Whitened residuals and their derivatives. The first edges are the driven ones."""
        driven, size, scales = self._driven, self._nodes.size, self._nodes[:-1, 3]
        errors, terms = self._errors(*edges[:3]), self._steps(edges.start, edges.end)[1]
        trip, turns = self._trip[driven.end], 3 * np.arange(len(driven.end)) + 2
        causes = np.column_stack([driven.steps[:, 2], self._moving_s])
        errors[: len(trip), 2] -= (causes * self._faults[trip]).sum(axis=1)
        terms += [(turns, size + 2 * trip + i, -cause) for i, cause in enumerate(causes.T)]
        outlying = robust * ((errors / edges.noise) ** 2).sum(axis=1) / 9
        weights = 1 / (edges.noise * np.sqrt(1 + outlying)[:, None])

        parts = [errors.ravel(), scales[driven.end] - scales[driven.start], scales, self._faults.ravel()]
        _, wander, whole, faults = np.split(
            np.arange(sum(map(len, parts))), np.cumsum([*map(len, parts)])[:-1]
        )
        terms += [(wander, NODE * driven.end + 3, 1), (wander, NODE * driven.start + 3, -1)]
        terms += [(whole, NODE * np.arange(len(scales)) + 3, 1), (faults, size + np.arange(len(faults)), 1)]
        doubts = np.r_[self._wander, self._scale_doubt, np.tile(FAULT_DOUBTS, len(self._faults))]
        weights = np.r_[weights.ravel(), 1 / doubts]
        return weights * np.concatenate(parts), self._free(jacobian(terms, weights, size + len(faults)))
