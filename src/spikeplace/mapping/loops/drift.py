"""Telling poses that drift from poses that are only noisy, by how they differ from lap to lap."""

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.poses import Poses
from spikeplace.mapping.loops.revisits import Revisit, joined

PLAIN_MISS, PLAIN_MISS_RAD = 1.0, np.radians(2)  # laps may differ by this much; the first is in spacings
PLAIN_JITTERS = 10.0  # or by this many times the poses' jitter, since noise that is large is also rough
MANY_VIEWS = 15  # a shorter revisit may have one error throughout, and is allowed twice as much
STEADY = 2.5  # how many times smaller a steady drift must make what is left


def check_drift(
    poses: Poses, cameras: np.ndarray, revisits: list[Revisit], spacing_m: float, jitter_m: float
) -> None:
    """Noise differs from spot to spot. Drift shifts and turns a whole lap, and further with each lap.

    `cameras` are where the poses put the views, and `revisits` are the trip's own, and true.
    """
    passes = joined(revisits)
    misses, waited = passes.misses(cameras), (passes.later - passes.earlier)[:, None]
    spot, shift, turn = cameras[passes.later, :2] @ [1, 1j], misses[:, :2] @ [1, 1j], misses[:, 2]
    slides, (_, bend) = _explained(shift, waited * np.column_stack([np.ones(len(spot)), spot - spot.mean()]))
    if poses.yaw is None:
        turns, turn = slides, bend.imag * waited
    else:
        turns = _explained(turn, waited)[0]
    miss_m, miss_rad = np.median(np.abs(shift)), np.median(np.abs(turn))
    margin = 1 if len(spot) > MANY_VIEWS else 2
    plain = (slides and miss_m > margin * PLAIN_MISS * spacing_m) or (
        turns and miss_rad > margin * PLAIN_MISS_RAD
    )
    if plain and miss_m > PLAIN_JITTERS * jitter_m:
        raise SpikeplaceError(
            f"{poses.source}: drifts from lap to lap: at one spot its poses differ by"
            f" {miss_m:.2f} m and {np.degrees(miss_rad):.1f} degrees; give the same file as --odometry"
        )


def _explained(misses: np.ndarray, causes: np.ndarray) -> tuple[bool, np.ndarray]:
    """Whether these causes explain nearly all of the misses, and how much each one gives."""
    shares = np.linalg.lstsq(causes, misses, rcond=None)[0]
    return bool(np.median(np.abs(misses)) > STEADY * np.median(np.abs(misses - causes @ shares))), shares
