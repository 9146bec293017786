"""The trips that the experiments run on: simulated ones, or the published download."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from spikeplace import sim
from spikeplace.core import outputs
from spikeplace.core.cells import AACHEN_BOUNDS, Cells
from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Recording
from spikeplace.core.files import check_output, remove_own, write_file
from spikeplace.core.poses import Poses
from spikeplace.core.settings import SAMPLE_US
from spikeplace.io.events.recordings import read
from spikeplace.io.poses import read_poses
from spikeplace.mapping.inputs import Trip, open_poses
from spikeplace.mapping.trips import fingerprint, in_motion
from spikeplace.runtime.binning.windows import windows
from spikeplace.sim.conditions import RoomName
from spikeplace.sim.rooms import LOOP_STEP_M, ROOMS

log = logging.getLogger(__name__)

SIMULATED_ROOMS: tuple[RoomName, ...] = ("office", "passage", "hall")
PUBLISHED_ROOMS = ("office", "passageway", "hall", "printer-room")
ROOM_PATH_M = 3.0  # about 100 samples
QUICK_SPEED, QUICK_LAPS, QUICK_ROUTE_S = 3.0, 0.2, 10.0


def digest(*parts: object) -> str:
    """A key for settings, which are known by their `repr`, and for arrays."""
    texts = [part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode() for part in parts]
    return hashlib.sha256(b"\0".join(texts)).hexdigest()[:16]


@dataclass
class Simulated:
    folder: Path
    conditions: sim.Conditions
    route: Poses | None = None

    @cached_property
    def key(self) -> str:
        return digest(self.conditions, self.route and self.route.xy)

    def has(self, pictures: bool) -> bool:
        return self.conditions.frames or not pictures

    def prepare(self) -> None:
        files, key_file = sim.TripFiles(self.folder), self.folder / "key"
        if not (files.events.exists() and key_file.exists() and key_file.read_bytes() == self.key.encode()):
            log.info("simulating %s", self.folder.name)
            check_output(key_file, outputs.TRIP_KEY)
            remove_own(key_file, outputs.TRIP_KEY)
            sim.simulate(self.folder, self.conditions, self.route)
            write_file(key_file, outputs.TRIP_KEY, self.key.encode())

    def open(self, pictures: bool) -> Trip:
        return Trip(read(self.folder, pictures=pictures), read_poses(sim.TripFiles(self.folder).poses))


@dataclass
class Published:
    samples: Path
    frames: Path | None
    poses: Path | None

    @cached_property
    def key(self) -> str:
        folders = [folder for folder in (self.samples, self.frames) if folder and folder.is_dir()]
        names = [sorted(file.name for file in folder.iterdir()) for folder in folders]
        return digest(names, fingerprint(read(self.samples)), self.poses and self.poses.read_bytes())

    def has(self, pictures: bool) -> bool:
        return bool(self.frames and self.frames.is_dir()) or not pictures

    def prepare(self) -> None:
        """There is nothing to make."""

    def open(self, pictures: bool) -> Trip:
        recording = read(self.frames if pictures and self.frames else self.samples, pictures=pictures)
        return Trip(recording, open_poses(read_route(self.poses), recording) if self.poses else None)


Source = Simulated | Published


def read_route(path: Path) -> Poses:
    """A route as the authors give it: X,Y in millimetres, 100 rows a second, inside their arena."""
    route = read_poses(path, rate_hz=100, unit="mm")
    if route.clocked or np.abs(Cells(AACHEN_BOUNDS).unit(route.xy) - 0.5).max() > 0.6:
        raise SpikeplaceError(
            f"{path}: is not a route of the Aachen arena; give its X,Y in mm at 100 Hz, without times"
        )
    return route


def simulated(folder: Path, routes: Path | None, world: int, quick: bool) -> dict[str, Source]:
    arena = sim.Conditions(world=world, frames=True)
    paths = [read_route(routes / f"trip{number}.csv") if routes else None for number in range(3)]
    if quick:
        arena = replace(arena, speed=QUICK_SPEED, laps=QUICK_LAPS)
        paths = [route and _beginning(route) for route in paths]
    trips = {f"trip{n}": (replace(arena, seed=n, dim=n == 2), paths[n]) for n in range(3)}
    trips |= {f"narrow{n}": (replace(arena, seed=n, lens="narrow", frames=False), paths[n]) for n in range(2)}
    for number, room in enumerate(SIMULATED_ROOMS, 1):
        laps = ROOM_PATH_M / (1 + quick) / (len(ROOMS[room].loop()) * LOOP_STEP_M)
        trips[room] = replace(arena, world=world + number, room=room, laps=laps), None
    return {name: Simulated(folder / name, *trip) for name, trip in trips.items()}


def published(data: Path) -> dict[str, Source]:
    """Whatever the folder has of `NAME/wide`, `NAME/narrow` and `NAME/frames`, with `NAME/poses.csv`."""
    for path in (data / trip / part for trip in ("trip0", "trip1") for part in ("wide", "poses.csv")):
        if not path.exists():
            raise SpikeplaceError(f"{path}: is missing; lay out the download as docs/reproduce.md shows")
    trips = {}
    for number in range(3):
        folder = data / f"trip{number}"
        if not (folder / "poses.csv").exists():
            if folder.exists():
                log.warning("%s is missing, so that trip is left out", folder / "poses.csv")
            continue
        trips[f"trip{number}"] = Published(folder / "wide", folder / "frames", folder / "poses.csv")
        if number < 2:
            trips[f"narrow{number}"] = Published(folder / "narrow", None, folder / "poses.csv")
    trips |= {room: Published(data / room / "wide", data / room / "frames", None) for room in PUBLISHED_ROOMS}
    return {name: source for name, source in trips.items() if source.samples.is_dir()}


def truth(trip: Trip) -> Poses:
    if trip.poses is None:
        raise SpikeplaceError(f"{trip.recording.path}: has no poses; give its poses.csv")
    return trip.poses


def halves(trips: Sequence[Trip]) -> tuple[Trip, Trip]:
    """Deal the trips' samples in motion in turn to two new trips, each on a clock without gaps."""
    times = [
        np.array([window.start_us + SAMPLE_US / 2 for window in windows(trip.recording, SAMPLE_US)]) / 1e6
        for trip in trips
    ]
    moving = [np.flatnonzero(in_motion(truth(trip), t)) for trip, t in zip(trips, times, strict=True)]

    def half(first: int) -> Trip:
        dealt = [(trip, t, kept[first::2]) for trip, t, kept in zip(trips, times, moving, strict=True)]

        def packets() -> Iterator[np.ndarray]:
            start_us = 0
            for trip, _, kept in dealt:
                wanted = set(kept.tolist())
                for number, window in enumerate(windows(trip.recording, SAMPLE_US)):
                    if number in wanted:
                        events = np.array(window.data)
                        events["t"] += start_us - window.start_us
                        start_us += SAMPLE_US
                        yield events

        xy = np.concatenate([truth(trip).xy_at(t[kept]) for trip, t, kept in dealt])
        yaw = np.concatenate([truth(trip).yaw_at(t[kept]) for trip, t, kept in dealt])
        recording = Recording(Path("mixed", f"half{first}"), trips[0].recording.sensor, packets)
        return Trip(recording, Poses((np.arange(len(xy)) + 0.5) * SAMPLE_US / 1e6, xy, yaw))

    return half(0), half(1)


def _beginning(route: Poses) -> Poses:
    start_s = route.t[np.argmax(np.hypot(*(route.xy - route.xy[0]).T) > 0.05)]
    kept = (route.t >= start_s) & (route.t < start_s + QUICK_ROUTE_S)
    return replace(route, t=route.t[kept], xy=route.xy[kept])
