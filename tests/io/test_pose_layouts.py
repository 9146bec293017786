"""One known drive, written as other tools write it."""

import json
from datetime import UTC, datetime

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from spikeplace import SpikeplaceError, read, read_poses
from spikeplace.core.poses import wrapped
from spikeplace.mapping.clock import clock_offset

T = np.arange(600) / 20
YAW = 0.2 * T + 0.5 * np.sin(T)
XY = np.cumsum(np.column_stack([np.cos(YAW), np.sin(YAW)]), axis=0) * 0.4 / 20 + [1, 2]
XYZ = np.column_stack([XY, 0 * T])
TURNS = Rotation.from_rotvec(np.outer(YAW, [0, 0, 1]))
Q = TURNS.as_quat()
OPTICAL = Rotation.from_matrix([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])  # x right, y down, z ahead
OPENGL = OPTICAL * Rotation.from_rotvec([np.pi, 0, 0])
Y_UP = Rotation.from_rotvec([-np.pi / 2, 0, 0])
STAMP = [100 + T // 1, np.rint(T % 1 * 1e9)]
NS = np.rint((100 + T) * 1e9)
ROS = [f"position/{axis}" for axis in "xyz"] + [f"orientation/{axis}" for axis in "xyzw"]


@pytest.fixture
def saved(tmp_path):
    def saved(*columns, header="", delimiter=","):
        path = tmp_path / "poses.txt"
        np.savetxt(path, np.column_stack(columns), "%.15g", delimiter, header=header, comments="")
        return path

    return saved


def assert_drive(poses, yaw=True, atol=1e-6):
    """The same drive in some frame, not mirrored and not scaled."""
    got, true = (xy @ [1, 1j] - xy[0] @ [1, 1j] for xy in (poses.xy, XY))
    turn = np.angle(np.vdot(true, got))
    assert abs(got - true * np.exp(1j * turn)).max() < atol
    assert poses.t - poses.t[0] == pytest.approx(T, abs=1e-5)
    assert abs(wrapped(poses.yaw - YAW - turn)).max() < 0.05 if yaw else poses.yaw is None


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


@pytest.mark.parametrize("camera", [OPTICAL, OPENGL])
@pytest.mark.parametrize("pitch_deg", [0, 12, 35])
def test_poses_in_the_first_cameras_frame(saved, camera, pitch_deg):
    cameras = TURNS * Rotation.from_euler("y", pitch_deg, degrees=True) * camera
    first = cameras[0].inv()
    poses = read_poses(saved(T, first.apply(XYZ - XYZ[0]), (first * cameras).as_quat(), delimiter=" "))
    assert_drive(poses)
    assert poses.on_floor


def test_a_straight_drive_of_a_tilted_camera_keeps_its_length(saved):
    poses = read_poses(saved(T, np.outer(T, [0, -0.3, 0.4]), np.tile([0, 0, 0, 1], (600, 1)), delimiter=" "))
    assert poses.path_length_m == pytest.approx(0.5 * T[-1])


@pytest.mark.parametrize("world", [Rotation.identity(), Y_UP])
def test_motive_with_either_axis_up(saved, world):
    header = "\n".join(
        [
            "Format Version,1.23,Length Units,Meters\n",
            ",Type" + ",Rigid Body" * 7,
            ",Name" + ",rover" * 7,
            "," + ",Rotation" * 4 + ",Position" * 3,
            "Frame,Time (Seconds),X,Y,Z,W,X,Y,Z",
        ]
    )
    poses = read_poses(saved(T * 20, T, (world * TURNS * OPTICAL).as_quat(), world.apply(XYZ), header=header))
    assert_drive(poses)
    assert poses.xy == pytest.approx(XY)


def test_up_settles_what_the_file_leaves_open(saved):
    path = saved(T, XY[:, ::-1], 0 * T, np.pi / 2 - YAW, header="t,x,y,z,yaw")
    assert_drive(read_poses(path, up="-z"))
    assert_drive(read_poses(saved(T, Y_UP.inv().apply(XYZ), header="t,x,y,z"), up="-y"), yaw=False)
    with pytest.raises(SpikeplaceError, match="--up north is not an axis"):
        read_poses(path, up="north")


def test_a_climbing_or_tilting_body_is_not_on_a_floor(saved):
    rocking = (TURNS * Rotation.from_rotvec(np.outer(0.3 * np.sin(3 * T), [1, 0, 0]))).as_quat()
    for height, turns in ((np.sin(T), Q), (0 * T, rocking)):
        poses = read_poses(saved(T, XY, height, turns))
        assert poses.xy == pytest.approx(XY)
        assert not poses.on_floor


MATRICES = np.concatenate([TURNS.as_matrix(), XYZ[:, :, None]], axis=2).reshape(-1, 12)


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


@pytest.fixture(scope="module")
def degrees():
    import utm

    return np.column_stack(utm.to_latlon(*(XY + np.array([400_000, 5_600_000])).T, 32, northern=True))


def test_latitude_and_longitude(saved, degrees, tmp_path):
    assert_drive(read_poses(saved(T, degrees[:, ::-1], header="time,Longitude,Latitude")), False, 0.01)
    assert_drive(read_poses(saved(T, np.rint(degrees * 1e7), header="t,lat,lon")), False, 0.03)
    with pytest.raises(SpikeplaceError, match="--pose-unit latlon"):
        read_poses(saved(T, degrees, YAW, header="t,x,y,yaw"))
    assert_drive(read_poses(saved(T, degrees), unit="latlon"), False, 0.01)
    points = "".join(
        f'<trkpt lat="{north}" lon="{east}">'
        f"<time>{datetime.fromtimestamp(1.7e9 + t, UTC).isoformat()}</time></trkpt>"
        for t, (north, east) in zip(T, degrees, strict=True)
    )
    path = tmp_path / "lap.gpx"
    whole = f'<gpx xmlns="http://www.topografix.com/GPX/1/1"><wpt lat="1" lon="1"/><trk><trkseg>{points}'
    for end in ("</trkseg></trk></gpx>", '<trkpt lat="5'):
        path.write_text(f'<?xml version="1.0"?>\n{whole}{end}')
        assert_drive(read_poses(path), False, 0.01)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ([T, 1000 * XY], {}, "--pose-unit mm"),
        ([T, 100 * XY], {}, "--pose-unit mm or cm"),
        ([np.arange(600) * 10, XY], {}, "--pose-time-unit"),
        ([np.arange(600) * 1000, XY], {}, "--pose-time-unit"),
    ],
)
def test_implausible_units_are_refused(saved, columns, options, message):
    with pytest.raises(SpikeplaceError, match=message):
        read_poses(saved(*columns, header="t,x,y"), **options)


