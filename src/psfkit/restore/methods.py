"""The correction methods, by name."""

import os
from collections.abc import Callable
from functools import cache

import torch

from psfkit.errors import UsageError
from psfkit.networks.precision import for_running
from psfkit.networks.weights import load_network
from psfkit.restore.fast import restore_fast
from psfkit.restore.frames import Method
from psfkit.restore.refiner import Refiner

Weights = str | os.PathLike[str] | None


@cache
def _shipped_refiner(device: torch.device) -> Refiner:
    return for_running(load_network(Refiner), device)


def _default(weights: Weights, device: torch.device | str) -> Method:
    if weights:
        return for_running(load_network(Refiner, weights), torch.device(device))
    return _shipped_refiner(torch.device(device))


def _fast(weights: Weights, _: torch.device | str) -> Method:
    if weights:
        raise UsageError("the fast method has no refiner, so it takes no weights")
    return restore_fast


METHODS: dict[str, Callable[[Weights, torch.device | str], Method]] = {
    "default": _default,
    "fast": _fast,
}


def load_method(name: str, weights: Weights, device: torch.device | str) -> Method:
    if name not in METHODS:
        raise UsageError(f"there is no method {name!r}; choose {' or '.join(METHODS)}")
    return METHODS[name](weights, device)
