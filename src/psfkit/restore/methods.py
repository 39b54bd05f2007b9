"""The correction methods, by name."""

import os
from functools import cache

import torch
from torch import nn

from psfkit.errors import UsageError
from psfkit.networks.integers import has_integers
from psfkit.networks.precision import for_running
from psfkit.networks.weights import load_network, name_of
from psfkit.restore.fast import restore_fast
from psfkit.restore.integers import IntegerRefiner
from psfkit.restore.lensbridge.network import LensBridge
from psfkit.restore.piabc.network import PIABC
from psfkit.restore.refiner import Bayer, Refiner
from psfkit.restore.traits import Method
from psfkit.tensor_files import kind_of

Weights = str | os.PathLike[str] | None
TUNABLE: dict[str, type[Refiner | PIABC]] = {"default": Refiner, "piabc": PIABC}
# Each is a network's class, or a function.
METHODS: dict[str, type[nn.Module] | Method] = {
    **TUNABLE,
    "fast": restore_fast,
    "lensbridge": LensBridge,
}


@cache
def _shipped(kind: type[nn.Module], device: torch.device, integers: bool) -> nn.Module:
    return _ready(load_network(kind), device, integers)


def _ready(network: nn.Module, device: torch.device, integers: bool) -> nn.Module:
    for part in network.modules():
        if isinstance(part, Refiner) and part.bounded and integers:
            part.twin = IntegerRefiner(part)
    return for_running(network, device)


def load_method(
    name: str,
    weights: Weights,
    device: torch.device | str,
    red_at: tuple[int, int] | None = None,
    deep: bool = False,
) -> Method:
    """`red_at` is where a photo from a Bayer sensor has its first red sample. A `deep` photo has
    more than 8 bits."""
    if name not in METHODS:
        raise UsageError(f"there is no method {name!r}; choose {', '.join(sorted(METHODS))}")
    if not isinstance(kind := METHODS[name], type):
        if weights:
            raise UsageError(f"the {name} method has no refiner, so it takes no weights")
        return kind
    if kind is Refiner and (kind_of(weights) == name_of(Bayer) if weights else red_at):
        kind = Bayer
    device = torch.device(device)
    # Integers add noise of a fifth of an 8-bit level. Only such levels or a sensor's noise hide it.
    where = device, has_integers(device) and (not deep or red_at is not None)
    network = _ready(load_network(kind, weights), *where) if weights else _shipped(kind, *where)
    return network.for_red_at(*red_at) if isinstance(network, Bayer) and red_at else network