def test_the_time_unit_can_be_given_but_not_against_the_file(saved):
    assert read_poses(saved(T * 200, XY, header="t,x,y"), time_unit="ms").period_s == pytest.approx(0.01)
    with pytest.raises(SpikeplaceError, match="leave out --pose-time-unit"):
        read_poses(saved(T, XY, header="t [s],x,y"), time_unit="ms")


def test_uneven_times_at_another_rate_are_not_taken_for_x(saved):
    path = saved(T + np.random.default_rng(0).uniform(0, 0.03, 600), XY)
    assert read_poses(path, rate_hz=20).xy == pytest.approx(XY)
    with pytest.raises(SpikeplaceError, match="leave out --pose-rate"):
        read_poses(path, rate_hz=100, unit="m")


def test_a_car_is_not_taken_for_centimetres(saved):
    assert read_poses(saved(5 * T, 250 * XY, header="t,x,y")).path_length_m == pytest.approx(2995)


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


def tf_bag(path, ros1):
    """The drive as map > odom > base_link, with a camera and a wheel below."""
    from rosbags import rosbag1, rosbag2
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    kind = "tf2_msgs/msg/TFMessage"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    if kind not in store.types:
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", kind))
    serialize = store.serialize_ros1 if ros1 else store.serialize_cdr

    def make(name, *fields):
        return store.types[name.replace("/", "/msg/")](*fields)

    def link(t, parent, child, position, quaternion):
        stamp = make("builtin_interfaces/Time", int(t), round(t % 1 * 1e9))
        pose = make("geometry_msgs/Vector3", *position), make("geometry_msgs/Quaternion", *quaternion)
        header = make("std_msgs/Header", *[0] * ros1, stamp, parent)
        return make("geometry_msgs/TransformStamped", header, child, make("geometry_msgs/Transform", *pose))

    drift = Rotation.from_rotvec(np.outer(1 + T / 50, [0, 0, 1]))
    shift = np.outer(T, [0.01, 0, 0])
    local, turns = drift.inv().apply(XYZ - shift), (drift.inv() * TURNS).as_quat()
    with rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=9) as writer:
        moving, fixed = (writer.add_connection(name, kind, typestore=store) for name in ("/tf", "/tf_static"))
        mount = link(0, "base_link", "camera", [0.5, 0, 0.2], OPTICAL.as_quat())
        writer.write(fixed, 0, serialize(store.types[kind]([mount]), kind))
        for n, t in enumerate(T):
            links = [
                link(t, "/odom", "base_link", local[n], turns[n]),
                link(t, "base_link", "wheel", XYZ[0], Q[n]),
            ]
            if n % 10 == 0 or t == T[-1]:
                links.append(link(t, "map", "odom", shift[n], drift[n].as_quat()))
            writer.write(moving, round(t * 1e9), serialize(store.types[kind](links), kind))
    return local[:, :2]


@pytest.mark.parametrize("ros1", [True, False])
def test_chains_of_transforms(tmp_path, ros1):
    path = tmp_path / ("a.bag" if ros1 else "bag")
    wheels = tf_bag(path, ros1)
    assert_drive(poses := read_poses(path))
    assert poses.xy == pytest.approx(XY)
    assert read_poses(path, odometry=True).xy == pytest.approx(wheels)
    assert read_poses(path, body="camera").xy == pytest.approx(XY + TURNS.apply([0.5, 0, 0])[:, :2])
    with pytest.raises(SpikeplaceError, match=r"--body arm.*base_link"):
        read_poses(path, body="arm")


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


