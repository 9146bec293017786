"""What the encoder would ask of a chip."""

from typing import Any

from spikeplace.core.events import Recording
from spikeplace.core.site import SiteData
from spikeplace.export.activity import measure
from spikeplace.export.layers import MAX_STATE, READOUT, layers_of, network_of, neuron_of
from spikeplace.export.speck import KI, fit_speck

LOIHI2_NEURONS = 1 << 20
JOULES_PER_OPERATION = 23.6e-12
ENERGY_SOURCE = "23.6 pJ an operation, Loihi 1's simulated minimum in Davies et al., IEEE Micro 2018"
ON_THE_HOST = {
    "speck": (
        "masking hot pixels, and pooling any sensor but Speck's own to 64x64",
        "zeroing the state before each sample, and counting the last layer's spikes",
        "evening their contrast, and the descriptor's convolutions",
        "matching",
    ),
    "integrate": (
        "masking hot pixels, and binning events into steps",
        "scaling each sample's input to a mean of 1",
        "zeroing the state before each sample",
        "counting the first layer's spikes",
        "the head from the readout to the latents",
        "matching",
    ),
    "filtered": ("masking hot pixels, and binning events into steps", "matching"),
}

ChipReport = dict[str, Any]


def chip_report(site: SiteData, recording: Recording | None = None, int8: bool = False) -> ChipReport:
    """Sizes and fit, and with a recording the mean activity of a sample.

    Every input event and spike counts its whole fan-out, even at a border, where it reaches fewer.
    """
    beyond, layers = neuron_of(site).beyond_speck, layers_of(site, int8)
    speck, rows = fit_speck([layer for layer in layers if layer.name != READOUT]), []
    faults = [f"it cannot express the network's {beyond}"] * bool(beyond) + speck.faults
    for number, layer in enumerate(layers, 1):
        readout = layer.name == READOUT
        neurons = len(layer.bias) * (1 if readout else (layer.size // layer.stride) ** 2)
        row: ChipReport = {
            "layer": "readout" if readout else str(number),
            "neurons": neurons,
            "weights": layer.weight.size,
            "synapses": neurons * layer.weight[0].size,
            "fan_out": layer.weight[:, 0].size // layer.stride**2,
        }
        rows.append(row)
        if not beyond and layer.weight.max() > 1.001 * layer.threshold:
            faults.append(f"one input to layer {number} is worth more than a spike")
    for row, need in zip(rows, speck.needs, strict=False):
        row |= {"kernel_memory": need.kernel, "neuron_memory": need.neuron}

    report: ChipReport = {"preset": site.preset.name, "int8": int8, "layers": rows}
    report |= {key: sum(row[key] for row in rows) for key in ("neurons", "weights", "synapses")}
    if recording:
        counts, states = measure(site, recording, int8)
        operations = counts[:, : len(rows)] * [row["fan_out"] for row in rows]
        for row, inputs, cost in zip(rows, counts.mean(axis=0), operations.mean(axis=0), strict=False):
            row |= {"inputs": round(inputs), "operations": round(cost)}
        for row, widest in zip(rows, () if states is None else states.max(axis=0), strict=False):
            row["widest_state"] = round(widest)
            if widest > MAX_STATE:
                faults.append(f"layer {row['layer']}'s potentials overflow 16 bits on this recording")
        total = operations.sum(axis=1)
        report["measured"] = {
            "recording": str(recording.path),
            "samples": len(counts),
            "events": round(counts[:, 0].mean()),
            "spikes": round(counts[:, 1:].sum(axis=1).mean()),
            "operations": round(total.mean()),
            "most_operations": int(total.max()),
            "estimated_energy_j": float(total.mean()) * JOULES_PER_OPERATION,
            "energy_source": ENERGY_SOURCE,
        }
    return report | {
        "speck": {
            "fits": not faults,
            "memory_fits": not speck.faults,
            "cores": list(speck.cores),
            "faults": faults,
        },
        "loihi2": {"fits": report["neurons"] <= LOIHI2_NEURONS, "share": report["neurons"] / LOIHI2_NEURONS},
        "on_the_host": list(ON_THE_HOST[network_of(site).neuron]),
    }


def as_text(report: ChipReport) -> str:
    rows, speck, loihi = report["layers"], report["speck"], report["loihi2"]
    lines = [f"{'layer':14}" + "".join(f"{row['layer']:>12}" for row in rows)]
    for key in list(rows[0])[1:]:
        lines.append(
            f"{key.replace('_', ' '):14}" + "".join(f"{_cell(row, key):>12}" for row in rows).rstrip()
        )
    lines += ["", "{neurons:,} neurons, {weights:,} weights, {synapses:,} synapses".format(**report)]
    if measured := report.get("measured"):
        lines += [
            "A sample, over the {samples:,} that show a scene in {recording}:".format(**measured),
            "  {events:,} input events and {spikes:,} spikes".format(**measured),
            "  {operations:,} synaptic operations (at most {most_operations:,})".format(**measured),
            f"  {measured['estimated_energy_j'] * 1e6:.0f} uJ, an ESTIMATE for those operations alone",
            f"  ({ENERGY_SOURCE})",
        ]
    elif speck["memory_fits"]:
        lines.append("Give --measure REC for spikes, synaptic operations and an estimate of the energy.")
    cores = ", ".join(map(str, speck["cores"]))
    verdict = f"the spiking layers fit cores {cores}"
    if speck["faults"]:
        memory = f"only the memory fits (cores {cores})" if cores else "no fit"
        verdict = f"{memory}: {'; '.join(speck['faults'])}"
    lines += [
        f"Speck: {verdict}",
        f"Loihi 2: {'' if loihi['fits'] else 'no fit: '}{loihi['share']:.1%} of one chip's neurons",
        "With a chip, these stay on the host:",
        *(f"  {task}" for task in report["on_the_host"]),
        "No physical chip has been tried.",
    ]
    return "\n".join(lines)


def _cell(row: ChipReport, key: str) -> str:
    if key not in row:
        return ""
    return f"{row[key] / KI:g} Ki" if key.endswith("memory") else f"{row[key]:,}"
