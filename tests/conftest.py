import os
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import spikeplace
from spikeplace.cli import main
from spikeplace.runtime.binning.windows import windows

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

# These need installs of their own, which `make test-robot`, `make test-ros` and `.ci/run` build and name.
collect_ignore = [
    f"robot/test_{name}.py"
    for name in ("robot", "ros")
    if f"SPIKEPLACE_{name.upper()}_VENV" not in os.environ
]


@pytest.fixture(scope="session")
def data():
    """The folder of public test data, which is not part of the repository."""
    folder = Path(os.environ.get("SPIKEPLACE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            f"no test data in {folder}: set SPIKEPLACE_DATA"
        )
    return folder


@pytest.fixture(scope="session")
def trips(tmp_path_factory):
    """Simulated laps of a small office: two of one building, and one of another."""
    from spikeplace.sim import Conditions, simulate

    folder = tmp_path_factory.mktemp("trips")
    wanted = {"first": (7, 0, 2), "second": (7, 1, 1), "elsewhere": (8, 2, 1)}
    return {
        name: simulate(folder / name, Conditions(world=world, seed=seed, room="office", laps=laps))
        for name, (world, seed, laps) in wanted.items()
    }


@pytest.fixture(scope="module")
def events(trips):
    """The events of the second trip."""
    return np.load(trips["second"].events)


@pytest.fixture(scope="module")
def truth(trips):
    """The poses of the second trip."""
    return spikeplace.read_poses(trips["second"].poses)


def between(events, start_s, end_s, moved_to_s=None):
    """A copy of the events from one time to another, which may be moved to start at a third."""
    part = events[slice(*np.searchsorted(events["t"], [start_s * 1e6, end_s * 1e6]))].copy()
    part["t"] += 0 if moved_to_s is None else round((moved_to_s - start_s) * 1e6)
    return part


@pytest.fixture(scope="session")
def site(trips):
    """`compact`, trained on the first of them."""
    return spikeplace.train(trips["first"].events, trips["first"].poses)


@pytest.fixture(scope="session")
def stepped():
    """A map of format 1, whose `compact` has integrate-and-fire layers that run in steps."""
    return spikeplace.Site.load(Path(__file__).parent / "released" / "format1" / "compact.map")


@pytest.fixture(scope="session")
def map_file(site, tmp_path_factory):
    path = tmp_path_factory.mktemp("maps") / "office.map"
    site.save(path)
    return path


@pytest.fixture
def run(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return stopped.value.code, capsys.readouterr().out

    return run


@pytest.fixture(scope="session")
def clip(trips, tmp_path_factory):
    """A file of 1.5 s of the second trip, in motion."""
    path = tmp_path_factory.mktemp("clip") / "clip.npy"
    stretch = islice(windows(spikeplace.read(trips["second"].events), 100_000), 60, 75)
    np.save(path, np.concatenate([window.data for window in stretch]))
    return path
