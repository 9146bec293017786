from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from spikeplace.core.lens import Mount
from spikeplace.sim import Conditions
from spikeplace.sim.optics import true_lens, true_mount
from spikeplace.sim.render import Renderer
from spikeplace.sim.scene import Face, Piece, build_scene


@pytest.fixture(scope="module")
def dark_room():
    scene = build_scene(Conditions())
    walls = [face._replace(texture=0 * face.texture) for face in scene.walls]
    return replace(scene, walls=walls, pieces=[], floor=0 * scene.floor, ceiling=0 * scene.ceiling)


def with_cards(scene, *cards):
    """Each card is (x, y, height, side, texture) and faces -x."""
    faces = [
        Face(np.array([x, y + side / 2]), np.array([x, y - side / 2]), z - side / 2, z + side / 2, texture)
        for x, y, z, side, texture in cards
    ]
    return replace(scene, pieces=[Piece(np.zeros(2), faces)])


@pytest.mark.parametrize(
    ("lens", "radius_px"),
    [("fisheye", lambda angle: 2.5 / 0.0185 * angle), ("narrow", lambda angle: 12 / 0.0185 * np.tan(angle))],
)
@pytest.mark.parametrize(("yaw", "pitch", "roll"), [(0, 0, 0), (0.3, 0, 0), (0, 0.03, 0), (0, 0, 0.04)])
def test_a_spot_appears_where_the_lens_equation_puts_it(dark_room, lens, radius_px, yaw, pitch, roll):
    scene = with_cards(dark_room, (2.0, 0.4, 0.5, 0.1, np.ones((10, 128))))
    picture = Renderer(scene, true_lens(Conditions(lens=lens)), Mount()).render(0.0, 0.0, yaw, pitch, roll)
    seen = [(axis * picture).sum() / picture.sum() for axis in np.indices(picture.shape)]

    ahead, left, up = Rotation.from_euler("ZYX", [yaw, -pitch, roll]).inv().apply([2.0, 0.4, 0.25])
    scale = radius_px(np.arctan2(np.hypot(left, up), ahead)) / np.hypot(left, up)
    assert seen == pytest.approx([129.5 - up * scale, 172.5 - left * scale], abs=0.8)


@pytest.mark.parametrize(
    "camera",
    [
        {"fov": 65, "sensor": (320, 240), "tilt_deg": 20, "pan_deg": -4, "roll_deg": 3},
        {"fov": 130, "tilt_deg": -20, "pan_deg": 50},
        {"fov": 200, "sensor": (240, 240), "tilt_deg": 45, "roll_deg": 180},
    ],
)
def test_a_spot_appears_where_the_true_lens_and_mount_put_it(dark_room, camera):
    lens, mount = true_lens(Conditions(**camera)), true_mount(Conditions(**camera))
    assert (lens.fov_deg, lens.model == "pinhole") == (pytest.approx(camera["fov"]), camera["fov"] == 65)
    scene = with_cards(dark_room, (2.0, 0.8, 0.5, 0.15, np.ones((10, 128))))
    picture = Renderer(scene, lens, mount).render(0.0, 0.0, 0.1, 0.02, -0.02)
    seen = [(axis * picture).sum() / picture.sum() for axis in np.indices(picture.shape)]
    body = Mount(yaw=0.1, pitch=0.02, roll=-0.02).rotation
    assert seen[::-1] == pytest.approx(lens.pixels([2.0, 0.8, 0.25] @ body @ mount.rotation), abs=0.6)


def test_near_faces_hide_far_ones_and_fine_texture_averages_out(dark_room):
    chequers = 2.0 * (np.indices((100, 128)).sum(axis=0) % 2)
    scene = with_cards(dark_room, (3.0, 0, 0.6, 1.0, chequers), (4.0, 0, 0.6, 1.0, np.full((100, 128), 5.0)))
    picture = Renderer(scene, true_lens(Conditions()), Mount()).render(0.0, 0.0, 0.0, 0.0, 0.0)
    assert picture[105:125, 160:185] == pytest.approx(1, abs=0.1)
