"""Random draws from torch's generator, so that one seed and one saved state cover them all."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F


def uniform(low: float = 0.0, high: float = 1.0) -> float:
    return low + (high - low) * torch.rand(()).item()


def log_uniform(low: float, high: float) -> float:
    return math.exp(uniform(math.log(low), math.log(high)))


def chance(probability: float) -> bool:
    return uniform() < probability


def integer(stop: int) -> int:
    return int(torch.randint(stop, ()))


def choice[T](options: Sequence[T]) -> T:
    return options[integer(len(options))]


def smooth_gains(count: int, side: int, spread: float) -> torch.Tensor:
    """Return positive maps (count, 1, side, side), whose logarithm varies by `spread` over 3x3."""
    coarse = spread * torch.randn(count, 1, 3, 3)
    return F.interpolate(coarse, side, mode="bicubic", align_corners=True).exp()
