import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_dependency_has_a_floor_and_the_robot_has_the_same():
    """So that `make test-lowest` speaks for both lists."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [
        names
        for extra, names in project["optional-dependencies"].items()
        if extra not in ("all", "bench", "dev")
    ]
    required = {*project["dependencies"], *(name for names in extras for name in names)}
    robot = [
        line
        for line in (ROOT / "requirements-robot.txt").read_text().splitlines()
        if not line.startswith("#")
    ]
    assert set(robot) <= required
    assert [name for name in required if ">=" not in name] == []
