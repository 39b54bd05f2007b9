"""A lens's glare as a gain on Fourier amplitudes, and what is done with that gain.

Glare is as wide as the frame, so all of this works on the light of a frame's thumbnail.
A gain (3, RINGS) holds a value for each colour and ring of frequencies; ring 0 is the mean.
"""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.optics.otf import half_spectrum

SIDE = 32
RING_EDGES = (0.25, 0.9, 1.75, 3.5, 7.0)  # in cycles across the frame
RINGS = len(RING_EDGES) + 1


def thumbnail(light: Tensor) -> Tensor:
    """Return the thumbnail (3, SIDE, SIDE) of a whole frame (3, H, W)."""
    return F.adaptive_avg_pool2d(light, SIDE)


def _spectra(thumbnails: Tensor) -> Tensor:
    """Mirrored, opposite edges neither add to the amplitudes nor bleed into each other."""
    wide = torch.cat([thumbnails, thumbnails.flip(-1)], -1)
    return torch.fft.rfft2(torch.cat([wide, wide.flip(-2)], -2), norm="forward")


def _rings(device: torch.device) -> Tensor:
    cycles = SIDE * torch.hypot(*half_spectrum((2 * SIDE, 2 * SIDE), device))
    return torch.bucketize(cycles, cycles.new_tensor(RING_EDGES))


def mean_amplitude(thumbnails: Tensor) -> Tensor:
    """Return the mean Fourier amplitude (3, RINGS) of thumbnails (N, 3, SIDE, SIDE)."""
    members = F.one_hot(_rings(thumbnails.device).flatten()).to(thumbnails)
    return _spectra(thumbnails).abs().mean(0).flatten(1) @ (members / members.sum(0))


def amplitude_of(frames: Iterable[Tensor]) -> Tensor:
    """Return the `mean_amplitude` of whole frames (3, H, W) of any sizes."""
    return mean_amplitude(torch.stack([thumbnail(frame) for frame in frames]))


def amplitude_gain(target: Tensor, clear: Tensor) -> Tensor:
    """Return the ratio of two mean amplitudes, at the exposure that leaves the last ring at 1."""
    ratio = (target + 1e-8) / (clear + 1e-8)
    return ratio / ratio[:, -1:]


def low_change(thumbnails: Tensor, gain: Tensor) -> Tensor:
    """Return what a gain on the amplitudes changes in the low band; the phases stay.

    Added to a picture, it joins the modulated picture's low band to the picture's own high band.
    """
    spectra = _spectra(thumbnails) * (gain[..., _rings(gain.device)] - 1)
    fx, fy = half_spectrum((2 * SIDE, 2 * SIDE), gain.device)
    low = ((torch.pi * fx).cos() * (torch.pi * fy).cos()).square()  # one level of à trous wavelets
    return torch.fft.irfft2(spectra * low, norm="forward")[..., :SIDE, :SIDE]


def with_veil(light: Tensor, veil: Tensor) -> Tensor:
    """Return light plus a veil. White gets none, so that clipped highlights are never greyed."""
    return light.addcmul(veil, 1 - light.square())


def on_tiles(maps: Tensor, windows: Tensor, size_px: int) -> Tensor:
    """Return maps (N, 3, SIDE, SIDE) of frames at the pixels of a square tile of each.

    A window (N, 4) is a tile's centre and half its size, x before y, where a frame spans -1 to 1.
    """
    affine = torch.cat([windows[:, 2:].diag_embed(), windows[:, :2, None]], 2)
    grid = F.affine_grid(affine, [len(maps), 3, size_px, size_px], align_corners=False)
    return F.grid_sample(maps, grid, padding_mode="reflection", align_corners=False)
