import json
from dataclasses import replace

import numpy as np
import pytest

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Sensor
from spikeplace.core.lens import Lens, Mount
from spikeplace.io.lens import read_lens, read_mount, write_lens

LENS = Lens(Sensor(346, 260), 250.0, 251.0, 170.5, 130.25, "pinhole", (-0.3, 0.1, 1e-05, 0.002))
ROS = """image_width: 346
image_height: 260
camera_name: 00000123
camera_matrix:
  rows: 3
  cols: 3
  data: [250.,   0., 170.5,
           0., 251., 130.25, 0., 0., 1.]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 4
  data: [-0.3, 0.1, 1e-05, 0.002]
"""
ECHOED = """header:
  frame_id: camera
height: 260
width: 346
distortion_model: "plumb_bob"
D: [-0.3, 0.1, 1e-05, 0.002]
K: [250.0, 0.0, 170.5, 0.0, 251.0, 130.25, 0.0, 0.0, 1.0]
---
"""
KALIBR = """cam0:
  camera_model: pinhole
  distortion_coeffs: [-0.3, 0.1, 1.0e-05, 0.002]
  distortion_model: radtan
  intrinsics: [250, 251, 170.5, 130.25]
  resolution: [346, 260]
  rostopic: /dvs/image_raw
"""
DV_XML = """<?xml version="1.0"?>
<opencv_storage>
<DAVIS346_00000123>
  <camera_matrix type_id="opencv-matrix"><rows>3</rows><cols>3</cols><dt>d</dt>
    <data>
      2.5e+02 0. 1.705e+02 0. 2.51e+02
      1.3025e+02 0. 0. 1.</data></camera_matrix>
  <distortion_coefficients type_id="opencv-matrix"><rows>4</rows><cols>1</cols><dt>d</dt>
    <data>-0.3 0.1 1.0e-05 0.002</data></distortion_coefficients>
  <image_width>346</image_width>
  <image_height>260</image_height></DAVIS346_00000123>
<use_fisheye_model>0</use_fisheye_model>
<type>camera</type>
</opencv_storage>
"""
DV_CAMERA = {  # DV writes every number as text
    "resolution": ["346", "260"],
    "principalPoint": ["170.5", "130.25"],
    "focalLength": ["250", "251"],
    "distortionCoefficients": ["-0.3", "0.1", "1e-05", "0.002"],
    "distortionModel": "radialTangential",
}
DV_JSON = json.dumps({"version": "2.0", "cameras": {"C0": DV_CAMERA}}, indent="\t")
OPENCV = "%YAML:1.0\n---\n" + ROS.replace("camera_matrix:", "camera_matrix: !!opencv-matrix")


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "mine.cal").write_bytes(text.encode())
        return tmp_path / "mine.cal"

    return save


@pytest.mark.parametrize("text", [ROS, ECHOED, KALIBR, DV_XML, DV_JSON, OPENCV], ids=range(6))
def test_every_tools_file_gives_the_same_lens_also_as_windows_saves_it(saved, text):
    assert read_lens(saved(text)) == read_lens(saved("\ufeff" + text.replace("\n", "\r\n"))) == LENS
    assert read_mount(saved(text)) is None


@pytest.mark.parametrize(
    "text",
    [
        ROS.replace("plumb_bob", "equidistant"),
        KALIBR.replace("radtan", "equidistant"),
        DV_XML.replace("model>0", "model>1"),
        DV_JSON.replace("radialTangential", "equidistant"),
        OPENCV.replace("distortion_model: plumb_bob", "fisheye_model: 1"),
    ],
    ids=range(5),
)
def test_every_tools_fisheye_is_one(saved, text):
    assert read_lens(saved(text)) == replace(LENS, model="fisheye")


@pytest.mark.parametrize(("model", "count"), [("pinhole", 5), ("pinhole", 8), ("fisheye", 4)])
def test_a_written_lens_reads_back(tmp_path, model, count):
    lens = replace(LENS, fx=np.float64(1000 / 3), model=model, distortion=tuple(np.arange(count) / 70))
    write_lens(tmp_path / "lens.yaml", lens)
    assert read_lens(tmp_path / "lens.yaml") == lens


def test_the_sensors_size_picks_among_cameras(saved):
    other = KALIBR.replace("cam0", "cam1").replace("346", "752").replace("pinhole", "omni")
    assert read_lens(saved(other + KALIBR), LENS.sensor) == LENS
    with pytest.raises(SpikeplaceError, match=r"2 cameras \(752x260, 346x260\)"):
        read_lens(saved(other + KALIBR))
    with pytest.raises(SpikeplaceError, match="is for 346x260, but the sensor is 640x480"):
        read_lens(saved(KALIBR), Sensor(640, 480))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (KALIBR.replace("pinhole", "ds"), "camera model 'ds'"),
        (KALIBR.replace("radtan", "fov"), "distortion model 'fov'"),
        (KALIBR.replace("250,", ".nan,"), "cannot be read"),
        (KALIBR.replace("250,", "nan,"), "not finite"),
        (KALIBR.replace("250,", "0,"), "calibrate the camera"),
        (ROS.replace("250.,   0.", "250., 9."), "skew"),
        (ROS.replace("0.002]", "0.002, 0, 0, 0, 0, 0.1]"), "9 coefficients"),
        (ROS.replace("image_width", "wide"), "has no 'image_width'"),
        (DV_XML[:200], "cannot be read"),
        (DV_JSON[:50], "cannot be read"),
        ("a: [", "cannot be read"),
        ("t,x,y\n0,1,2\n", "holds no calibration"),
        ("", "holds no calibration"),
        ("a: !!python/object/apply:sys.exit [1]", "holds no calibration"),
        ("#" * 2_000_000, "too large"),
    ],
    ids=range(15),
)
def test_a_bad_file_gets_one_line_with_its_name_and_the_cause(saved, text, cause):
    with pytest.raises(SpikeplaceError, match=rf"mine\.cal: .*{cause}") as error:
        read_lens(saved(text))
    assert "\n" not in str(error.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(SpikeplaceError, match=r"gone\.yaml: cannot be opened"):
        read_lens(tmp_path / "gone.yaml")


def test_a_mount_is_read_in_degrees_and_a_misspelt_one_is_refused(saved):
    mount = "mount: {forward_m: 0.1, pitch_deg: 90}\n"
    assert read_lens(saved(ROS + mount)) == LENS
    for text in (ROS + mount, KALIBR + "  " + mount):
        assert read_mount(saved(text)) == Mount(forward_m=0.1, pitch=np.pi / 2)
    with pytest.raises(SpikeplaceError, match="pitch_deg"):
        read_mount(saved(ROS + "mount: {pitch: 8}"))
