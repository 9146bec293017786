"""A building made from a seed: outer walls, partitions and furniture, all with upright faces."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from spikeplace.sim import textures
from spikeplace.sim.conditions import Conditions
from spikeplace.sim.rooms import ROOMS, Points, Room

logger = logging.getLogger(__name__)

LANE_M = 0.55  # kept free of furniture on each side of the room's loop
CLEARANCE_M = 0.15  # the nearest that the camera comes to anything
MAX_TRIES = 2000
SQUARE = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])  # anticlockwise


class Face(NamedTuple):
    """An upright rectangle, visible from the right of the line from `start` to `end`."""

    start: np.ndarray
    end: np.ndarray
    bottom_m: float
    top_m: float
    texture: np.ndarray  # [along, up]


@dataclass(frozen=True)
class Piece:
    """A partition or a piece of furniture. Its faces are in its own coordinates."""

    size_m: np.ndarray
    faces: list[Face]
    centre: complex = 0j
    facing: complex = 1 + 0j  # of unit length

    def distance_m(self, xy: np.ndarray) -> float:
        """From the footprint to the nearest of the points [n, 2]."""
        return float(_outside_m(xy @ [1, 1j], self.centre, self.facing, complex(*self.size_m)).min())

    def to_room(self, xy: np.ndarray) -> np.ndarray:
        point = xy @ [1, 1j] * self.facing + self.centre
        return np.stack([point.real, point.imag], axis=-1)


@dataclass(frozen=True)
class Scene:
    room: Room
    walls: list[Face]
    pieces: list[Piece]
    floor: np.ndarray
    ceiling: np.ndarray

    def faces(self) -> list[Face]:
        return self.walls + [
            face._replace(start=piece.to_room(face.start), end=piece.to_room(face.end))
            for piece in self.pieces
            for face in piece.faces
        ]

    def clearance_m(self, points: np.ndarray) -> np.ndarray:
        """From each of the points, x + 1j * y, to the nearest wall or piece. Negative outside the walls."""
        low, high = points - complex(*self.room.low), complex(*self.room.high) - points
        walls_m = np.min([low.real, low.imag, high.real, high.imag], axis=0)
        pieces_m = _outside_m(points[..., None], *self._footprints).min(axis=-1, initial=np.inf)
        return np.minimum(walls_m, pieces_m)

    @cached_property
    def _footprints(self) -> np.ndarray:
        return np.reshape([(p.centre, p.facing, complex(*p.size_m)) for p in self.pieces], (-1, 3)).T

    def cleared(self, xy: np.ndarray) -> Scene:
        """Without the pieces that a route would run into."""
        kept = [piece for piece in self.pieces if piece.distance_m(xy) >= CLEARANCE_M]
        if removed := len(self.pieces) - len(kept):
            logger.warning("Left out %d partitions or pieces of furniture that block this route", removed)
        return replace(self, pieces=kept)


def _outside_m(points: np.ndarray, centre: Points, facing: Points, size_m: Points) -> np.ndarray:
    """The distance from points to rectangles. A size is length + 1j * width."""
    local = (points - centre) / facing
    beyond_m = np.abs(local.real) - size_m.real / 2, np.abs(local.imag) - size_m.imag / 2
    return np.hypot(*np.maximum(beyond_m, 0))


def build_scene(conditions: Conditions) -> Scene:
    """The building, which depends on `room`, `world` and `moved` alone."""
    room = ROOMS[conditions.room]
    rng = np.random.default_rng([conditions.world, list(ROOMS).index(conditions.room)])
    corners = (SQUARE[::-1] + 0.5) * np.subtract(room.high, room.low) + room.low  # clockwise, to face inward
    walls = upright_faces(rng, corners, 0, room.height_m, patches_per_m2=12 / room.height_m)
    floor, ceiling = textures.floor(rng, room.tile_m > 0), textures.ceiling(rng)
    pieces = _partitions(rng, room)
    first = len(pieces)
    loop = room.loop()[::5]
    for _ in range(room.furniture):
        pieces.append(_put_down(rng, _furniture(rng), room, loop, pieces))
    if conditions.moved:
        for index in range(first, len(pieces), 3):
            pieces[index] = _put_down(rng, pieces[index], room, loop, pieces)
    return Scene(room, walls, pieces, floor, ceiling)


def upright_faces(
    rng: np.random.Generator, corners: np.ndarray, bottom_m: float, top_m: float, patches_per_m2: float
) -> list[Face]:
    """The textured sides of a prism. Anticlockwise corners make them face outward."""
    return [
        Face(a, b, bottom_m, top_m, textures.wall(rng, np.hypot(*(b - a)), top_m - bottom_m, patches_per_m2))
        for a, b in zip(corners, np.roll(corners, -1, axis=0), strict=True)
    ]


def _partitions(rng: np.random.Generator, room: Room) -> list[Piece]:
    """Screens that repeat one panel, and differ only by a few notices."""
    height_m = rng.uniform(1.1, 1.4)
    panel = textures.wall(rng, 0.8, height_m, patches_per_m2=8)
    panel[:3] = panel[:, :6] = panel[:, -3:] = panel.mean() - 0.7
    pieces = []
    for ends in room.partitions:
        start, end = np.array(ends) @ [1, 1j]
        size_m = np.array([abs(end - start), 0.05])
        faces = upright_faces(rng, SQUARE * size_m, 0, height_m, patches_per_m2=0)
        for face in faces:
            face.texture[:] = np.resize(panel, face.texture.shape)
            textures.add_patches(rng, face.texture, height_m, len(face.texture) // 100)
        pieces.append(Piece(size_m, faces, (start + end) / 2, (end - start) / size_m[0]))
    return pieces


def _furniture(rng: np.random.Generator) -> Piece:
    """A table, a cupboard, or a bin or box."""
    kind = rng.random()
    if kind < 0.25:
        size_m = rng.uniform((0.5, 0.4), (1.1, 0.6))
        faces = upright_faces(rng, SQUARE * size_m, 0.64, 0.74, patches_per_m2=0)
        for foot in SQUARE * (size_m - 0.06):
            faces += upright_faces(rng, SQUARE * 0.05 + foot, 0, 0.64, patches_per_m2=0)
        return Piece(size_m, faces)
    low, high = ((0.5, 0.3, 0.8), (1.0, 0.5, 1.9)) if kind < 0.5 else ((0.2, 0.2, 0.3), (0.45, 0.45, 0.7))
    box_m = rng.uniform(low, high)
    return Piece(box_m[:2], upright_faces(rng, SQUARE * box_m[:2], 0, box_m[2], patches_per_m2=10))


def _put_down(
    rng: np.random.Generator, piece: Piece, room: Room, loop: np.ndarray, others: list[Piece]
) -> Piece:
    """Find a place inside the walls, off the loop, and clear of the other pieces."""
    steps = np.linspace(-0.5, 0.5, 9)
    footprint = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2) * piece.size_m
    for _ in range(MAX_TRIES):
        centre = complex(*rng.uniform(room.low, room.high))
        piece = replace(piece, centre=centre, facing=1j ** (rng.integers(4) + rng.normal(0, 0.15)))
        points = piece.to_room(footprint)
        inside = (points > room.low).all() and (points < room.high).all()
        if inside and piece.distance_m(loop) > LANE_M and all(o.distance_m(points) > 0.05 for o in others):
            return piece
    return replace(piece, centre=complex(*room.high) + 10, faces=[])  # a full room does without it
