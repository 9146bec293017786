"""A replay beside its true poses: which samples count, and their figures."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from spikeplace.core.cells import Cells
from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Recording
from spikeplace.core.poses import Poses, wrapped
from spikeplace.core.site import SiteData
from spikeplace.evaluation import metrics
from spikeplace.evaluation.metrics import Figures
from spikeplace.evaluation.replay import Fixes, Replay
from spikeplace.mapping.trips import fingerprint, in_motion
from spikeplace.runtime.places.route import usual_step

PAPER_TOLERANCE_M = 0.5
TOLERANCE_STEPS = 3
CURVE_POINTS = 100


def default_tolerance(site: SiteData) -> float:
    """The paper's, unless the mapped samples lie too far apart for it."""
    return max(PAPER_TOLERANCE_M, float(f"{TOLERANCE_STEPS * usual_step(site.places):.2g}"))


def unit_of(site: SiteData) -> str:
    """The unit of errors. If y never changes at all, x is no measured length but an index or a time."""
    if not site.metric:
        return "s"
    return "m" if site.places.have_poses else "units of x"


def has_seen(site: SiteData, recording: Recording) -> bool:
    """Whether the recording was trained on or mapped."""
    return fingerprint(recording) in {*site.trained_on, *(trip.fingerprint for trip in site.trips)}


def choose_room(site: SiteData, room: str | None, name: object) -> str:
    """Rooms have their own coordinates, so a position alone cannot be scored on a map of several."""
    rooms = sorted({trip.room for trip in site.trips})
    if room in rooms or (room is None and len(rooms) == 1):
        return rooms[0] if room is None else room
    raise SpikeplaceError(
        f"{name}: its rooms are {', '.join(map(repr, rooms))}; give --room the one that the poses are of"
    )


