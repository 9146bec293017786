"""What flows from the binner to the encoder, and from the matcher to the user."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

ENTRY = np.dtype([("step", "u1"), ("y", "u1"), ("x", "u1"), ("channel", "u1"), ("value", "<f4")])
"""One non-zero element of a [steps, height, width, channels] tensor."""

IMAGE_SIZE = 32
NOTHING = np.empty(0, np.float32)


class Sample(NamedTuple):
    t: float  # its middle, in seconds on the recording's clock
    entries: np.ndarray  # ENTRY; channel 0 is ON and 1 is OFF
    image: np.ndarray  # at most IMAGE_SIZE a side, summed over steps and channels
    events: int  # how many went into it
    has_signal: bool  # False for silence and for noise without a scene
    restarted: bool = False  # the camera's clock began anew
    counts: np.ndarray | None = None  # [height, width] of the whole sensor, finer than `image`, for geometry


class Encoding(NamedTuple):
    """What an encoder makes of a sample. The preset's coder knows which parts to read."""

    latents: np.ndarray = NOTHING  # the VAE's means, place latents first
    features: np.ndarray = NOTHING  # a vector, an image, or spike counts [height, width, channels]


Status = Literal["known", "unknown", "no_signal"]


@dataclass(frozen=True, slots=True)
class Fix:
    """Where the robot was at time `t`. Act on it only if `status` is "known".

    Otherwise the position is the last one held or a guess, and NaN where there is neither.
    """

    t: float
    x: float
    y: float
    yaw: float
    status: Status
    confidence: float
    room: str = ""
    place: int = -1  # the best-matching mapped sample
    var_x: float = np.nan
    cov_xy: float = np.nan
    var_y: float = np.nan
    var_yaw: float = np.nan
    offset: float = np.nan  # metres to the left of the taught line; these three are of known fixes only
    heading_error: float = np.nan  # radians to the left of its direction
    near: str = ""  # the named place that the robot is at

    @property
    def covariance(self) -> np.ndarray:
        """Of x and y, in square metres."""
        return np.array([[self.var_x, self.cov_xy], [self.cov_xy, self.var_y]])
