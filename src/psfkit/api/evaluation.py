"""`evaluate`: score a result against a reference."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from psfkit.api.layout import stored_like
from psfkit.errors import PsfkitError, UsageError
from psfkit.files import Photo, ToneCurve, developed
from psfkit.metrics import correlation, fsim, lpips, ms_ssim, nrmse, psnr, ssim, stress

METRICS = {
    "psnr": psnr,
    "ssim": ssim,
    "ms_ssim": ms_ssim,
    "stress": stress,
    "nrmse": nrmse,
    "corr": correlation,
    "fsim": fsim,
    "lpips": lpips,
}
USUAL = tuple(name for name in METRICS if name != "lpips")
LARGEST_CODE = 1e9  # the correlation takes its fourth power, in float32


def _codes(photo: Photo, tone: ToneCurve) -> Tensor:
    colour = photo.colour
    if photo.tone is not tone:
        colour = tone.encode(photo.tone.decode(colour), np.float32)
    if colour.dtype.kind == "f" and float(max(-colour.min(), colour.max())) > LARGEST_CODE:
        raise PsfkitError(f"values beyond {LARGEST_CODE:g} cannot be scored; white is at 1")
    dtype = np.float32 if colour.dtype.kind == "f" else colour.dtype.type
    return torch.from_numpy(np.moveaxis(colour, 2, 0).astype(dtype, order="C"))


def evaluate(
    result: np.ndarray | Photo, reference: np.ndarray | Photo, metrics: Sequence[str] = USUAL
) -> dict[str, float]:
    """Return the named scores of two pictures of one size, in the reference's codes."""
    if not metrics or not set(metrics) <= METRICS.keys():
        raise UsageError(f"the metrics are any of {', '.join(METRICS)}")
    judged, truth = developed(Photo.of(result)), developed(Photo.of(reference))
    # A bare array says nothing of its curve or its turn, so it is taken to have the other's.
    both = isinstance(result, Photo) and isinstance(reference, Photo)
    first = _codes(stored_like(judged, truth), truth.tone) if both else _codes(judged, judged.tone)
    second = _codes(truth, truth.tone)
    if first.shape[1:] != second.shape[1:]:
        sizes = (f"{codes.shape[2]}x{codes.shape[1]}" for codes in (first, second))
        raise PsfkitError("the result is {} but the reference is {}".format(*sizes))
    pair = torch.broadcast_tensors(first, second)
    return {name: float(METRICS[name](*pair)) for name in metrics}
