"""A live camera's biases and rate limit, from the file that the user recorded with."""

import dataclasses
import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from spikeplace.core.errors import SpikeplaceError

RATE_PERIOD_US = 200  # over which Prophesee's sensors count events against their limit
MAX_RATE = 1e9  # events a second
MAX_BYTES = 1 << 20


class Tuning(NamedTuple):
    path: Path
    biases: dict[str, int]  # by the names of neuromorphic-drivers
    events_per_s: float | None


def read_tuning(path: Path) -> Tuning:
    """Metavision's `.bias` text or its settings in JSON, or YAML with `biases` and `rate_limit`."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES)
        biases, events_per_s = _of_bias_text(text) if path.suffix.lower() == ".bias" else _of_settings(text)
        for name, value in biases.items():
            if not isinstance(value, int):
                raise ValueError(f"{name} is {value!r}, and not a whole number")
        if events_per_s is not None and not 1e6 / RATE_PERIOD_US <= events_per_s <= MAX_RATE:
            raise ValueError(f"its rate limit of {events_per_s:g} is not in events a second")
        if not biases and events_per_s is None:
            raise ValueError("it sets nothing")
    except (OSError, ValueError, LookupError, TypeError, AttributeError, yaml.YAMLError) as error:
        cause = f"it lacks the key {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise SpikeplaceError(
            f"{path}: gives no biases ({cause}); give Metavision's .bias or .json, or YAML with `biases`"
        ) from error
    return Tuning(
        path, {str(name).lower().removeprefix("bias_"): v for name, v in biases.items()}, events_per_s
    )


def _of_bias_text(text: str) -> tuple[dict[str, int], None]:
    """Lines such as `384 % bias_diff_on`. One that begins with % is a comment."""
    biases = {}
    for line in map(str.strip, text.splitlines()):
        if found := re.match(r"([-+]?\d+|0x[\da-fA-F]+)\s*%\s*(\w+)", line):
            biases[found[2]] = int(found[1], 16 if "x" in found[1] else 10)
        elif line and not line.startswith(("%", "#")):
            raise ValueError(f"{line[:40]!r} is not a value, % and a name")
    return biases, None


def _of_settings(text: str) -> tuple[dict[str, int], float | None]:
    settings = yaml.safe_load(text.expandtabs())  # JSON is YAML, but for tabs
    if not isinstance(settings, dict):
        raise ValueError("its text is not names with values")
    if "ll_biases_state" in settings:
        limit = settings.get("event_rate_control_state", {})
        rate = float(limit["cd_event_count"]) * 1e6 / RATE_PERIOD_US if limit.get("enabled") else None
        return {bias["name"]: bias.get("value", 0) for bias in settings["ll_biases_state"]["bias"]}, rate
    if unknown := settings.keys() - {"biases", "rate_limit"}:
        raise ValueError(f"it has the key {min(unknown)!r}")
    # YAML reads the keys `on` and `off`, which a DVXplorer has, as True and False.
    biases = {{True: "on", False: "off"}.get(k, k): v for k, v in settings.get("biases", {}).items()}
    return biases, None if (rate := settings.get("rate_limit")) is None else float(rate)


def configuration(drivers: Any, device: Any, tuning: Tuning) -> Any:
    """The driver's defaults for this camera, with what the file sets."""
    name, bounds = device.name(), device.biases_bounds()
    kind = getattr(drivers, name.name.lower())
    made, names = kind.Configuration(), [field.name for field in dataclasses.fields(kind.Biases)]
    for bias, value in tuning.biases.items():
        if bias not in names:
            raise SpikeplaceError(
                f"{tuning.path}: the {name.value} has no bias {bias!r}; give some of {', '.join(names)}"
            )
        allowed = getattr(bounds, bias, None)  # a switch has none
        low, high = (allowed.minimum, allowed.maximum) if allowed else (0, 1)
        if not low <= value <= high:
            raise SpikeplaceError(
                f"{tuning.path}: {bias} is {value}, where the {name.value} takes {low} to {high};"
                " give the file of this kind of camera"
            )
        setattr(made.biases, bias, value if allowed else bool(value))
    if tuning.events_per_s is not None:
        if not hasattr(kind, "RateLimiter"):
            raise SpikeplaceError(f"{tuning.path}: the {name.value} has no rate limit; leave it out")
        made.rate_limiter = kind.RateLimiter(
            RATE_PERIOD_US, round(tuning.events_per_s * RATE_PERIOD_US / 1e6)
        )
    return made
