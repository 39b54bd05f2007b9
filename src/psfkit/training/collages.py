"""Many pictures from a few photographs: pieces of them, recoloured and laid over each other."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.optics.coding import srgb_decode, srgb_encode
from psfkit.optics.otf import centred_axis
from psfkit.training.draws import choice, integer, log_uniform, uniform

PIECES = (3, 60)
TINT = 0.12  # RMS, of the logarithm of each colour's gain on the codes


def _piece(photo: Tensor, side: int) -> Tensor:
    """Return the light (3, side, side) of a part of a photograph, reduced and recoloured."""
    span = min(round(side * uniform(1, 2.2)), *photo.shape[1:])
    top, left = (integer(length - span + 1) for length in photo.shape[1:])
    codes = photo[None, :, top : top + span, left : left + span] / 255
    codes = F.interpolate(codes, side, mode="bicubic", antialias=True)[0].rot90(integer(4), (1, 2))
    # Shadows and lights get a tint each, so a grey photograph gains colour that follows its detail.
    shadows, lights = (TINT * torch.randn(2, 3, 1, 1)).exp() * uniform(0.5, 1.2)
    gain = torch.lerp(shadows, lights, codes.mean(0).clamp(0, 1))
    return srgb_decode((codes[torch.randperm(3)] * gain).clamp(0, 1))


def _outline(side: int) -> Tensor:
    """Return how much of each pixel a random blob covers."""
    axis = centred_axis(side)
    angle, orders = torch.atan2(axis[:, None], axis), torch.arange(2, 8).view(-1, 1, 1)
    waves = (
        torch.randn(6, 1, 1) / orders * (orders * angle + 2 * math.pi * torch.rand(6, 1, 1)).cos()
    )
    radius = (side / 2 - 2) * (0.4 * (waves.sum(0) - waves.sum(0).max())).exp()
    return ((radius - torch.hypot(axis, axis[:, None])) / uniform(1, 1.8) + 0.5).clamp(0, 1)


def collage(photos: Sequence[Tensor], size_px: int) -> Tensor:
    """Return a new picture (3, size_px, size_px) of 8-bit sRGB codes, as the photographs are."""
    light = _piece(choice(photos), size_px)
    for side in sorted(
        (round(log_uniform(16, size_px - 1)) for _ in range(round(log_uniform(*PIECES)))),
        reverse=True,
    ):
        top, left = (integer(size_px - side + 1) for _ in "yx")
        light[:, top : top + side, left : left + side].lerp_(
            _piece(choice(photos), side), _outline(side)
        )
    return (255 * srgb_encode(light)).round().byte()
