"""The published Aachen-Indoor-VPR samples: one pickled dict in each `..._<index>.npy`."""

import io
import pickle
import pickletools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.events import Columns, Recording, Sensor, as_events
from spikeplace.io.events.arrays import read_header
from spikeplace.io.events.images import cell_of
from spikeplace.io.streams import blaming

SENSOR = Sensor(346, 260)
SHAPE = STEPS, _, SIZE, _ = 50, 2, 128, 128
SAMPLE_US = 100_000
STEP_US = SAMPLE_US // STEPS
LEFT, TOP = (side // 2 - SIZE for side in SENSOR)
MAX_FILE_BYTES = 1 << 24
MAX_SAMPLE_EVENTS = 5_000_000
MAX_MEMO = 1000
NOT_A_SAMPLE = "is not an Aachen sample, a dict of data [50, 2, 128, 128] and a label"


def open_samples(folder: Path, files: list[Path]) -> Recording:
    """Events that the paper's cropping and pooling turn back into the samples, the kth at k periods."""
    names = [re.search(r"(?:^|_)(\d{1,9})$", file.stem) for file in files]
    numbered = dict(sorted((int(name[1]), file) for name, file in zip(names, files, strict=True) if name))
    if len(numbered) < len(files):
        raise SpikeplaceError(
            "its .npy files do not each end in an index of their own: give one trip's samples"
        )

    def packets() -> Iterator[np.ndarray]:
        for index, file in numbered.items():
            with blaming(file):
                events = _events(_load(file)[0], index * SAMPLE_US)
            yield events

    def labels() -> tuple[np.ndarray, np.ndarray]:
        cells = []
        for file in numbered.values():
            with blaming(file):
                cells.append(_load(file)[1])
        return (np.array(list(numbered)) + 0.5) * SAMPLE_US / 1e6, np.array(cells)

    return Recording(folder, SENSOR, packets, sensor_source="the Aachen layout", labels=labels)


def _events(data: np.ndarray, start_us: int) -> np.ndarray:
    if data.shape != SHAPE:
        raise SpikeplaceError(f"{NOT_A_SAMPLE}: download it again")
    active = np.flatnonzero(data != 0)
    counts = 4 * data.ravel()[active].astype(np.float64)
    if not ((counts > 0) & (counts == counts.round())).all() or counts.sum() > MAX_SAMPLE_EVENTS:
        raise SpikeplaceError("its values are not event counts divided by 4: download the sample again")
    step, channel, row, column = np.unravel_index(np.repeat(active, counts.astype(np.int64)), SHAPE)
    # A value stands for 2x2 pixels. Its events are dealt out among the four, so that none looks hot.
    corner = np.empty(len(step), np.int64)
    corner[np.argsort((row * SIZE + column).astype(np.uint16), kind="stable")] = np.arange(len(step)) % 4
    x, y = LEFT + 2 * column + corner % 2, TOP + 2 * row + corner // 2
    return as_events(Columns(step * STEP_US + STEP_US // 2, x, y, 1 - channel, start_us), SENSOR)


class _Described:
    """Stands in for NumPy's own constructors, and only notes what the pickle asked of them."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments
        self.state: Any = None

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def value(self) -> Any:
        """The array or scalar described, built from its bytes. An array of objects is its list."""
        _, shape, dtype, fortran_order, content = self.state or (
            1,
            (),
            self.arguments[0],
            False,
            self.arguments[1],
        )
        if isinstance(content, list):
            return content
        if not re.fullmatch(r"[fiuU]\d", code := dtype.arguments[0]):
            raise SpikeplaceError(f"{NOT_A_SAMPLE}: download it again")
        return np.frombuffer(content, dtype.state[1] + code).reshape(
            shape, order="F" if fortran_order else "C"
        )


class _ArraysOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in ("_reconstruct", "ndarray", "dtype", "scalar"):
            return _Described
        raise SpikeplaceError(
            f"would run {f'{module}.{name}'[:60]!r} when loaded, so it is refused: download it again"
        )


def _load(file: Path) -> tuple[np.ndarray, int]:
    header = read_header(file)
    if not header.dtype.hasobject or file.stat().st_size > MAX_FILE_BYTES:
        raise SpikeplaceError(f"{NOT_A_SAMPLE}: give a recording's file, not its folder")
    content = file.read_bytes()[header.offset :]
    # The unpickler would allocate whatever a damaged length or memo index asks for; this pass does not.
    if any("PUT" in op.name and argument > MAX_MEMO for op, argument, _ in pickletools.genops(content)):  # type: ignore[operator]
        raise SpikeplaceError(f"{NOT_A_SAMPLE}: download it again")
    try:
        (sample,) = _ArraysOnly(io.BytesIO(content)).load().value()
        data, label = sample["data"].value(), sample["label"]
        return data, cell_of(str(label.value().item() if isinstance(label, _Described) else label))
    except (AttributeError, LookupError, TypeError) as error:  # the pickle describes something else
        raise SpikeplaceError(f"{NOT_A_SAMPLE}: download it again") from error
