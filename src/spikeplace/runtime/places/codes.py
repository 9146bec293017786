"""From encodings to the short codes that are stored and matched. There is a coder for each kind."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np
from numba import njit

from spikeplace.core.samples import Encoding
from spikeplace.core.site import Codebook, Index
from spikeplace.runtime.kernels.dots import best_dots, dots, quantise, unit
from spikeplace.runtime.places.edge_images import STRAIGHT, edge_image, fit_mix, shifted
from spikeplace.runtime.places.grids import by_columns, principal_axes, project_shifts, steadiness

AXES, GRID_AXES = 224, 240
LEADING_AXES = 64  # of a grid's. They rank places nearly as well as all do
LATENT_SHARE = 0.15  # of a similarity, beside an edge image
FITTED_SAMPLES, FITTED_GRIDS, MIX_SAMPLES = 2000, 1000, 100
MIRROR_WEIGHT = 0.5
BATCH = 256  # samples whose codes are made at once
STEADY_LAG, LEAST_STEADY = 3, 0.2  # in samples; relative to the steadiest row


class Code(NamedTuple):
    """A sample's code, at each sideways shift that its coder searches."""

    columns: np.ndarray  # [code length, 1 or LANES]: a code of at most unit length for each shift
    length: float  # of the code before it was made a unit vector
    leading: int | None = None  # how many of its first elements hold most of it, if any do

    def similarities(self, index: Index, places: np.ndarray | None = None) -> np.ndarray:
        """Its cosine with each place, at the best shift."""
        places = np.arange(len(index.codes)) if places is None else places
        return best_dots(index.codes, index.scales, places, self.columns)

    def rough_similarities(self, index: Index, places: np.ndarray) -> np.ndarray:
        """Quicker to find, and good only for ranking."""
        return best_dots(index.codes, index.scales, places, self.columns[: self.leading])

    def shift(self, index: Index, place: int) -> int:
        """The steps of the sideways search at which it matches a place best."""
        best = int(dots(index.codes, index.scales, np.array([place]), self.columns).argmax())
        return best - STRAIGHT if self.columns.shape[1] > 1 else 0


class Coder(Protocol):
    """A named tuple of the arrays that it has fitted, which the map keeps as its `Codebook`."""

    @classmethod
    def fit(cls, encodings: Sequence[Encoding], place_latents: int) -> Self: ...

    def code(self, encoding: Encoding) -> Code: ...

    def _asdict(self) -> dict[str, np.ndarray]: ...


class LatentCoder(NamedTuple):
    """The place latents as they are, which is the paper's code."""

    latent_weight: np.ndarray  # [place latents], all 1

    @classmethod
    def fit(cls, encodings: Sequence[Encoding], place_latents: int) -> Self:
        return cls(np.ones(place_latents, np.float32))

    def code(self, encoding: Encoding) -> Code:
        latents = encoding.latents[: len(self.latent_weight)]
        return Code(unit(latents)[:, None], float(np.linalg.norm(latents)))


class VectorCoder(NamedTuple):
    """The features, less their mean over the map."""

    centre: np.ndarray  # [features]

    @classmethod
    def fit(cls, encodings: Sequence[Encoding], place_latents: int) -> Self:
        features = np.array([e.features.ravel() for e in _thinned(encodings)], np.float32)
        return cls(unit(features).mean(axis=0))

    def code(self, encoding: Encoding) -> Code:
        return Code(unit(unit(encoding.features.ravel()) - self.centre)[:, None], 1.0)


class EdgeCoder(NamedTuple):
    """For `integrate` layers: spike counts as an edge image, cut to its main axes, beside the latents."""

    mix: np.ndarray  # [channels, 2]: the principal mixes of the channels
    centre: np.ndarray  # [pixels]: the mean edge image
    basis: np.ndarray  # [axes, pixels] int8
    basis_scales: np.ndarray  # [axes]
    latent_weight: np.ndarray  # [place latents]

    @classmethod
    def fit(cls, encodings: Sequence[Encoding], place_latents: int) -> Self:
        mix = fit_mix(np.array([e.features for e in encodings[:MIX_SAMPLES]], np.float32))
        images = np.array([edge_image(e.features, mix) for e in _thinned(encodings)], np.float32)
        flat = unit(images.reshape(len(images), -1))
        centre = flat.mean(axis=0)
        rows = unit(flat - centre)
        # Mirror images keep the axes useful in rooms that are added later.
        rows = np.concatenate(
            [rows, MIRROR_WEIGHT * rows.reshape(images.shape)[..., ::-1].reshape(rows.shape)]
        )
        axes = principal_axes(rows, AXES)
        return cls(mix, centre, *quantise(axes), np.full(place_latents, LATENT_SHARE**0.5, np.float32))

    def code(self, encoding: Encoding) -> Code:
        image, latents = edge_image(encoding.features, self.mix), encoding.latents[: len(self.latent_weight)]
        images = shifted(image, self.centre)
        columns = dots(self.basis, self.basis_scales, np.arange(len(self.basis)), images)
        return Code(_beside(latents, self.latent_weight, columns) if len(latents) else columns, 1.0)


