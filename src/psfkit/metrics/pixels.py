"""Scores that compare pixel with pixel, over all channels."""

from collections.abc import Callable

import torch
from torch import Tensor

from psfkit.metrics.pieces import pieces


def _mean(term: Callable[[Tensor, Tensor], Tensor], result: Tensor, reference: Tensor) -> Tensor:
    sums = [term(a, b).sum((-3, -2, -1)) for a, b in pieces(result, reference)]
    return torch.stack(sums).sum(0) / result.shape[-3:].numel()


def psnr(result: Tensor, reference: Tensor) -> Tensor:
    """Return the peak signal-to-noise ratio (...) in dB; infinite for equal pictures."""
    return -10 * _mean(lambda a, b: (a - b).square(), result, reference).log10()


def nrmse(result: Tensor, reference: Tensor, scale: Tensor | float = 1.0) -> Tensor:
    """Return the RMS error (...) of `scale` times the result, over the reference's own RMS."""
    error = _mean(lambda a, b: (scale * a - b).square(), result, reference)
    return (error / (_mean(lambda _, b: b.square(), result, reference) + 1e-12)).sqrt()


def stress(result: Tensor, reference: Tensor) -> Tensor:
    """Return the NRMSE (...) that is left when the result is scaled to fit best."""
    energy = _mean(lambda a, _: a * a, result, reference) + 1e-12
    scale = (_mean(torch.mul, result, reference) / energy)[..., None, None, None]
    return nrmse(result, reference, scale)


def correlation(result: Tensor, reference: Tensor) -> Tensor:
    """Return Pearson's correlation (...); 0 if either picture is flat."""
    mean_a = _mean(lambda a, _: a, result, reference)[..., None, None, None]
    mean_b = _mean(lambda _, b: b, result, reference)[..., None, None, None]
    spread_a = _mean(lambda a, _: (a - mean_a).square(), result, reference)
    spread_b = _mean(lambda _, b: (b - mean_b).square(), result, reference)
    shared = _mean(lambda a, b: (a - mean_a) * (b - mean_b), result, reference)
    return shared / (spread_a * spread_b + 1e-20).sqrt()
