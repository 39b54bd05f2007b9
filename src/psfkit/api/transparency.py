"""Keeping the colour that lies hidden under transparent pixels out of the visible ones."""

import numpy as np
import torch
from torch import Tensor

from psfkit.files import Photo
from psfkit.optics.blur import blur
from psfkit.optics.field import Field
from psfkit.optics.frame import Frame
from psfkit.optics.local import local_greatest, local_mean

KEPT_PX, FADE_PX = 7, 3  # the reach of a transparent pixel, and of the fade beyond it


def _hidden(photo: Photo, rows: slice, device: torch.device) -> Tensor | None:
    """Return 1 where rows of a photo are wholly transparent, (1, h, W); None if nowhere."""
    pixels = np.atleast_3d(photo.pixels)
    if pixels.shape[2] % 2 or (alpha := pixels[rows, :, -1]).all():
        return None
    return torch.from_numpy(alpha == 0)[None].to(device, torch.float32)


def spare_cut_edges(photo: Photo, frame: Frame, top: int, band: Tensor) -> Tensor:
    """Return a band of corrected light, faded back to the photo's beside transparent pixels."""
    bottom, start = top + band.shape[1], max(top - KEPT_PX - FADE_PX, 0)
    hidden = _hidden(photo, slice(start, bottom + KEPT_PX + FADE_PX), band.device)
    if hidden is None:
        return band
    near = local_mean(local_greatest(hidden, KEPT_PX), FADE_PX)[:, top - start : bottom - start]
    return band.lerp(frame.read(slice(top, bottom), slice(None)), near)


def blur_visible(photo: Photo, light: Tensor, field: Field) -> Tensor:
    """Return the photo's light blurred, with none coming from transparent pixels."""
    hidden = _hidden(photo, slice(None), light.device)
    if hidden is None:
        return blur(light, field)
    visible = (1 - hidden).expand_as(light)
    blurred, share = blur(torch.stack([light * visible, visible]), field)
    return torch.where(visible * share > 0.01, blurred / share, light)
