"""Muon for a network's hidden matrices and filters, AdamW for the rest."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from psfkit.networks.precision import convolution_dtype

LEAST_MATRIX_SIDE = 16
WEIGHT_DECAY = 0.02


def _as_matrix(tensor: Tensor) -> Tensor:
    """Return a matrix that shares the memory of a weight; filters are stored channels last."""
    return tensor.permute(0, 2, 3, 1).view(len(tensor), -1) if tensor.ndim == 4 else tensor


class _NativeFloats(TorchFunctionMode):
    """Muon multiplies in bfloat16, which takes ten times as long on hardware without it."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), named: Any = None) -> Any:
        if named and named.get("dtype") == torch.bfloat16:
            named = named | {"dtype": convolution_dtype(args[0].device)}
        return function(*args, **named or {})


class Optimiser:
    """Steps all of a network's weights at one rate. Its output layer must be named `head`."""

    def __init__(self, network: nn.Module, rate: float) -> None:
        self.network, self.rate = network, rate
        self.matrices: list[tuple[Tensor, Tensor]] = []
        others = []
        for name, weight in network.named_parameters():
            if not weight.requires_grad:
                continue
            matrix = _as_matrix(weight.detach())
            if matrix.ndim == 2 and min(matrix.shape) >= LEAST_MATRIX_SIDE and "head" not in name:
                self.matrices.append((weight, matrix))
            else:
                others.append(weight)
        views = [matrix for _, matrix in self.matrices]
        self.parts = (
            torch.optim.Muon(views, rate, WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, rate, betas=(0.9, 0.99), weight_decay=0, fused=True),
        )

    def step(self, rate_share: float) -> None:
        """Apply and clear the gradients."""
        for weight, matrix in self.matrices:
            assert weight.grad is not None
            matrix.grad = _as_matrix(weight.grad)
        for part in self.parts:
            part.param_groups[0]["lr"] = self.rate * rate_share
            with _NativeFloats():
                part.step()
        self.network.zero_grad()

    def state_dict(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self.parts]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for part, state in zip(self.parts, states, strict=True):
            part.load_state_dict(state)
