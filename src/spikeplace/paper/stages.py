"""Running the experiments stage by stage. Several processes may share one folder."""

import json
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from spikeplace.core import outputs
from spikeplace.core.cells import AACHEN_BOUNDS, Cells
from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.files import PathLike, as_path, check_output, remove_own, replacing
from spikeplace.evaluation.metrics import Figures
from spikeplace.mapping.inputs import Trip
from spikeplace.mapping.layout import lay_out
from spikeplace.mapping.site import Site
from spikeplace.paper.findings import write_report
from spikeplace.paper.measure import Drawn, measure, samples
from spikeplace.paper.plan import MIXED, MIXED_TRIPS, Experiment, experiments, trips_of
from spikeplace.paper.sources import (
    PUBLISHED_ROOMS,
    SIMULATED_ROOMS,
    Source,
    digest,
    halves,
    published,
    simulated,
)
from spikeplace.reports.page import PAGE, write_json
from spikeplace.training.train import train_on

log = logging.getLogger(__name__)

TRIPS, SAMPLES, REPORT = "trips", "samples", "report"


def reproduce(
    output: PathLike,
    *,
    data: PathLike | None = None,
    routes: PathLike | None = None,
    quick: bool = False,
    world: int = 0,
    only: Sequence[str] = (),
) -> Figures:
    """Run the stages that are not yet done, report all that are, and give the content of `results.json`."""
    output = as_path(output, "a folder to write")
    if data and (routes or world):
        raise SpikeplaceError(
            f"{data}: --routes and --world are for simulated trips; leave them out, or --data"
        )
    if data:
        sources = published(Path(data))
    else:
        sources = simulated(output / TRIPS, Path(routes) if routes else None, world, quick)
    folder = StageFolder(output, sources, quick)
    names = [TRIPS, *folder.stages, REPORT]
    if unknown := [name for name in only if name.lower() not in names]:
        raise SpikeplaceError(f"there is no stage {unknown[0]!r}; choose from {', '.join(names)}")
    check_output(output / PAGE, outputs.REPORT)
    check_output(output / "results.json", outputs.RESULTS)
    wanted, failed = [name.lower() for name in only] or names, {}
    if TRIPS in wanted:
        folder.prepare(list(sources))
    for name in wanted:
        try:
            if name in folder.stages and not folder.lack(name):
                folder.run(name)
        except SpikeplaceError as error:  # the other stages are worth their hour all the same
            log.error("%s failed: %s", name, error)
            failed[name] = str(error)

    with folder.lock(REPORT):
        done = {name: result for name in folder.stages if (result := folder.result(name))}
        missing = [name for name in folder.stages if name not in done]
        results = {
            "spikeplace": version("spikeplace"),
            "simulated": not data,
            "routes": "Aachen" if data or routes else "generated",
            "world": None if data else world,
            "quick": quick,
            "missing": {name: failed.get(name) or folder.lack(name) or "not run yet" for name in missing},
            "failed": list(failed),
            "stages": done,
        }
        write_report(output, results, {name: folder.drawn(name) for name in done})
        write_json(output / "results.json", outputs.RESULTS, results)
    return results


