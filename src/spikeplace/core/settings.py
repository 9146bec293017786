"""Presets: the data that configures binning, the network and its training."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from spikeplace.core.errors import SpikeplaceError

SAMPLE_US = 100_000
SYNAPSE_DECAY = 0.97
MEMBRANE_DECAY = 0.99
THRESHOLD = 1.0
HEAD_SLOPE = 0.01
USUAL_EVENTS = 32_768  # a sample, for which the pretrained first layer's weights are scaled
CONTRAST_SIGMA, QUIET_SPIKES, ROOT_FLOOR, ROOT_MIDDLE = 2.0, 0.02, 0.1, 0.8  # see `Network`
EDGE_GRID = (24, 32, 4)  # rows, columns and channels of the descriptors of `edges`

MatcherName = Literal["filter", "sequence"]


@dataclass(frozen=True)
class Binning:
    """A sample is `steps` x `size` x `size` x (ON, OFF) mean events a pixel."""

    size: int
    steps: int
    sample_us: int = SAMPLE_US
    crop: bool = False  # the central square instead of the whole sensor
    pictures: bool = False  # grey camera frames instead of events
    pooled: bool = False  # whole counts of equal cells, in one step and with both polarities in channel 0

    def period_s(self, frame_us: int | None) -> float:
        """Of one sample. Where a recording has frames, each frame is a sample."""
        return (frame_us or self.sample_us) / 1e6


@dataclass(frozen=True)
class Network:
    """The hybrid guided VAE. All state is zero at the start of a sample.

    `speck` layers follow that chip: unit events in, no bias, and a threshold that is subtracted. The first
    has stride 2, and the others are 3x3. Over a whole sample of counts x, a neuron spikes about

        S = floor(max(W * x, 0) / THRESHOLD)

    times. The host evens the contrast of the last layer's counts, with m their mean over the channels:

        level = blur(m, CONTRAST_SIGMA) + CONTRAST_FLOOR mean(m) + QUIET_SPIKES
        h = sqrt(S / level + ROOT_FLOOR) - ROOT_MIDDLE

    The `descriptor` convolutions of h, which each halve the rows, give the grid that is matched. The
    readout sees S averaged over 2x2 neurons, as sqrt(S / (mean(S) + QUIET_SPIKES)) - ROOT_MIDDLE.

    `integrate` layers, as in maps of format 1, are convolutions of stride 2 into integrate-and-fire neurons:

        v[t] = v[t-1] + W * x[t] + b;   S[t] = v[t] >= THRESHOLD;   v[t] = 0 where S[t]

    Their input is scaled to a mean of 1, and the readout sees the last layer's spike counts.
    `filtered` layers are the paper's, with a 2x2 max pool and no reset:

        Q[t] = a Q[t-1] + (1 - a) x[t]          a = SYNAPSE_DECAY
        P[t] = b P[t-1] + (1 - b) Q[t-1]        b = MEMBRANE_DECAY
        S[t] = maxpool(W * P[t] + bias) > 0

    and the readout sees the last layer's spikes through the same filters, at the last step.
    """

    neuron: Literal["speck", "integrate", "filtered"]
    channels: tuple[int, ...]
    kernel: int
    decoder: tuple[tuple[int, int, int], ...]  # channels, kernel, stride
    features: int = 128
    latents: int = 64
    place_latents: int = 16  # 0 is the unguided VAE
    descriptor: tuple[int, ...] = ()  # the channels of each of the host's convolutions

    @property
    def layers(self) -> list[tuple[int, int]]:
        """The kernel and the stride of each spiking convolution."""
        if self.neuron == "speck":
            return [(self.kernel, 2)] + [(3, 1)] * (len(self.channels) - 1)
        return [(self.kernel, 2 if self.neuron == "integrate" else 1)] * len(self.channels)

    @property
    def padding(self) -> int:
        return (self.kernel - 1) // 2

    @property
    def decoded_size(self) -> int:
        size = 1
        for _, kernel, stride in self.decoder:
            size = (size - 1) * stride + kernel
        return size

    @property
    def halvings(self) -> int:
        """Of a sample's side, on the way to the readout."""
        return 2 if self.neuron == "speck" else len(self.channels)

    def readout_inputs(self, size: int) -> int:
        return self.channels[-1] * (size >> self.halvings) ** 2

    def grid(self, size: int) -> tuple[int, int, int]:
        """The rows, columns and channels of the descriptors."""
        return size // 2 >> len(self.descriptor), size // 2, (*self.channels, *self.descriptor)[-1]


@dataclass(frozen=True)
class Schedule:
    """How a network is trained. The weights are relative to the reconstruction loss."""

    epochs: int
    batch: int
    rate: float
    min_updates: int = 0  # short trips get more epochs
    beta: float = 1e-3  # the paper's layers divide it by the batches of an epoch
    cell_weight: float = 1.0
    position_weight: float = 0.0
    adversary_weight: float = 1.0
    activity_weight: float = 0.0
    augment: bool = False
    max_gradient: float = 0.0  # a longer gradient is shortened to this; 0 is no limit
    label_blur: float = 0.0  # over time, as a share of a usual stay in one cell


@dataclass(frozen=True)
class Preset:
    name: str
    binning: Binning
    network: Network | None = None
    schedule: Schedule | None = None
    matcher: MatcherName = "filter"

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Preset:
        network, schedule = saved["network"], saved["schedule"]
        if network:
            tuples = {
                "channels": tuple(network["channels"]),
                "descriptor": tuple(network.get("descriptor", ())),
                "decoder": tuple(map(tuple, network["decoder"])),
            }
            network = Network(**network | tuples)
        schedule = Schedule(**schedule) if schedule else None
        return cls(saved["name"], Binning(**saved["binning"]), network, schedule, saved["matcher"])

    def with_options(self, place_latents: int | None = None, epochs: int | None = None) -> Preset:
        preset = self
        if place_latents is not None:
            if self.network is None:
                raise SpikeplaceError(f"the {self.name} preset has no latents; leave out --place-latents")
            if place_latents not in (0, 4, 8, 16):
                raise SpikeplaceError(f"--place-latents is 16, 8, 4 or 0 (unguided), not {place_latents}")
            preset = replace(preset, network=replace(self.network, place_latents=place_latents))
        if epochs is not None:
            if self.schedule is None:
                raise SpikeplaceError(f"the {self.name} preset is not trained; leave out --epochs")
            if epochs < 1:
                raise SpikeplaceError(f"--epochs must be at least 1, not {epochs}")
            preset = replace(preset, schedule=replace(self.schedule, epochs=epochs, min_updates=0))
        return preset
