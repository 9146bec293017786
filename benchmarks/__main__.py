"""Run the benchmarks, and print their tables as Markdown. Trips and maps are made once, in bench/."""

import argparse
import importlib
import logging
import os

GROUPS = {
    "speed": ("pipeline", "scale", "commands", "compact", "paper", "readers"),
    "accuracy": ("trips", "recognition", "pose", "loops", "driving", "study"),
}
PARTS = [part for group in GROUPS.values() for part in group]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    listed = "; ".join(f"{name}, which is {', '.join(parts)}" for name, parts in GROUPS.items())
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"a part or a group: {listed}; by default all"
    )
    parts = [part for name in parser.parse_args().parts or GROUPS for part in GROUPS.get(name, [name])]
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command line does
    logging.disable(logging.WARNING)
    for part in parts:
        importlib.import_module(f"benchmarks.{part}").main()
