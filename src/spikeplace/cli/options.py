"""Arguments that several commands share."""

import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from spikeplace.core import files
from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.outputs import FileKind

MapFile = Annotated[Path, Argument(metavar="MAP", help="A map from `train` or `map`.")]
Rec = Annotated[Path, Argument(metavar="REC", help="An event file, or count frames.")]
Recs = Annotated[list[Path], Argument(metavar="REC...", help="Event files, or count frames.")]
PoseFiles = Annotated[
    list[Path] | None,
    Option("--poses", help="Poses of each recording. Without them or --odometry, x is in seconds."),
]
Rooms = Annotated[
    list[str] | None, Option("--room", help="A name for each trip's places, which fixes carry.")
]
Folder = Annotated[Path, Option("-o", "--output", metavar="DIR", help="The folder to write.")]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]

Matcher = Annotated[Literal["filter", "sequence"] | None, Option(help="By default the preset's own.")]
SequenceLength = Annotated[int | None, Option("--sequence", help="Samples in a sequence; 5 by default.")]

# How to read the inputs, where the files do not say. The names are those of `mapping.inputs.Options`.
EVENTS: dict[str, Any] = {
    "sensor": Annotated[
        str | None, Option(metavar="WxH", help="The sensor's size, where the file has none.")
    ],
    "camera": Annotated[str | None, Option(help="Which of a file's cameras, or a live one's serial number.")],
    "time_unit": Annotated[
        str | None, Option(metavar="s|ms|us|ns", help="The unit of the events' times, if none is named.")
    ],
    "frame_ms": Annotated[float | None, Option(help="The period of count frames, in milliseconds.")],
}
LENS: dict[str, Any] = {
    "lens": Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="A calibration (ROS, Kalibr or DV), for a trip with few turns or a second camera.",
        ),
    ],
}
POSES: dict[str, Any] = {
    "pose_rate": Annotated[
        float | None, Option(help="Poses a second, where they have no times, or count frames.")
    ],
    "pose_unit": Annotated[
        str | None, Option(metavar="m|cm|mm|ft|latlon|lonlat", help="The poses' unit, if none is named.")
    ],
    "pose_time_unit": Annotated[
        str | None, Option(metavar="s|ms|us|ns", help="The unit of the poses' times, if it is not plain.")
    ],
    "up": Annotated[
        str | None, Option(metavar="AXIS", help="The poses' axis that points up, such as z or -y.")
    ],
    "body": Annotated[str | None, Option(help="Which rigid body, ROS topic or frame holds the poses.")],
}
CLOCK: dict[str, Any] = {
    "clock_offset": Annotated[
        float | None, Option(help="Seconds to add to pose times. Found from the motion by default.")
    ],
}

Command = Callable[..., None]


def reads(options: dict[str, Any] = EVENTS | LENS | POSES | CLOCK) -> Callable[[Command], Command]:
    """Give a command these reading options. They reach it as `**reading`, with None where not given."""

    def declare(command: Command) -> Command:
        signature = inspect.signature(command)
        *own, _reading = signature.parameters.values()
        added = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for name, annotation in options.items()
        ]
        vars(command)["__signature__"] = signature.replace(parameters=own + added)  # what typer reads
        return command

    return declare


def numbers(text: str | None, flag: str, form: str, kind: Callable[[str], Any]) -> Any:
    """A tuple from text of a form such as `4x4` or `x0,y0,x1,y1`."""
    if text is None:
        return None
    separator = "," if "," in form else "x"
    try:
        return tuple(
            kind(part) for part, _ in zip(text.lower().split(separator), form.split(separator), strict=True)
        )
    except ValueError as error:
        raise SpikeplaceError(f"{flag} {text} is not of the form {form}") from error


def check_output(output: Path, kind: FileKind, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before any long work, an output that may not be written or that is one of the inputs."""
    if any(path and is_same(output, path) for path in inputs):
        raise SpikeplaceError(f"{output}: is also an input; give -o another name")
    files.check_output(output, kind)


def is_same(a: Path, b: Path) -> bool:
    return a.exists() and b.exists() and a.samefile(b)
