"""The shortcuts that only a large map takes."""

from dataclasses import replace

import numpy as np
import pytest

import spikeplace
from spikeplace.core.site import Places
from spikeplace.runtime.geometry.seeker import MOST_IN_TURN
from spikeplace.runtime.geometry.view import Viewer, make_viewer
from spikeplace.runtime.places import codes
from spikeplace.runtime.places.belief import LONG_SCAN
from spikeplace.runtime.places.route import scattered

COPIES = 300


@pytest.fixture(scope="module")
def large(site):
    """The office, after copies of it in a row beside it whose codes and patches show other scenes."""
    rng, count, keyframes = np.random.default_rng(0), len(site.places.t), site.geometry.keyframes
    left = np.arange(COPIES)[::-1]  # how many copies follow each
    copy = np.repeat(np.arange(COPIES), count)
    places = Places(*(np.concatenate([column] * COPIES) for column in site.places))
    places = places._replace(
        xy=places.xy + np.outer(left[copy], [3, 0]),
        stretch=(places.stretch + copy * (site.places.stretch[-1] + 1)).astype(np.int32),
        links=np.where(places.links < 0, -1, places.links + count * copy[:, None]).astype(np.int32),
    )
    index = site.index.take(np.tile(np.arange(count), COPIES))
    index.codes[:-count] *= rng.choice(np.int8([-1, 1]), (COPIES, index.codes.shape[1]))[copy[:-count]]
    copy = np.repeat(np.arange(COPIES), len(keyframes.place))
    many = keyframes.take(np.tile(np.arange(len(keyframes.place)), COPIES))
    many = many._replace(
        place=many.place + count * copy, camera=many.camera + np.outer(left[copy], [3, 0, 0])
    )
    many.patches[: -len(keyframes.patches)] *= -1
    return replace(site, places=places, index=index, geometry=site.geometry._replace(keyframes=many))


def test_squares_find_the_keyframes_that_comparing_them_all_does(large):
    quick, rng = make_viewer(large, large.sensor, None), np.random.default_rng(0)
    plain = Viewer(quick.geometry, quick.rooms, quick.panorama, quick.mount)
    for camera in rng.uniform([-8, -8, -4], [40, 8, 4], (300, 3)):
        for count in (1, 3, 15):
            assert quick.nearest(0, camera, count).tolist() == plain.nearest(0, camera, count).tolist()
    assert not len(quick.nearest(1, np.zeros(3)))


def test_the_robot_is_found_soon_and_few_places_are_compared_in_full(site, large, clip, monkeypatch):
    compared, similarities = [], codes.Code.similarities

    def counted(code, index, places=None):
        compared.append(len(found := similarities(code, index, places)))
        return found

    wanted = list(site.localize(clip))[-2]
    monkeypatch.setattr(codes.Code, "similarities", counted)
    events = np.load(clip)
    noise = events[:3].copy()  # a first sample without a scene
    noise["t"] -= 100_000
    fix = spikeplace.Localizer(large).push(np.concatenate([noise, events]))[-1]
    assert fix.status == "known"
    assert (fix.t, fix.x, fix.y, fix.offset) == pytest.approx(
        (wanted.t, wanted.x, wanted.y, wanted.offset), abs=0.005
    )
    assert max(compared) <= LONG_SCAN


def test_taking_turns_reaches_every_keyframe():
    assert len({scattered(turn, MOST_IN_TURN) for turn in range(3 * MOST_IN_TURN)}) == MOST_IN_TURN
