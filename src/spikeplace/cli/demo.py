"""`demo`."""

from pathlib import Path

from spikeplace.cli import options as o


def demo(output: o.Folder = Path("demo")) -> None:
    """Simulate two trips, learn the first and localize the second. About three minutes on two cores."""
    from spikeplace.reports.demo import run_demo, summary

    print(summary(run_demo(output), output))
