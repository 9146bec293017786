"""Cross-scene generalization: what a frozen model makes of rooms that it never saw."""

from collections.abc import Mapping

import numpy as np
from sklearn.metrics import roc_auc_score

from spikeplace.core.errors import SpikeplaceError
from spikeplace.evaluation.metrics import Figures
from spikeplace.evaluation.probes import GAP_S, embed
from spikeplace.evaluation.replay import Replay
from spikeplace.evaluation.trial import Trial
from spikeplace.runtime.kernels.dots import unit

MIN_SAMPLES = 4
LEARNT = -1  # in place of a room's number


def neighbour_accuracy(
    codes: np.ndarray, room: np.ndarray, t: np.ndarray, gap_s: float
) -> tuple[float, float]:
    """How often the code most like an unseen room's sample is of that room, and how often by chance.

    Its neighbours within `gap_s` cannot be the answer. A learnt place can, and is always a wrong one.
    """
    asked = room != LEARNT
    same = room[asked, None] == room
    allowed = ~same | (np.abs(t[asked, None] - t) > gap_s)
    nearest = np.where(allowed, unit(codes[asked]) @ unit(codes).T, -np.inf).argmax(axis=1)
    by_chance = (same & allowed).sum(axis=1) / allowed.sum(axis=1)
    return float((room[nearest] == room[asked]).mean()), float(by_chance.mean())


def generalization(learnt: Trial, rooms: Mapping[str, Replay]) -> tuple[Figures, dict[str, np.ndarray]]:
    """The figures, and the t-SNE of the rooms alone and among the samples of a trip through the arena."""
    rows, learnt_codes = learnt.noted(learnt.replay.notes.codes.items)
    parts = [(learnt_codes, np.full(len(rows), LEARNT), learnt.fixes.t[rows])]
    known, unknown = np.array(learnt.replay.notes.best_similarity)[learnt.scored], []
    for number, replayed in enumerate(rooms.values()):
        kept = replayed.notes.codes.items
        if len(kept) < MIN_SAMPLES:
            raise SpikeplaceError(
                f"{replayed.recording.path}: hardly a sample shows a scene; leave this room out"
            )
        parts.append((np.array([*kept.values()]), np.full(len(kept), number), replayed.fixes.t[[*kept]]))
        unknown += [replayed.notes.best_similarity[sample] for sample in kept]
    codes, room, t = map(np.concatenate, zip(*parts, strict=True))
    gap_s, new = float(min(GAP_S, *(np.ptp(times) / 3 for *_, times in parts[1:]))), room != LEARNT
    alone, alone_chance = neighbour_accuracy(codes[new], room[new], t[new], gap_s)
    mixed, mixed_chance = neighbour_accuracy(codes, room, t, gap_s)
    figures = {
        "rooms": list(rooms),
        "samples": len(unknown),
        "gap_s": gap_s,
        "alone": alone,
        "alone_chance": alone_chance,
        "mixed": mixed,
        "mixed_chance": mixed_chance,
        "auroc": float(roc_auc_score([1] * len(known) + [0] * len(unknown), [*known, *unknown])),
    }
    drawn = {"room": room, "room_cells": learnt.true_cells[rows]}
    return figures, drawn | {"rooms_alone": embed(codes[new]), "rooms_mixed": embed(codes)}
