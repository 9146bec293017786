"""Events from lamps on 50 Hz mains, which pulse once in every step of the simulation.

A picture a step cannot show that, so these events are worked out apart from those of motion. A pixel
that swings by s in log intensity, after its own low-pass filter, fires ON each time that the rising
half of the cosine passes a multiple of its threshold, and OFF half a period later.
"""

import numpy as np

from spikeplace.sim.panorama import kernel
from spikeplace.sim.route import STEP_US
from spikeplace.sim.textures import LAMP

LAMP_SWING = 0.3  # of log intensity, from trough to crest
SURFACE_SWING = 0.16  # less, since daylight and lamps on other phases also fall on a surface
BRIGHTEST_SURFACE = 1.0
LAG_RAD = 1.26  # a pixel's time constant at mid grey, 2 ms, as a phase of the 100 Hz cycle


@kernel
def flicker_events(picture: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """One step's events [3, events]: microseconds into the step, pixel, polarity."""
    crossings = np.empty(len(picture), np.float32)
    for p in range(len(picture)):
        lamp = min(max((picture[p] - BRIGHTEST_SURFACE) / (LAMP - BRIGHTEST_SURFACE), 0.0), 1.0)
        swing = SURFACE_SWING + lamp * (LAMP_SWING - SURFACE_SWING)
        lag_rad = LAG_RAD * max(1 - 0.7 * picture[p], 0.3)
        crossings[p] = swing / np.sqrt(1 + lag_rad**2) / thresholds[p]
    firing = np.flatnonzero(crossings >= 1)
    fired, event = np.empty((3, 2 * crossings[firing].astype(np.int32).sum()), np.int32), 0
    for pixel in firing:
        for k in range(1, int(crossings[pixel]) + 1):
            rising_us = int(np.arccos(max(1 - 2 * k / crossings[pixel], -1.0)) / (2 * np.pi) * (STEP_US - 2))
            for on in range(2):
                fired[0, event] = rising_us + (1 - on) * STEP_US // 2
                fired[1, event], fired[2, event] = pixel, on
                event += 1
    return fired
