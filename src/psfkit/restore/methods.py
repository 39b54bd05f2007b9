"""The correction methods, by name."""

import os
from collections.abc import Callable
from functools import cache, partial

import torch
from torch import nn

from psfkit.errors import UsageError
from psfkit.networks.precision import for_running
from psfkit.networks.weights import load_network
from psfkit.restore.fast import restore_fast
from psfkit.restore.frames import Method
from psfkit.restore.lensbridge.network import LensBridge
from psfkit.restore.piabc.network import PIABC
from psfkit.restore.refiner import Refiner

Weights = str | os.PathLike[str] | None
TUNABLE: dict[str, type[Refiner | PIABC]] = {"default": Refiner, "piabc": PIABC}
NETWORKS: dict[str, type[nn.Module]] = {**TUNABLE, "lensbridge": LensBridge}


@cache
def _shipped(name: str, device: torch.device) -> Method:
    return for_running(load_network(NETWORKS[name]), device)


def _learned(name: str, weights: Weights, device: torch.device | str) -> Method:
    if weights:
        return for_running(load_network(NETWORKS[name], weights), torch.device(device))
    return _shipped(name, torch.device(device))


def _fast(weights: Weights, _: torch.device | str) -> Method:
    if weights:
        raise UsageError("the fast method has no refiner, so it takes no weights")
    return restore_fast


METHODS: dict[str, Callable[[Weights, torch.device | str], Method]] = {
    "default": partial(_learned, "default"),
    "fast": _fast,
    "piabc": partial(_learned, "piabc"),
    "lensbridge": partial(_learned, "lensbridge"),
}


def load_method(name: str, weights: Weights, device: torch.device | str) -> Method:
    if name not in METHODS:
        raise UsageError(f"there is no method {name!r}; choose {', '.join(METHODS)}")
    return METHODS[name](weights, device)