class Trial:
    """Every array has a row for each scored sample: those taken in motion."""

    def __init__(self, replay: Replay, poses: Poses, tolerance: float, room: str = "") -> None:
        self.replay, self.site, self.tolerance, self.room = replay, replay.site, tolerance, room
        t, path = replay.fixes.t, replay.recording.path
        if not replay.site.metric and np.ptp(poses.xy[:, 1]):
            raise SpikeplaceError(
                f"{poses.source}: has positions, and the map's x is seconds; make the map with --poses"
            )
        if (np.diff(t) <= 0).any():
            raise SpikeplaceError(f"{path}: its clock restarts, so poses cannot be matched to it; split it")
        self.scored = np.flatnonzero(in_motion(poses, t))
        if not len(self.scored):
            raise SpikeplaceError(
                f"{poses.source}: the poses ({poses.t[0]:.2f} to {poses.t[-1]:.2f} s) show motion during"
                f" none of the {len(t)} samples of {path}; give this trip's own poses"
            )
        self.fixes = replay.fixes.take(self.scored)
        self.truth, self.true_yaw = poses.xy_at(self.fixes.t), poses.yaw_at(self.fixes.t)
        self.errors = self._errors(self.fixes)

        site, network = self.site, self.site.preset.network
        self.in_room = site.in_room(room)
        # The guide's cells mean something only in the room, and the frame, that it was trained in.
        learnt = any(trip.room == room and trip.fingerprint == site.trained_on[0] for trip in site.trips)
        learnt &= site.cells.hold(site.places.xy[self.in_room])  # else it was mapped again in another frame
        self.cells = site.cells if learnt else Cells.over(site.places.xy[self.in_room], site.cells.shape)
        self.guided = bool(learnt and network and network.place_latents)
        self.true_cells = self.cells.of(self.truth)

    def rows_of(self, numbers: Iterable[int]) -> np.ndarray:
        """The rows of these samples of the replay, leaving out any that is not scored."""
        return np.flatnonzero(np.isin(self.scored, list(numbers)))

    def noted(self, notes: dict[int, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Given notes by sample number: the rows of the scored samples among them, and their notes."""
        rows = self.rows_of(notes)
        return rows, np.array([notes[number] for number in self.scored[rows]])

    @property
    def elapsed_s(self) -> np.ndarray:
        """From the recording's start, as in a video of the run, to the middle of each sample."""
        return self.fixes.t - self.replay.fixes.t[0] + self.replay.period_s / 2

    @cached_property
    def seen_trip(self) -> bool:
        return has_seen(self.site, self.replay.recording)

    @cached_property
    def answered_cells(self) -> np.ndarray:
        """The excitation guide's cell, or else the fix's; -1 where there is no answer."""
        if not self.guided:
            return self._cells_of(self.fixes)
        from spikeplace.evaluation.guide import guide_cells  # imports torch

        cells, (rows, heads) = np.full(len(self.scored), -1), self.noted(self.replay.notes.heads)
        if len(rows):
            cells[rows] = guide_cells(self.site, heads)
        return cells

    def figures(self) -> Figures:
        cost_ms = 1000 * self.replay.cost_s[self.scored]
        return self._matched(self.fixes) | {
            **self._retrieval(),
            "cell_accuracy": float((self.answered_cells == self.true_cells).mean()),
            "cells_from": "guide" if self.guided else "fix",
            "seen_trip": self.seen_trip,
            "bytes_per_place": self.site.index.bytes_per_place,
            "latency_ms": float(np.median(cost_ms)),
            "latency_p95_ms": float(np.quantile(cost_ms, 0.95)),
        }

    def variant(self, name: str) -> Figures:
        """Only the figures that depend on the matcher, scored the paper's way: no scene is refused."""
        return self._matched(self.replay.variants[name].take(self.scored).unrefused())

    def chance(self) -> Figures:
        places, total = self.site.places.xy[self.in_room], len(self.in_room)
        in_cell = np.bincount(self.cells.of(places), minlength=len(self.cells))
        return metrics.chance(self.truth, places, total, self.tolerance) | {
            "cell_accuracy": float(in_cell[self.true_cells].mean() / total)
        }

    def _errors(self, fixes: Fixes) -> np.ndarray:
        return np.where(self._answered(fixes), np.hypot(*(fixes.xy - self.truth).T), np.inf)

    def _answered(self, fixes: Fixes) -> np.ndarray:
        return fixes.known & (fixes.room == self.room)

    def _cells_of(self, fixes: Fixes) -> np.ndarray:
        return np.where(self._answered(fixes), self.cells.of(np.nan_to_num(fixes.xy)), -1)

    def _retrieval(self) -> Figures:
        site, ranked = self.site, np.array(self.replay.notes.ranked)[self.scored]
        distances = np.linalg.norm(site.places.xy[ranked] - self.truth[:, None], axis=2)
        distances[(ranked < 0) | ~self.in_room[ranked]] = np.inf
        return metrics.recall_at(distances, self.tolerance)

    def _matched(self, fixes: Fixes) -> Figures:
        errors, known, period_s = self._errors(fixes), fixes.known, self.replay.period_s
        right = metrics.within(errors, self.tolerance)
        precision, recall = metrics.precision_recall(right, known, fixes.confidence)
        shown = np.unique(np.linspace(0, len(recall) - 1, min(CURVE_POINTS, len(recall)), dtype=int))
        delay_s = period_s * (((fixes.sequence or 1) - 1) // 2)
        first_s = float(fixes.t[right.argmax()] - fixes.t[0] + period_s + delay_s)
        offsets = np.where(self._answered(fixes)[:, None], fixes.xy - self.truth, np.nan)
        turns = wrapped(fixes.yaw - self.true_yaw)
        of_pose = {
            "known_and_far_off": metrics.far_off(errors, turns, known),
            "heading_error_deg": metrics.heading_error_deg(fixes.yaw[known], self.true_yaw[known]),
            "heading_coverage": metrics.heading_coverage(turns[known], fixes.var_yaw[known]),
        }
        return metrics.accuracy(errors, known, self.tolerance) | {
            "best_match": metrics.accuracy(self._errors(fixes.unrefused()), fixes.has_scene, self.tolerance),
            "cell_accuracy": float((self._cells_of(fixes) == self.true_cells).mean()),
            "cells_from": "fix",
            "recall_at_100_precision": float(recall[precision == 1].max(initial=0)),
            "precision_recall": {"precision": precision[shown].tolist(), "recall": recall[shown].tolist()},
            "ellipse_coverage": metrics.ellipse_coverage(offsets[known], fixes.covariance[known]),
            **(of_pose if unit_of(self.site) == "m" else dict.fromkeys(of_pose)),
            "time_to_first_fix_s": first_s if right.any() else None,
            "delay_s": delay_s,
            "matcher": "filter" if fixes.sequence is None else "sequence",
            "sequence": fixes.sequence,
        }
