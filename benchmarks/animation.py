"""The README's animation, from the demo's map and second trip: python -m benchmarks.animation demo"""

import sys
from itertools import islice
from pathlib import Path

from PIL import Image

import spikeplace
from benchmarks.inputs import ROOT
from spikeplace.reports.video import pictures

SAMPLES = slice(130, 210, 2)  # eight seconds, shown at twice the speed
WIDTH, COLOURS = 680, 32

if __name__ == "__main__":
    demo = Path(sys.argv[1])
    run = pictures(spikeplace.Localizer(demo / "demo.map"), spikeplace.read(demo / "second"))
    frames = [
        picture.resize((WIDTH, WIDTH * picture.height // picture.width), Image.Resampling.LANCZOS)
        for _, picture in islice(run, SAMPLES.start, SAMPLES.stop, SAMPLES.step)
    ]
    first, *rest = (frame.quantize(COLOURS, Image.Quantize.FASTOCTREE) for frame in frames)
    first.save(ROOT / "docs" / "run.gif", save_all=True, append_images=rest, duration=100, loop=0)
