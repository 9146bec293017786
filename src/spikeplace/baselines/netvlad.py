"""NetVLAD (Arandjelovic et al., CVPR 2016) on an ImageNet VGG16, fine-tuned on a trip's cells."""

import logging
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor, nn

from spikeplace.baselines.vlad import Vlad, encoder_of, learn_cells, shapes_of, weights_of
from spikeplace.core.errors import SpikeplaceError, import_extra
from spikeplace.core.progress import progress
from spikeplace.core.settings import Binning, Schedule
from spikeplace.mapping.store import SampleStore
from spikeplace.runtime.encoders import Encoder, Weights
from spikeplace.runtime.kernels.sparse import dense
from spikeplace.training.loop import training_device

log = logging.getLogger(__name__)

REPOSITORY = "timm/vgg16.tv_in1k"
BLOCKS = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))  # channels, convolutions
FROZEN = 24  # the layers before the fifth block
CLUSTERS = 32
MIN_FRAMES, MAX_STRIDE = 400, 4  # a long trip's neighbouring frames are nearly alike


class NetVlad(nn.Module):
    """`features` is numbered as the published weights are, and ends before the last ReLU."""

    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        inputs = 3
        for channels, convolutions in BLOCKS:
            for _ in range(convolutions):
                layers += [nn.Conv2d(inputs, channels, 3, padding=1), nn.ReLU(inplace=True)]
                inputs = channels
            layers.append(nn.MaxPool2d(2))
        self.features = nn.Sequential(*layers[:-2])
        self.pool = Vlad(inputs, CLUSTERS)

    def forward(self, samples: Tensor) -> Tensor:
        return self.pool(self.features[FROZEN:](self.early(samples)))

    def early(self, samples: Tensor) -> Tensor:
        """Each picture is standardised on its own, so that its bit depth and exposure do not matter."""
        grey = samples.sum(dim=(1, 4))[:, None]
        deviation, mean = torch.std_mean(grey, dim=(2, 3), keepdim=True)
        return self.features[:FROZEN](((grey - mean) / (deviation + 1e-6)).expand(-1, 3, -1, -1))


def fit(
    store: SampleStore,
    binning: Binning,
    schedule: Schedule,
    cells: np.ndarray,
    seed: int,
    checkpoint: tuple[Path, str] | None,
) -> dict[str, np.ndarray]:
    chosen = np.arange(0, len(store), np.clip(len(store) // MIN_FRAMES, 1, MAX_STRIDE))
    with safe_open(download_vgg16(), "pt") as file, training_device(seed) as device:
        module = NetVlad()
        module.features.load_state_dict(
            {name: file.get_tensor(f"features.{name}") for name in module.features.state_dict()}
        )
        module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        parts = []
        with torch.no_grad(), progress("VGG16's frozen layers", len(chosen)) as report:
            for start in range(0, len(chosen), schedule.batch):
                batch = chosen[start : start + schedule.batch]
                samples = torch.from_numpy(dense([store[index] for index in batch], binning))
                parts.append(module.early(samples.to(device)))
                report(start + len(batch))
        cached, labels = torch.cat(parts), torch.from_numpy(cells[chosen]).to(device)
        late = module.features[FROZEN:]
        learn_cells(late, module.pool, lambda batch: cached[batch], labels, schedule, seed, checkpoint)
    return weights_of(module)


def download_vgg16() -> str:
    """The path of the weights in Hugging Face's cache."""
    hub = import_extra("huggingface_hub", "baselines", "downloading VGG16 for netvlad")
    log.info("VGG16 comes from %s on Hugging Face: 553 MB, downloaded once", REPOSITORY)
    try:
        return hub.hf_hub_download(REPOSITORY, "model.safetensors")
    except Exception as error:  # the client's errors share no base class
        raise SpikeplaceError(
            f"{REPOSITORY}: cannot be downloaded ({type(error).__name__}); check the connection and the free"
            " space, or set HF_HOME to a cache that holds it"
        ) from error


def weight_shapes(binning: Binning) -> dict[str, tuple[int, ...]]:
    return shapes_of(NetVlad)


def make_encoder(binning: Binning, weights: Weights) -> Encoder:
    return encoder_of(NetVlad, binning, weights)
