"""From expected events to the counts that some camera gives, in some light, with people in the way."""

import torch
from torch import Tensor

from spikeplace.core.settings import USUAL_EVENTS

SENSOR_EVENTS = (0.0, 3.2)  # the natural logarithm of a site's mean events a cell
NOISE_SHARE = (-4.5, -1.0)  # and of its noise, relative to them
SPEED_SPREAD, NOISE_SPREAD, LIGHT_SPREAD = 0.75, 0.4, 0.3  # of logarithms, between views and across one
HIDDEN_SHARE = 0.25  # of the views, in which something else covers a part


def noisy_counts(views: Tensor) -> Tensor:
    """Views [sites, ..., size, size] of any scale, as counts that average USUAL_EVENTS at each site."""
    x = views.flatten(1, -3).float()
    (sites, count, size, _), device = x.shape, x.device

    def uniform(low: float, high: float, count: int = count) -> Tensor:
        return torch.empty(sites, count, 1, 1, device=device).uniform_(low, high)

    def lognormal(spread: float) -> Tensor:
        return torch.empty(sites, count, 1, 1, device=device).log_normal_(-(spread**2) / 2, spread)

    x = x / (x.mean(dim=(2, 3), keepdim=True) + 1e-4)
    along = torch.linspace(0, 1, size, device=device)
    bumps = (-20 * (along[:, None] - torch.linspace(0, 1, 5, device=device)) ** 2).exp()
    x = x * (LIGHT_SPREAD * bumps @ torch.randn(sites, count, 5, 5, device=device) @ bumps.T).exp()

    half_width = uniform(0.03, 0.16) * (uniform(0, 1) < HIDDEN_SHARE)
    hidden = ((along - uniform(0, 1)).abs() < half_width) & (
        (along[:, None] - uniform(0.3, 0.85)).abs() < 0.28
    )
    x = torch.where(hidden, x.flatten(0, 1).flip(0, 2).view_as(x) * uniform(0, 3), x)

    level, noise = uniform(*SENSOR_EVENTS, count=1).exp(), uniform(*NOISE_SHARE, count=1).exp()
    counts = torch.poisson(level * (x * lognormal(SPEED_SPREAD) + noise * lognormal(NOISE_SPREAD)))
    return (counts * (USUAL_EVENTS / size**2 / level / (1 + noise))).view(views.shape)
