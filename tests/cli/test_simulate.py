import json

from spikeplace.sim import Conditions


def test_options_reach_the_conditions(run, tmp_path):
    options = (
        "--laps 0.01 --sensor 64x48 --fov 65 --tilt -8 --left 0.1 --people 1 --flicker --weave 0.3 --drift 0"
    )
    assert run("simulate", "-o", tmp_path, *options.split())[0] == 0
    assert Conditions(**json.loads((tmp_path / "conditions.json").read_text())) == Conditions(
        laps=0.01,
        sensor=(64, 48),
        fov=65,
        tilt_deg=-8,
        left_m=0.1,
        people=1,
        flicker=True,
        weave_m=0.3,
        drift_deg_s=0,
    )


def test_a_video_takes_a_sensor_but_no_setting_of_the_building(run, data, tmp_path):
    command = ("simulate", "-o", tmp_path, "--video", data / "video-office" / "reference.mp4")
    assert run(*command, "--people", "2")[0] != 0 and not any(tmp_path.iterdir())
    assert run(*command, "--sensor", "64x48")[0] == 0
    assert json.loads((tmp_path / "conditions.json").read_text())["sensor"] == [64, 48]
