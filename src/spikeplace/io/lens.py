"""Lens calibrations: ROS's camera_info, Kalibr's camchain, and DV's XML and JSON."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree

import yaml

from spikeplace.core import outputs
from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Sensor
from spikeplace.core.files import PathLike, as_path, write_file
from spikeplace.core.lens import Lens, Mount, Optics

MAX_BYTES = 1_000_000
MAX_SKEW_PX = 1.0
MOUNT_KEYS = ("forward_m", "left_m", "yaw_deg", "pitch_deg", "roll_deg")
FORMATS = "give a ROS camera_info YAML, Kalibr's camchain YAML, or DV's calibration"
MODELS: dict[str, Literal["pinhole", "fisheye"]] = {  # by each tool's name for the distortion
    "none": "pinhole",
    "plumb_bob": "pinhole",
    "rational_polynomial": "pinhole",
    "radtan": "pinhole",
    "radialtangential": "pinhole",
    "equidistant": "fisheye",
    "fisheye": "fisheye",
}
MAX_COEFFICIENTS = {"pinhole": 8, "fisheye": 4}

Fields = dict[str, Any]  # of text, lists and more fields


def read_optics(source: PathLike | Lens | Optics, sensor: Sensor | None = None) -> Optics:
    """The lens of this sensor, and its mount if a file states one."""
    if not isinstance(source, Lens | Optics):
        path = as_path(source, "a lens calibration")
        return Optics(read_lens(path, sensor), read_mount(path))
    optics = Optics(source) if isinstance(source, Lens) else source
    if sensor not in (None, optics.lens.sensor):
        raise SpikeplaceError(
            f"the lens is for {optics.lens.sensor}, but the sensor is {sensor}; give its own"
        )
    return optics


def read_lens(path: PathLike, sensor: Sensor | None = None) -> Lens:
    """The lens in a calibration file. `sensor` is the size that it must have, and picks among several."""
    with _opened(path) as fields:
        cameras = _cameras(fields)
        if not cameras:
            raise SpikeplaceError(f"holds no calibration; {FORMATS}")
        fitting = [camera for camera in cameras if sensor in (None, _size(camera))]
        sizes = ", ".join(str(_size(camera)) for camera in fitting or cameras)
        if not fitting:
            raise SpikeplaceError(f"is for {sizes}, but the sensor is {sensor}; give this camera's own file")
        if len(fitting) > 1:
            raise SpikeplaceError(f"holds {len(fitting)} cameras ({sizes}); give a copy with only yours")
        return _lens(fields | fitting[0])


def read_mount(path: PathLike) -> Mount | None:
    """The file's `mount` block, in which each key is 0 unless given. None where there is no block."""
    with _opened(path) as fields:
        block = next((part["mount"] for part in (fields, *_cameras(fields)) if "mount" in part), None)
        if block is None:
            return None
        if not isinstance(block, dict) or not set(block) <= set(MOUNT_KEYS):
            raise SpikeplaceError(f"its mount is not understood; indent {', '.join(MOUNT_KEYS)} under it")
        forward_m, left_m, *degrees = _numbers([block.get(key, 0) for key in MOUNT_KEYS])
        return Mount(forward_m, left_m, *map(math.radians, degrees))


@contextmanager
def _opened(path: PathLike) -> Iterator[Fields]:
    """Yield the file's fields. Whatever is wrong with them becomes one line that names the file."""
    try:
        if Path(path).stat().st_size > MAX_BYTES:
            raise SpikeplaceError(f"is too large for a calibration; {FORMATS}")
        fields = _parse(Path(path).read_text(encoding="utf-8-sig", errors="replace").lstrip("\n"))
        yield fields if isinstance(fields, dict) else {}
    except SpikeplaceError as error:
        raise SpikeplaceError(f"{path}: {error}") from None
    except OSError as error:
        raise SpikeplaceError(f"{path}: cannot be opened ({error.strerror}); {FORMATS}") from error
    except KeyError as error:
        raise SpikeplaceError(f"{path}: has no {error}; {FORMATS}") from error
    except (ValueError, TypeError, AttributeError, RecursionError, SyntaxError, yaml.YAMLError) as error:
        cause = " ".join(str(error).split())[:120]
        raise SpikeplaceError(f"{path}: cannot be read ({cause}); {FORMATS}") from error


def _parse(text: str) -> Any:
    if text.startswith("<"):
        return _from_xml(ElementTree.fromstring(text))
    if text.startswith("{"):
        return json.loads(text)
    # The base loader makes only text, lists and dictionaries, whatever tags the file has.
    # OpenCV begins its files with a line that is not YAML.
    return next(yaml.load_all(text.removeprefix("%YAML:1.0"), yaml.BaseLoader), None)


