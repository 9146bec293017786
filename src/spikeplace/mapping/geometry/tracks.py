"""Following corners from sample to sample, which needs neither the lens nor the poses."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spikeplace.core.geometry import PATCH
from spikeplace.runtime.geometry.edges import BORDER
from spikeplace.runtime.geometry.patches import (
    HALF,
    LANES,
    ROWS,
    Canvas,
    canvas,
    cut,
    is_seen,
    kernel,
    matches_near,
    search,
    votes,
)
from spikeplace.runtime.kernels.images import blur

CELL = 6  # pixels; each cell of the image gets a corner to follow
MIN_SCORE = 0.55
VIEW_PIXELS = 2.0  # the usual motion in the image from one view to the next
MAX_VIEWS, MIN_VIEWS = 24, 4  # of one track


class Tracks(NamedTuple):
    """A view is a sample whose image has moved enough since the last one. A track spans views in a row."""

    samples: np.ndarray  # [views] each view's sample
    first: np.ndarray  # [tracks] the view in which each begins
    starts: np.ndarray  # [tracks + 1] where each begins in `pixels` and `information`
    pixels: np.ndarray  # [sightings, 2] column and row in the edge image
    information: np.ndarray  # [sightings, 3] xx, xy, yy

    @property
    def track(self) -> np.ndarray:
        """Of each sighting."""
        return np.repeat(np.arange(len(self.first)), np.diff(self.starts))

    @property
    def view(self) -> np.ndarray:
        """Of each sighting."""
        return np.arange(self.starts[-1]) + (self.first - self.starts[:-1])[self.track]

    def take(self, chosen: np.ndarray) -> Tracks:
        """The tracks that a mask picks."""
        kept, starts = chosen[self.track], np.r_[0, np.cumsum(np.diff(self.starts)[chosen])]
        return Tracks(self.samples, self.first[chosen], starts, self.pixels[kept], self.information[kept])

    def every(self, nth: int) -> Tracks:
        return self.take(np.arange(len(self.first)) % nth == 0)


def follow(images: Sequence[np.ndarray], stretch: np.ndarray) -> Tracks:
    """Through the edge images of samples, and never from one stretch into the next."""
    seen = np.pad(np.ones(np.subtract(images[0].shape, 2 * BORDER), np.float32), BORDER)
    ids, age = np.empty((2, 0), np.int64)
    at, flow, at_view = np.empty((3, 0, 2))
    patches, begun = np.empty((0, PATCH**2), np.int8), 0
    samples: list[int] = []
    sightings = []
    for sample, edges in enumerate(images):
        image = canvas(edges, seen)
        matches = _advance(image, patches, at + flow)
        alive = (matches[:, 2] > MIN_SCORE) & (age < MAX_VIEWS) & (stretch[sample] == stretch[sample - 1])
        flow = matches[:, :2] - at
        ids, age, flow, at_view, patches, matches = (
            a.compress(alive, axis=0) for a in (ids, age, flow, at_view, patches, matches)
        )
        at = matches[:, :2]
        if len(at) and np.median(np.hypot(*(at - at_view).T)) < VIEW_PIXELS and len(at) > alive.size / 2:
            continue
        corners, new_patches, new_flow = _spawn(image, _corner_strength(edges), at, flow)
        ids, begun = np.append(ids, begun + np.arange(len(corners))), begun + len(corners)
        age, patches = np.append(age + 1, np.ones(len(corners), np.int64)), np.vstack([patches, new_patches])
        at_view = at = np.concatenate([at, corners])
        flow = np.concatenate([flow, new_flow])
        information = np.concatenate([matches[:, 3:], np.zeros((len(corners), 3))])
        sightings.append((ids, np.full(len(ids), len(samples)), at, information))
        samples.append(sample)

    track, view, pixels, information = map(np.concatenate, zip(*sightings, strict=True))
    order, starts = np.argsort(track, kind="stable"), np.r_[0, np.cumsum(np.bincount(track))]
    tracks = Tracks(np.array(samples), view[order[starts[:-1]]], starts, pixels[order], information[order])
    tracks = tracks.take(np.diff(starts) >= MIN_VIEWS)
    tracks.information[tracks.starts[:-1]] = tracks.information[tracks.starts[:-1] + 1]
    return tracks


def _corner_strength(edges: np.ndarray) -> np.ndarray:
    """The weaker direction's squared gradient, and some of the sideways one, which tells most of a pose."""
    return _strength(blur(_gradient_products(edges), HALF / 2))


