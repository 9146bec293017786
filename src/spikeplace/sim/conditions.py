"""What can differ from one simulated trip to the next."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal, get_args

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Sensor

LensName = Literal["fisheye", "pinhole", "narrow"]
RoomName = Literal["arena", "office", "passage", "hall", "eight"]

DAVIS346 = Sensor(346, 260)
SENSOR_SIDES = (32, 2048)
MIN_PROGRESS = 0.1  # the share of a trip's time that must be left for getting along the route
RANGES = {
    "speed": (0.1, 5),
    "laps": (0.01, 100),
    "fov": (20, 200),
    "tilt_deg": (-45, 45),
    "pan_deg": (-180, 180),
    "roll_deg": (-180, 180),
    "forward_m": (-1, 1),
    "left_m": (-1, 1),
    "people": (0, 20),
    "weave_m": (0, 10),
    "turns": (0, 0.9),
    "backing": (0, 0.45),
    "stops": (0, 0.9),
    "stop_s": (1, 600),
    "wheel_error": (-0.2, 0.2),
    "drift_deg_s": (-5, 5),
}


@dataclass(frozen=True)
class Conditions:
    """The building, the light, the camera and the driving."""

    world: int = 0  # seeds the building: furniture and textures
    seed: int = 0  # seeds the trip: lap wander, vibration, people and noise
    dim: bool = False
    moved: bool = False  # a third of the furniture stands elsewhere
    speed: float = 1.0  # relative to the route's own
    lens: LensName | None = None  # by default a fisheye, or a pinhole where `fov` is small
    reverse: bool = False
    laps: float = 3  # of a generated route
    frames: bool = False  # also write grey pictures
    room: RoomName = "arena"

    fov: float | None = None  # horizontal, in degrees; by default the lens's own
    sensor: tuple[int, int] = DAVIS346  # width and height
    tilt_deg: float = 0.0  # of the camera on the robot, upward
    pan_deg: float = 0.0  # leftward
    roll_deg: float = 0.0  # lifting its left side
    forward_m: float = 0.0  # from the point that the poses follow
    left_m: float = 0.0

    flicker: bool = False  # lamps flicker at 100 Hz
    people: int = 0

    weave_m: float = 0.0  # the farthest that the robot leaves the route, to either side
    turns: float = 0.0  # the share of the time spent in full turns on the spot
    backing: float = 0.0  # the share spent backing up
    stops: float = 0.0  # the share spent in added stops
    stop_s: float = 5.0  # about how long each lasts

    wheel_error: float = 0.015  # the share by which odometry overstates distances
    drift_deg_s: float = 0.15  # of the odometry's heading, leftward, while the robot moves

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.generic):  # as a sweep over an array gives; JSON cannot hold those
                object.__setattr__(self, name, value.item())
        for name in ("world", "seed", "people"):
            if not isinstance(count := getattr(self, name), int) or count < 0:
                raise SpikeplaceError(f"{name} is {count!r}: give a whole number, 0 or more")
        for name, (low, high) in RANGES.items():
            if (value := getattr(self, name)) is None and name == "fov":
                continue
            if not (isinstance(value, Real) and low <= float(value) <= high):
                raise SpikeplaceError(f"{name} is {value!r}: give a number from {low} to {high}")
        for name, word, words in (("lens", self.lens or "fisheye", LensName), ("room", self.room, RoomName)):
            if word not in get_args(words):
                raise SpikeplaceError(f"{name} is {word!r}: choose one of {', '.join(get_args(words))}")
        sensor, (low, high) = Sensor.parse(self.sensor), SENSOR_SIDES
        if not low <= min(sensor) <= max(sensor) <= high:
            raise SpikeplaceError(f"sensor is {sensor}: give sides from {low} to {high}")
        object.__setattr__(self, "sensor", sensor)
        if round(self.progress, 6) < MIN_PROGRESS:
            raise SpikeplaceError(
                f"turns, stops and twice backing add up to {1 - self.progress:g}: "
                f"keep their sum within {1 - MIN_PROGRESS:g}"
            )

    @property
    def progress(self) -> float:
        """The share of the time that takes the robot further. What it backs up, it must drive again."""
        return 1 - self.turns - self.stops - 2 * self.backing
