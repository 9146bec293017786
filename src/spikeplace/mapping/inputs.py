"""Opening what users give: recordings, and their poses on the same clock."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence, Set, ValuesView
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, TypedDict, Unpack

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Recording
from spikeplace.core.files import PathLike
from spikeplace.core.lens import Lens
from spikeplace.core.poses import Poses
from spikeplace.core.presets import COUNTS, SPECK, method_of
from spikeplace.core.settings import Binning, Preset
from spikeplace.core.site import SiteData
from spikeplace.io.events.recordings import read
from spikeplace.io.lens import read_optics
from spikeplace.io.poses import read_poses
from spikeplace.io.poses.faults import frame_changes, without_lost
from spikeplace.mapping.clock import clock_offset
from spikeplace.mapping.survey import Survey
from spikeplace.mapping.turning import upright
from spikeplace.runtime.binning.binner import MIN_SCENE_SIZE

RecordingLike = PathLike | Recording
PosesLike = PathLike | Poses | np.ndarray | Mapping[str, Any]

ADVICE_OF_AN_OPTION = re.compile(r"[:;] [^:;]* --[a-z][^:;]*$")  # the last clause of a message


class Options(TypedDict, total=False):
    """How to read the inputs, where the files do not say. Named as on the command line."""

    sensor: str | tuple[int, int] | None
    camera: str | int | None
    time_unit: str | None
    frame_ms: float | None
    lens: PathLike | Lens | None
    pose_rate: float | None
    pose_unit: str | None
    pose_time_unit: str | None
    up: str | None
    body: str | int | None
    clock_offset: float | None


@dataclass(frozen=True)
class Trip:
    """One trip. Its poses are on the recording's clock; without them x is seconds along the trip."""

    recording: Recording
    poses: Poses | None
    room: str = ""
    drifts: bool = False  # the poses are odometry, in a frame of their own
    survey: Survey | None = None  # of the recording, which opening the poses may already have read


def open_recording(
    source: RecordingLike, reader: SiteData | Binning, **options: Unpack[Options]
) -> Recording:
    """Open it for a map, whose sensor and frame period are the fallback, or for a preset's binning."""
    if unknown := options.keys() - Options.__annotations__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    site, binning = (reader, reader.preset.binning) if isinstance(reader, SiteData) else (None, reader)
    recording = read(
        source,
        sensor=options.get("sensor"),
        camera=options.get("camera"),
        time_unit=options.get("time_unit"),
        frame_ms=options.get("frame_ms"),
        pictures=binning.pictures,
        default_sensor=site.sensor if site else None,
        default_frame_us=site.frame_us if site else None,
    )
    lens = options.get("lens")
    return recording if lens is None else replace(recording, lens=read_optics(lens, recording.sensor))


def poses_as_written(source: PosesLike, odometry: bool = False, **options: Unpack[Options]) -> Poses:
    """The poses on their own clock."""
    return read_poses(
        source,
        rate_hz=options.get("pose_rate"),
        unit=options.get("pose_unit"),
        time_unit=options.get("pose_time_unit"),
        up=options.get("up"),
        body=options.get("body"),
        odometry=odometry,
    )


def open_poses(
    source: PosesLike,
    recording: Recording,
    odometry: bool = False,
    survey: Survey | None = None,
    **options: Unpack[Options],
) -> Poses:
    """The poses, moved to the recording's clock and seen from above. Only odometry may change its frame."""
    poses = without_lost(poses_as_written(source, odometry, **options))
    if poses.rate_assumed:
        raise SpikeplaceError(
            f"{poses.source}: has no time column: give its rows a second, such as --pose-rate 10"
        )
    offset_s, survey = options.get("clock_offset"), survey or Survey(recording)
    if offset_s is None:
        offset_s = clock_offset(recording, poses, survey)
    elif not math.isfinite(offset_s):
        raise SpikeplaceError(f"--clock-offset {offset_s} is not a number of seconds")
    if not odometry:
        _check_one_frame(poses, offset_s, survey)
    shifted = poses.shifted(offset_s)
    return shifted if odometry and poses.up_source == "planar" else upright(shifted, recording)


