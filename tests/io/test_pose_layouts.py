"""One known drive, written as other tools write it."""

import json
from datetime import UTC, datetime

import numpy as np
import pytest

from spikeplace import SpikeplaceError, read_poses
from spikeplace.core.poses import wrapped
from tests.drive import MATRICES, XY, XYZ, YAW, Q, T, assert_drive

STAMP = [100 + T // 1, np.rint(T % 1 * 1e9)]
NS = np.rint((100 + T) * 1e9)
ROS = [f"position/{axis}" for axis in "xyz"] + [f"orientation/{axis}" for axis in "xyzw"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *(
            (name, {"poses": 1096, "duration_s": 54.75, "path_length_m": 15.379, "on_floor": True})
            for name in (
                "orbslam-camera-frame.tum",
                "rostopic-gazebo.csv",
                "vins-simtime.csv",
                "px4-local-position.csv",
                "rtabmap-id-bare.txt",
            )
        ),
        ("real-fr2-orb.txt", {"path_length_m": 11.753, "up": "-y", "on_floor": False}),
        ("real-kitti.txt", {"poses": 500, "path_length_m": 358.392, "duration_s": None}),
        ("real-tf.bag", {"poses": 517, "duration_s": 51.607}),
        ("real-vio.csv", {"poses": 1025, "duration_s": 68.284, "path_length_m": 18.896}),
        ("real-px4-local-position.csv", {"duration_s": 4.130}),
        ("real-rosbag-pandas.csv", {"duration_s": 8.267, "path_length_m": 1.421}),
    ],
)
def test_field_files(data, run, name, expected):
    path = data / "field-files" / name
    code, said = run("info", path, "--json")
    assert not code
    assert {key: json.loads(said)[key] for key in expected} == pytest.approx(expected, abs=6e-4)
    if expected.get("poses") == 1096:
        poses = read_poses(path)
        turned = np.unwrap(poses.yaw)
        assert np.ptp(turned) == pytest.approx(7.337, abs=1e-3)
        assert turned[-1] > turned[0]
        step = np.diff(poses.xy @ [1, 1j])
        assert np.median(abs(np.angle(step * np.exp(-1j * poses.yaw[1:])))) < 0.1


def test_a_real_x_y_theta_asks_for_its_rate(data):
    path = data / "field-files" / "real-xytheta.csv"
    with pytest.raises(SpikeplaceError, match="--pose-rate"):
        read_poses(path)
    assert read_poses(path, rate_hz=30).path_length_m == pytest.approx(2.645, abs=1e-3)


@pytest.mark.parametrize(
    ("columns", "header", "options"),
    [
        ([XY, wrapped(YAW)], "", {"rate_hz": 20}),
        ([T, XY, YAW], "", {}),
        ([XYZ, Q], "", {"rate_hz": 20}),
        ([T, XYZ, np.roll(Q, 1, axis=1)], "", {}),
        ([NS, XYZ, np.roll(Q, 1, axis=1), XYZ], "", {}),
        ([MATRICES], "", {"rate_hz": 20}),
        ([T, MATRICES], "", {}),
        ([NS, XY, YAW], "t,x,y,yaw", {}),
        ([NS / 1e3, XY, YAW], "t,x,y,yaw", {}),
        ([NS / 1e6, XY, YAW], "t,x,y,yaw", {}),
        ([NS + 1.4e12, XY, YAW], "t,x,y,yaw", {}),
        ([T, XY[:, ::-1], np.pi / 2 - YAW], "t,north,east,yaw", {}),
        ([T, 1000 * XY, YAW], "t,x,y,yaw", {"unit": "mm"}),
        ([T, XY, 90 - np.degrees(wrapped(YAW))], "t,x,y,heading", {}),
        ([NS / 1e3, NS / 1e3, XY[:, ::-1], np.pi / 2 - YAW], "timestamp,timestamp_sample,x,y,heading", {}),
        (
            [T + 9, 100 + T, XYZ, Q],
            "__time,/odom/header/stamp," + ",".join(f"/odom/pose/{n}" for n in ROS),
            {},
        ),
        (
            [0 * T, *STAMP, XYZ, Q],
            "Time,header.stamp.secs,header.stamp.nsecs,"
            + ",".join(f"pose.{n}" for n in ROS).replace("/", "."),
            {},
        ),
    ],
)
def test_layouts(saved, columns, header, options):
    assert_drive(read_poses(saved(*columns, header=header), **options))


def test_without_a_heading_there_is_no_yaw(saved):
    assert_drive(read_poses(saved(T, XYZ, np.tile([0, 0, 0, 1], (600, 1)))), yaw=False)
    assert_drive(read_poses(saved(T, XY), rate_hz=20), yaw=False)


