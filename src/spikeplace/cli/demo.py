"""`demo`."""

from pathlib import Path

from spikeplace.cli import options as o


def demo(output: o.Folder = Path("demo")) -> None:
    """Simulate two trips, learn one, localize the other, and let the robot drive. Under three minutes."""
    from spikeplace.reports.demo import run_demo, summary

    print(summary(run_demo(output), output))
