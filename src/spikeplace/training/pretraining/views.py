"""Views of one place as an event camera sees it on two trips, and views that could be mistaken for it."""

from typing import NamedTuple

import numpy as np
from numba import njit

from spikeplace.core.events import Sensor
from spikeplace.core.lens import Lens, Mount
from spikeplace.training.pretraining.worlds import cast, random_room, random_world, render

SIZE = 64
PIXELS = 2 * SIZE  # rendered each way
LENSES = 40
GROUP = (2, 2, 2)  # worlds in one room, places in each, and trips past each place
STRAY_ALONG, STRAY_BESIDE = (0.006, 0.1), (0.01, 0.15)  # in units of the scene's usual distance
TURNED = 0.07  # of the field of view
STEPS, EARLIER_STEPS = 5, 2  # of the picture's slide: during a sample, and before it


class Optics(NamedTuple):
    """A lens with square pixels, of which PIXELS are sampled each way."""

    lens: Lens
    rays: np.ndarray  # [3, pixels]
    slopes: np.ndarray  # [2, 3, pixels]: the columns and rows that a change of its direction moves a point


def random_optics(rng: np.random.Generator) -> Optics:
    fov, height = np.radians(rng.uniform(45, 150)), int(rng.choice([720, 960, 960, 1280]))
    fisheye = fov > np.radians(rng.uniform(70, 120))
    focal = 1280 / fov if fisheye else 640 / np.tan(fov / 2)
    lens = Lens(
        Sensor(1280, height), focal, focal, 639.5, height / 2 - 0.5, "fisheye" if fisheye else "pinhole"
    )
    centres = (np.indices((PIXELS, PIXELS))[::-1].transpose(1, 2, 0) + 0.5) / PIXELS * lens.sensor - 0.5
    rays = lens.directions(centres)
    tangents = np.stack(np.gradient(rays, axis=(1, 0)), axis=-2).reshape(-1, 2, 3)
    slopes = np.linalg.solve(tangents @ tangents.transpose(0, 2, 1), tangents)
    return Optics(
        lens,
        *(np.array(a, np.float32, order="C") for a in (rays.reshape(-1, 3).T, slopes.transpose(1, 2, 0))),
    )


class Pixel(NamedTuple):
    threshold: float  # of log intensity
    most: float  # the count at which it saturates
    travel: float  # the pixels that the picture moves in a usual sample


