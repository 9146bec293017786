"""Changing training samples at random, as another trip would: its line, heading, speed and light."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

SIDEWAYS, UPWARD = 0.12, 0.04  # of the image's width and height
ZOOM = 0.04
MAX_NOISE = 1.5  # relative to the scene's own events
BLOCKED = 0.3  # the largest side of a patch that something hides
SPARSE_SIDEWAYS, SPARSE_GAIN = 0.15, 1.5
SHEAR = 0.08  # a robot that drives to one side sees near things, low in the image, shift the most


def move_entries(entries: np.ndarray, size: int) -> np.ndarray:
    """Shift and shear a sparse sample, scale it and swap its polarities, without making it dense."""
    sideways, shear, gain, swap = (torch.rand(4) * 2 - 1).tolist()
    shifts = SPARSE_SIDEWAYS * sideways * abs(sideways) + SHEAR * shear * np.linspace(-0.5, 0.5, size)
    x = entries["x"] + np.rint(size * shifts).astype(np.int16)[entries["y"]]
    inside = (x >= 0) & (x < size)
    moved = entries.compress(inside)  # several times faster than a mask, on records
    moved["x"] = x[inside]
    moved["channel"] ^= swap > 0
    moved["value"] *= SPARSE_GAIN**gain
    return moved


class Augmenter:
    """Works on the device, on samples [batch, steps, height, width, 2]."""

    def __init__(self, elements: int, device: torch.device) -> None:
        # Noise is drawn once and read at random offsets: fresh noise would cost more than the network.
        self._noise = (
            torch.poisson(torch.full((4 * elements,), 0.5, device=device)).mul_(2).unfold(0, elements, 1)
        )
        self._speckle = torch.rand(4 * elements, device=device).sub_(0.5).mul_(2).unfold(0, elements, 1)

    def move(self, samples: Tensor) -> Tensor:
        """Shift and zoom the view, and swap polarities as a turn the other way does."""
        batch, steps, height, width, _ = samples.shape
        zoom, sideways, upward, swap = torch.rand(4, batch, device=samples.device) * 2 - 1
        theta = samples.new_zeros(batch, 2, 3)
        theta[:, 0, 0] = theta[:, 1, 1] = 1 + ZOOM * zoom
        theta[:, 0, 2], theta[:, 1, 2] = 2 * SIDEWAYS * sideways * sideways.abs(), 2 * UPWARD * upward
        grid = affine_grid(theta, [batch, 1, height, width], align_corners=False)
        pixels = torch.arange(height * width, dtype=grid.dtype, device=grid.device).expand(batch, 1, -1)
        source = grid_sample(
            pixels.unflatten(2, (height, width)), grid, "nearest", "reflection", align_corners=False
        )
        source = 2 * source.long().view(batch, -1, 1) + (
            torch.arange(2, device=grid.device) ^ (swap > 0)[:, None, None]
        )
        return samples.flatten(2).gather(2, source.view(batch, 1, -1).expand(-1, steps, -1)).view_as(samples)

    def degrade(self, samples: Tensor) -> Tensor:
        """Lose some events, hide a patch, and add background noise."""
        batch, _, height, width, _ = samples.shape
        speckle, noise, top, left, tall, wide = torch.rand(6, batch, 1, 1, 1, 1, device=samples.device)
        rows = (
            torch.linspace(0, 1, height, device=samples.device)[:, None, None] - top
        ).abs() < BLOCKED * tall / 2
        columns = (
            torch.linspace(0, 1, width, device=samples.device)[:, None] - left
        ).abs() < BLOCKED * wide / 2
        level = samples.mean(dim=(1, 2, 3, 4), keepdim=True) * MAX_NOISE * noise**2
        kept = self._draw(self._speckle, samples).mul_(speckle).add_(1).mul_(~(rows & columns))
        return kept.mul_(samples).addcmul_(self._draw(self._noise, samples), level)

    @staticmethod
    def _draw(bank: Tensor, like: Tensor) -> Tensor:
        return torch.stack(
            [bank[start] for start in torch.randint(len(bank), (len(like),)).tolist()]
        ).view_as(like)
