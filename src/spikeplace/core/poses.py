"""Where the robot was, and when."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

MAX_GAP_S = 0.5
MAX_GAP_PERIODS = 2.5

UpSource = Literal["stated", "events", "planar", "convention", "guess"]
"""How it is known which way is up. A "planar" file has only x and y, which are taken as they are."""


def wrapped(angles: np.ndarray) -> np.ndarray:
    """In (-pi, pi]."""
    return np.angle(np.exp(1j * angles))


@dataclass(frozen=True)
class Poses:
    """A planar trajectory. Times rise strictly, and every value is finite."""

    t: np.ndarray  # [n] seconds
    xy: np.ndarray  # [n, 2] metres
    yaw: np.ndarray | None = None  # [n] radians, anticlockwise from +x
    clocked: bool = True  # False where times were made from a rate
    source: str = "poses"  # for messages
    on_floor: bool = True  # False where the height or the tilt varies clearly, as a drone's does
    up: str = "z"  # the file's axis that points up, such as "-y"
    up_source: UpSource = "stated"
    lost: int = 0  # rows that were left out, since the tracker was lost
    rate_assumed: bool = False  # the file has no times and no rate was given, so `t` only orders the rows
    may_count_frames: bool = False  # its times are 0, 1, 2 in no named unit, and were taken for seconds
    offset_s: float = 0.0  # that has been added to the file's times

    @property
    def duration_s(self) -> float:
        return float(self.t[-1] - self.t[0])

    @property
    def path_length_m(self) -> float:
        return float(np.linalg.norm(np.diff(self.xy, axis=0), axis=1).sum())

    @property
    def period_s(self) -> float:
        return float(np.median(np.diff(self.t))) if len(self.t) > 1 else 0.0

    def shifted(self, offset_s: float) -> Poses:
        return replace(self, t=self.t + offset_s, clocked=True, offset_s=self.offset_s + offset_s)

    def covers(self, t: np.ndarray) -> np.ndarray:
        """Whether each time lies on a pose or in a gap short enough to interpolate across."""
        slack_s = 1e-6
        after = np.searchsorted(self.t, t - slack_s).clip(max=len(self.t) - 1)
        gap_s = self.t[after] - self.t[(after - 1).clip(min=0)]
        short = gap_s <= max(MAX_GAP_S, MAX_GAP_PERIODS * self.period_s)
        return (np.abs(self.t[after] - t) <= slack_s) | (short & (t > self.t[0]) & (t < self.t[-1]))

    def xy_at(self, t: np.ndarray) -> np.ndarray:
        """Interpolated positions [n, 2], NaN where the poses do not cover the time."""
        xy = np.stack([np.interp(t, self.t, axis) for axis in self.xy.T], axis=1)
        return np.where(self.covers(t)[:, None], xy, np.nan)

    def at(self, t: np.ndarray) -> np.ndarray:
        """x, y and yaw [n, 3], straight across any gap and held beyond the ends."""
        return np.column_stack([*(np.interp(t, self.t, axis) for axis in self.xy.T), self.yaw_at(t)])

    def yaw_at(self, t: np.ndarray) -> np.ndarray:
        """Interpolated headings in (-pi, pi]. Without measured ones, the direction of travel."""
        if self.yaw is not None:
            return wrapped(np.interp(t, self.t, np.unwrap(self.yaw)))
        half_s = max(0.25, self.period_s)
        dx, dy = (np.interp(t + half_s, self.t, a) - np.interp(t - half_s, self.t, a) for a in self.xy.T)
        return np.arctan2(dy, dx)
