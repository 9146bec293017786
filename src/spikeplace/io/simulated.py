"""The folder of a simulated trip, which the simulator writes and the readers recognise."""

from dataclasses import dataclass
from pathlib import Path

from spikeplace.core import outputs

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
    def finished(self) -> bool:
        return self.conditions.is_file() and outputs.SIMULATED_SETTINGS.holds(self.conditions)

    def recorded(self) -> dict[Path, outputs.FileKind]:
        """All the files that are there but the conditions, each with the kind that its name calls for."""
        kinds = {
            self.events: outputs.SIMULATED_EVENTS,
            self.poses: outputs.SIMULATED_POSES,
            self.odometry: outputs.SIMULATED_POSES,
            self.lens: outputs.LENS,
        }
        frames = self.frames.glob("[!.]*") if self.frames.is_dir() else [self.frames]
        kinds |= dict.fromkeys(frames, outputs.SIMULATED_FRAME)
        return {path: kind for path, kind in kinds.items() if path.exists()}
