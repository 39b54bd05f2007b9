"""`evaluate`: score a result against a reference."""

import numpy as np
import torch
from torch import Tensor

from psfkit import metrics
from psfkit.errors import PsfkitError
from psfkit.files import Photo, ToneCurve

METRICS = {"psnr": metrics.psnr, "ssim": metrics.ssim}


def _codes(photo: Photo, tone: ToneCurve) -> Tensor:
    colour = photo.colour
    if photo.tone is not tone:
        colour = tone.encode(photo.tone.decode(colour), np.float32)
    codes = torch.from_numpy(np.moveaxis(colour, 2, 0).astype(np.float32, order="C"))
    return codes if colour.dtype.kind == "f" else codes.div_(np.iinfo(colour.dtype).max)


def evaluate(result: np.ndarray | Photo, reference: np.ndarray | Photo) -> dict[str, float]:
    """Return `psnr` (dB) and `ssim` of two pictures of one size, in the reference's codes."""
    photos = Photo.of(result), Photo.of(reference)
    # A bare array says nothing of its curve, so it is taken to have the other picture's.
    both = isinstance(result, Photo) and isinstance(reference, Photo)
    first, second = (_codes(photo, photos[1].tone if both else photo.tone) for photo in photos)
    if first.shape[1:] != second.shape[1:]:
        sizes = (f"{codes.shape[2]}x{codes.shape[1]}" for codes in (first, second))
        raise PsfkitError("the result is {} but the reference is {}".format(*sizes))
    pair = torch.broadcast_tensors(first, second)
    return {name: float(metric(*pair)) for name, metric in METRICS.items()}