def test_a_bare_theta_in_degrees_is_no_coordinate(saved):
    assert_drive(read_poses(saved(XY, np.degrees(wrapped(YAW))), rate_hz=20, unit="m"))


def test_with_a_rate_frame_numbers_are_not_seconds(saved):
    matrices = np.concatenate([TURNS.as_matrix(), XYZ[:, :, None]], axis=2).reshape(-1, 12)
    for columns in ([matrices], [XYZ, Q]):
        assert_drive(read_poses(saved(np.arange(600), *columns, delimiter=" "), rate_hz=20))


def test_frame_numbers_under_the_name_of_time(saved):
    path = saved(np.arange(600), XY, YAW, header="t,x,y,yaw")
    assert_drive(read_poses(path, rate_hz=20))
    assert read_poses(path, time_unit="s").duration_s == 599
    with pytest.raises(SpikeplaceError, match=r"frame numbers.*--pose-rate"):
        read_poses(path)
    assert read_poses(saved(np.arange(30), XY[::20], header="t,x,y")).duration_s == 29
    assert read_poses(saved(np.arange(600), MATRICES)).rate_assumed


def test_frame_numbers_outlast_their_recording(saved):
    poses = read_poses(saved(np.arange(600), 20 * XY, header="t,x,y"))
    frames = np.ones((600, 8, 8), np.uint8)
    assert clock_offset(read(frames, frame_ms=1000), poses) == 0
    with pytest.raises(SpikeplaceError, match=r"frame numbers.*--pose-rate"):
        clock_offset(read(frames, frame_ms=50), poses)


@pytest.mark.parametrize(("swing_deg", "noise_m"), [(2, 0), (5, 0), (30, 0.006)])
def test_a_small_yaw_in_degrees_is_told_by_the_bends(saved, swing_deg, noise_m):
    yaw = np.radians(swing_deg) * np.sin(T / 2)
    xy = np.cumsum(np.column_stack([np.cos(yaw), np.sin(yaw)]), axis=0) / 50
    xy += np.random.default_rng(0).normal(0, noise_m, xy.shape)
    assert read_poses(saved(T, xy, np.degrees(yaw), header="t,x,y,yaw")).yaw == pytest.approx(yaw)
    for radians in (yaw, yaw + 1, np.sin(T)):  # also with an offset, or on wheels that drive sideways
        assert read_poses(saved(T, xy, radians, header="t,x,y,yaw")).yaw == pytest.approx(radians)


def test_latitude_and_longitude_in_radians(saved):
    degrees = [47.4, 9] + XY[:, ::-1] / [111_180, 75_490]
    poses = read_poses(saved(T, np.radians(degrees), header="t,lat [rad],lon [rad]"))
    assert_drive(poses, yaw=False, atol=0.02)


def test_the_dates_of_rosbag_to_csv(tmp_path):
    times = (datetime.fromtimestamp(t, UTC).strftime("%Y/%m/%d/%H:%M:%S.%f") for t in DATES)
    rows = "".join(f"{time},{x},{y}\n" for time, (x, y) in zip(times, XY, strict=True))
    (tmp_path / "pose.csv").write_text("time,.pose.position.x,.pose.position.y\n" + rows)
    assert_drive(read_poses(tmp_path / "pose.csv"), yaw=False)


def test_rotation_matrices_are_scipys():
    from spikeplace.io.poses.travel import bearings, matrices

    quaternions = np.random.default_rng(0).normal(size=(20, 4))
    assert matrices(quaternions) == pytest.approx(Rotation.from_quat(quaternions).as_matrix())
    assert np.isnan(matrices(np.zeros((1, 4)))).all()
    floor, axis = TURNS[99].as_matrix()[1:], np.array([0, 0.6, -0.8])
    along_x, along_y = floor @ Rotation.from_quat(quaternions).apply(axis).T
    assert bearings(quaternions, axis, floor) == pytest.approx(np.arctan2(along_y, along_x))
    assert np.isnan(bearings(np.zeros((1, 4)), axis, floor)).all()


def test_a_cars_noisy_satellite_fixes_are_metres(saved):
    t = np.arange(600.0)
    xy = np.cumsum(20 * np.column_stack([np.cos(np.sin(t / 13)), np.sin(np.sin(t / 13))]), axis=0)
    xy += np.random.default_rng(0).normal(0, 2, xy.shape)
    assert read_poses(saved(t, xy, header="t,x,y")).xy == pytest.approx(xy)


@pytest.mark.parametrize("delimiter", [";", "\t"])
def test_the_commas_of_a_covariance_do_not_part_the_columns(tmp_path, delimiter):
    rows = [("t", "x", "y", "covariance"), *((t, *xy, (0.0,) * 36) for t, xy in zip(T, XY, strict=True))]
    (tmp_path / "odom.csv").write_text("".join(delimiter.join(map(str, row)) + "\n" for row in rows))
    assert_drive(read_poses(tmp_path / "odom.csv"), yaw=False)
