"""From events to samples: faulty times, windows and hot pixels."""

from spikeplace.runtime.binning.binner import Binner

__all__ = ["Binner"]
