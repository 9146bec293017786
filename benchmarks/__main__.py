"""Run the benchmarks, and print their tables as Markdown. Trips and maps are made once, in bench/."""

import argparse
import importlib
import logging
import os

PARTS = (
    "encoders",
    "training",
    "pipeline",
    "scale",
    "commands",
    "readers",
    "accuracy",
    "recognition",
    "pose",
    "loops",
    "driving",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    parts = parser.parse_args().parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command line does
    logging.disable(logging.WARNING)
    for part in parts:
        importlib.import_module(f"benchmarks.{part}").main()
