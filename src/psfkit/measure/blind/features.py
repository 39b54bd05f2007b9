"""What a patch tells of the blur, seen from the direction of its radius.

A centred lens blurs every patch at one height alike, once the patch is turned to face the axis.
Turning pixels would blur them, so patches are only mirrored, and their spectra are turned.
"""

import math
from functools import cache

import torch
from torch import Tensor

from psfkit.measure.blind.sparsity import PATCH_PX, SKETCHES, coherences, edge_spectra
from psfkit.optics.otf import half_spectrum

RINGS = (0.03, 0.06, 0.1, 0.145, 0.195, 0.25, 0.315, 0.39, 0.48)  # cycles per pixel
SECTORS = 8  # over a half turn
SECTOR_STEP = math.pi / SECTORS / 2  # the spectra turn by whole steps
TURNS = 5  # the steps from 0 to 45 degrees
SPECTRAL_FEATURES = 7 * len(RINGS) * SECTORS + 1
SKETCH_FEATURES = 3 * len(SKETCHES) * len(RINGS) * SECTORS
WINDOW_POWER = (3 / 8) ** 2
POWER_FLOOR = 1e-8  # well under the noise of 8-bit rounding


def mirror_to_octant(patches: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
    """Mirror patches (n, C, H, W) at points (n, 2) so that their radii lie at 0 to 45 degrees.

    Returns the patches and the angles of their radii.
    """
    x, y = points.T[..., None, None, None]
    patches = torch.where(x < 0, patches.flip(3), patches)
    patches = torch.where(y < 0, patches.flip(2), patches)
    patches = torch.where(y.abs() > x.abs(), patches.transpose(2, 3), patches)
    return patches, torch.atan2(*points.abs().aminmax(dim=1))


@cache
@torch.inference_mode(False)
def _polar_bins(device: torch.device, fall: int) -> tuple[Tensor, Tensor]:
    """Return matrices that average an even or an odd spectrum, about 1 / f ** fall, over bins."""
    fx, fy = half_spectrum((PATCH_PX, PATCH_PX), device)
    radius, angle = torch.hypot(fx, fy).flatten()[:, None], torch.atan2(fy, fx).flatten()[:, None]
    rings = torch.tensor(RINGS, device=device)
    in_ring = (1 - (radius - rings).abs() / torch.gradient(rings)[0]).clamp(min=0) * (radius > 0)
    directions = SECTOR_STEP * torch.arange(2 * SECTORS + TURNS, device=device) - math.pi / 2
    facing = (angle - directions).cos()
    in_sector = (1 - facing.abs().clamp(max=1).acos() / (2.5 * SECTOR_STEP)).clamp(min=0)
    even = in_sector[:, :, None] * in_ring[:, None]
    # Without the fall taken out, a bin would speak only of its lowest frequencies.
    even = even / even.sum(0) * (radius[..., None] / rings) ** fall
    return even.flatten(1), (even * facing.sign()[..., None]).flatten(1)


def _binned(even_maps: Tensor, odd_maps: Tensor, angles: Tensor, fall: int) -> Tensor:
    """Return half spectra (n, maps, ...) in polar bins that turn with the radius."""
    parts = zip((even_maps, odd_maps), _polar_bins(angles.device, fall), strict=True)
    bins = torch.cat([maps.flatten(2).contiguous() @ matrix for maps, matrix in parts], 1)
    first = (angles / SECTOR_STEP).round().long().view(-1, 1, 1, 1)
    sectors = first + 2 * torch.arange(SECTORS, device=angles.device)[:, None]
    return bins.unflatten(2, (-1, len(RINGS))).take_along_dim(sectors, dim=2).flatten(2)


def sketch_features(light: Tensor, angles: Tensor) -> Tensor:
    """Return how each patch's green agrees with sketches of its strongest edges, in polar bins."""
    power, sketched, cross = edge_spectra(light[:, 1])
    bins = _binned(torch.cat([power, sketched, cross.real], 1), cross.imag, angles, 0)
    return coherences(*bins.split([1] + 3 * [len(SKETCHES)], 1)).flatten(1)


def windowed_spectra(codes: Tensor) -> Tensor:
    """Return the half spectra of patches; white noise keeps WINDOW_POWER of its variance."""
    window = torch.hann_window(PATCH_PX + 2, periodic=False, device=codes.device)[1:-1]
    centred = codes - codes.mean((2, 3), keepdim=True)
    return torch.fft.rfft2(centred * (window * window[:, None]), norm="ortho")


def spectral_features(codes: Tensor, angles: Tensor) -> Tensor:
    """Return each patch's power, and the coherence of red and blue with green, in polar bins.

    Colours rise and fall together in most scenes, so the phase of their coherence is the lateral
    colour and the ratio of their powers the axial colour.
    """
    spectra = windowed_spectra(codes)
    cross = spectra[:, ::2] * spectra[:, 1:2].conj()
    even_maps = torch.cat([spectra.real.square() + spectra.imag.square(), cross.real], 1)
    bins = _binned(even_maps, cross.imag, angles, 2)
    power = bins[:, :3] + POWER_FLOOR
    coherence = bins[:, 3:] / (power[:, ::2] * power[:, 1:2]).sqrt().repeat(1, 2, 1)
    level = power.log()
    mean = level[:, 1].mean(1, keepdim=True)
    parts = (
        (level[:, 1] - mean) / 2,
        (level[:, ::2] - level[:, 1:2]).flatten(1),
        (1.01 - coherence[:, :2]).log().flatten(1) / 2 + 1,
        2 * coherence[:, 2:].flatten(1),
        mean / 2 + 4,
    )
    return torch.cat(parts, 1)
