"""From encodings to the short codes that are matched.

A code is the place latents, the centred features, or both side by side. Spike counts become a view,
which is cut to its principal axes and searched sideways.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from spikeplace.core.samples import NOTHING, Encoding
from spikeplace.core.site import Codebook, Index
from spikeplace.runtime.kernels.dots import best_dots, dots, quantise
from spikeplace.runtime.places.views import STRAIGHT, shifted, view

AXES = 224
LATENT_SHARE = 0.15  # of a similarity, beside a view
FITTED_SAMPLES = 2000
MIRROR_WEIGHT = 0.5


class Query(NamedTuple):
    columns: np.ndarray  # [code length, 1 or LANES]: a code of at most unit length for each shift
    length: float  # of the code before it was made a unit vector

    def similarities(self, index: Index, places: np.ndarray | None = None) -> np.ndarray:
        """Its cosine with each place, at the best shift."""
        places = np.arange(len(index.codes)) if places is None else places
        return best_dots(index.codes, index.scales, places, self.columns)

    def shift(self, index: Index, place: int) -> int:
        """The steps of the sideways search at which it matches a place best."""
        best = int(dots(index.codes, index.scales, np.array([place]), self.columns).argmax())
        return best - STRAIGHT if self.columns.shape[1] > 1 else 0


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True)) + 1e-12)


def describe(encoding: Encoding, mix: np.ndarray) -> Encoding:
    """With any spike counts turned into their view."""
    return encoding._replace(features=view(encoding.features, mix)) if mix.size else encoding


def fit_codebook(described: list[Encoding], mix: np.ndarray, place_latents: int) -> Codebook:
    features = np.array([e.features for e in described[:: len(described) // FITTED_SAMPLES + 1]], np.float32)
    flat = unit(features.reshape(len(features), -1))
    centre, axes = flat.mean(axis=0), np.empty((0, 0), np.float32)
    if mix.size:  # mirror images keep the axes useful in rooms that are added later
        rows = unit(flat - centre)
        rows = np.concatenate(
            [rows, MIRROR_WEIGHT * rows.reshape(features.shape)[..., ::-1].reshape(rows.shape)]
        )
        axes = np.linalg.eigh(rows.T @ rows)[1][:, -AXES:].T
    share = LATENT_SHARE if centre.size else 1
    return Codebook(mix, centre, *quantise(axes), np.full(place_latents, share**0.5, np.float32))


def query(codebook: Codebook, described: Encoding, mirrored: bool = False) -> Query:
    """`mirrored` gives a place of the same kind that is not on the map, where the features are an image."""
    _, centre, basis, basis_scales, latent_weight = codebook
    latents, features = described.latents[: len(latent_weight)], described.features
    if not centre.size:
        return Query(unit(latents)[:, None], float(np.linalg.norm(latents)))
    if mirrored and features.ndim == 2:
        usual = centre.reshape(features.shape)
        features = (unit(features.ravel()).reshape(features.shape) - usual)[:, ::-1] + usual
    if not basis.size:
        return Query(unit(unit(features.ravel()) - centre)[:, None], 1.0)
    columns = dots(basis, basis_scales, np.arange(len(basis)), shifted(features, centre))
    return Query(_beside(latents, latent_weight, columns) if latents.size else columns, 1.0)


@njit(cache=True, nogil=True)
def _beside(latents: np.ndarray, weight: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The same latents above each column, sharing its unit length."""
    joined = np.empty((len(latents) + len(columns), columns.shape[1]), np.float32)
    length, rest = np.sqrt((latents * latents).sum()) + 1e-12, np.float32(np.sqrt(1 - weight[0] ** 2))
    for row, latent in enumerate(latents):
        joined[row] = latent * weight[row] / length
    np.multiply(columns, rest, joined[len(latents) :])
    return joined


def stored(codebook: Codebook, described: list[Encoding]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The codes, scales and lengths of an index."""
    codes, scales, lengths = [], [NOTHING], []
    for encoding in described:
        columns, length = query(codebook, encoding)
        code, scale = quantise(unit(columns[None, :, columns.shape[1] // 2]))
        codes.append(code)
        scales.append(scale)
        lengths.append(length)
    return np.concatenate(codes), np.concatenate(scales), np.array(lengths, np.float32)
