"""The binary proxy of the sharp chart (section 3.3.1)."""

import torch
from torch import Tensor

from psfkit.optics.local import local_greatest, local_least, local_mean

OTSU_BINS = 128


def otsu(values: Tensor) -> Tensor:
    """Return the thresholds (n,) that best split each row of values (n, m) into two classes."""
    least, greatest = values.aminmax(dim=1, keepdim=True)
    bins = (
        ((values - least) / (greatest - least + 1e-12) * OTSU_BINS).long().clamp(max=OTSU_BINS - 1)
    )
    shares = values.new_zeros(len(values), OTSU_BINS).scatter_add_(1, bins, torch.ones_like(values))
    shares /= values.shape[1]
    below, moment = shares.cumsum(1), (shares * torch.arange(OTSU_BINS).to(values)).cumsum(1)
    between = (moment[:, -1:] * below - moment).square() / (below * (1 - below) + 1e-6)
    best = (between >= (1 - 1e-4) * between.amax(1, keepdim=True)).float()
    middle = (best @ torch.arange(1, OTSU_BINS + 1).to(values)) / best.sum(1)
    return torch.lerp(least[:, 0], greatest[:, 0], middle / OTSU_BINS)


def _plane_through(light: Tensor, mask: Tensor) -> Tensor:
    """Return the planes (n, C, H, W) that fit the light where the mask (n, 1, H, W) is set."""
    axis = torch.linspace(-1, 1, light.shape[-1]).to(light)
    terms = torch.stack(torch.broadcast_tensors(axis.new_ones(1), axis, axis[:, None])).flatten(1)
    masked = terms * mask.flatten(2)
    normal = masked @ terms.T + 1e-3 * torch.eye(3).to(light)
    return (torch.linalg.solve(normal, masked @ light.flatten(2).mT).mT @ terms).view(light.shape)


def binary_proxy(observed: Tensor, reach: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return where square patches (n, C, H, W) are dark (n, 1, H, W), and their black and white.

    Dilation and erosion by `reach` leave out the blurred transitions. The two levels are planes
    rather than numbers, since real light is never even.
    """
    grey = local_mean(observed.mean(1, keepdim=True), 1)
    dilated, eroded = local_greatest(grey, reach), local_least(grey, reach)
    threshold = otsu((dilated + eroded).flatten(1) / 2).view(-1, 1, 1, 1)

    def surest(depth: Tensor) -> Tensor:
        inside = depth.flatten(1).where(depth.flatten(1) > 0, torch.nan)
        return (depth >= inside.nanmedian(1)[0].view(-1, 1, 1, 1)).float()

    white = _plane_through(observed, surest(eroded - threshold))
    ink = surest(threshold - dilated)
    black = (
        white * (observed * ink).sum((2, 3), keepdim=True) / (white * ink).sum((2, 3), keepdim=True)
    )
    return (2 * grey < (white + black).mean(1, keepdim=True)).float(), black, white
