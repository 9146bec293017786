"""The command line. Commands import what they need when they run, so that it starts quickly."""

import atexit
import gc
import logging
import os
import signal
import sys
from collections import deque
from collections.abc import Callable
from typing import Annotated

import typer

from spikeplace.cli.demo import demo
from spikeplace.cli.edit import edit
from spikeplace.cli.evaluate import evaluate
from spikeplace.cli.export import export
from spikeplace.cli.info import info
from spikeplace.cli.localize import localize
from spikeplace.cli.pretrain import pretrain
from spikeplace.cli.reproduce import reproduce
from spikeplace.cli.ros import ros
from spikeplace.cli.simulate import simulate
from spikeplace.cli.train import map_trips, train
from spikeplace.core.errors import SpikeplaceError

app = typer.Typer(
    help="Tells a robot where it is from an event camera alone.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo,
    "simulate": simulate,
    "info": info,
    "train": train,
    "map": map_trips,
    "edit": edit,
    "pretrain": pretrain,
    "localize": localize,
    "evaluate": evaluate,
    "reproduce": reproduce,
    "export": export,
    "ros": ros,
}
for name, command in COMMANDS.items():
    app.command(name)(command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("spikeplace", version("spikeplace"))
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


class _OnceEach:
    """Training reads a file several times, and meets the same faults each time."""

    def __init__(self) -> None:
        self._said: deque[str] = deque(maxlen=100)

    def filter(self, record: logging.LogRecord) -> bool:
        new = record.getMessage() not in self._said
        self._said.append(record.getMessage())
        return new


def _end_quickly() -> None:
    """Spare Python a last search of all of Numba for garbage. Torch's Triton would report that as a leak."""
    if "triton" in sys.modules:
        gc.unfreeze()
    else:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    # NumPy's matrices are all small here, and idle BLAS threads would spin on the cores that work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(_end_quickly)
    handler = logging.StreamHandler()
    handler.addFilter(_OnceEach())
    logging.basicConfig(format="%(message)s", handlers=[handler])
    logging.getLogger("spikeplace").setLevel(logging.INFO)
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so files are tidied
    try:
        app(arguments, prog_name="spikeplace")
    except SpikeplaceError as error:
        sys.exit(f"error: {error}")
    except MemoryError:
        sys.exit("error: out of memory; close other programs, or give fewer or shorter recordings")
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        sys.exit(
            f"error: {where}{error.strerror or error}; check the name, the permissions and the free space"
        )
    finally:
        signal.signal(signal.SIGTERM, before)
