"""Which models are trained on which trips, and what each is then asked."""

from dataclasses import dataclass, replace

from spikeplace.core.presets import PRESETS
from spikeplace.core.settings import Preset

MIXED = "mixed"  # of trips 0 and 2, every other sample trains and the rest test
MIXED_TRIPS = ("trip0", "trip2")
SEQUENCES = (1, 3, 5, 9, 15, 25, 41)
GRID_SIDES = (2, 4, 8)
REPEATED, SEEDS = ("gvae16", "gvae8", "gvae4", "gvae16-v"), 3  # the rows of the paper's Table 1


@dataclass(frozen=True)
class Experiment:
    label: str
    preset: Preset
    train: str = "trip0"
    tests: tuple[str, ...] = ("trip1",)  # the first is needed; the others are used if they are there
    grid_side: int = 4
    latents: bool = False  # study and draw them
    rooms: bool = False  # show it the unseen rooms
    sequences: tuple[int, ...] = ()  # match by these too, with the whole code and with place latents alone
    seed: int = 0


def repeats_of(name: str) -> list[str]:
    """The stages that train the same model, one for each seed."""
    return [name, *(f"{name}-seed{seed}" for seed in range(1, SEEDS) if name in REPEATED)]


def trips_of(*names: str) -> list[str]:
    return [trip for name in names for trip in (MIXED_TRIPS if name == MIXED else [name])]


def experiments(quick: bool) -> dict[str, Experiment]:
    """By stage name, in the order in which they run: the most important first."""
    paper, compact = _shrunk(PRESETS["paper"]) if quick else PRESETS["paper"], PRESETS["compact"]
    by_cell = replace(compact, schedule=compact.schedule and replace(compact.schedule, position_weight=0.0))
    with_dim = ("trip1", "trip2")
    plan = {
        "gvae16": Experiment("gVAE16", paper, tests=with_dim, latents=True),
        "gvae8": Experiment("gVAE8", paper.with_options(place_latents=8), latents=True),
        "gvae4": Experiment("gVAE4", paper.with_options(place_latents=4), latents=True),
        "gvae16-v": Experiment("gVAE16-v", paper, MIXED, (MIXED, "trip1"), latents=True, rooms=True),
        "compact": Experiment(
            "compact", compact, tests=with_dim, latents=True, rooms=True, sequences=SEQUENCES
        ),
        "counts": Experiment("counts", PRESETS["counts"], tests=with_dim, sequences=(1,)),
        "ugvae": Experiment("ugVAE", paper.with_options(place_latents=0, epochs=1), latents=True),
        "netvlad": Experiment("NetVLAD", PRESETS["netvlad"], rooms=True),
        "spiking-netvlad": Experiment("spiking NetVLAD", PRESETS["spiking-netvlad"], rooms=True),
        "stdp": Experiment("STDP network", PRESETS["stdp"]),
        **{
            f"cells-{n}x{n}": Experiment(f"{n * n} cells", by_cell, grid_side=n, sequences=(5,))
            for n in GRID_SIDES
        },
        "narrow": Experiment("compact", compact, "narrow0", ("narrow1",)),
        "narrow-counts": Experiment("counts", PRESETS["counts"], "narrow0", ("narrow1",), sequences=(1,)),
    }
    for name in REPEATED[:1] if quick else REPEATED:
        for seed, again in list(enumerate(repeats_of(name)))[1:]:
            plan[again] = replace(plan[name], latents=False, rooms=False, seed=seed)
    if not quick:
        return plan
    return {
        name: replace(e, preset=e.preset.with_options(epochs=1)) if e.preset.schedule else e
        for name, e in plan.items()
    }


def _shrunk(paper: Preset) -> Preset:
    """The paper's neurons in a far smaller network."""
    decoder = ((8, 4, 4), (8, 4, 4), (2, 2, 2))
    network = paper.network and replace(paper.network, channels=(8, 8, 16), decoder=decoder)
    return replace(paper, binning=replace(paper.binning, size=32), network=network)
