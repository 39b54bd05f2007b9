"""Random draws from torch's generator, so that one seed and one saved state cover them all."""

import math
from collections.abc import Sequence
from typing import TypeVar

import torch

T = TypeVar("T")


def uniform(low: float = 0.0, high: float = 1.0) -> float:
    return low + (high - low) * torch.rand(()).item()


def log_uniform(low: float, high: float) -> float:
    return math.exp(uniform(math.log(low), math.log(high)))


def chance(probability: float) -> bool:
    return uniform() < probability


def integer(stop: int) -> int:
    return int(torch.randint(stop, ()))


def choice(options: Sequence[T]) -> T:
    return options[integer(len(options))]
