"""What every matcher does, and the choice between them."""

from typing import Protocol

from spikeplace.core.samples import Fix, Sample
from spikeplace.core.site import SiteData
from spikeplace.runtime.odometry import Motion
from spikeplace.runtime.places.codes import Code
from spikeplace.runtime.places.filter import PlaceFilter
from spikeplace.runtime.places.sequences import SequenceMatcher


class Matcher(Protocol):
    """Turns the codes of one stream into fixes, one for every sample and in their order."""

    def update(self, sample: Sample, code: Code | None, motion: Motion | None = None) -> list[Fix]:
        """The fixes now due. A sample without any event has no code."""

    def finish(self) -> list[Fix]:
        """The fixes that were still waiting for later samples."""


def make_matcher(site: SiteData, sequence: int | None) -> Matcher:
    """The paper's matcher for sequences of this length, or else the filter."""
    return PlaceFilter(site) if sequence is None else SequenceMatcher(site, sequence)
