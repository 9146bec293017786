"""Driving one trip and writing what the robot recorded."""

import json
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.lib import format as npy
from PIL import Image

from spikeplace.core import outputs
from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import EVENT
from spikeplace.core.files import (
    PathLike,
    as_path,
    check_output,
    remove_own,
    replacing,
    writing,
)
from spikeplace.core.poses import Poses
from spikeplace.core.settings import SAMPLE_US
from spikeplace.io.lens import write_lens
from spikeplace.io.poses import read_poses
from spikeplace.io.simulated import TripFiles
from spikeplace.sim.conditions import Conditions
from spikeplace.sim.journey import journey
from spikeplace.sim.rig import Rig
from spikeplace.sim.route import STEP_US
from spikeplace.sim.wheels import Pose

FRAME_NAME = r"\d{12}\.png"  # its time in microseconds
FRAME_US = SAMPLE_US  # a grey frame in the middle of each sample


def simulate(
    output_dir: PathLike,
    conditions: Conditions = Conditions(),  # noqa: B008 (frozen)
    route: PathLike | Poses | None = None,
    progress: Callable[[float], None] | None = None,
) -> TripFiles:
    """Drive `route`, or generated laps, and write the trip. `progress` is told the share done."""
    trip = TripFiles(as_path(output_dir, "a folder to write"))
    if not isinstance(conditions, Conditions):
        raise SpikeplaceError(
            f"a value of type {type(conditions).__name__} is no conditions; give Conditions(...)"
        )
    route = None if route is None else read_poses(route)
    rng = np.random.default_rng([conditions.seed, conditions.world, 1])
    building, poses, attitude = journey(rng, conditions, route)
    truth = np.column_stack([poses.t, poses.xy, poses.yaw_at(poses.t)])
    rig = Rig(rng, conditions, building, Pose(*truth[0].tolist()), attitude[0])
    odometry = np.zeros_like(truth)

    def record(frames: Path) -> Iterator[np.ndarray]:
        for step in range(1, len(truth)):
            events, odometry[step], _ = rig.step(Pose(*truth[step].tolist()), attitude[step])
            yield events
            now_us = step * STEP_US
            if conditions.frames and now_us % FRAME_US == FRAME_US // 2:
                Image.fromarray(rig.frame()).save(frames / f"{now_us:012d}.png", compress_level=1)
            if progress and (now_us % FRAME_US == 0 or step == len(truth) - 1):
                progress(step / (len(truth) - 1))

    with replacing_trip(trip, asdict(conditions)) as new:
        if conditions.frames:
            new.frames.mkdir()
        write_events(new.events, record(new.frames))
        for path, table in ((new.poses, truth), (new.odometry, odometry)):
            np.savetxt(path, table, fmt="%.2f,%.5f,%.5f,%.5f", header="t,x,y,yaw", comments="")
        write_lens(new.lens, rig.lens)
    return trip


@contextmanager
def replacing_trip(trip: TripFiles, settings: dict[str, object]) -> Iterator[TripFiles]:
    """Yield the files to write. An earlier trip in the folder stays whole until these are complete."""
    _check_output(trip)
    with writing(trip.folder), TemporaryDirectory(prefix=".partial.", dir=trip.folder) as scratch:
        new = TripFiles(Path(scratch))
        yield new
        new.conditions.write_text(json.dumps(settings, indent=2) + "\n")
        _check_output(trip)
        with replacing(trip.conditions, outputs.SIMULATED_SETTINGS) as conditions_file:
            shutil.move(new.conditions, conditions_file)
            if trip.conditions.exists():
                trip.conditions.write_bytes(b"")  # until the last file is in place, the trip is unfinished
            for path, kind in trip.recorded().items():
                if not (new.folder / path.relative_to(trip.folder)).exists():
                    remove_own(path, kind)
            for written, kind in new.recorded().items():
                with replacing(trip.folder / written.relative_to(new.folder), kind) as temporary:
                    shutil.move(written, temporary)
    with suppress(OSError):
        trip.frames.rmdir()  # if it is left empty


def _check_output(trip: TripFiles) -> None:
    """A simulated trip may be replaced, but never a user's own recording of the same name."""
    check_output(trip.conditions, outputs.SIMULATED_SETTINGS)
    for path, kind in trip.recorded().items():
        own = trip.finished and (path.parent != trip.frames or re.fullmatch(FRAME_NAME, path.name))
        if not own and (path.is_dir() or path.stat().st_size):
            raise SpikeplaceError(
                f"{path}: is not from a finished simulated trip; remove it or give another folder"
            )
        check_output(path, kind)


def write_events(path: Path, packets: Iterable[np.ndarray]) -> None:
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
