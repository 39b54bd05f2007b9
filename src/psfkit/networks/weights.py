"""Weight files: fp16 safetensors that hold their network's name and configuration."""

import json
from pathlib import Path
from typing import TypeVar

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import nn

from psfkit.errors import PsfkitError

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parents[1] / "weights"
Network = TypeVar("Network", bound=nn.Module)


def weights_bytes(network: nn.Module, **facts: object) -> bytes:
    """Return the weight file of a network, whose `config` holds its constructor's keywords."""
    tensors = {name: t.detach().half().cpu().contiguous() for name, t in network.state_dict().items()}
    header = {"format_version": FORMAT_VERSION, "network": type(network).__name__}
    return save(tensors, {"psfkit": json.dumps({**header, "config": network.config, **facts})})


def load_network(kind: type[Network], path: Path | None = None) -> Network:
    """Return the network in a weight file, or the shipped one, ready to run."""
    path = path or SHIPPED / f"{kind.__name__.lower()}.safetensors"
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["psfkit"])
            tensors = {name: file.get_tensor(name).float() for name in file.keys()}  # noqa: SIM118
        if header["format_version"] > FORMAT_VERSION:
            raise PsfkitError(f"{path}: these weights need a newer psfkit")
        if header["network"] != kind.__name__:
            raise PsfkitError(f"{path}: weights of the {header['network']}, not the {kind.__name__}")
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise PsfkitError(f"{path}: the weights hold NaN or infinity")
        with torch.device("meta"):
            network = kind(**header["config"])
        network.load_state_dict(tensors, assign=True)
    except OSError as error:
        raise PsfkitError(f"{path}: cannot be read ({error.strerror or 'no such file'})") from error
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise PsfkitError(f"{path}: damaged, or not a psfkit weight file") from error
    return network.eval().requires_grad_(False)