def _from_xml(element: ElementTree.Element) -> Any:
    return {child.tag: _from_xml(child) for child in element} or element.text or ""


def _cameras(fields: Fields) -> list[Fields]:
    """ROS has one at the top. Kalibr and DV's XML name each, and DV's JSON does so under `cameras`."""
    parts = [fields, *(fields.get("cameras") or fields).values()]
    marks = {"camera_matrix", "K", "k", "intrinsics", "focalLength"}
    return [part for part in parts if isinstance(part, dict) and marks & part.keys()]


def _size(camera: Fields) -> Sensor:
    sides = camera.get("resolution") or [_first(camera, f"image_{side}", side) for side in Sensor._fields]
    width, height = _numbers(sides)
    return Sensor.parse((int(width), int(height)))


def _lens(camera: Fields) -> Lens:
    if (projection := camera.get("camera_model", "pinhole").lower()) != "pinhole":
        raise SpikeplaceError(
            f"the camera model {projection!r} is not supported; calibrate as pinhole-radtan or pinhole-equi"
        )
    if "intrinsics" in camera:
        fx, fy, cx, cy = _numbers(camera["intrinsics"])
    elif "focalLength" in camera:
        fx, fy, cx, cy = _numbers(camera["focalLength"] + camera["principalPoint"])
    else:
        fx, skew, cx, _, fy, cy, _, _, _ = _numbers(_first(camera, "camera_matrix", "K", "k"))
        if abs(skew) > MAX_SKEW_PX:
            raise SpikeplaceError(f"a skew of {skew:g} is not supported; calibrate with the skew fixed at 0")
    sensor = _size(camera)
    if min(fx, fy) <= 1 or not (0 < cx < sensor.width and 0 < cy < sensor.height):
        raise SpikeplaceError(
            f"focal lengths {fx:g}, {fy:g} and centre {cx:g}, {cy:g} do not suit {sensor} pixels; "
            "calibrate the camera"
        )

    flag = camera.get("use_fisheye_model") or camera.get("fisheye_model", 0)  # DV's name, and OpenCV's
    usual = "fisheye" if int(flag) else "plumb_bob"
    name = (camera.get("distortion_model") or camera.get("distortionModel") or usual).lower()
    if name not in MODELS:
        raise SpikeplaceError(
            f"the distortion model {name!r} is not supported; calibrate as radial-tangential or equidistant"
        )
    keys = ("distortion_coefficients", "distortion_coeffs", "distortionCoefficients", "D", "d")
    distortion = [] if name == "none" else _numbers(_first(camera, *keys))
    most = MAX_COEFFICIENTS[MODELS[name]]
    if any(distortion[most:]):
        raise SpikeplaceError(f"{name} has {len(distortion)} coefficients; calibrate with at most {most}")
    return Lens(sensor, fx, fy, cx, cy, MODELS[name], tuple(distortion[:most]))


def _first(fields: Fields, *keys: str) -> Any:
    """The field that tools know under these names."""
    return fields[next((key for key in keys if key in fields), keys[0])]


def _numbers(field: Any) -> list[float]:
    """From a list, or from a matrix, whose `data` is a list or text."""
    values = field["data"] if isinstance(field, dict) else field
    numbers = [float(value) for value in (values.split() if isinstance(values, str) else values)]
    if not all(map(math.isfinite, numbers)):
        raise ValueError("a number is not finite")
    return numbers


def write_lens(path: Path, lens: Lens) -> None:
    """As a ROS camera_info file."""
    fx, fy, cx, cy = lens.fx, lens.fy, lens.cx, lens.cy
    model, count = "equidistant", 4
    if lens.model == "pinhole":
        model, count = ("plumb_bob", 5) if len(lens.distortion) <= 5 else ("rational_polynomial", 8)

    def matrix(rows: int, *values: float) -> dict[str, object]:
        return {"rows": rows, "cols": len(values) // rows, "data": [float(value) for value in values]}

    fields = {
        "image_width": lens.sensor.width,
        "image_height": lens.sensor.height,
        "camera_name": "camera",
        "camera_matrix": matrix(3, fx, 0, cx, 0, fy, cy, 0, 0, 1),
        "distortion_model": model,
        "distortion_coefficients": matrix(1, *(*lens.distortion, *[0] * count)[:count]),
        "rectification_matrix": matrix(3, 1, 0, 0, 0, 1, 0, 0, 0, 1),
        "projection_matrix": matrix(3, fx, 0, cx, 0, 0, fy, cy, 0, 0, 0, 1, 0),
    }
    text = yaml.safe_dump(fields, sort_keys=False, default_flow_style=None, width=200)
    write_file(path, outputs.LENS, f"{outputs.LENS_MARK}\n{text}".encode())
