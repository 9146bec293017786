"""The map in a video: the robot on its route, and a close view of its ellipse."""

import math
from collections import deque

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from spikeplace.core.samples import Fix
from spikeplace.core.site import SiteData
from spikeplace.evaluation.metrics import ELLIPSE_95
from spikeplace.reports.drawing import BLUE, GREY, INK, ORANGE, RED
from spikeplace.reports.plots import central
from spikeplace.runtime.line.line import lane_m

SIDE, INSET = 480, 130  # pixels
FINE = 2  # it is drawn so many times larger, which smooths its lines
TRAIL = 100  # known fixes
COLOURS = {"known": BLUE, "unknown": RED, "no_signal": GREY}
ARROW = np.array([1.2, -0.8 + 0.7j, -0.4, -0.8 - 0.7j])
CIRCLE = np.exp(2j * np.pi * np.arange(40) / 40)


class MapPanel:
    """Shows the room of the last known fix."""

    def __init__(self, site: SiteData) -> None:
        self._site, self._font = site, ImageFont.load_default(13 * FINE)
        self._inset_m = lane_m(site) * (0.5 if site.geometry else 4)
        self._enter(site.trips[site.places.trip[0]].room)

    def draw(self, fix: Fix) -> Image.Image:
        if fix.status == "known":
            if fix.room != self._room:
                self._enter(fix.room)
            self._trail.append(complex(fix.x, fix.y))
        picture = self._floor.copy()
        draw, colour = ImageDraw.Draw(picture), COLOURS[fix.status]
        for x, y in self._pixels(np.array(self._trail)):
            draw.ellipse((x - FINE, y - FINE, x + FINE, y + FINE), BLUE)
        if fix.room == self._room and math.isfinite(fix.x):
            position, ellipse = complex(fix.x, fix.y), _ellipse(fix)
            arrow = 9 * FINE / self._scale * ARROW * np.exp(1j * fix.yaw * self._site.metric)
            draw.polygon(self._pixels(position + arrow), colour)
            if ellipse is not None and self._site.metric:
                draw.polygon(self._pixels(position + ellipse), outline=colour, width=FINE)
                picture.paste(self._inset(position, ellipse, colour), ((SIDE - INSET) * FINE, 0))
        return picture.reduce(FINE)

    def _enter(self, room: str) -> None:
        site, self._room = self._site, room
        self._trail: deque[complex] = deque(maxlen=TRAIL)
        inside = site.in_room(room)
        self._route = site.places.xy[inside] @ [1, 1j]
        landmarks = central(site.landmarks_in(room))[:, :2] @ [1, 1j]
        points = np.r_[self._route, landmarks]
        self._middle = (
            complex(points.real.min() + points.real.max(), points.imag.min() + points.imag.max()) / 2
        )
        self._scale = 0.9 * SIDE * FINE / max(np.ptp(points.real), np.ptp(points.imag), 1e-9)
        self._floor = Image.new("RGB", (SIDE * FINE, SIDE * FINE), "#f4f6f8")
        draw = ImageDraw.Draw(self._floor)
        for dots, colour in ((landmarks, "#aab2bd"), (self._route, ORANGE)):
            for x, y in self._pixels(dots):
                draw.ellipse((x - FINE, y - FINE, x + FINE, y + FINE), colour)
        for place in site.names:
            if place.room == room:
                ((x, y),) = self._pixels(np.array([complex(place.x, place.y)]))
                draw.regular_polygon((x, y, 5 * FINE), 4, 45, INK)
                draw.text((x + 8 * FINE, y), place.name, INK, self._font, "lm")

    def _inset(self, position: complex, ellipse: np.ndarray, colour: str) -> Image.Image:
        """A measured pose's ellipse is smaller than a pixel of the whole map."""
        side = INSET * FINE
        picture = Image.new("RGB", (side, side), "white")
        draw, scale = ImageDraw.Draw(picture), side / self._inset_m
        for dots, shade in ((self._route, ORANGE), (np.array(self._trail), BLUE)):
            for x, y in _pixels(dots[np.abs(dots - position) < self._inset_m] - position, scale, side):
                draw.ellipse((x - FINE, y - FINE, x + FINE, y + FINE), shade)
        draw.polygon(_pixels(ellipse, scale, side), outline=colour, width=FINE)
        draw.text((side / 2, 3 * FINE), "95% ellipse", INK, self._font, "mt")
        draw.text((side / 2, side - 3 * FINE), f"{self._inset_m:.2g} m across", INK, self._font, "mb")
        draw.rectangle((0, 0, side - 1, side - 1), outline=GREY, width=FINE)
        return picture

    def _pixels(self, points: np.ndarray) -> list[tuple[float, float]]:
        return _pixels(points - self._middle, self._scale, SIDE * FINE)


def _pixels(offsets: np.ndarray, scale: float, side: int) -> list[tuple[float, float]]:
    """Of offsets from a square picture's middle. Far ones are pulled in, or Pillow would be slow."""
    x, y = ((scale * axis).clip(-2 * side, 2 * side) + side / 2 for axis in (offsets.real, -offsets.imag))
    return list(zip(x.tolist(), y.tolist(), strict=True))


def _ellipse(fix: Fix) -> np.ndarray | None:
    if not np.isfinite(fix.covariance).all():
        return None
    variances, axes = np.linalg.eigh(fix.covariance)
    first, second = [1, 1j] @ axes * np.sqrt(ELLIPSE_95 * variances.clip(min=0))
    return first * CIRCLE.real + second * CIRCLE.imag
