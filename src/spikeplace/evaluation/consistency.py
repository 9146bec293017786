"""What a run shows without true poses: how much is known, where it was lost, jumps, and the wheels' view."""

import logging
from typing import NamedTuple, Unpack

import numpy as np

from spikeplace.core.poses import Poses, wrapped
from spikeplace.core.settings import MatcherName
from spikeplace.core.site import SiteData
from spikeplace.evaluation.metrics import Figures
from spikeplace.evaluation.replay import Fixes
from spikeplace.evaluation.scoring import SiteLike, common_protocol, map_name, seen_warning
from spikeplace.evaluation.trial import default_tolerance, has_seen
from spikeplace.mapping.inputs import Options, PosesLike, RecordingLike, open_poses, open_recording
from spikeplace.mapping.site import Site
from spikeplace.mapping.trips import in_motion
from spikeplace.runtime.localizer import Localizer
from spikeplace.runtime.places.route import usual_step

log = logging.getLogger(__name__)

FASTEST_STEPS = 3  # between mapped places, that a robot may drive in one sample without it being a jump
LEG_SAMPLES = 20  # over which the fixes are compared with the odometry


class Checked(NamedTuple):
    figures: Figures  # the content of metrics.json
    site: SiteData
    fixes: Fixes


def check(
    site: SiteLike,
    recording: RecordingLike,
    *,
    tolerance: float | None,
    matcher: MatcherName | None,
    sequence: int | None,
    odometry: PosesLike | None,
    **options: Unpack[Options],
) -> Checked:
    """Localize the recording. The arguments are those of `spikeplace.evaluate`."""
    loaded = Site.load(site)
    opened, name = open_recording(recording, loaded, **options), map_name(site, loaded)
    wheels = None if odometry is None else open_poses(odometry, opened, True, **options)
    localizer = Localizer(
        loaded, matcher=matcher, sequence=sequence, sensor=opened.sensor, odometry=wheels, lens=opened.lens
    )
    fixes = Fixes.of(list(localizer.run(opened)), localizer.sequence)
    tolerance, seen = tolerance or default_tolerance(loaded), has_seen(loaded, opened)
    scored = fixes.has_scene | (in_motion(wheels, fixes.t) if wheels else False)
    if seen:
        log.warning("WARNING: %s", seen_warning(name))
    figures = {
        "warnings": [seen_warning(name)] * seen,
        "seen_trip": seen,
        "share_known": float(fixes.known[scored].mean()) if scored.any() else None,
        "losses": losses(fixes, scored, loaded.preset.binning.period_s(opened.frame_us)),
        "jumps": jumps(fixes, tolerance, FASTEST_STEPS * usual_step(loaded.places)),
        "odometry": wheels and agreement(fixes, wheels),
        "protocol": common_protocol(loaded, name, opened, tolerance, wheels is not None)
        | {
            "poses": None,
            "samples": len(fixes.t),
            "samples_scored": int(scored.sum()),
            "scored": "samples that show a scene, or in which the odometry moves",
        },
    }
    return Checked(figures, loaded, fixes)


def losses(fixes: Fixes, scored: np.ndarray, period_s: float) -> list[Figures]:
    """The scored samples between two known fixes are one loss. It lies where the robot was last known."""
    rows = np.flatnonzero(scored & ~fixes.known)
    last_known = np.maximum.accumulate(np.where(fixes.known, np.arange(len(fixes.t)), -1))[rows]
    return [
        {"t": float(fixes.t[rows[first]]), "duration_s": float(count * period_s)} | _where(fixes, last)
        for last, first, count in zip(
            *np.unique(last_known, return_index=True, return_counts=True), strict=True
        )
    ]


def jumps(fixes: Fixes, tolerance: float, most_a_sample: float) -> list[Figures]:
    """Known fixes that are further from the one before, in the same room, than the robot could have come."""
    rows = np.flatnonzero(fixes.known)
    before, after = rows[:-1], rows[1:]
    apart = np.hypot(*(fixes.xy[after] - fixes.xy[before]).T)
    far = (apart > tolerance + most_a_sample * (after - before)) & (fixes.room[before] == fixes.room[after])
    return [
        {"t": float(fixes.t[row]), "distance_m": float(distance)} | _where(fixes, last)
        for last, row, distance in zip(before[far], after[far], apart[far], strict=True)
    ]


def agreement(fixes: Fixes, wheels: Poses) -> Figures | None:
    """Over every leg in motion whose two ends are known. Medians, so that a reset does not count."""
    usable = fixes.known & in_motion(wheels, fixes.t)
    start = np.flatnonzero(
        usable[:-LEG_SAMPLES] & usable[LEG_SAMPLES:] & (fixes.room[:-LEG_SAMPLES] == fixes.room[LEG_SAMPLES:])
    )
    end, poses = start + LEG_SAMPLES, wheels.at(fixes.t)
    seen_m, wheels_m = (np.hypot(*(xy[end] - xy[start]).T) for xy in (fixes.xy, poses[:, :2]))
    if not seen_m.any():
        return None
    drives = seen_m >= seen_m.mean() / 2  # a turn on the spot says nothing of the scale
    turned = wrapped(fixes.yaw[end] - fixes.yaw[start] - poses[end, 2] + poses[start, 2])
    return {
        "legs": len(start),
        "scale": float(np.median(wheels_m[drives] / seen_m[drives])),
        "median_difference_m": float(np.median(np.abs(wheels_m - seen_m))),
        "median_difference_deg": None if wheels.yaw is None else float(np.degrees(np.median(np.abs(turned)))),
    }


def _where(fixes: Fixes, row: int) -> Figures:
    """A row of -1 is before the first known fix."""
    if row < 0:
        return dict.fromkeys(("x", "y", "room"))
    x, y = fixes.xy[row].tolist()
    return {"x": x, "y": y, "room": str(fixes.room[row])}
