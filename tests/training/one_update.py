"""Save the gradients of one update, without what each process draws or averages for itself."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from spikeplace import Site
from spikeplace.core.samples import ENTRY
from spikeplace.model.vae import Vae
from spikeplace.training import objective
from spikeplace.training.loop import optimise, training_device

objective.has_bfloat16 = lambda _: False
preset = Site.load(Path(__file__).parents[1] / "released" / "format1" / "compact.map").preset
schedule = replace(preset.schedule, epochs=1, min_updates=0, batch=8, augment=False)
counts = np.random.default_rng(0).poisson(0.1, (8, 4, 64, 64, 2))
samples = [np.array([(*at, c[tuple(at)]) for at in np.argwhere(c)], ENTRY) for c in counts]

with training_device(0) as device:
    vae = Vae(preset.network, preset.binning, 8)
    vae.log_variance.bias.data -= 40  # no noise
    for convolution in vae.encoder.convolutions:
        convolution.weight.data *= 4
    positions = torch.randn(8, 16)

    def step(module, batch):
        module.eval()  # batch norm by its running statistics
        return module([samples[index] for index in batch], torch.eye(8)[batch], positions[batch])

    optimise(objective.IntegrateObjective(vae, schedule, 1, device), step, len(samples), schedule, 0)
    if not torch.distributed.is_initialized() or torch.distributed.get_rank() == 0:
        torch.save({name: value.grad.cpu() for name, value in vae.named_parameters()}, sys.argv[1])