def test_ros2_echo_with_the_rows_of_two_frames(tmp_path):
    path, rows = tmp_path / "tf.csv", np.column_stack([*STAMP, XYZ, Q])
    path.write_text(
        "".join(
            f"{s:.0f},{ns:.0f},odom,base_link,{','.join(map(str, pose))}\n"
            f"{s:.0f},{ns:.0f},map,lamp,1,1,1,0,0,0,1\n"
            for s, ns, *pose in rows.tolist()
        )
    )
    assert_drive(read_poses(path, body="base_link"))
    with pytest.raises(SpikeplaceError, match=r"2 frames.*--body"):
        read_poses(path)


def test_arrays_and_tables():
    table = {"time": T, "x [mm]": 1000 * XY[:, 0], "y [mm]": 1000 * XY[:, 1], "yaw": YAW}
    rows = np.column_stack([T, XYZ, Q])
    dated = table | {"time": np.datetime64("2024-01-01") + (T * 1000).round().astype("m8[ms]")}
    for given in (table, dated, np.rec.fromarrays(table.values(), names=list(table)), rows, rows.tolist()):
        assert_drive(read_poses(given))


@pytest.mark.parametrize(
    "given",
    [3, None, b"lap.tum", T, {"a": T}, {"x": T, "y": T[1:]}, [["a", "b"]], np.ones((9, 5)), np.ones((0, 3))],
)
def test_what_is_no_table_of_poses(given):
    with pytest.raises(SpikeplaceError, match="poses: "):
        read_poses(given)


DATES = 1_700_000_000 + T
BAG2CSV = "rosbagTimestamp,secs,nsecs,position,x,y,z,orientation,x,y,z,w,linear,x,y,z"
MAPLAB = "# timestamp [ns], p_G_Ix [m], p_G_Iy [m], p_G_Iz [m], q_G_Ix, q_G_Iy, q_G_Iz, q_G_Iw"


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("time,sec,nanosec,x,y,yaw", (100 + T, *STAMP, XY, YAW)),
        ("time,nsec,x,y,yaw", (100 + T, STAMP[1], XY, YAW)),
        ("time_sec,time_nsec,x,y,yaw", (*STAMP, XY, YAW)),
        ("sec,usec,x,y,yaw", (STAMP[0], STAMP[1] / 1000, XY, YAW)),
        (BAG2CSV, (NS + 7e6 * (T % 1), *STAMP, T, XYZ, T, Q, T, 0 * XYZ)),
        ("%time,field.x,field.y,field.theta", (NS, XY, YAW)),
        ("timestamp,p_WS_W_x,p_WS_W_y,p_WS_W_z,q_WS_x,q_WS_y,q_WS_z,q_WS_w", (NS, XYZ, Q)),
        (MAPLAB, (NS, XYZ, Q)),
        ("sim_time,x,y,qz,qw", (T, XY, Q[:, 2:])),
        ("t (secs),x (metres),y (metres),yaw", (T, XY, YAW)),
        ("", (T, XY, np.degrees(wrapped(YAW)))),
        ("t,x_ft,y_ft,yaw", (T, XY / 0.3048, YAW)),
        ("t,x,y,yaw\nms,feet,feet,deg", (1000 * T, XY / 0.3048, np.degrees(YAW))),
        ("t,x,y,yaw\n#[s],[cm],[cm],[-]", (T, 100 * XY, YAW)),
        ("t,px,py,pz,x,y,z,w", (T, XYZ, Q)),
        ("t,x,y,z,w,x,y,z", (T, XYZ, np.roll(Q, 1, axis=1))),
        ("t,x,y,z,r,p,yaw", (T, XYZ, 0 * XY, YAW)),
    ],
)
def test_tables_of_other_loggers(saved, header, columns):
    assert_drive(read_poses(saved(*columns, header=header)))


def test_the_dates_of_rosbag_to_csv(tmp_path):
    times = (datetime.fromtimestamp(t, UTC).strftime("%Y/%m/%d/%H:%M:%S.%f") for t in DATES)
    rows = "".join(f"{time},{x},{y}\n" for time, (x, y) in zip(times, XY, strict=True))
    (tmp_path / "pose.csv").write_text("time,.pose.position.x,.pose.position.y\n" + rows)
    assert_drive(read_poses(tmp_path / "pose.csv"), yaw=False)


@pytest.mark.parametrize("delimiter", [";", "\t"])
def test_the_commas_of_a_covariance_do_not_part_the_columns(tmp_path, delimiter):
    rows = [("t", "x", "y", "covariance"), *((t, *xy, (0.0,) * 36) for t, xy in zip(T, XY, strict=True))]
    (tmp_path / "odom.csv").write_text("".join(delimiter.join(map(str, row)) + "\n" for row in rows))
    assert_drive(read_poses(tmp_path / "odom.csv"), yaw=False)
