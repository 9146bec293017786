"""Opening maps of format 1, by rewriting their parts as format 2 has them."""

from typing import Any

import numpy as np

from spikeplace.core.presets import COUNTS, method_of
from spikeplace.core.settings import Preset
from spikeplace.core.site import Calibration

# Format 1 saved two thresholds, these shares of the way from the floor to a neighbour's similarity.
GAIN_SHARE, KEEP_SHARE = 0.52, 0.36
POSE_SHARE = 0.3
SHARPNESS = 11.0  # at which it measured that floor
GRAIN = 0.04  # it saved none. A fit to events usually gives about twice this.


def upgrade(settings: dict[str, Any], tensors: dict[str, np.ndarray]) -> None:
    """Change a file's settings and tensors in place."""
    settings |= {"geometry": None, "places_only": "it is of format 1; map its trips again to get landmarks"}
    tensors["places/stretch"] = tensors.pop("places/run")
    settings["coders"] = {
        "counts": COUNTS.coder,
        "index": method_of(Preset.from_dict(settings["preset"])).coder,
    }
    # Format 1 gave every codebook the same five arrays, and left empty those that its coder does not use.
    for index, coder in settings["coders"].items():
        for name in ("mix", "centre", "basis", "basis_scales", "latent_weight"):
            key = f"{index}/{name}"
            if coder != "edges" and key in tensors and not tensors[key].size:
                del tensors[key]
    for index, saved in settings["calibration"].items():
        model = _calibration(saved, tensors[f"{index}/codes"], tensors[f"{index}/scales"])
        if np.ptp(tensors["places/xy"][:, 1]):  # as in a fit, the floor is higher where a fix claims a pose
            model = model._replace(floor=model.floor + POSE_SHARE * (model.ceiling - model.floor))
        grain = -1.0 if settings["frame_us"] else model.grain
        settings["calibration"][index] = model._replace(grain=grain).to_dict()


def _calibration(saved: dict[str, Any], codes: np.ndarray, scales: np.ndarray) -> Calibration:
    """The map has no events to fit to, but its thresholds and its codes hold most of what a fit finds."""
    gain, keep, usual = saved["gain"], saved["keep"], np.array(saved["falloff"])
    floor = keep - KEEP_SHARE * (gain - keep) / (GAIN_SHARE - KEEP_SHARE)
    probes = np.unique(np.linspace(0, len(codes) - len(usual) - 1, 200, dtype=int))
    rows = probes[:, None] + np.arange(len(usual) + 1)  # each probe, and the places after it
    vectors = codes[rows] * scales[rows, None]
    later = np.einsum("pc,plc->pl", vectors[:, 0], vectors[:, 1:])
    falloff = np.maximum(usual, np.quantile(later, 0.9, axis=0))  # stored codes lack the sideways search
    return Calibration(
        sharpness=SHARPNESS,
        floor=floor,
        ceiling=gain,
        jolts=float(np.count_nonzero(later[:, 0] < floor) + 0.5) / len(later),
        grain=GRAIN,
        reach=saved["reach"],
        turn=saved["turn"],
        falloff=tuple(np.maximum.accumulate(falloff[::-1])[::-1].tolist()),
    )
