"""Opening maps of format 1, by rewriting their parts as format 2 has them."""

from typing import Any

import numpy as np

from spikeplace.core.presets import COUNTS, method_of
from spikeplace.core.settings import Preset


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
