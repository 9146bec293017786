"""The cells that label places for the guides."""

from dataclasses import dataclass

import numpy as np

from spikeplace.core.errors import SpikeplaceError

Bounds = tuple[float, float, float, float]  # x0, y0, x1, y1

AACHEN_BOUNDS: Bounds = (-2.251710205, -4.100972168, 1.880444336, 2.007922607)
"""The box around all five trips of the paper, over which its authors lay their 4x4 grid."""

MAX_CELLS = 4096
LINE_ASPECT = 0.05


@dataclass(frozen=True)
class Cells:
    """A grid of columns x rows, numbered row by row, over `bounds` in a frame turned by `angle`."""

    bounds: Bounds
    shape: tuple[int, int] = (4, 4)
    angle: float = 0.0

    def __post_init__(self) -> None:
        if min(self.shape) < 1 or not 2 <= len(self) <= MAX_CELLS:
            raise SpikeplaceError(f"a grid needs 2 to {MAX_CELLS} cells, not {self.shape[0]}x{self.shape[1]}")
        x0, y0, x1, y1 = self.bounds
        if not (np.isfinite(self.bounds).all() and x0 < x1 and y0 <= y1):
            raise SpikeplaceError(f"the bounds {self.bounds} are not x0,y0,x1,y1 with x0 < x1 and y0 <= y1")

    @classmethod
    def over(cls, xy: np.ndarray, shape: tuple[int, int] = (4, 4)) -> Cells:
        """A grid over the positions, or as many equal stretches where they lie along a line."""
        _, _, (along, _) = np.linalg.svd(xy - xy.mean(axis=0), full_matrices=False)
        angle = float((np.arctan2(along[1], along[0]) + np.pi / 2) % np.pi - np.pi / 2)
        length, width = np.ptp(_turn(xy, angle), axis=0)
        if width < LINE_ASPECT * length:
            shape = (shape[0] * shape[1], 1)
        else:
            angle = 0.0
        turned = _turn(xy, angle)
        return cls((*turned.min(axis=0).tolist(), *turned.max(axis=0).tolist()), shape, angle)

    def __len__(self) -> int:
        return self.shape[0] * self.shape[1]

    def unit(self, xy: np.ndarray) -> np.ndarray:
        """Positions [n, 2] as fractions of the bounds."""
        low, high = np.reshape(self.bounds, (2, 2))
        return (_turn(xy, self.angle) - low) / np.maximum(high - low, 1e-9)

    def hold(self, xy: np.ndarray) -> bool:
        """Whether most of the positions lie within the bounds, or just outside."""
        return bool(np.median(np.abs(self.unit(xy) - 0.5).max(axis=1)) <= 0.6)

    def of(self, xy: np.ndarray) -> np.ndarray:
        """The cell of each position; the nearest cell for those outside the bounds."""
        column, row = np.clip(self.unit(xy) * self.shape, 0, np.subtract(self.shape, 1)).astype(np.int64).T
        return row * self.shape[0] + column


def _turn(xy: np.ndarray, angle: float) -> np.ndarray:
    return xy @ np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
