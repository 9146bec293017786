"""Lining up the clocks of a recording and its poses."""

import logging
from typing import NamedTuple

import numpy as np

from spikeplace.core.cells import AACHEN_BOUNDS, Cells
from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Recording
from spikeplace.core.poses import Poses
from spikeplace.io.poses.units import FRAME_NUMBERS
from spikeplace.mapping.survey import RATE_US, Survey

log = logging.getLogger(__name__)

DATED_S = 1e8  # a later time is a date, not time since some start
GLANCE_S = 60  # all that is read of a dated recording, if it agrees with dated poses
MAX_MATCHED_S = 4 * 3600
RESOLUTION_S = 0.05  # a smaller offset cannot be told from none
SAME_SPAN_S = 0.5
MIN_CORRELATION = 0.6
MIN_EVIDENCE = 4.0
SURE_EVIDENCE = 8.0  # unrelated trips can reach less than this by chance
MIN_GAIN = 0.2  # the evidence by which a small offset must beat none: a short trip's match is broad
MAX_RIVAL = 0.5  # the evidence of the second-best match, relative to the best
MIN_AGREEMENT = 0.9  # of labels with cells
MAX_SPREAD_S = 1.0  # of the offsets at which the labels agree best


class Verdict(NamedTuple):
    offset_s: float | None
    reason: str
    checked: bool = True  # False where 0 is only what the two ranges of time suggest


def clock_offset(recording: Recording, poses: Poses, survey: Survey | None = None) -> float:
    """Seconds to add to pose times to get event times: exactly 0.0 where both are on one clock.

    `survey` is the recording's, where the caller needs it too.
    """
    if poses.source == str(recording.path):
        return 0.0
    if recording.events:
        recording, survey = recording.events(), None
    if recording.labels and not poses.clocked:
        t, cells = recording.labels()
        verdict = _by_labels(t, cells, poses)
    else:
        if poses.t[0] > DATED_S and _agrees_at_a_glance(recording, poses):
            return 0.0
        t, counts = (survey or Survey(recording)).rate()
        # Frame numbers that were taken for seconds outlast the trip, unless a frame is a second.
        outlasts = poses.may_count_frames and poses.duration_s > 2 * (t[-1] - t[0] + 1)
        suspect = outlasts and recording.frame_us != 1_000_000
        if recording.frame_us and poses.clocked and not suspect and poses.covers(t).mean() >= MIN_AGREEMENT:
            return 0.0
        verdict = _by_motion(t, counts, poses)
        if suspect and not verdict.checked:
            raise SpikeplaceError(
                f"{poses.source}: lasts far longer than {recording.path}, so {FRAME_NUMBERS}"
            )
    spans = (
        f"{recording.path} runs from {t[0]:.3f} to {t[-1]:.3f} s and "
        f"{poses.source} from {poses.t[0]:.3f} to {poses.t[-1]:.3f} s"
    )
    if verdict.offset_s is None:
        raise SpikeplaceError(
            f"{spans}, and they cannot be lined up: {verdict.reason}; "
            "check that they are of one trip, or give --clock-offset"
        )
    if verdict.offset_s:
        log.warning("%s: adding %.3f s to its times (%s)", poses.source, verdict.offset_s, verdict.reason)
    elif not verdict.checked and not _same_span(t, poses):
        log.warning("%s; taken as one clock, though %s (--clock-offset overrides)", spans, verdict.reason)
    return verdict.offset_s


def _agrees_at_a_glance(recording: Recording, poses: Poses) -> bool:
    """Two dated clocks are nearly always one, but two computers can be seconds apart."""
    t, counts = Survey(recording, GLANCE_S * 1_000_000 // RATE_US).rate()
    return _overlap(t, poses) and _by_motion(t, counts, poses).offset_s == 0


def _by_motion(t: np.ndarray, counts: np.ndarray, poses: Poses) -> Verdict:
    from spikeplace.mapping.correlation import PEAK_S, match

    plausible = _overlap(t, poses) if poses.clocked else _same_span(t, poses)
    assumed = 0.0 if plausible else None
    spans_s = t[-1] - t[0], poses.duration_s
    if min(spans_s) < 1 or max(spans_s) > MAX_MATCHED_S:
        return Verdict(assumed, f"motion is matched only over 1 s to {MAX_MATCHED_S // 3600} h", False)
    matches = match(t, counts, poses)
    offsets_s, correlation, evidence = matches
    best, *others = matches.peaks()[:2]
    if correlation[best] < MIN_CORRELATION or evidence[best] < MIN_EVIDENCE:
        return Verdict(assumed, "the event rate does not clearly follow the motion at any offset", False)
    near_zero = abs(offsets_s) <= max(RESOLUTION_S, poses.period_s)
    offset_s, gain = float(offsets_s[best]), evidence[best] - evidence[near_zero].max(initial=0)
    if plausible and (near_zero[best] or (abs(offset_s) < PEAK_S and gain < MIN_GAIN)):
        return Verdict(0.0, "one clock")
    if others and evidence[others[0]] > MAX_RIVAL * evidence[best]:
        doubt = f"offsets of {offset_s:.2f} s and {offsets_s[others[0]]:.2f} s fit about as well"
    elif evidence[best] < SURE_EVIDENCE and not _same_span(t - offset_s, poses):
        doubt = f"an offset of {offset_s:.2f} s fits, but over too little motion to be sure"
    else:
        return Verdict(offset_s, f"event rate and motion correlate by {correlation[best]:.2f}")
    return Verdict(assumed if (correlation[near_zero] >= MIN_CORRELATION).any() else None, doubt, False)


def _by_labels(t: np.ndarray, labels: np.ndarray, poses: Poses) -> Verdict:
    """Slide the published samples' labels along the cells that the robot drove through."""
    overhang_s = (1 - MIN_AGREEMENT) * poses.duration_s
    if t[-1] - t[0] > poses.duration_s + overhang_s:
        return Verdict(None, "the samples outlast the poses")
    step_s = poses.period_s
    margin = round(overhang_s / step_s) + 1
    pose_t = poses.t[0] + step_s * np.arange(-margin, round(poses.duration_s / step_s) + margin + 1)
    cells = np.where(poses.covers(pose_t), Cells(AACHEN_BOUNDS).of(np.nan_to_num(poses.xy_at(pose_t))), -1)
    rows = np.rint((t - t[0]) / step_s).astype(int)
    agreed = np.zeros(len(cells) - rows[-1], int)
    for row, label in zip(rows, labels, strict=True):
        agreed += cells[row : row + len(agreed)] == label
    share, starts_s = agreed.max() / len(labels), pose_t[np.flatnonzero(agreed == agreed.max())]
    if share < MIN_AGREEMENT:
        return Verdict(None, f"at best {share:.0%} of the labels agree with the poses' cells")
    if np.ptp(starts_s) > MAX_SPREAD_S:
        return Verdict(None, "the labels agree with the poses' cells at several offsets")
    return Verdict(
        float(t[0] - starts_s[len(starts_s) // 2]), f"{share:.1%} of the labels agree with its cells"
    )


def _overlap(t: np.ndarray, poses: Poses) -> bool:
    """Whether at least half of the shorter range lies within the other."""
    common_s = min(t[-1], poses.t[-1]) - max(t[0], poses.t[0])
    return bool(common_s + RATE_US / 1e6 >= min(t[-1] - t[0], poses.duration_s) / 2)


def _same_span(t: np.ndarray, poses: Poses) -> bool:
    return bool(max(abs(t[0] - poses.t[0]), abs(t[-1] - poses.t[-1])) <= SAME_SPAN_S)