class GridCoder(NamedTuple):
    """A grid of descriptors [rows, columns, channels], cut to its principal axes and searched sideways.

    Encoders order the channels so that reversing them, and the columns, gives a mirrored scene's grid.
    """

    centre: np.ndarray  # [rows, 1, channels]: each row's mean on the map
    row_weights: np.ndarray  # [rows, 1, 1]
    basis: np.ndarray  # [axes, columns x rows x channels] int8
    basis_scales: np.ndarray  # [axes]

    @classmethod
    def fit(cls, encodings: Sequence[Encoding], place_latents: int) -> Self:
        grids = np.array([e.features for e in _thinned(encodings, FITTED_GRIDS)], np.float32)
        centre = grids.mean(axis=(0, 2))[:, None]
        weights = cls._weigh_rows(encodings, centre)[:, None, None]
        # Mirror images keep the axes useful in rooms that are added later.
        seen, mirrored = (unit(by_columns((g - centre) * weights)) for g in (grids, grids[..., ::-1, ::-1]))
        axes = principal_axes(np.concatenate([seen, MIRROR_WEIGHT * mirrored]), GRID_AXES)
        return cls(centre, weights, *quantise(axes))

    def code(self, encoding: Encoding) -> Code:
        grid = (encoding.features - self.centre) * self.row_weights
        return Code(project_shifts(grid, self.basis, self.basis_scales), 1.0, LEADING_AXES)

    def unshifted(self, encodings: Sequence[Encoding]) -> np.ndarray:
        """The middle column of each one's `code`, but for its length. One product is many times quicker."""
        grids = (np.array([e.features for e in encodings]) - self.centre) * self.row_weights
        return by_columns(grids) @ self.basis.T.astype(np.float32) * self.basis_scales

    @staticmethod
    def _weigh_rows(encodings: Sequence[Encoding], centre: np.ndarray) -> np.ndarray:
        return np.ones(len(centre), np.float32)


class SteadyGridCoder(GridCoder):
    """Rows that change quickly along the trip count for less. They show the floor, as no other line does."""

    @staticmethod
    def _weigh_rows(encodings: Sequence[Encoding], centre: np.ndarray) -> np.ndarray:
        earlier, later = (
            np.array([e.features for e in _thinned(part, FITTED_GRIDS // 2)]) - centre
            for part in (encodings[:-STEADY_LAG], encodings[STEADY_LAG:])
        )
        return np.sqrt(steadiness(earlier, later).clip(min=LEAST_STEADY))


CODERS: dict[str, type[Coder]] = {
    "latents": LatentCoder,
    "vector": VectorCoder,
    "image": VectorCoder,
    "edges": EdgeCoder,
    "grid": GridCoder,
    "steady grid": SteadyGridCoder,
}


def fit_codebook(coder: str, encodings: Sequence[Encoding], place_latents: int) -> Codebook:
    return Codebook(coder, CODERS[coder].fit(encodings, place_latents)._asdict())


def make_coder(codebook: Codebook) -> Coder:
    return CODERS[codebook.coder](**codebook.arrays)


def stored(codebook: Codebook, encodings: Sequence[Encoding]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The codes, scales and lengths of an index."""
    coder, parts = make_coder(codebook), []
    for start in range(0, len(encodings), BATCH):
        batch = encodings[start : start + BATCH]
        if isinstance(coder, GridCoder):
            vectors, lengths = coder.unshifted(batch), np.ones(len(batch))
        else:
            codes = [coder.code(encoding) for encoding in batch]
            vectors = np.array([code.columns[:, code.columns.shape[1] // 2] for code in codes])
            lengths = np.array([code.length for code in codes])
        parts.append((*quantise(unit(vectors)), lengths.astype(np.float32)))
    rows, scales, lengths = map(np.concatenate, zip(*parts, strict=True))
    return rows, scales, lengths


def _thinned(encodings: Sequence[Encoding], most: int = FITTED_SAMPLES) -> Sequence[Encoding]:
    return encodings[:: len(encodings) // most + 1]


@njit(cache=True, nogil=True)
def _beside(latents: np.ndarray, weight: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The same latents above each column, sharing its unit length."""
    joined = np.empty((len(latents) + len(columns), columns.shape[1]), np.float32)
    length, rest = np.sqrt((latents * latents).sum()) + 1e-12, np.float32(np.sqrt(1 - weight[0] ** 2))
    for row, latent in enumerate(latents):
        joined[row] = latent * weight[row] / length
    np.multiply(columns, rest, joined[len(latents) :])
    return joined
