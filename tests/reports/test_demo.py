import re

from PIL import Image

from spikeplace.reports.demo import run_demo, summary


def test_the_demo_in_miniature(tmp_path):
    figures, driving = outcome = run_demo(tmp_path, laps=0.2, epochs=2)
    kept = {path.name for path in tmp_path.iterdir()}
    assert kept == {"demo.map", "routes.png", "report.html", "metrics.json", "figures", "first", "second"}
    assert figures["protocol"]["simulated"] and not figures["seen_trip"]
    assert Image.open(tmp_path / "routes.png").width > 1000
    text = summary(outcome, tmp_path)
    assert driving in text and re.search(r"stopped 0\.0[0-4]\d m from the dock", driving)
    assert "simulated" in text and "counts" in text and text.endswith(str(tmp_path / "report.html"))
