"""The files of a folder, in the order in which they were recorded."""

import re
from collections.abc import Collection
from decimal import Decimal
from pathlib import Path

NUMBER = re.compile(r"((?<![\d.])\d+\.\d+(?!\.?\d)|\d+)")  # the dots of a date or a time of day only part it


def listed(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The files of a folder by their stamps, or else in natural order: 2 before 10, 0.25 before 0.5."""
    files = [p for p in folder.iterdir() if p.suffix.lower() in suffixes and not p.name.startswith(".")]
    if stamps_us := stamps_in_names(files):
        return [file for _, file in sorted(zip(stamps_us, files, strict=True))]
    return sorted(
        files, key=lambda p: [Decimal(s) if i % 2 else s for i, s in enumerate(NUMBER.split(p.name))]
    )


def stamps_in_names(files: list[Path]) -> list[int]:
    """Microseconds from names like `label_3_timestamp_1500.png` or `001500.png`, if all have them."""
    matches = [re.fullmatch(r"(?:.*timestamp_)?(\d{1,18})", file.stem) for file in files]
    return [int(match[1]) for match in matches if match] if all(matches) else []
