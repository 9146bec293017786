import numpy as np
import pytest

from spikeplace.core.errors import SpikeplaceError
from spikeplace.io.poses import read_poses

T = 1_700_000_000 + np.arange(6) / 4
XY = np.array([491_211.001, 6_957_446.002]) + np.arange(12).reshape(6, 2) / 8
ROWS = [f"{t},{x},{y}" for t, (x, y) in zip(T.tolist(), XY.tolist(), strict=True)]
CLEAN = "\n".join(["t,x,y", *ROWS, ""])
VICON = """Objects
50
,,Global Angle a:a,,,,,,Global Angle rover:rover,,,,,
Frame,Sub Frame,RX,RY,RZ,TX,TY,TZ,RX,RY,RZ,TX,TY,TZ
,,rad,rad,rad,mm,mm,mm,rad,rad,rad,mm,mm,mm
1,0,0,0,0,1,1,1,0,0,0.5,1000,2000,9
2,0,0,0,0,1,1,1,,,,,,
3,0,0,0,0,1,1,1,0,0,1.5,3000,4000,9

Devices
1000
1,0,5,5,5,5,5,5,5,5,5,5,5,5
"""
MOTIVE = """Format Version,1.23,Rotation Type,Quaternion,Length Units,Millimeters

,Type,Rigid Body,Rigid Body,Rigid Body,Rigid Body,Rigid Body,Rigid Body,Rigid Body,Rigid Body,Rigid Body
,Name,a,a,rover,rover,rover,rover,rover,rover,rover
,,Position,Position,Rotation,Rotation,Rotation,Rotation,Position,Position,Position
Frame,Time (Seconds),X,Z,X,Y,Z,W,X,Y,Z
0,0.00,1,1,0,0.247404,0,0.968912,1000,9,-2000
1,0.02,1,1,,,,,,,
2,0.04,1,1,0,0.681639,0,0.731689,3000,9,-4000
"""


@pytest.fixture
def parse(tmp_path):
    def parse(text, **options):
        (tmp_path / "poses.csv").write_bytes(text.encode())
        return read_poses(tmp_path / "poses.csv", **options)

    return parse


@pytest.mark.parametrize(
    ("name", "count", "duration_s", "length_m"),
    [
        ("tum.txt", 3000, 30.09, 7.56),
        ("euroc.csv", 2000, 9.995, 3.98),
        ("vicon-tracker.csv", 3594, 35.93, 8.26),
        ("optitrack-motive.csv", 498, 4.15, 0.0613),
        ("slider-depth.txt", 339, 3.38, 0.996),
        ("gps.nmea", 703, 714, 8568),
        ("turtlebot.mcap", 135, 99.2, 34.45),
    ],
)
def test_real_files(data, name, count, duration_s, length_m):
    poses = read_poses(data / "pose-files" / name)
    assert len(poses.t) == count
    assert (poses.duration_s, poses.path_length_m) == pytest.approx((duration_s, length_m), rel=0.01)


def test_a_robots_yaw_is_its_direction_of_travel(data):
    poses = read_poses(data / "pose-files" / "turtlebot.mcap", body="odom")
    step = np.diff(poses.xy @ [1, 1j])
    assert np.median(abs(np.angle(step * np.exp(-1j * poses.yaw[1:]))[abs(step) > 0.005])) < 0.05


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", " , ").replace("\n", "\r\n"),
        CLEAN.replace("\n", ",,\n").rstrip(),
        "\ufeff" + CLEAN.upper(),
        "Lap 2, room 7\nExported 2024-01-02\n\n" + CLEAN + "End of export\n",
        CLEAN.replace("t,x,y", '"#timestamp","x","y"'),
        CLEAN.replace("t,x,y", "Time (s),X [m],y_m"),
        "\n".join(",".join(f'"{c.replace(".", ",")}"' for c in row.split(",")) for row in CLEAN.split()),
        "\n".join(["t,x,y", *ROWS[::-1], ROWS[2], ",,", "1700000009,NaN,NaN"]),
        "\n".join(ROWS),
        "\n".join(["y,note,x,t", *(f"{y},a b,{x},{t}" for t, x, y in (row.split(",") for row in ROWS))]),
        "\n".join(["t,x,y", *(f"{round(t * 1e9)},{x},{y}" for t, (x, y) in zip(T, XY, strict=True))]),
        "\n".join(
            [
                "t,x,y",
                *(f"2023-11-14T22:13:{t - T[0] + 20}Z,{x},{y}" for t, (x, y) in zip(T, XY, strict=True)),
            ]
        ),
        "# x and y are in metres\n" + "".join(row.replace(",", " ") + " 0 0 0 0 1\n" for row in ROWS),
        "t x y\n# seconds and metres\n" + "".join(row.replace(",", " ") + "\n" for row in ROWS),
        "# columns: time [s], x, y\n" + "".join(row.replace(",", " ") + "\n" for row in ROWS),
        "# the columns are time x y\n" + "".join(row.replace(",", " ") + "\n" for row in ROWS),
        CLEAN + "1700000009,4912",
        CLEAN + "1700000009,491211.5,69" + "\0" * 500,
    ],
)
def test_resavings_give_the_clean_result(text, parse):
    poses = parse(text)
    assert poses.t == pytest.approx(T, rel=0, abs=1e-6)
    assert np.array_equal(poses.xy, XY)


