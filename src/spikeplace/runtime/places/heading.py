"""What a step of the sideways search means on a map without poses, where only the lens can tell."""

import math
from dataclasses import replace

from spikeplace.core.lens import Lens
from spikeplace.core.site import Index, SiteData
from spikeplace.runtime.places.edge_images import STRAIGHT
from spikeplace.runtime.places.grids import REACH


def with_lens(site: SiteData, lens: Lens) -> SiteData:
    """The map, whose fixes then have a heading: radians to the left of the way that the trip faced."""
    shares = {"grid": REACH / STRAIGHT, "edges": 1 / site.preset.binning.size}  # of the image's width

    def turned(index: Index) -> Index:
        turn = shares.get(index.codebook.coder, 0.0) * math.radians(lens.fov_deg)
        return index._replace(calibration=index.calibration._replace(turn=turn))

    return replace(site, index=turned(site.index), edges_index=site.edges_index and turned(site.edges_index))
