"""Random glare: wide-tailed scatter that varies over the frame, and smooth coloured stray light.

No network learns from it: the glare estimate is tuned and tested on it.
"""

import torch

from psfkit.optics.glare import WIDTHS, Veil
from psfkit.training.draws import chance, smooth_gains, uniform

NODES = 12
STRAY = (0.5, 0.06)  # at most, beside the scattered share: of the mean light, and of white


def _smooth(maps: int, spread: float) -> torch.Tensor:
    """Return positive maps (maps, 1, NODES, NODES) with a mean of 1."""
    values = smooth_gains(maps, NODES, spread)
    return values / values.mean((2, 3), keepdim=True)


def random_veil(share: float) -> Veil:
    """Draw the glare of a lens that scatters this share of the light."""
    widths = (torch.randn(len(WIDTHS)) + torch.linspace(0, uniform(0, 2), len(WIDTHS))).softmax(0)
    scatter = widths.view(-1, 1, 1, 1) * _smooth(1, uniform(0, 0.25))
    amounts = torch.tensor([chance(0.6) * uniform(0, most) for most in STRAY])
    stray = amounts.view(-1, 1, 1, 1) * _smooth(1, uniform(0.1, 0.7))
    tints = (uniform(0, spread) * torch.randn(3, 1, 1) for spread in (0.15, 0.4))
    return Veil(share * torch.cat([part * next(tints).exp() for part in (scatter, stray)]))