def open_odometry_beside_poses(source: PosesLike, recording: Recording) -> Poses:
    """Where true poses are given too, the options for reading are theirs, so no refusal may advise one."""
    try:
        return open_poses(source, recording, odometry=True)
    except SpikeplaceError as error:
        if not (advised := ADVICE_OF_AN_OPTION.search(str(error))):
            raise
        raise SpikeplaceError(
            f"{str(error)[: advised.start()]}; the options apply only to --poses here, so save the odometry"
            " as CSV with the header `t [s],x [m],y [m],yaw [rad]`, on the recording's clock"
        ) from error


def _check_one_frame(poses: Poses, offset_s: float, survey: Survey) -> None:
    """A change of frame does no harm before the recording begins, or after it ends."""
    for row, distance_m in frame_changes(poses):
        first_s, last_s = survey.rate()[0][[0, -1]]
        if first_s < poses.t[row - 1] + offset_s and poses.t[row] + offset_s < last_s:
            since = f" ({poses.t[row] - poses.t[0]:.2f} s after its start)" if poses.t[0] >= 1 else ""
            raise SpikeplaceError(
                f"{poses.source}: jumps by {distance_m:.2f} m at {poses.t[row]:.2f} s{since} into another"
                " frame, as at a loop closure or a reset; export the optimized poses,"
                " or keep only the rows on one side of that time"
            )


def open_trips(
    recordings: RecordingLike | Sequence[RecordingLike],
    poses: PosesLike | Sequence[PosesLike] | None,
    room: str | Sequence[str] | None,
    reader: SiteData | Binning,
    odometry: PosesLike | Sequence[PosesLike] | None = None,
    **options: Unpack[Options],
) -> list[Trip]:
    """A trip for each recording. One file of poses or of odometry, or one room, may serve them all."""
    from spikeplace.mapping.odometry import mended  # it needs SciPy, which localizing should not wait for

    poses, odometry = one_or_many(poses), one_or_many(odometry)
    if poses and odometry:
        raise SpikeplaceError("--odometry takes the place of --poses; give one of the two")
    opened = [open_recording(source, reader, **options) for source in one_or_many(recordings)]
    if not opened:
        raise SpikeplaceError("no recording was given; name at least one")
    sources = _one_each(odometry or poses, len(opened), "--odometry" if odometry else "--poses")
    trips = []
    for recording, source, name in zip(
        opened, sources, _one_each(one_or_many(room), len(opened), "--room"), strict=True
    ):
        drifts, survey = bool(odometry) and source is not None, Survey(recording)
        own = None if source is None else open_poses(source, recording, drifts, survey, **options)
        trips.append(Trip(recording, mended(own) if own and drifts else own, name or "", drifts, survey))
    return trips


def fitted_to(preset: Preset, recording: Recording) -> Preset:
    """The preset as this camera can feed it."""
    if method_of(preset) == COUNTS:
        return replace(
            preset, binning=replace(preset.binning, size=min(preset.binning.size, *recording.sensor))
        )
    if min(recording.sensor) < MIN_SCENE_SIZE:
        raise SpikeplaceError(
            f"{recording.path}: {recording.sensor} is too small for {preset.name}; train with --preset counts"
        )
    speck = method_of(preset) == SPECK  # its neurons take unit events, and have no steps
    binning = replace(preset.binning, pooled=speck, steps=1 if speck else preset.binning.steps)
    return replace(preset, binning=binning) if preset.network else preset


def one_or_many(value: Any) -> list[Any]:
    """An array, a table or a list of rows is one value, though it can be iterated."""
    if value is None:
        return []
    many = isinstance(value, Sequence | Iterator | Set | ValuesView) and not isinstance(value, str | bytes)
    values = list(value) if many else [value]
    first = values[0] if many and values else None
    are_rows = isinstance(first, list | tuple | np.ndarray) and len(first) > 0 and isinstance(first[0], Real)
    return [values] if are_rows else values


def _one_each(values: list[Any], recordings: int, flag: str) -> list[Any]:
    values = values or [None]
    if len(values) not in (1, recordings):
        raise SpikeplaceError(
            f"{flag} is given {len(values)} times for {recordings} recordings; give one for each, in order"
        )
    return values * (recordings // len(values))
