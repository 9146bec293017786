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
Rec = Annotated[
    Path,
    Argument(metavar="REC", help="A recording: an event file, a bag, a simulated trip, or count frames."),
]
Recs = Annotated[
    list[Path],
    Argument(metavar="REC...", help="Recordings: event files, bags, simulated trips, or count frames."),
]
PoseFiles = Annotated[
    list[Path] | None,
    Option(
        "--poses",
        metavar="FILE",
        help="The poses of each recording. Without them or --odometry, x counts seconds along the route.",
    ),
]
Rooms = Annotated[
    list[str] | None,
    Option("--room", metavar="NAME", help="The room of each trip. Fixes say which room they are in."),
]
Folder = Annotated[Path, Option("-o", "--output", metavar="DIR", help="The folder to write.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same result.")]

Matcher = Annotated[
    Literal["filter", "sequence"] | None,
    Option(help="`filter` follows the robot. `sequence` is the paper's method, without landmarks."),
]
SequenceLength = Annotated[
    int | None, Option("--sequence", metavar="N", help="Samples in a sequence; 5 by default.")
]

# How to read the inputs, where the files do not say. The names are those of `mapping.inputs.Options`.
EVENTS: dict[str, Any] = {
    "sensor": Annotated[
        str | None, Option(metavar="WxH", help="The sensor's size, where the file has none.")
    ],
    "camera": Annotated[
        str | None, Option(metavar="NAME", help="Which of a file's cameras, or a live one's serial number.")
    ],
    "time_unit": Annotated[
        str | None, Option(metavar="s|ms|us|ns", help="The unit of the events' times, if none is named.")
    ],
    "frame_ms": Annotated[float | None, Option(metavar="MS", help="The period of count frames.")],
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
        float | None,
        Option(metavar="HZ", help="Poses a second, where they have no times, or only frame numbers."),
    ],
    "pose_unit": Annotated[
        str | None, Option(metavar="m|cm|mm|ft|latlon|lonlat", help="The poses' unit, if none is named.")
    ],
    "pose_time_unit": Annotated[
        str | None, Option(metavar="s|ms|us|ns", help="The unit of the poses' times, if none is named.")
    ],
    "up": Annotated[
        str | None, Option(metavar="AXIS", help="The poses' axis that points up, such as z or -y.")
    ],
    "body": Annotated[
        str | None, Option(metavar="NAME", help="Which rigid body, ROS topic or frame holds the poses.")
    ],
}
CLOCK: dict[str, Any] = {
    "clock_offset": Annotated[
        float | None,
        Option(metavar="SECONDS", help="What to add to the poses' times. Found from the motion by default."),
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
