"""Keeping the colour that lies hidden under transparent pixels out of the visible ones."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from psfkit.files import Photo
from psfkit.optics.blur import blurred_bands
from psfkit.optics.field import Field
from psfkit.optics.frame import Bands, Frame
from psfkit.optics.local import local_greatest, local_mean

KEPT_PX, FADE_PX = 7, 3  # the reach of a transparent pixel, and of the fade beyond it


def _hidden(photo: Photo, rows: slice, columns: slice, device: torch.device) -> Tensor:
    """Return 1 where a part of a photo with alpha is wholly transparent, (1, h, w)."""
    return torch.from_numpy(photo.pixels[rows, columns, -1] == 0)[None].to(device, torch.float32)


def _hides(photo: Photo, rows: slice) -> bool:
    pixels = np.atleast_3d(photo.pixels)
    return not (pixels.shape[2] % 2 or pixels[rows, :, -1].all())


def spare_cut_edges(photo: Photo, frame: Frame, top: int, band: Tensor) -> Tensor:
    """Return a band of corrected light, faded back to the photo's beside transparent pixels."""
    bottom, start = top + band.shape[1], max(top - KEPT_PX - FADE_PX, 0)
    if not _hides(photo, rows := slice(start, bottom + KEPT_PX + FADE_PX)):
        return band
    hidden = _hidden(photo, rows, slice(None), band.device)
    near = local_mean(local_greatest(hidden, KEPT_PX), FADE_PX)[:, top - start : bottom - start]
    return band.lerp(frame.read(slice(top, bottom), slice(None)), near)


def blur_visible(photo: Photo, frame: Frame, field: Field, workers: int) -> Bands:
    """Yield the photo's light blurred, with none coming from transparent pixels."""
    if not _hides(photo, slice(None)):
        yield from blurred_bands(frame, field, workers)
        return

    def read(rows: slice, columns: slice) -> Tensor:
        light = frame.read(rows, columns)
        visible = (1 - _hidden(photo, rows, columns, light.device)).expand_as(light)
        return torch.stack([light * visible, visible])

    for top, (blurred, share) in blurred_bands(replace(frame, read=read), field, workers):
        rows = slice(top, top + share.shape[1])
        seen = share * (1 - _hidden(photo, rows, slice(None), share.device)) > 0.01
        yield top, torch.where(seen, blurred / share, frame.read(rows, slice(None)))
