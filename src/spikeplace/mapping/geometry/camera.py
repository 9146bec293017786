"""Finding the lens, its mount and the clocks' offsets from the tracks of some trips and their poses."""

from itertools import product
from typing import NamedTuple

import numpy as np

from spikeplace.core.events import Sensor
from spikeplace.core.lens import Lens, Mount
from spikeplace.mapping.geometry.bundle import LENS, Bundle, adjust, triangulate
from spikeplace.mapping.geometry.priors import ATTITUDE, CLOCK, OFFSET, PosePrior, PoseTable, camera_over
from spikeplace.mapping.geometry.tracks import Tracks

FIELDS_OF_VIEW = np.radians(np.geomspace(20, 200, 14))
PROBED_TRACKS, CALIBRATED_SIGHTINGS = 400, 60_000
MAX_FOCAL_DOUBT = 0.004  # relative; the true error is a few times the bundle's own estimate


class Rig(NamedTuple):
    bundle: Bundle
    lens: Lens
    mount: Mount
    lens_known: bool
    pose_noise: np.ndarray  # metres and radians


def calibrate(
    tracks: Tracks, poses: PoseTable, trip: np.ndarray, sensor: Sensor, pool: int, lens: Lens | None = None
) -> Rig:
    """`trip` numbers each view's trip, and `pool` sensor pixels make one of the tracks'."""
    body = poses(np.zeros(len(trip)))
    step_m = float(np.quantile(np.hypot(*np.diff(body[:, :2], axis=0).T), 0.75)) + 1e-6
    guess = np.zeros(CLOCK + trip.max() + 1)
    guess[1:3] = np.array(sensor) / (2 * pool) - 0.5
    if lens:
        guess[0] = (lens.fx + lens.fy) / (2 * pool)
        tracks = _straightened(tracks, lens, pool, guess)
    guess = _first_guess(tracks, body, guess, [guess[0]] if lens else sensor.width / pool / FIELDS_OF_VIEW)
    lens_doubt = np.full(LENS, 1e-6) if lens else [guess[0], 1.5, 1.5, 0.3, 0.05]
    doubt = np.r_[lens_doubt, [10 * step_m] * 2, 1.0, 1.0, 1.0, [0.05] * (len(guess) - CLOCK)]
    prior = PosePrior(poses, trip, np.array([step_m, np.radians(2)]), guess, doubt)

    few = tracks.take(np.arange(len(tracks.first)) % (len(tracks.pixels) // CALIBRATED_SIGHTINGS + 1) == 0)
    bundle = adjust(few, camera_over(body, guess), guess, prior, [3, 2, 1.5, 1, 0.7, 0.5, 0.5, 0.5])
    bundle = adjust(tracks, bundle.cameras, bundle.shared, prior, [0.5, 0.5])
    shared = bundle.shared
    f, cx, cy, k1, k2 = shared[:LENS].tolist()
    found = Lens(
        sensor, f * pool, f * pool, (cx + 0.5) * pool - 0.5, (cy + 0.5) * pool - 0.5, "fisheye", (k1, k2)
    )
    offset = complex(*shared[OFFSET]) * np.exp(1j * shared[ATTITUDE][0])
    mount = Mount(float(offset.real), float(offset.imag), *shared[ATTITUDE].tolist())
    return Rig(bundle, lens or found, mount, bool(bundle.deviations[0] < MAX_FOCAL_DOUBT * f), prior.noise)


def _straightened(tracks: Tracks, lens: Lens, pool: int, shared: np.ndarray) -> Tracks:
    """The tracks as the bundle's own lens, without distortion, would have seen them."""
    ideal = Lens(lens.sensor, shared[0], shared[0], shared[1], shared[2], "fisheye")
    pixels = ideal.pixels(lens.directions((tracks.pixels + 0.5) * pool - 0.5))
    unseen = np.bincount(tracks.track, np.isnan(pixels[:, 0]), len(tracks.first))
    return tracks._replace(pixels=pixels).take(unseen == 0)


def _first_guess(
    tracks: Tracks, body: np.ndarray, guess: np.ndarray, focals: np.ndarray | list[float]
) -> np.ndarray:
    """Try focal lengths and ways of facing, as the adjustment only improves what is roughly right."""
    few = tracks.take(np.arange(len(tracks.first)) % (len(tracks.first) // PROBED_TRACKS + 1) == 0)

    def best(
        focals: np.ndarray | list[float], yaws: np.ndarray, pitches: np.ndarray, rolls: tuple[float, ...]
    ) -> np.ndarray:
        options = np.tile(guess, (len(focals) * len(yaws) * len(pitches) * len(rolls), 1))
        options[:, [0, *range(ATTITUDE.start, ATTITUDE.stop)]] = list(product(focals, yaws, pitches, rolls))
        return min(options, key=lambda o: triangulate(few, camera_over(body, o), o, 2.0)[:, 4].mean())

    first = best(focals, np.arange(-1, 3) * np.pi / 2, np.zeros(1), (0, np.pi))
    yaw, _, roll = first[ATTITUDE]
    return best(
        [first[0]], yaw + np.radians(np.arange(-45, 46, 15)), np.radians(np.arange(-45, 46, 15)), (roll,)
    )
