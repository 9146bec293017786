"""Refusing a user's own preset before it is trained, if it could not be trained, run or saved."""

from typing import get_args

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.presets import method_of
from spikeplace.core.settings import Binning, MatcherName, Network, Preset, Schedule

MAX_SIDE = 256  # of anything that an ENTRY indexes with one byte
KERNELS = {
    "speck": "even",
    "integrate": "even",
    "filtered": "odd",
}  # so that a layer halves the picture exactly

Rules = dict[str, bool]  # what must hold, in words, and whether it does


def check_preset(preset: Preset) -> None:
    rules = {"name must be text": isinstance(preset.name, str)}
    rules["matcher must be filter or sequence"] = preset.matcher in get_args(MatcherName)
    rules |= binning_rules(preset.binning)
    if method_of(preset).trainer:
        rules["schedule is missing"] = preset.schedule is not None
    if preset.network and preset.schedule:
        rules |= layer_rules(preset.network, preset.binning)
        rules |= _training_rules(preset.network, preset.binning, preset.schedule)
    for rule, holds in rules.items():
        if not holds:
            raise SpikeplaceError(f"the preset {preset.name!r} cannot be trained: its {rule}")


def binning_rules(binning: Binning) -> Rules:
    return {
        f"size and steps must be 1 to {MAX_SIDE}": _whole(1, MAX_SIDE, binning.size, binning.steps),
        "sample_us must be a whole number above 0": _whole(1, 2**62, binning.sample_us),
    }


def layer_rules(network: Network, binning: Binning) -> Rules:
    """What the runtime's compiled layers rely on."""
    wanted, layers = KERNELS.get(network.neuron), len(network.channels)
    multiple = 2 ** max(network.halvings, 1 + len(network.descriptor))
    return {
        f"neuron must be {' or '.join(KERNELS)}": wanted is not None,
        f"kernel must be {wanted} for {network.neuron} neurons, not {network.kernel}": (
            _whole(1, MAX_SIDE, network.kernel) and wanted == ("odd" if network.kernel % 2 else "even")
        ),
        f"channels must be 1 to {MAX_SIDE} in each layer": layers > 0
        and _whole(1, MAX_SIDE, *network.channels),
        f"descriptor must have 1 to {MAX_SIDE} channels in each layer": _whole(
            1, MAX_SIDE, *network.descriptor
        ),
        "descriptor belongs to speck neurons, which need one": bool(network.descriptor)
        == (network.neuron == "speck"),
        f"size must be a multiple of {multiple} for {layers} layers": binning.size % multiple == 0,
    }


def _training_rules(network: Network, binning: Binning, schedule: Schedule) -> Rules:
    filtered, layers = network.neuron == "filtered", len(network.channels)
    return {
        "first layer must have at least 2 channels": network.neuron != "integrate"
        or _whole(2, MAX_SIDE, *network.channels[:1]),
        f"steps must be over {layers + 1}, as each filter delays by one": not filtered
        or binning.steps > layers + 1,
        "decoder must end in 2 channels, ON and OFF": [layer[0] for layer in network.decoder[-1:]]
        in ([[2], [1]] if network.neuron == "speck" else [[2]]),
        f"decoder must give a side of {binning.size}, not {network.decoded_size}": (
            not filtered or network.decoded_size == binning.size
        ),
        "features and latents must be at least 1": _whole(1, 2**16, network.features, network.latents),
        "place_latents must be fewer than its latents": _whole(0, network.latents - 1, network.place_latents),
        "place_latents must be a multiple of 4, or its position_weight 0": (
            network.place_latents % 4 == 0 or not schedule.position_weight
        ),
        "label_blur and max_gradient must not be negative": (
            min(schedule.label_blur, schedule.max_gradient) >= 0
        ),
        "decoder must have whole channels, kernels and strides above 0": all(
            len(layer) == 3 and _whole(1, 2**16, *layer) for layer in network.decoder
        ),
        "rate must not be negative": schedule.rate >= 0,
        "epochs must be at least 1, and its batch at least 2": schedule.epochs >= 1 and schedule.batch >= 2,
    }


def _whole(low: int, high: int, *values: int) -> bool:
    return all(type(value) is int and low <= value <= high for value in values)
