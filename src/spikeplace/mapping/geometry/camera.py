"""Finding the lens, its mount and the clocks' offsets from the tracks of some trips and their poses."""

from itertools import product
from typing import NamedTuple

import numpy as np

from spikeplace.core.events import Sensor
from spikeplace.core.lens import Lens, Mount
from spikeplace.mapping.geometry.bundle import Bundle, adjust
from spikeplace.mapping.geometry.points import LENS, triangulate
from spikeplace.mapping.geometry.priors import (
    ATTITUDE,
    FAULT_DOUBTS,
    OFFSET,
    TRIPS,
    PosePrior,
    PoseTable,
    StepPrior,
    body_under,
    camera_over,
    fixed,
)
from spikeplace.mapping.geometry.tracks import Tracks

FIELDS_OF_VIEW = np.radians(np.geomspace(20, 200, 14))
PROBED_TRACKS, CALIBRATED_SIGHTINGS = 400, 60_000
SPARSEST = 3  # only the tracks hold odometry's cameras in line, so at least one in so many is used
HELD = 1e-6  # the doubt of a value that is given
GUESSED = 3.0  # times the first noise assumed for poses, for those that are only a guess
HOLD = 0.1  # of the first noise assumed for poses: how near cameras stay to where a pose graph put them
INVERTED_MISFIT = 0.9  # of the upright one: a camera is taken to be upside down only if it fits better
MAX_FOCAL_DOUBT = 0.007  # relative; the true error is a few times the bundle's own estimate


class Rig(NamedTuple):
    """An adjusted bundle, and what it says of the camera."""

    tracks: Tracks  # those that the bundle's points belong to
    bundle: Bundle
    sensor: Sensor
    pool: int
    given_lens: Lens | None
    doubt: np.ndarray  # of the shared values, before the adjustment
    pose_noise: np.ndarray  # metres and radians

    @property
    def lens(self) -> Lens:
        f, cx, cy, k1, k2 = self.bundle.shared[:LENS].tolist()
        f, cx, cy = f * self.pool, (cx + 0.5) * self.pool - 0.5, (cy + 0.5) * self.pool - 0.5
        return self.given_lens or Lens(self.sensor, f, f, cx, cy, "fisheye", (k1, k2))

    @property
    def lens_known(self) -> bool:
        return bool(self.bundle.deviations[0] < MAX_FOCAL_DOUBT * self.bundle.shared[0])

    @property
    def mount(self) -> Mount:
        shared = self.bundle.shared
        offset = complex(*shared[OFFSET]) * np.exp(1j * shared[ATTITUDE][0])
        return Mount(float(offset.real), float(offset.imag), *shared[ATTITUDE].tolist())


def calibrate(
    tracks: Tracks, poses: PoseTable, trip: np.ndarray, sensor: Sensor, pool: int, lens: Lens | None = None,
    moving_s: np.ndarray | None = None, mount: Mount | None = None,
) -> Rig:  # fmt: skip
    """`trip` numbers each view's trip, and `pool` sensor pixels make one of the tracks'.

    With `moving_s`, each view's time since the last, the poses are odometry. A `mount` is held as it is,
    and says that they are only a guess from the tracks.
    """
    body = poses(np.zeros(len(trip)))
    step_m = _usual_step(body)
    guess = np.zeros(TRIPS + len(FAULT_DOUBTS) * (trip.max() + 1))
    guess[1:3] = np.array(sensor) / (2 * pool) - 0.5
    if lens:
        guess[0] = (lens.fx + lens.fy) / (2 * pool)
        tracks = _straightened(tracks, lens, pool, guess)
    if mount:
        offset = complex(mount.forward_m, mount.left_m) * np.exp(-1j * mount.yaw)
        guess[LENS:TRIPS] = offset.real, offset.imag, mount.yaw, mount.pitch, mount.roll
    else:
        guess = _first_guess(
            tracks, body, guess, [guess[0]] if lens else sensor.width / pool / FIELDS_OF_VIEW
        )
    lens_doubt = np.full(LENS, HELD) if lens else [guess[0], 1.5, 1.5, 0.3, 0.05]
    mount_doubt = [HELD] * 3 if mount else [10 * step_m, 10 * step_m, 1.0]
    doubt = np.r_[lens_doubt, mount_doubt, 1.0, 1.0, np.tile(FAULT_DOUBTS, trip.max() + 1)]
    given = poses, trip, np.array([step_m, np.radians(2)]), guess, doubt
    prior = PosePrior(*given) if moving_s is None else StepPrior(*given, moving_s)
    widths = [3, 2, 1.5, 1, 0.7, 0.5, 0.5, 0.5]
    if mount:
        prior.noise = prior.least = GUESSED * prior.noise
        widths += [0.5] * 4

    few = tracks.every(len(tracks.pixels) // CALIBRATED_SIGHTINGS + 1 if moving_s is None else SPARSEST)
    bundle = adjust(few, camera_over(body, guess), guess, prior, widths)
    bundle = adjust(tracks, bundle.cameras, bundle.shared, prior, [0.5, 0.5])
    return Rig(tracks, bundle, sensor, pool, lens, doubt, prior.noise)


def readjusted(rig: Rig, cameras: np.ndarray, poses: PoseTable, trip: np.ndarray, noise: np.ndarray) -> Rig:
    """Adjusted again from these cameras, under poses whose noise is known, in metres and radians."""
    prior = PosePrior(poses, trip, noise, rig.bundle.shared, rig.doubt)
    return rig._replace(bundle=adjust(rig.tracks, cameras, rig.bundle.shared, prior, [0.5, 0.5]))


def moved_to(rig: Rig, cameras: np.ndarray, trip: np.ndarray) -> Rig:
    """Adjusted again, with its cameras held near these."""
    body = body_under(cameras, rig.bundle.shared)
    return readjusted(rig, cameras, fixed(body), trip, HOLD * np.array([_usual_step(body), np.radians(2)]))


def _usual_step(body: np.ndarray) -> float:
    return float(np.quantile(np.hypot(*np.diff(body[:, :2], axis=0).T), 0.75)) + 1e-6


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
    few = tracks.every(len(tracks.first) // PROBED_TRACKS + 1)

    def misfit(shared: np.ndarray) -> float:
        return triangulate(few, camera_over(body, shared), shared, 2.0)[:, 4].mean()

    def best(
        focals: np.ndarray | list[float], yaws: np.ndarray, pitches: np.ndarray, roll: float
    ) -> np.ndarray:
        options = np.tile(guess, (len(focals) * len(yaws) * len(pitches), 1))
        options[:, [0, *range(ATTITUDE.start, ATTITUDE.stop)]] = list(product(focals, yaws, pitches, [roll]))
        return min(options, key=misfit)

    upright, inverted = (best(focals, np.arange(-1, 3) * np.pi / 2, np.zeros(1), roll) for roll in (0, np.pi))
    # Only turns tell the two apart. On a straight trip they fit alike, and most cameras are upright.
    first = inverted if misfit(inverted) < INVERTED_MISFIT * misfit(upright) else upright
    yaw, _, roll = first[ATTITUDE]
    return best(
        [first[0]], yaw + np.radians(np.arange(-45, 46, 15)), np.radians(np.arange(-45, 46, 15)), roll
    )
