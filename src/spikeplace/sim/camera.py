"""Pixels like a DAVIS346's: from log-intensity pictures to events and grey frames.

A pixel follows the picture through a low-pass filter that is slower in the dark. It fires each time
it has moved by its own threshold since its last event, at the interpolated moment of the crossing.
"""

from typing import NamedTuple

import numpy as np

from spikeplace.core.events import EVENT
from spikeplace.sim.conditions import DAVIS346
from spikeplace.sim.flicker import flicker_events
from spikeplace.sim.panorama import kernel
from spikeplace.sim.route import STEP_S, STEP_US

CAMERA_SEED = 346  # one physical camera: its thresholds and hot pixels never change
THRESHOLD = 0.16  # of log intensity
THRESHOLD_SPREAD = 0.15
HOT_PIXELS = 30  # of a DAVIS346
NOISE_ON_SHARE = 0.65  # leakage fires ON events
GAMMA = 2.2  # of grey frames


class Light(NamedTuple):
    contrast: float  # the share that the dark current leaves
    lag_s: float  # a pixel's time constant at mid grey
    noise_hz: float  # of a whole DAVIS346
    grey: float  # a frame's value at mid grey
    grey_noise: float


NORMAL = Light(contrast=1.0, lag_s=0.002, noise_hz=70_000, grey=125, grey_noise=1.5)
DIM = Light(contrast=0.8, lag_s=0.015, noise_hz=140_000, grey=45, grey_noise=4.0)


class Camera:
    """Fed one picture every step, beginning with `picture` at time 0."""

    def __init__(
        self, rng: np.random.Generator, picture: np.ndarray, light: Light, flicker: bool = False
    ) -> None:
        self._light, self._flicker = light, flicker
        self._area = picture.size / (DAVIS346.width * DAVIS346.height)
        self._noise_rng, self._frame_rng = rng.spawn(2)  # asking for frames leaves the events as they are
        factory = np.random.default_rng(CAMERA_SEED)
        spread = factory.lognormal(0, THRESHOLD_SPREAD, (2, picture.size))
        self._thresholds = (THRESHOLD / light.contrast * spread).astype(np.float32)  # [OFF or ON, pixel]
        noisiness = factory.lognormal(0, 0.6, picture.size)
        hot = round(HOT_PIXELS * self._area)
        noisiness[factory.choice(picture.size, hot, replace=False)] = factory.uniform(150, 600, hot)
        # A pixel is listed in proportion to its rate, so a uniform draw from the list is a noise event.
        self._noisy = np.repeat(np.arange(picture.size, dtype=np.int32), np.rint(4 * noisiness).astype(int))
        self._level = picture.flatten()
        self._fired_at = self._level + (rng.uniform(-0.5, 0.5, picture.size) * THRESHOLD).astype(np.float32)
        self._now_us = 0

    def events(self, picture: np.ndarray) -> np.ndarray:
        """The time-sorted events of the step that ends with this picture."""
        rng = self._noise_rng
        count = rng.poisson(self._light.noise_hz * self._area * STEP_S)
        when, where, sign = rng.random((3, count))
        noise = np.array(
            [when * STEP_US, self._noisy[(where * len(self._noisy)).astype(int)], sign < NOISE_ON_SHARE],
            np.int32,
        )
        lag_steps = np.float32(self._light.lag_s / STEP_S)
        signal = _fire(picture.ravel(), self._level, self._fired_at, self._thresholds, lag_steps)
        lamps = [flicker_events(picture.ravel(), self._thresholds[1])] if self._flicker else []
        fired = np.concatenate([signal, noise, *lamps], axis=1)
        events = np.empty(fired.shape[1], EVENT)
        _sort_into(events, fired, self._now_us, np.uint32(picture.shape[1]))
        self._now_us += STEP_US
        return events

    def frame(self, picture: np.ndarray) -> np.ndarray:
        """An 8-bit grey frame with read noise."""
        noise = self._light.grey_noise * self._frame_rng.standard_normal(picture.shape, np.float32)
        return (self._light.grey * np.exp(picture / GAMMA) + noise).clip(0, 255).astype(np.uint8)


@kernel
def _fire(
    picture: np.ndarray,
    level: np.ndarray,
    fired_at: np.ndarray,
    thresholds: np.ndarray,
    lag_steps: np.float32,
) -> np.ndarray:
    """Advance the pixels by one step. Returns [3, events]: microseconds into the step, pixel, polarity."""
    change, crossings = np.empty(len(level), np.float32), np.empty(len(level), np.int32)
    one, total = np.float32(1), 0
    for p in range(len(level)):
        darkness = max(one - np.float32(0.7) * picture[p], np.float32(0.3))
        change[p] = (picture[p] - level[p]) / (one + lag_steps * darkness)
        level[p] += change[p]
        moved = level[p] - fired_at[p]
        crossings[p] = np.int32(max(moved / thresholds[1, p], -moved / thresholds[0, p]))
    active, count = np.empty(len(level) + 1, np.uint32), np.uint64(0)
    for p in range(len(level)):  # branch-free, since which pixels fire cannot be predicted
        active[count] = p
        count += np.uint64(crossings[p] > 0)
        total += crossings[p]
    fired, event = np.empty((3, total), np.int32), 0
    for p in active[:count]:
        on = np.uint64(level[p] > fired_at[p])
        for _ in range(crossings[p]):
            fired_at[p] += thresholds[on, p] * (np.float32(2) * np.float32(on) - one)
            before_end = abs(level[p] - fired_at[p]) / max(abs(change[p]), np.float32(1e-9))
            fired[0, event] = min(int((one - min(before_end, one)) * STEP_US), STEP_US - 1)
            fired[1, event], fired[2, event] = p, on
            event += 1
    return fired


@kernel
def _sort_into(events: np.ndarray, fired: np.ndarray, start_us: int, width: np.uint32) -> None:
    """A counting sort on the microsecond."""
    place = np.zeros(STEP_US + 1, np.uint32)
    for offset_us in fired[0]:
        place[offset_us + 1] += 1
    for offset_us in range(STEP_US):
        place[offset_us + 1] += place[offset_us]
    for k in range(fired.shape[1]):
        offset_us, pixel = fired[0, k], np.uint32(fired[1, k])
        event = events[place[offset_us]]
        place[offset_us] += 1
        event["t"], event["p"] = start_us + offset_us, fired[2, k]
        event["y"], event["x"] = pixel // width, pixel % width
