"""Telling up from down: when the robot turns left, the scene slides to the right across the sensor."""

import logging
from dataclasses import replace
from itertools import islice, pairwise

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Recording
from spikeplace.core.poses import Poses, wrapped
from spikeplace.core.settings import SAMPLE_US, Binning
from spikeplace.io.poses.floor import turned_over
from spikeplace.runtime.binning import Binner
from spikeplace.runtime.binning.windows import windows

log = logging.getLogger(__name__)

GRID = 32
SHIFTS = (1, 2, 3)  # columns of the grid, from one sample to the next
BATCH, MAX_BATCHES = 100, 60  # samples between two looks at the evidence
MAX_TURN_RAD_S = 0.6  # faster turns count no more, as the scene then moves beyond the largest shift
MIN_SPREAD_RAD_S = 0.05  # of the turn rate; steady turning looks like driving past a wall
MIN_CORRELATION, MIN_SCORE = 0.5, 7.0


def upright(poses: Poses, recording: Recording) -> Poses:
    """The poses as seen from above. They must be on the recording's clock."""
    if poses.up_source in ("stated", "events"):
        return poses
    sense, over = _sense(poses, recording), turned_over(poses)
    if sense > 0:
        return replace(poses, up_source="events")
    if sense < 0 and poses.up_source == "planar":
        log.warning(
            "%s: turns left where %s turns right; --up -z mends mirrored poses,"
            " and --up z says that the camera is upside down",
            poses.source,
            recording.path,
        )
    elif sense < 0:
        log.warning(
            "%s: taking %s as up, from the way that the events turn (--up %s if the camera is upside down)",
            poses.source,
            over.up,
            poses.up,
        )
        return replace(over, up_source="events")
    elif poses.up_source == "guess" and not _is_straight(poses.xy):
        raise SpikeplaceError(
            f"{poses.source}: its vertical axis seems to be {poses.up[-1]}, and {recording.path} does not"
            f" show which way that points; give --up {poses.up} or --up {over.up}"
        )
    return poses


def _is_straight(xy: np.ndarray) -> bool:
    across, along = np.linalg.eigvalsh(np.cov(xy.T))
    return bool(across <= 0.05**2 * along)


def _sense(poses: Poses, recording: Recording) -> int:
    """1 if the events turn with the poses, -1 if against them, and 0 if they do not tell."""
    recording = recording.events() if recording.events else recording
    too_slow = (recording.frame_us or 0) > 2 * SAMPLE_US
    if too_slow or min(recording.sensor) < GRID or _is_straight(poses.xy):
        return 0
    binner = Binner(Binning(GRID, steps=1), recording.sensor)
    samples = (
        binner(window) for window in windows(recording, SAMPLE_US) if poses.t[0] < window.start_us / 1e6
    )
    slides = (
        ((a.t + b.t) / 2, _slide(a.image, b.image) if a.has_signal and b.has_signal else np.nan)
        for a, b in pairwise(samples)
    )
    rows: list[tuple[float, float]] = []
    while len(rows) < BATCH * MAX_BATCHES and (batch := list(islice(slides, BATCH))):
        rows += batch
        t, slide = np.array(rows).T
        seen = np.isfinite(slide) & poses.covers(t)
        if sense := _verdict(poses, t[seen], slide[seen]):
            return sense
    return 0


def _slide(before: np.ndarray, after: np.ndarray) -> float:
    """How much better the later image matches the earlier one moved to the right than to the left."""
    a, b = (root - root.mean(axis=1, keepdims=True) for root in np.sqrt([before, after]))
    rightward = sum(np.vdot(a[:, :-n], b[:, n:]) - np.vdot(a[:, n:], b[:, :-n]) for n in SHIFTS)
    return float(rightward / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-9))


def _verdict(poses: Poses, t: np.ndarray, slide: np.ndarray) -> int:
    """Driving past a near wall also slides the scene, so what the speed explains is taken out first."""
    if len(t) < 20:
        return 0
    half_s = max(0.15, poses.period_s / 2)
    turn = wrapped(poses.yaw_at(t + half_s) - poses.yaw_at(t - half_s)) / (2 * half_s)
    speed = np.nan_to_num(np.linalg.norm(poses.xy_at(t + half_s) - poses.xy_at(t - half_s), axis=1))
    both = np.column_stack([turn.clip(-MAX_TURN_RAD_S, MAX_TURN_RAD_S), slide])
    causes = np.column_stack([np.ones(len(t)), speed])
    both -= causes @ np.linalg.lstsq(causes, both, rcond=None)[0]
    if both[:, 0].std() < MIN_SPREAD_RAD_S or not both[:, 1].any():
        return 0
    correlation = np.corrcoef(both.T)[0, 1]
    score = abs(np.arctanh(0.999 * correlation)) * np.sqrt(len(t))
    return int(np.sign(correlation)) if abs(correlation) > MIN_CORRELATION and score > MIN_SCORE else 0
