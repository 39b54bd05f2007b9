"""Weight files: fp16 tensors with their network's name and configuration."""

import os
from inspect import signature
from pathlib import Path
from typing import Any, cast

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from psfkit.errors import naming
from psfkit.tensor_files import opened, packed

FORMAT_VERSION = 1
LARGEST_SIZE = 4096  # of a width or a count of layers; building far more would take minutes
_KINDS: dict[type, tuple[type, ...]] = {bool: (bool,), int: (int,), float: (int, float)}
SHIPPED = Path(__file__).parents[1] / "weights"


def name_of(network: type[nn.Module]) -> str:
    return network.__name__.lower()


def weights_bytes(network: nn.Module, steps: int) -> bytes:
    """Return the weight file of a network, whose `config` holds its constructor's keywords."""
    document = {
        "kind": name_of(type(network)),
        "format_version": FORMAT_VERSION,
        "config": network.config,
        "steps": steps,
    }
    state = network.state_dict().items()
    return packed(document, {name: t.half() if t.is_floating_point() else t for name, t in state})


def _check_sizes(config: Any) -> None:
    if isinstance(config, dict | list):
        for part in config.values() if isinstance(config, dict) else config:
            _check_sizes(part)
    elif type(config) is int and not 0 < config <= LARGEST_SIZE:
        raise ValueError(f"its configuration has a size of {config}")


def _check_kinds(network: nn.Module) -> None:
    """A flag or a number in a configuration must be of the kind that its default is."""
    for part in network.modules():
        config = getattr(part, "config", None)  # a diffusion model's is of a type of its own
        if type(config) is not dict:
            continue
        for name, parameter in signature(type(part)).parameters.items():
            kinds = _KINDS.get(type(parameter.default))
            if kinds and name in config and type(config[name]) not in kinds:
                raise ValueError(f"its configuration has {name} = {config[name]!r}")


class _Unfilled(TorchFunctionMode):
    """Leaves out the drawing of first weights, for which the meta device would import SymPy."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), named: Any = None) -> Any:
        if function.__name__.endswith(("uniform_", "normal_", "mul_")):
            return args[0] if args else named["tensor"]
        return function(*args, **named or {})


def load_network[Network: nn.Module](
    kind: type[Network], path: str | os.PathLike[str] | None = None, within: str | None = None
) -> Network:
    """Return the network in a weight file, or the shipped one, ready to run on the CPU.

    `within` names a larger network of which it is a part, under its own name.
    """
    own = name_of(kind)
    path = path or SHIPPED / f"{within or own}.safetensors"
    with naming(path), opened(path, within or own, FORMAT_VERSION) as (document, stored):
        config, prefix = (
            (document["config"][own], f"{own}.") if within else (document["config"], "")
        )
        _check_sizes(config)
        with torch.device("meta"), _Unfilled():
            network = kind(**config)
        _check_kinds(network)
        tensors = {k.removeprefix(prefix): t for k, t in stored.items() if k.startswith(prefix)}
        for name, tensor in tensors.items():
            # Scalars count batches, and were not stored as halves.
            if tensor.ndim and not tensor.half().isfinite().all():
                raise ValueError(f"{name} is out of range")
            if tensor.ndim == 4:
                tensors[name] = tensor.contiguous(memory_format=torch.channels_last)
        network.load_state_dict(tensors, assign=True)
    return network.eval().requires_grad_(False)


def latest[Network: nn.Module](kind: type[Network], folder: Path) -> Network:
    """Return the network that was trained into a folder, or else the shipped one."""
    path = folder / f"{name_of(kind)}.safetensors"
    return load_network(kind, path if path.exists() else None)


_RUNNING: dict[tuple[type, torch.device], nn.Module] = {}


def shipped[Network: nn.Module](kind: type[Network], device: torch.device) -> Network:
    """Return the shipped network on a device. It is loaded once, and shared."""
    if (kind, device) not in _RUNNING:
        _RUNNING[kind, device] = load_network(kind).to(device)
    return cast(Network, _RUNNING[kind, device])