def random_group(rng: np.random.Generator, optics: Optics, surfaces: np.ndarray) -> np.ndarray:
    """Views [*GROUP, SIZE, SIZE] from one robot: the expected events of each cell, up to a factor.

    A world's second place lies just far enough ahead to count as another. The second world has the
    first one's layout, so that only what is in it tells the two apart.
    """
    room, fov = random_room(rng), np.radians(optics.lens.fov_deg)
    yaw = rng.integers(4) * np.pi / 2 + rng.normal(0, rng.choice([0.1, 0.8]))
    pitch, roll = rng.normal(0.03, 0.07) * fov, rng.normal(0, 0.02)
    level = Mount(yaw=yaw).rotation.astype(np.float32)
    pixel = Pixel(rng.uniform(0.1, 0.4), np.exp(rng.uniform(-1, 3)), np.exp(rng.uniform(-0.7, 1.4)))
    views = np.empty((*GROUP, SIZE, SIZE), np.float32)
    for places in views:
        world = random_world(rng, room, len(surfaces))
        above_horizon = level @ optics.rays[:, PIXELS**2 // 4 : PIXELS**2 // 2 : 37]
        usual_m = np.median(cast(world.corners, np.zeros(3, np.float32), above_horizon)[0])
        stray = np.exp(rng.uniform(*np.log([STRAY_ALONG, STRAY_BESIDE]).T))
        apart = rng.uniform(1, 2) * (0.03 + 3 * stray[0] + 0.5 * stray[1])
        for place, trips in enumerate(places):
            motion, wobble = _random_motion(rng), rng.uniform(0.15, 1.15)
            for view in trips:
                along, beside = stray * rng.uniform(-1, 1, 2)
                origin = usual_m * level @ [(place - 0.5) * apart + along, beside, 0]
                origin = origin.clip(*0.95 * room).astype(np.float32)
                turn, nod, lean = wobble * rng.normal(size=3)
                mount = Mount(0, 0, yaw + TURNED * fov * turn, pitch + 0.012 * fov * nod, roll + 0.015 * lean)
                rays = mount.rotation.astype(np.float32) @ optics.rays
                picture, depth = render(world, surfaces, origin, rays, fov / PIXELS)
                motion = motion + rng.choice([0.3, 1.5]) * _random_motion(rng)
                flow = _flow(optics.rays, optics.slopes, depth / usual_m, motion.astype(np.float32))
                view[:] = _events(rng, picture.reshape(PIXELS, PIXELS), flow, pixel)
    return views


def _random_motion(rng: np.random.Generator) -> np.ndarray:
    """Forward in usual distances, then roll, pitch and yaw. Only their proportions count."""
    return np.r_[1, rng.normal(size=3) * np.exp(rng.normal([-3, -2.3, -1], 1))]


def _events(rng: np.random.Generator, picture: np.ndarray, flow: np.ndarray, pixel: Pixel) -> np.ndarray:
    """Each view has its own speed, and its own threshold, as another light would give it."""
    flow *= np.float32(min(pixel.travel * rng.lognormal(0, 0.5), 6) / np.abs(flow).sum(axis=0).mean())
    counts = _crossings(picture, flow, np.float32(pixel.threshold * rng.lognormal(0, 0.25)))
    counts = (counts / (1 + counts / np.float32(pixel.most))).reshape(PIXELS, PIXELS)
    counts = counts[::2] + counts[1::2]
    return counts[:, ::2] + counts[:, 1::2]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _flow(rays: np.ndarray, slopes: np.ndarray, depth: np.ndarray, motion: np.ndarray) -> np.ndarray:
    """The motion [2, pixels] of the picture."""
    forward, roll, pitch, yaw = motion
    flow = np.empty((2, len(depth)), np.float32)
    for axis in range(2):
        for i in range(len(depth)):
            x, y, z = rays[0, i], rays[1, i], rays[2, i]
            dx, dy, dz = forward / depth[i] + pitch * z - yaw * y, yaw * x - roll * z, roll * y - pitch * x
            flow[axis, i] = slopes[axis, 0, i] * dx + slopes[axis, 1, i] * dy + slopes[axis, 2, i] * dz
    return flow


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _crossings(picture: np.ndarray, flow: np.ndarray, threshold: np.float32) -> np.ndarray:
    """The thresholds that each pixel crosses as the picture slides by.

    A pixel's memory trails the picture by up to half a threshold, so fainter detail fires nothing.
    """
    flat, last, half = picture.ravel(), np.float32(PIXELS - 1.001), threshold / np.float32(2)
    memory, counts = np.empty(PIXELS**2, np.float32), np.zeros(PIXELS**2, np.float32)
    for step in range(-EARLIER_STEPS, STEPS + 1):
        t = np.float32(step / STEPS - 0.5 + min(step, 0) / 2)
        for i in range(PIXELS**2):
            x = min(max(np.float32(i % PIXELS) + t * flow[0, i], np.float32(0)), last)
            y = min(max(np.float32(i // PIXELS) + t * flow[1, i], np.float32(0)), last)
            at, dx, dy = np.uint32(np.int32(y) * PIXELS + np.int32(x)), x - np.floor(x), y - np.floor(y)
            upper = flat[at] + dx * (flat[at + 1] - flat[at])
            lower = flat[at + PIXELS] + dx * (flat[at + PIXELS + 1] - flat[at + PIXELS])
            seen = upper + dy * (lower - upper)
            moved = seen if step == -EARLIER_STEPS else min(max(memory[i], seen - half), seen + half)
            if step > 0:
                counts[i] += abs(moved - memory[i])
            memory[i] = moved
    return counts / threshold
