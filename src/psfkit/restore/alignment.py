"""Large shifts are undone first, since the methods compare result and tile pixel by pixel."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.optics.kernels import centroid, resampled
from psfkit.optics.local import local_greatest, local_least
from psfkit.optics.otf import shift_otf

# Smaller shifts are left to the deconvolution, which saves two transforms.
COMMON_SHIFT_PX = 0.25
LATERAL_COLOUR_PX = 2.0


def large_shifts(kernels: Tensor) -> Tensor:
    """Return the part (N, C, 2) of the offsets of kernels (N, C, k, k) that is undone first."""
    centres = centroid(kernels)
    green = centres[:, centres.shape[1] // 2, None]
    return F.softshrink(green, COMMON_SHIFT_PX) + F.softshrink(centres - green, LATERAL_COLOUR_PX)


def aligned(light: Tensor, kernels: Tensor, shifts: Tensor, share: float) -> tuple[Tensor, Tensor]:
    """Return periodic tiles (N, C, H, W) moved back by `share` of their shifts, and kernels
    (N, p, C, k, k) without them."""
    if not shifts.any():
        return light, kernels
    shape = light.shape[-2], light.shape[-1]
    moved = torch.fft.irfft2(torch.fft.rfft2(light) * shift_otf(-share * shifts, shape), shape)
    reach = math.ceil(float(shifts.abs().max()))  # the bounds keep hard edges from ringing
    moved.clamp_(local_least(light, reach), local_greatest(light, reach))
    return moved, resampled(kernels, 1, -shifts[:, None], kernels.shape[-1])
