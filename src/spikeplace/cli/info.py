"""`info`: the health check of a recording, a pose file or a map."""

import json
import math
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from spikeplace.cli import options as o
from spikeplace.core import outputs
from spikeplace.core.errors import SpikeplaceError

if TYPE_CHECKING:
    from spikeplace.core.geometry import Geometry
    from spikeplace.core.poses import Poses
    from spikeplace.core.site import SiteData

Figures = dict[str, Any]
PICTURE_SUFFIXES = (".png", ".jpg", ".svg", ".pdf")
POSE_FORMATS = ("text", "npy", "ros")


@o.reads()
def info(
    file: Annotated[Path, Argument(metavar="FILE", help="A recording, a pose file or a map.")],
    poses: Annotated[
        Path | None, Option(metavar="FILE", help="The recording's poses, to find their clock offset.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    picture: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the events and the route, or a map's trips.")
    ] = None,
    **reading: Any,
) -> None:
    """Describe a recording, poses or a map. Check rates, gaps, hot pixels and clocks before mapping."""
    from spikeplace.cli import health
    from spikeplace.io.events.recordings import read
    from spikeplace.io.formats import format_of
    from spikeplace.io.lens import read_optics
    from spikeplace.io.mapfile import is_map, load_map
    from spikeplace.io.streams import NotEventsError
    from spikeplace.mapping import clock
    from spikeplace.mapping.inputs import poses_as_written
    from spikeplace.mapping.turning import upright

    if picture:
        if picture.suffix.lower() not in PICTURE_SUFFIXES:
            raise SpikeplaceError(f"{picture}: is no picture's name; end it in {', '.join(PICTURE_SUFFIXES)}")
        o.check_output(picture, outputs.PICTURE, [file, poses])
    scan = route = refusal = None
    clock_offset = reading.get("clock_offset")
    if is_map(file):
        if poses:
            raise SpikeplaceError(f"{file}: is a map; --poses goes with a recording")
        site = load_map(file)
        if picture:
            from spikeplace.reports.overview import write_overview

            write_overview(picture, site)
        figures, picture = _of_map(site), None
    else:
        try:
            recording = read(file, **{name: reading[name] for name in reading.keys() & o.EVENTS})
        except NotEventsError:
            if poses or format_of(file) not in POSE_FORMATS:
                raise
            given = poses_as_written(file, **reading)
            figures, route = _of_poses(given), given.xy
        else:
            optics = reading.get("lens") and read_optics(reading["lens"], recording.sensor)
            scan = health.Scan(recording)
            figures = scan.figures() | ({"lens_fov_deg": optics.lens.fov_deg} if optics else {})
            if poses:
                given = poses_as_written(poses, **reading)
                figures |= {"poses": len(given.t), "path_length_m": given.path_length_m}
                figures |= _of_faults(given) | {"clock_offset_s": None}
                try:
                    offset_s = clock.clock_offset(recording, given) if clock_offset is None else clock_offset
                except SpikeplaceError as error:
                    refusal = error  # the other figures help to find the cause, so they are still shown
                else:
                    given = given.shifted(offset_s)
                    with suppress(SpikeplaceError):  # `up_source` stays "guess"
                        given = upright(given, recording)
                    covered = float(given.covers(scan.t).mean()) if len(scan.t) else 0.0
                    figures |= {"clock_offset_s": offset_s, "share_with_poses": covered}
                figures |= _of_floor(given)
                route = given.xy
    if picture:
        health.draw(picture, scan, route)
    print(json.dumps(figures, indent=2) if as_json else _as_text(figures))
    if refusal:
        raise refusal


def _of_geometry(geometry: Geometry) -> Figures:
    mount = geometry.mount
    return {
        "landmarks": len(geometry.keyframes.rays),
        "landmark_bytes": geometry.keyframes.nbytes,
        "lens_fov_deg": geometry.lens.fov_deg,
        "camera_forward_m": mount.forward_m,
        "camera_left_m": mount.left_m,
        "camera_yaw_deg": math.degrees(mount.yaw),
        "camera_pitch_deg": math.degrees(mount.pitch),
        "camera_roll_deg": math.degrees(mount.roll),
    }


def _of_map(site: SiteData) -> Figures:
    return {
        "preset": site.preset.name,
        "encoder_parameters": site.encoder_parameters,
        "places": len(site.places.t),
        "trips": [_of_trip(site, number) for number in range(len(site.trips))],
        "names": [place._asdict() for place in site.names],
        "rooms": list(dict.fromkeys(trip.room for trip in site.trips if trip.room)),
        "cells": len(site.cells),
        "positions": "metres" if site.metric else "seconds along the trip",
        "gives": "a measured pose" if site.geometry else f"places only: {site.places_only}",
        **(_of_geometry(site.geometry) if site.geometry else {}),
        "width": site.sensor.width,
        "height": site.sensor.height,
        "hot_pixels": int(site.hot.sum()),
    }


def _of_trip(site: SiteData, index: int) -> Figures:
    from spikeplace.runtime.places.route import steps

    trip, own = site.trips[index], site.places.trip == index
    return {
        "number": index + 1,
        "name": trip.name,
        "room": trip.room,
        "places": int(own.sum()),
        "duration_s": trip.span_s and trip.span_s[1] - trip.span_s[0],
        "path_length_m": float(steps(site.places)[own].sum()) if site.metric else None,
    }


def _of_poses(poses: Poses) -> Figures:
    middles = (poses.t[1:] + poses.t[:-1]) / 2
    timing = {
        "start_s": float(poses.t[0]),
        "duration_s": poses.duration_s,
        "rate_hz": 1 / poses.period_s,
        "gaps": int((~poses.covers(middles)).sum()),
        "longest_step_s": float((poses.t[1:] - poses.t[:-1]).max()),
    }
    return {
        "poses": len(poses.t),
        **(dict.fromkeys(timing) if poses.rate_assumed else timing),
        "path_length_m": poses.path_length_m,
        "extent_m": (poses.xy.max(axis=0) - poses.xy.min(axis=0)).tolist(),
        "has_yaw": poses.yaw is not None,
        **_of_floor(poses),
        **_of_faults(poses),
    }


def _of_floor(poses: Poses) -> Figures:
    return {"up": poses.up, "up_source": poses.up_source, "on_floor": poses.on_floor}


def _of_faults(poses: Poses) -> Figures:
    from spikeplace.io.poses.faults import frame_changes, jumps

    found = jumps(poses)
    return {
        "lost_poses": poses.lost,
        "jumps_at_s": [float(poses.t[jump.row]) for jump in found],
        "jumps_m": [jump.distance_m for jump in found],
        "changes_frame": bool(frame_changes(poses)),
    }


def _as_text(figures: Figures) -> str:
    width = max(map(len, figures))
    lines = (
        f"{name:{width}}  " + _shown(value).replace("\n", "\n" + " " * (width + 2))
        for name, value in figures.items()
    )
    return "\n".join(lines)


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_shown(part)}" for name, part in value.items() if part not in ("", None))
    if isinstance(value, list):
        return ("\n" if value and isinstance(value[0], dict) else ", ").join(map(_shown, value)) or "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3f}"
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else str(value)
