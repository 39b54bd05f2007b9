"""Weight files: fp16 tensors with their network's name and configuration."""

import os
from pathlib import Path
from typing import TypeVar, cast

import torch
from torch import nn

from psfkit.errors import naming
from psfkit.tensor_files import opened, packed

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parents[1] / "weights"
Network = TypeVar("Network", bound=nn.Module)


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


def load_network(kind: type[Network], path: str | os.PathLike[str] | None = None) -> Network:
    """Return the network in a weight file, or the shipped one, ready to run on the CPU."""
    path = path or SHIPPED / f"{name_of(kind)}.safetensors"
    with naming(path), opened(path, name_of(kind), FORMAT_VERSION) as (document, tensors):
        with torch.device("meta"):
            network = kind(**document["config"])
        for name, tensor in tensors.items():
            if tensor.ndim == 4:
                tensors[name] = tensor.contiguous(memory_format=torch.channels_last)
        network.load_state_dict(tensors, assign=True)
    return network.eval().requires_grad_(False)


_RUNNING: dict[tuple[type, torch.device], nn.Module] = {}


def shipped(kind: type[Network], device: torch.device) -> Network:
    """Return the shipped network on a device. It is loaded once, and shared."""
    if (kind, device) not in _RUNNING:
        _RUNNING[kind, device] = load_network(kind).to(device)
    return cast(Network, _RUNNING[kind, device])
