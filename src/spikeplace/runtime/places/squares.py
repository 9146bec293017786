"""Finding what lies near a position, in a time that does not grow with the map."""

import numpy as np


class Squares:
    """Numbered positions, filed by the square of the floor that each lies in."""

    def __init__(self, side_m: float) -> None:
        self.side_m = side_m
        self._numbers: dict[tuple[int, int, int], list[int]] = {}

    @classmethod
    def of(cls, positions: np.ndarray, side_m: float, rooms: np.ndarray | int = 0) -> Squares:
        """From complex positions [n], which are numbered in their order."""
        squares, rooms = cls(side_m), np.broadcast_to(rooms, len(positions))
        for number, (position, room) in enumerate(zip(positions.tolist(), rooms.tolist(), strict=True)):
            squares.add(number, position, room)
        return squares

    def add(self, number: int, position: complex, room: int = 0) -> None:
        self._numbers.setdefault((room, *self._square(position)), []).append(number)

    def near(self, position: complex, room: int = 0) -> list[int]:
        """The numbers of all that are within `side_m`, and of some more."""
        (x, y), near = self._square(position), list[int]()
        for column in (x - 1, x, x + 1):
            for row in (y - 1, y, y + 1):
                near += self._numbers.get((room, column, row), ())
        return near

    def _square(self, position: complex) -> tuple[int, int]:
        return int(position.real // self.side_m), int(position.imag // self.side_m)
