"""A rough path from the camera alone, to start from where a trip has no odometry."""

import numpy as np

from spikeplace.core.geometry import Geometry
from spikeplace.core.lens import Lens
from spikeplace.core.poses import wrapped
from spikeplace.mapping.geometry.steps import summed
from spikeplace.mapping.geometry.tracks import Tracks


def from_tracks(tracks: Tracks, lens: Lens, pool: int, moving_s: np.ndarray, like: Geometry) -> np.ndarray:
    """The body's poses [views, 3], roughly, for a camera that is mounted as the map's.

    Between two views, a point's bearing b from the way of travel changes by

        -turn + forward x sin(b) / range

    Ranges are not known, so the usual step is taken to be driven at the map's usual speed.
    """
    rays = lens.directions((tracks.pixels + 0.5) * pool - 0.5) @ like.mount.rotation.T
    bearing = np.arctan2(rays[:, 1], rays[:, 0]) - like.fit.travel
    change, side = wrapped(np.diff(bearing)), np.sin(bearing[1:])
    followed = (np.diff(tracks.track) == 0) & np.isfinite(change)
    view, change, side = tracks.view[1:][followed], change[followed], side[followed]
    weight = np.ones(len(view))
    for _ in range(4):
        n, s, ss, c, sc = (
            np.bincount(view, weight * value, len(moving_s))
            for value in (1, side, side * side, change, side * change)
        )
        forward = (n * sc - s * c) / (n * ss - s * s + 1e-3)
        turn = (forward * s - c) / (n + 1e-3)
        weight = 1 / (1 + ((change + turn[view] - forward[view] * side) / like.step) ** 2)
    usual = np.quantile(np.abs(forward) / moving_s, 0.6) + 1e-9
    shift = (forward / usual).clip(-2 * moving_s, 2 * moving_s) * like.fit.speed_m_s
    shift = shift * np.exp(1j * (like.fit.travel + turn / 2))
    return summed(np.column_stack([shift.real, shift.imag, turn])[1:])