class StageFolder:
    """A folder of stages. A stage's files count only while their key matches the settings and trips."""

    def __init__(self, output: Path, sources: dict[str, Source], quick: bool) -> None:
        self._output, self._sources, self._quick = output, sources, quick
        self._experiments = experiments(quick)
        self.stages = [SAMPLES, *self._experiments]
        self._open = cache(lambda name, pictures: sources[name].open(pictures))

    def lock(self, name: str) -> FileLock:
        return FileLock(self._output / "locks" / name)

    def prepare(self, names: Sequence[str]) -> None:
        """Make the trips that no other process is making, and then wait for the rest."""
        for timeout in (0, -1):
            for name in names:
                with suppress(Timeout), self.lock(f"trip-{name}").acquire(timeout):
                    self._sources[name].prepare()

    def lack(self, name: str) -> str | None:
        """Why a stage cannot be run."""
        if name == "netvlad" and self._quick:
            return "left out of the miniature, which downloads no weights"
        if experiment := self._experiments.get(name):
            for trip in trips_of(experiment.train, experiment.tests[0]):
                if not self._has(experiment, trip):
                    return (
                        f"needs the {'frames' if experiment.preset.binning.pictures else 'samples'} of {trip}"
                    )
        return None

    def result(self, name: str) -> Figures | None:
        path = self._folder(name) / "result.json"
        if self.lack(name) or not (path.is_file() and outputs.STAGE_RESULT.holds(path)):
            return None
        result = json.loads(path.read_text(encoding="utf-8"))
        return result if result["key"] == self._key(name) else None

    def drawn(self, name: str) -> Drawn:
        with np.load(self._folder(name) / "drawn.npz") as arrays:
            return dict(arrays)

    def run(self, name: str) -> None:
        try:
            lock = self.lock(name).acquire(0)
        except Timeout:
            log.info("%s: another process is running it", name)
            return
        with lock:
            if self.result(name):
                return
            check_output(result := self._folder(name) / "result.json", outputs.STAGE_RESULT)
            check_output(arrays := self._folder(name) / "drawn.npz", outputs.STAGE_ARRAYS)
            self.prepare(self._trips(name))
            log.info("running %s", name)
            figures: Figures = {}
            if name == SAMPLES:
                drawn = samples({trip: self._sources[trip] for trip in self._trips(name)})
            else:
                figures, drawn = self._experiment(name, self._experiments[name])
            remove_own(result, outputs.STAGE_RESULT)  # it must never vouch for other arrays
            with replacing(arrays, outputs.STAGE_ARRAYS) as temporary:
                np.savez_compressed(temporary, **drawn)  # type: ignore[arg-type]
            write_json(result, outputs.STAGE_RESULT, {"key": self._key(name)} | figures)

    def _experiment(self, name: str, experiment: Experiment) -> tuple[Figures, Drawn]:
        preset, folder = experiment.preset, self._folder(name)
        trips: dict[str, Trip] = {t: self._open(t, preset.binning.pictures) for t in self._trips(name)}
        if experiment.train == MIXED:
            trained, trips[MIXED] = halves([trips[trip] for trip in MIXED_TRIPS])
        else:
            trained = trips[experiment.train]
        keys = [self._sources[trip].key for trip in trips_of(experiment.train)]
        map_file = folder / f"{digest(version('spikeplace'), preset, experiment.grid_side, keys)}.map"
        if not map_file.exists():
            checkpoint = folder / "training.checkpoint"
            cells, started_s = Cells(AACHEN_BOUNDS, (experiment.grid_side,) * 2), time.process_time()
            laid_out = lay_out([trained], preset.binning)
            train_on(laid_out, preset, cells, experiment.seed, checkpoint).save(map_file)
            remove_own(checkpoint, outputs.CHECKPOINT)
            log.info(
                "%s: trained and mapped in %.0f s of processor time", name, time.process_time() - started_s
            )
        tests = {test: trips[test] for test in self._tests(experiment)}
        rooms = {room: trips[room] for room in self._rooms(experiment)}
        figures, drawn = measure(experiment, Site.load(map_file), tests, trained, rooms)
        return figures | {"map": map_file.relative_to(self._output).as_posix()}, drawn

    def _folder(self, name: str) -> Path:
        return self._output / "stages" / name

    def _has(self, experiment: Experiment, trip: str) -> bool:
        return trip in self._sources and self._sources[trip].has(experiment.preset.binning.pictures)

    def _tests(self, experiment: Experiment) -> list[str]:
        return [test for test in experiment.tests if all(self._has(experiment, t) for t in trips_of(test))]

    def _rooms(self, experiment: Experiment) -> list[str]:
        names = dict.fromkeys((*SIMULATED_ROOMS, *PUBLISHED_ROOMS))
        rooms = [room for room in names if experiment.rooms and self._has(experiment, room)]
        return rooms if len(rooms) > 1 else []

    def _trips(self, name: str) -> list[str]:
        if name == SAMPLES:
            return [trip for trip in MIXED_TRIPS if trip in self._sources]
        experiment = self._experiments[name]
        return trips_of(experiment.train, *self._tests(experiment), *self._rooms(experiment))

    def _key(self, name: str) -> str:
        keys = [self._sources[trip].key for trip in self._trips(name)]
        return digest(version("spikeplace"), self._experiments.get(name), keys)
