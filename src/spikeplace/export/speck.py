"""Whether convolutions fit the nine cores of SynSense's Speck, one layer a core."""

from itertools import permutations
from typing import NamedTuple

from spikeplace.export.layers import ExportedLayer

KI = 1024
KERNEL_MEMORY = tuple(KI * n for n in (16, 16, 16, 32, 32, 64, 64, 16, 16))
NEURON_MEMORY = tuple(KI * n for n in (64, 64, 64, 32, 32, 16, 16, 16, 16))
MAX_INPUT_SIDE, MAX_OUTPUT_SIDE, MAX_KERNEL = 128, 64, 16


class MemoryNeed(NamedTuple):
    """In entries of each memory. Addresses are whole bits, so sizes round up to powers of two."""

    kernel: int
    neuron: int

    def fits(self, core: int) -> bool:
        return self.kernel <= KERNEL_MEMORY[core] and self.neuron <= NEURON_MEMORY[core]


class SpeckFit(NamedTuple):
    needs: list[MemoryNeed]
    cores: tuple[int, ...]  # of each layer; empty where there are faults
    faults: list[str]


def fit_speck(layers: list[ExportedLayer]) -> SpeckFit:
    needs, faults, all_cores = [], [], range(len(KERNEL_MEMORY))
    for number, layer in enumerate(layers, 1):
        outputs, inputs, kernel, _ = layer.weight.shape
        side = layer.size // layer.stride
        need = MemoryNeed(
            inputs * _addressed(kernel**2) * _addressed(outputs), outputs * _addressed(side) ** 2
        )
        needs.append(need)
        if layer.size > MAX_INPUT_SIDE or side > MAX_OUTPUT_SIDE or kernel > MAX_KERNEL:
            faults.append(f"layer {number} is too wide ({layer.size} in, {side} out, kernel {kernel})")
        if not any(map(need.fits, all_cores)):
            faults.append(f"layer {number} fits no core's memory")
    choices = permutations(all_cores, len(layers))
    cores = (
        () if faults else next((c for c in choices if all(map(MemoryNeed.fits, needs, c, strict=True))), ())
    )
    return SpeckFit(
        needs, cores, faults or ([] if cores else ["there are too few large cores for its layers"])
    )


def _addressed(count: int) -> int:
    return 1 << (count - 1).bit_length()