@pytest.mark.parametrize("text", [VICON, MOTIVE, MOTIVE.lower(), VICON.replace(",", ";").replace(".", ",")])
def test_rig_exports(text, parse):
    poses = parse(text, body="rover")
    assert np.column_stack([poses.t, poses.xy, poses.yaw]) == pytest.approx(
        np.array([[0, 1, 2, 0.5], [0.04, 3, 4, 1.5]]), abs=1e-5
    )
    with pytest.raises(SpikeplaceError, match=r"2 bodies.*rover.*--body"):
        parse(text)


@pytest.mark.parametrize("header", ["X,Y\n", ""])
@pytest.mark.parametrize("empty", [",", "#N/A,#N/A"])
def test_bare_columns_keep_time_across_empty_rows(header, empty, parse):
    poses = parse(f"{header}1000,0\n{empty}\n3000,500\n", rate_hz=10, unit="mm")
    assert (poses.t.tolist(), poses.xy.tolist(), poses.clocked) == ([0, 0.2], [[1, 0], [3, 0.5]], False)


def test_units_in_the_header(parse):
    poses = parse("time_ms,x (cm),y (cm),Yaw [deg]\n0,100,0,90\n250,200,0,\n500,300,0,180\n")
    assert (poses.duration_s, poses.path_length_m) == (0.5, 2)
    assert np.degrees(poses.yaw) == pytest.approx([90, 135, 180])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("X,Y\n1,2\n3,4\n", {}, "--pose-rate"),
        ("X,Y\n1,2\n3,4\n", {"rate_hz": 100}, "--pose-unit"),
        ("X,Y\n1,2\n3,4\n", {"rate_hz": 0, "unit": "m"}, "--pose-rate 0"),
        (CLEAN, {"unit": "yd"}, "'yd' is not known"),
        ("t,x,y\ns,in,in\n0,1,2\n1,2,3\n", {}, "'in' is not known"),
        (VICON, {"unit": "m", "body": 0}, "in mm, not m"),
        ("t,x,y\n", {}, "0 usable poses"),
        ("t,u,v\n0,1,2\n1,2,3\n", {}, "no columns named x and y"),
        ("t,x,y,p\n0,1,2,1\n1,2,3,0\n", {}, "holds events"),
        ("t;x;y\n0;1;2\n1;1.234,5;2\n2;1;2\n", {}, "line 3 has '1.234,5'"),
        ("t,x,y\n0,5,1,5,2,5\n1,5,2,5,3,5\n", {}, "decimal commas"),
        ("t,x,y,x,y\n0,1,2,3,4\n1,2,3,4,5\n", {}, "several columns named x"),
        (MOTIVE.replace("Rigid Body", "Marker"), {}, "no rigid body"),
        ("", {}, "is empty"),
    ],
)
def test_what_would_be_a_guess_is_refused(text, options, message, parse):
    with pytest.raises(SpikeplaceError, match=rf"poses\.csv: .*{message}"):
        parse(text, **options)


def test_nmea_trips_share_one_frame_and_skip_broken_sentences(data, parse, caplog):
    lines = (data / "pose-files" / "gps.nmea").read_text().splitlines()
    whole = read_poses(data / "pose-files" / "gps.nmea")
    later = [line for line in lines[3000:] if "GGA" in line]
    later[0] = later[0].replace(",S,", ",N,")
    poses = parse("\n".join(later))
    assert np.array_equal(poses.xy, whole.xy[1 - len(later) :])
    assert np.array_equal(poses.t, whole.t[1 - len(later) :] % 86_400)
    assert "1 broken" in caplog.text


@pytest.mark.parametrize("storage", ["ros1", "MCAP"])
def test_poses_in_the_events_own_bag(storage, events, write):
    rows = [(2.0, 1, 2), (2.5, 3, 4)]
    path = write("a.bag", events, storage=storage, poses={"/left": rows, "/right": rows[::-1], "/goal": rows})
    poses = read_poses(path, body="/right")
    assert np.column_stack([poses.t, poses.xy]).tolist() == [list(row) for row in rows]
    assert poses.yaw == pytest.approx(np.pi / 2)
    with pytest.raises(SpikeplaceError, match="--body"):
        read_poses(path)


def test_degrees_are_not_taken_for_radians(tmp_path):
    path = tmp_path / "poses.csv"
    path.write_text("t,x,y,yaw\n0,0,0,0\n1,1,0,90\n")
    with pytest.raises(SpikeplaceError, match=r"yaw \(deg\)"):
        read_poses(path)
    path.write_text(path.read_text().replace("yaw", "yaw (deg)"))
    assert read_poses(path).yaw[1] == pytest.approx(np.pi / 2)


def test_a_bag_gives_its_wheel_odometry_when_that_is_wanted(data):
    path = data / "pose-files" / "turtlebot.mcap"
    np.testing.assert_array_equal(read_poses(path, odometry=True).xy, read_poses(path, body="/odom").xy)
    assert len(read_poses(path).t) != len(read_poses(path, odometry=True).t)
