"""Low-rank updates of a backbone's layers, W = W0 + B C A, where C depends on the picture.

The updates hang on the layers as hooks, so any backbone serves unchanged and keeps its own weights.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

import torch
from torch import Tensor, nn

Layers = Sequence[tuple[nn.Conv2d | nn.Linear, int]]  # each with the rank of its update
Matrices = dict[int, Tensor]  # C (N, r, r) for each rank r


class Update(nn.Module):
    """B C A of one layer. It is zero to begin with."""

    def __init__(self, layer: nn.Conv2d | nn.Linear, rank: int) -> None:
        super().__init__()
        outputs, inputs = layer.weight.shape[:2]
        self.down: nn.Module = nn.Linear(inputs, rank, bias=False)
        if isinstance(layer, nn.Conv2d):
            shape = layer.kernel_size, layer.stride, layer.padding
            self.down = nn.Conv2d(inputs, rank, *shape, bias=False)  # type: ignore[arg-type]
        self.up = nn.Parameter(torch.zeros(outputs, rank))

    def forward(self, inputs: Tensor, matrices: Matrices) -> Tensor:
        axis = 1 if isinstance(self.down, nn.Conv2d) else -1
        low = self.down(inputs).movedim(axis, -1)
        mixing = (self.up @ matrices[self.up.shape[1]]).mT
        change = low.reshape(len(low), -1, low.shape[-1]) @ mixing
        return change.view(*low.shape[:-1], -1).movedim(-1, axis)


class Branch(nn.Module):
    """An update of each layer, and the map from a condition (N, width) to their matrices C."""

    def __init__(self, layers: Layers, width: int) -> None:
        super().__init__()
        self.updates = nn.ModuleList(Update(*layer) for layer in layers)
        self.ranks = sorted({rank for _, rank in layers})
        self.modulation = nn.ModuleList(nn.Linear(width, rank**2) for rank in self.ranks)

    def forward(self, condition: Tensor) -> Matrices:
        return {
            rank: layer(condition).view(-1, rank, rank) / rank**0.5
            + torch.eye(rank, device=condition.device)
            for rank, layer in zip(self.ranks, self.modulation, strict=True)
        }


# Threads share a network, so what steers it cannot be kept on its layers.
_ACTIVE: ContextVar[Sequence[tuple[Branch, Matrices]]] = ContextVar("branches", default=())


def _updated(number: int, _: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    for branch, matrices in _ACTIVE.get():
        output = output + branch.updates[number](inputs[0], matrices)
    return output


def attach(layers: Layers) -> None:
    """Let branches that were made for these layers act on them."""
    for number, (layer, _) in enumerate(layers):
        layer.register_forward_hook(partial(_updated, number))


@contextmanager
def steered(*conditioned: tuple[Branch, Tensor]) -> Iterator[None]:
    """Within this, in this thread, each branch acts under its condition."""
    token = _ACTIVE.set([(branch, branch(condition)) for branch, condition in conditioned])
    try:
        yield
    finally:
        _ACTIVE.reset(token)
