"""Lens calibration files."""

from pathlib import Path

import yaml

from spikeplace.core.lens import Lens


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
    path.write_text(yaml.safe_dump(fields, sort_keys=False, default_flow_style=None, width=200))
