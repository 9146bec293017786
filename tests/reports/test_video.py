import av
import numpy as np
import pytest


def frames(path):
    with av.open(path) as file:
        return [frame.to_ndarray(format="rgb24").astype(int) for frame in file.decode(video=0)]


@pytest.mark.parametrize("options", [[], ["--sequence", "5"]])
def test_a_frame_for_each_fix_with_landmarks_where_they_measured_it(run, map_file, clip, tmp_path, options):
    plain = run("localize", map_file, clip, *options)
    assert run("localize", map_file, clip, *options, "--video", tmp_path / "run.mp4") == plain
    shown = frames(tmp_path / "run.mp4")
    red, green, blue = shown[-3].T
    assert len(shown) == plain[1].count("\n") - 1
    assert (np.count_nonzero(green > np.maximum(red, blue) + 40) > 200) == (not options)


def test_only_our_own_video_is_replaced(run, map_file, clip, tmp_path):
    ours = tmp_path / "run.mp4"
    assert run("localize", map_file, clip, "--video", ours)[0] == 0
    assert run("localize", map_file, clip, "--video", ours)[0] == 0
    footage = ours.read_bytes().replace(b"drawn by spikeplace", b"my holiday, in 2026")
    ours.write_bytes(footage)
    assert "is kept" in run("localize", map_file, clip, "--video", ours)[0]
    assert ours.read_bytes() == footage and [*tmp_path.iterdir()] == [ours]
