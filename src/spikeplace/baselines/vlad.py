"""What both NetVLADs share: the pooling, training on the cells, and the way in and out of a map."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from spikeplace.core.samples import Encoding, Sample
from spikeplace.core.settings import Binning, Schedule
from spikeplace.runtime.encoders import Encoder, Weights
from spikeplace.runtime.kernels.sparse import dense
from spikeplace.training.loop import optimise

CLUSTERED_SAMPLES = 64
NEAREST_ODDS = 100.0  # of a descriptor's nearest cluster over its second, at the start
LOGIT_SCALE = 16.0  # a unit vector alone gives logits too small to learn from
HEAD_RATE = 1e-2


class Vlad(nn.Module):
    """Descriptors [batch, channels, height, width] to unit vectors [batch, clusters x channels]."""

    def __init__(self, channels: int, clusters: int) -> None:
        super().__init__()
        self.centres = nn.Parameter(torch.zeros(clusters, channels))
        self.assign = nn.Linear(channels, clusters)

    def forward(self, maps: Tensor) -> Tensor:
        descriptors = _descriptors(maps)
        shares = self.assign(descriptors).softmax(dim=2).mT  # [batch, clusters, positions]
        residuals = shares @ descriptors - shares.sum(dim=2, keepdim=True) * self.centres
        return normalize(normalize(residuals, dim=2).flatten(1))

    @torch.no_grad()
    def cluster(self, maps: Tensor, seed: int) -> None:
        """Start as plain VLAD: k-means centres, and nearly all of a descriptor to the nearest."""
        from sklearn.cluster import KMeans

        descriptors = _descriptors(maps).flatten(0, 1)
        means = KMeans(len(self.centres), random_state=seed % 2**32).fit(descriptors.cpu().numpy())
        self.centres.copy_(torch.from_numpy(means.cluster_centers_))
        nearest, second = torch.cdist(descriptors, self.centres).square().topk(2, largest=False).values.T
        sharpness = np.log(NEAREST_ODDS) / (second - nearest).mean().clamp(min=1e-3)
        self.assign.weight.copy_(2 * sharpness * self.centres)
        self.assign.bias.copy_(-sharpness * self.centres.square().sum(dim=1))


def _descriptors(maps: Tensor) -> Tensor:
    return normalize(maps.flatten(2).mT, dim=2)


def learn_cells(
    layers: nn.Module,
    pool: Vlad,
    inputs: Callable[[np.ndarray], Tensor],
    labels: Tensor,
    schedule: Schedule,
    seed: int,
    checkpoint: tuple[Path, str] | None,
) -> None:
    """Train the layers and the pooling in place, by cross-entropy through a head that is then dropped."""
    spread = np.unique(np.linspace(0, len(labels) - 1, CLUSTERED_SAMPLES, dtype=int))
    with torch.no_grad():
        pool.cluster(layers(inputs(spread)), seed)
    head = nn.Linear(pool.centres.numel(), int(labels.max()) + 1, device=labels.device)

    def step(classifier: nn.Module, batch: np.ndarray) -> dict[str, Tensor]:
        return {"cell": cross_entropy(LOGIT_SCALE * classifier(inputs(batch)), labels[batch])}

    groups: list[dict[str, object]] = [
        {"params": [*layers.parameters(), *pool.parameters()]},
        {"params": list(head.parameters()), "lr": HEAD_RATE},
    ]
    optimise(nn.Sequential(layers, pool, head), step, len(labels), schedule, seed, groups, checkpoint)


def weights_of(module: nn.Module) -> dict[str, np.ndarray]:
    return {name: value.cpu().contiguous().numpy() for name, value in _state(module).items()}


def shapes_of(build: Callable[[], nn.Module]) -> dict[str, tuple[int, ...]]:
    with torch.device("meta"):
        return {name: tuple(value.shape) for name, value in _state(build()).items()}


def encoder_of(build: Callable[[], nn.Module], binning: Binning, weights: Weights) -> Encoder:
    """`build` makes a module that takes samples [batch, steps, height, width, 2]."""
    with torch.device("meta"):  # no time and no random numbers go into weights that are replaced
        module = build()
    state = {name.removeprefix("encoder."): torch.tensor(value) for name, value in weights.items()}
    module.load_state_dict(state, assign=True)
    module.eval().to(memory_format=torch.channels_last)

    @torch.inference_mode()
    def encode(sample: Sample) -> Encoding:
        return Encoding(features=module(torch.from_numpy(dense([sample.entries], binning)))[0].numpy())

    return encode


def _state(module: nn.Module) -> dict[str, Tensor]:
    """Without batch norm's count of batches, which is no weight."""
    state = module.state_dict(prefix="encoder.")
    return {name: value for name, value in state.items() if value.is_floating_point()}
