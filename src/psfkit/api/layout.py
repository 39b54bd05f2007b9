"""Laying a picture out as a screen will show it: upright, opaque, and of the screen's size."""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.files import Photo
from psfkit.files.photo import white_of


def upright(photo: Photo) -> Photo:
    """Return the photo with its EXIF orientation applied, and no resolution to scale it by."""
    pixels, turn = photo.pixels, photo.orientation
    pixels = pixels.swapaxes(0, 1) if turn > 4 else pixels
    pixels = pixels[:, ::-1] if turn in (2, 3, 6, 7) else pixels
    pixels = pixels[::-1] if turn in (3, 4, 7, 8) else pixels
    return replace(photo, pixels=pixels, orientation=1, metadata=replace(photo.metadata, dpi=None))


def stored_like(photo: Photo, other: Photo) -> Photo:
    """Return a photo with its pixels turned as another's are, so that the two can be compared.

    One that only has the other's size as it stands is left: it lost its tag without being turned.
    """
    undoing = {6: 8, 8: 6}.get(other.orientation, other.orientation)  # the rest undo themselves
    pixels = upright(replace(upright(photo), orientation=undoing)).pixels
    if pixels.shape[:2] != other.pixels.shape[:2]:
        return photo
    return replace(photo, pixels=pixels, orientation=other.orientation)


def on_white(values: Tensor, photo: Photo) -> Tensor:
    """Return a photo's values (C, H, W) in front of white, as its alpha has it."""
    if np.atleast_3d(photo.pixels).shape[2] not in (2, 4):
        return values
    alpha = torch.from_numpy(photo.pixels[..., -1].astype(np.float32)).to(values.device)
    return 1 + (values - 1) * (alpha / white_of(photo.pixels.dtype)).clamp(0, 1)


def fitted(values: Tensor, screen_px: tuple[int, int]) -> Tensor:
    """Return values (C, H, W) as large as fits on a screen, centred on their border's colour."""
    (width, height), (rows, columns) = screen_px, values.shape[1:]
    scale = min(width / columns, height / rows)
    size = max(round(rows * scale), 1), max(round(columns * scale), 1)
    if size != (rows, columns):
        values = F.interpolate(values[None], size, mode="bicubic", antialias=True)[0].clamp(0, 1)
    border = torch.cat([values[:, 0], values[:, -1], values[..., 0], values[..., -1]], 1)
    screen = border.median(1)[0][:, None, None].repeat(1, height, width)
    top, left = (height - size[0]) // 2, (width - size[1]) // 2
    screen[:, top : top + size[0], left : left + size[1]] = values
    return screen
