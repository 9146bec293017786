"""A map's geometry as the settings and tensors of its file."""

import math
from dataclasses import asdict, astuple
from typing import Any

import numpy as np

from spikeplace.core.events import Sensor
from spikeplace.core.geometry import PATCH, Fit, Geometry, Keyframes
from spikeplace.core.lens import Lens, Mount
from spikeplace.io.mapcheck import require, shaped

MIN_STEP = 2e-4  # radians; a smaller one would make a panorama too large to hold


def pack(geometry: Geometry) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    settings = {
        "lens": asdict(geometry.lens),
        "mount": asdict(geometry.mount),
        "step": geometry.step,
        "spacing_m": geometry.spacing_m,
        "fit": geometry.fit._asdict(),
    }
    return settings, geometry.keyframes._asdict()


def unpack(settings: dict[str, Any], tensors: dict[str, np.ndarray], places: int) -> Geometry:
    """Raises ValueError unless the parts fit together, as the compiled kernels trust them."""
    given = settings["lens"]
    lens = Lens(
        **given | {"sensor": Sensor.parse(tuple(given["sensor"])), "distortion": tuple(given["distortion"])}
    )
    mount, fit, keyframes = Mount(**settings["mount"]), Fit(**settings["fit"]), Keyframes(**tensors)
    step, spacing_m = float(settings["step"]), float(settings["spacing_m"])
    numbers = (lens.fx, lens.fy, lens.cx, lens.cy, *lens.distortion, *astuple(mount), *fit, step, spacing_m)
    require(all(map(math.isfinite, numbers)) and min(lens.fx, lens.fy, spacing_m) > 0, "lens")
    require(
        MIN_STEP < step < 1
        and 0 < fit.chance < fit.support
        and min(fit.speed_m_s, fit.misfit, fit.noise) > 0,
        "fit of the landmarks",
    )
    count, landmarks = len(keyframes.place), len(keyframes.rays)
    shapes = [(count,), (count, 3), (count + 1,), (landmarks, 5), (landmarks, PATCH**2)]
    types = [np.int32, np.float64, np.int32, np.float32, np.int8]
    for name, value, shape, dtype in zip(keyframes._fields, keyframes, shapes, types, strict=True):
        shaped(f"keyframes' {name}", value, shape, dtype)
    require(count > 0 and keyframes.place.min() >= 0 and keyframes.place.max() < places, "keyframes' place")
    starts = keyframes.starts
    require(
        starts[0] == 0 and starts[-1] == landmarks and bool((np.diff(starts) > 0).all()), "keyframes' starts"
    )
    return Geometry(lens, mount, step, spacing_m, keyframes, fit)
