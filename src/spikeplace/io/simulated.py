"""The folder of a simulated trip, which the simulator writes and the readers recognise."""

from dataclasses import dataclass
from pathlib import Path

TRIP_EVENTS = "events.npy"
TRIP_FRAMES = "frames"
TRIP_SETTINGS = "conditions.json"


@dataclass(frozen=True)
class TripFiles:
    """The files of a simulated trip."""

    folder: Path

    @property
    def events(self) -> Path:
        return self.folder / TRIP_EVENTS

    @property
    def poses(self) -> Path:
        return self.folder / "poses.csv"

    @property
    def odometry(self) -> Path:
        return self.folder / "odometry.csv"

    @property
    def lens(self) -> Path:
        return self.folder / "lens.yaml"

    @property
    def frames(self) -> Path:
        """A folder that exists only where frames were asked for."""
        return self.folder / TRIP_FRAMES

    @property
    def conditions(self) -> Path:
        """Written last, so it marks a finished trip."""
        return self.folder / TRIP_SETTINGS

    @property
    def recorded(self) -> tuple[Path, ...]:
        """All but the conditions."""
        return self.events, self.poses, self.odometry, self.lens, self.frames
