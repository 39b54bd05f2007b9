"""What the encoder is shown of a patch of one colour: its slopes, or maps of its spectra."""

import math
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.measure.blind.sparsity import PATCH_PX as TILE_PX
from psfkit.measure.blind.sparsity import SKETCHES, coherences, edge_spectra
from psfkit.optics.coding import root_encode

PATCH_PX = 256
RINGS = DIRECTIONS = 32  # up to the Nyquist frequency, and over a half turn
MAPS, ODD_MAPS = 3 + 3 * len(SKETCHES), len(SKETCHES)
CLEAR_SLOPE = 0.02  # RMS, in the root code: a tile with this much detail counts half


def slope_maps(light: Tensor) -> Tensor:
    """Return the slopes (N, 2, H, W) of patches (N, 1, H, W), at unit strength."""
    code = F.pad(root_encode(light), [0, 1, 0, 1], "replicate")
    slopes = torch.cat([code.diff(dim=2)[..., :-1], code.diff(dim=3)[..., :-1, :]], 1)
    return slopes / (slopes.square().mean((1, 2, 3), keepdim=True).sqrt() + 1e-3)


def directions(device: torch.device) -> Tensor:
    return (torch.arange(DIRECTIONS, device=device) + 0.5) * (math.pi / DIRECTIONS) - math.pi / 2


@cache
@torch.inference_mode(False)
def _polar_grid(device: torch.device) -> tuple[Tensor, Tensor]:
    """Return where the polar samples lie in a centred half spectrum, and the slopes' gain there."""
    radii, angles = torch.arange(1, RINGS + 1, device=device) / (2 * RINGS), directions(device)
    fx, fy = radii * angles.cos()[:, None], radii * angles.sin()[:, None]
    gain = (math.pi * (fx + fy)).sin().square() + (math.pi * (fx - fy)).sin().square()
    return torch.stack([4 * fx - 1, 2 * fy], -1)[None], gain / (2 * (math.pi * radii).square())


def _tiles(patch: Tensor) -> Tensor:
    return patch.unfold(0, TILE_PX, TILE_PX).unfold(1, TILE_PX, TILE_PX).flatten(0, 1)


def clarity(patch: Tensor) -> Tensor:
    """Return how much each tile of a patch (H, W) can tell, from 0 to 1."""
    code = root_encode(F.avg_pool2d(_tiles(patch), 2))
    detail = (code.diff(dim=1).square() + code.diff(dim=2).square().mT).mean((1, 2)) / 2 + 1e-9
    return (detail / (detail + CLEAR_SLOPE**2)).square()


def _spectral_maps(patch: Tensor) -> Tensor:
    weights, (power, sketched, cross) = clarity(patch), edge_spectra(_tiles(patch))
    # The root's mean speaks of the typical tile, and the square's of the one with the most detail.
    parts = power.sqrt(), power.square(), power, sketched, cross.real, cross.imag
    means = torch.cat([torch.tensordot(weights / weights.sum(), part, 1) for part in parts])
    grid, gain = _polar_grid(patch.device)
    centred = means[:, torch.arange(-TILE_PX // 2, TILE_PX // 2 + 1)]
    polar = F.grid_sample(centred[None], grid, align_corners=True)[0]
    powers = torch.stack([polar[0].square(), polar[1].sqrt(), polar[2]]) / gain
    agreement = coherences(*polar[None, 2:].split([1] + 3 * [len(SKETCHES)], 1))[0]
    return torch.cat([(powers + 1e-6).log() / 2 + 1, agreement])


def spectral_maps(light: Tensor) -> Tensor:
    """Return maps (N, MAPS, DIRECTIONS, RINGS) of patches (N, 1, PATCH_PX, PATCH_PX).

    They are averages over tiles: the power of the slopes, and how these agree with sketches of the
    strongest edges. The last ODD_MAPS change sign over a half turn.
    """
    return torch.stack([_spectral_maps(patch[0]) for patch in light])


def turned_maps(maps: Tensor, steps: int) -> Tensor:
    """Return the spectral maps of patches turned from x towards y by so many directions."""
    opposite = torch.cat([maps[:, :-ODD_MAPS], -maps[:, -ODD_MAPS:]], 1)
    return torch.cat([maps, opposite], 2).roll(steps, 2)[:, :, :DIRECTIONS]