@kernel
def _gradient_products(edges: np.ndarray) -> np.ndarray:
    """xx, xy and yy [3, height, width], of the gradient that `np.gradient` gives."""
    height, width = edges.shape
    products, across = np.empty((3, height, width), np.float32), np.empty(width, np.float32)
    for y in range(height):
        row, above, below = edges[y], edges[max(y - 1, 0)], edges[min(y + 1, height - 1)]
        right, inner, share = row[2:], across[1:], np.float32(0.5 if 0 < y < height - 1 else 1)
        for x in range(len(right)):
            inner[x] = (right[x] - row[x]) * np.float32(0.5)
        across[0], across[-1] = row[1] - row[0], row[-1] - row[-2]
        xx, xy, yy = products[0, y], products[1, y], products[2, y]
        for x in range(width):
            down = (below[x] - above[x]) * share
            xx[x], xy[x], yy[x] = across[x] * across[x], across[x] * down, down * down
    return products


@kernel
def _strength(products: np.ndarray) -> np.ndarray:
    strength, half = np.empty(products.shape[1:], np.float32), np.float32(0.5)
    flat, xx, xy, yy = strength.ravel(), products[0].ravel(), products[1].ravel(), products[2].ravel()
    for i in range(len(flat)):
        spread = np.sqrt(((xx[i] - yy[i]) * half) ** 2 + xy[i] * xy[i])
        flat[i] = (xx[i] + yy[i]) * half - spread + np.float32(0.1) * xx[i]
    return strength


def _advance(image: Canvas, patches: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Each patch's match. The shift that they share is found first, since a turn may begin at any time."""
    scores, corners = search(image, patches, expected)
    row, column = divmod(votes(scores).argmax(), LANES)
    return matches_near(scores, corners, expected + np.array([column - LANES // 2, row - ROWS // 2]), 2)


@kernel
def _spawn(
    image: Canvas, strength: np.ndarray, at: np.ndarray, flow: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The best corner of each cell that has no track near it, its patch, and its neighbour's flow."""
    height, width = strength.shape
    most = (height // CELL + 1) * (width // CELL + 1)
    corners, flows, patches = np.empty((most, 2)), np.zeros((most, 2)), np.empty((most, PATCH**2), np.int8)
    least, count = strength.mean(), 0
    for i in range(len(at)):
        x, y = int(at[i, 0] + 0.5), int(at[i, 1] + 0.5)
        strength[max(y - HALF, 0) : y + HALF + 1, max(x - HALF, 0) : x + HALF + 1] = 0
    for top in range(HALF, height - HALF, CELL):
        for left in range(HALF, width - HALF, CELL):
            cell = strength[top : min(top + CELL, height - HALF), left : min(left + CELL, width - HALF)]
            y, x = divmod(cell.argmax(), cell.shape[1])
            if cell[y, x] > least and is_seen(image, left + x, top + y):
                x, y = left + x, top + y
                nearest = 1e9
                strength[y - HALF : y + HALF + 1, x - HALF : x + HALF + 1] = 0
                corners[count, 0], corners[count, 1], patches[count] = x, y, cut(image, x, y)
                for i in range(len(at)):
                    distance = (at[i, 0] - x) ** 2 + (at[i, 1] - y) ** 2
                    if distance < nearest:
                        nearest = distance
                        flows[count, 0], flows[count, 1] = flow[i, 0], flow[i, 1]
                count += 1
    return corners[:count], patches[:count], flows[:count]
