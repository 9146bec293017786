"""A map's VAE in PyTorch, and the cells that its excitation guide names."""

import numpy as np
import torch

from spikeplace.core.errors import SpikeplaceError
from spikeplace.core.site import SiteData
from spikeplace.model.vae import Vae


def vae_of(site: SiteData) -> Vae:
    if site.preset.network is None:
        raise SpikeplaceError(f"the {site.preset.name} preset is no VAE")
    return Vae.from_weights(site.preset.network, site.preset.binning, len(site.cells), site.weights)


def guide_cells(site: SiteData, heads: np.ndarray) -> np.ndarray:
    vae = vae_of(site)
    if vae.excitation is None:
        raise SpikeplaceError("an unguided model names no cells; use the cell of its fix")
    with torch.no_grad():
        return vae.excitation(torch.from_numpy(heads[:, : vae.network.place_latents])).argmax(dim=1).numpy()
