"""Driving one trip and writing what the robot recorded."""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.lib import format as npy
from PIL import Image

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import EVENT
from spikeplace.core.files import PathLike, replacing
from spikeplace.core.poses import Poses
from spikeplace.sim.camera import DIM, NORMAL, Camera
from spikeplace.sim.conditions import Conditions
from spikeplace.sim.render import Renderer
from spikeplace.sim.route import STEP_US, drive, in_room
from spikeplace.sim.scene import build_scene

FRAME_US = 100_000


@dataclass(frozen=True)
class TripFiles:
    """The files of a simulated trip."""

    folder: Path

    @property
    def events(self) -> Path:
        return self.folder / "events.npy"

    @property
    def poses(self) -> Path:
        return self.folder / "poses.csv"

    @property
    def frames(self) -> Path:
        """A folder that exists only where frames were asked for."""
        return self.folder / "frames"

    @property
    def conditions(self) -> Path:
        """Written last, so it marks a finished trip."""
        return self.folder / "conditions.json"


def simulate(
    output_dir: PathLike,
    conditions: Conditions = Conditions(),  # noqa: B008 (frozen)
    route: Poses | None = None,
    progress: Callable[[float], None] | None = None,
) -> TripFiles:
    """Drive `route`, or generated laps, and write the trip. `progress` is told the share done."""
    trip = TripFiles(Path(output_dir))
    _check_output(trip)
    rng = np.random.default_rng([conditions.seed, conditions.world, 1])
    poses, attitude = drive(rng, conditions, route)
    scene = build_scene(conditions)
    xy = in_room(poses.xy, scene.room)
    renderer = Renderer(scene.cleared(xy), conditions.lens)
    views = np.column_stack([xy, attitude])
    camera = Camera(rng, renderer.render(*views[0]), DIM if conditions.dim else NORMAL)

    def record(frames: Path) -> Iterator[np.ndarray]:
        for step in range(1, len(views)):
            picture = renderer.render(*views[step])
            yield camera.events(picture)
            now_us = step * STEP_US
            if conditions.frames and now_us % FRAME_US == FRAME_US // 2:
                Image.fromarray(camera.frame(picture)).save(frames / f"{now_us:012d}.png", compress_level=1)
            if progress and (now_us % FRAME_US == 0 or step == len(views) - 1):
                progress(step / (len(views) - 1))

    # An earlier trip in this folder stays whole until the new one is complete.
    with (
        replacing(trip.conditions) as conditions_file,
        replacing(trip.poses) as poses_file,
        replacing(trip.events) as events_file,
        TemporaryDirectory(prefix=".frames.", dir=trip.folder) as scratch,
    ):
        frames = Path(scratch, "frames")
        frames.mkdir()
        _write_events(events_file, record(frames))
        table = np.column_stack([poses.t, poses.xy, poses.yaw_at(poses.t)])
        np.savetxt(poses_file, table, fmt="%.2f,%.5f,%.5f,%.5f", header="t,x,y,yaw", comments="")
        conditions_file.write_text(json.dumps(asdict(conditions), indent=2) + "\n")
        trip.conditions.unlink(missing_ok=True)
        if trip.frames.exists():
            shutil.rmtree(trip.frames)
        if conditions.frames:
            frames.rename(trip.frames)
    return trip


def _check_output(trip: TripFiles) -> None:
    """A simulated trip may be replaced, but never a user's own recording of the same name."""
    if trip.folder.exists() and not trip.folder.is_dir():
        raise SpikeplaceError(f"{trip.folder}: is not a folder; give a folder to write the trip into")
    for path in (trip.events, trip.poses, trip.frames):
        if path.exists() and not trip.conditions.exists():
            raise SpikeplaceError(
                f"{path}: is not from a finished simulated trip; remove it or give another folder"
            )


def _write_events(path: Path, packets: Iterable[np.ndarray]) -> None:
    """Stream to a .npy file. NumPy pads its header so that the length can be filled in afterwards."""
    header = npy.header_data_from_array_1_0(np.empty(0, EVENT))
    count = 0
    with path.open("wb") as file:
        npy.write_array_header_1_0(file, header)
        for events in packets:
            file.write(events.data)
            count += len(events)
        file.seek(0)
        npy.write_array_header_1_0(file, header | {"shape": (count,)})
