"""`demo`."""

from pathlib import Path

from spikeplace.cli import options as o


def demo(output: o.Folder = Path("demo")) -> None:
    """Show it all on simulated trips. It learns one, localizes another, and drives, in under 3 minutes."""
    from spikeplace.reports.demo import run_demo, summary

    print(summary(run_demo(output), output))
