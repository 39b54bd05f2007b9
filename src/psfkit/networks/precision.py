"""The arithmetic that convolutions run in: bfloat16 where the hardware is quick at it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import nn

_FULL = ContextVar("full precision", default=False)


def convolution_dtype(device: torch.device) -> torch.dtype:
    """Return the fastest type that is exact enough for the networks on `device`."""
    if _FULL.get():
        return torch.float32
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(False) else torch.float32
    capped = "AVX2" in os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper()
    native = torch.cpu.get_capabilities().get("avx512_bf16", False) and not capped
    return torch.bfloat16 if device.type == "cpu" and native else torch.float32


def reduced_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    """Return a context in which convolutions on `device` run in `convolution_dtype`."""
    enabled = wanted and convolution_dtype(device) == torch.bfloat16
    return torch.autocast(device.type, torch.bfloat16, enabled)


@contextmanager
def full_precision() -> Iterator[None]:
    """Within this, in this thread, networks that were loaded as they are run in float32."""
    token = _FULL.set(True)
    try:
        yield
    finally:
        _FULL.reset(token)


def for_running[Network: nn.Module](network: Network, device: torch.device) -> Network:
    """Move a network to `device`, with its filters in the type that they will run in."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            layer.to(convolution_dtype(device))
    return network.to(device)
