"""The twin of a bounded refiner, which does its convolutions in integers."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from psfkit.networks.integers import STEP, UNSIGNED, IntegerConv, bytes_of
from psfkit.networks.shuffles import into_cells, out_of_cells
from psfkit.restore.refiner import INPUT_GAINS, INPUT_STEP, Block, through_levels


class IntegerRefiner:
    def __init__(self, refiner: Any) -> None:
        gains = torch.tensor(INPUT_GAINS).view(-1, 1, 1, 1) * INPUT_STEP / STEP
        filters = F.pad(refiner.stem.weight.unflatten(1, (-1, 3)) * gains, [0, 0, 0, 0, 0, 1])
        self.stem = IntegerConv(refiner.stem, filters=filters.flatten(1, 2))
        self.down = [IntegerConv(layer) for layer in refiner.down]
        self.up = [_up(layer) for layer in refiner.up]
        self.blocks = [_block(block) for block in refiner.blocks]
        self.head = IntegerConv(refiner.head, target=None)

    def __call__(self, inputs: list[Tensor], facts: Tensor) -> Tensor:
        return through_levels(self, bytes_of(inputs, INPUT_STEP), facts, lambda maps: maps)


def _up(layer: nn.Conv2d) -> Callable[[Tensor, Tensor], Tensor]:
    convolution = IntegerConv(layer)
    return lambda maps, skip: out_of_cells(convolution.onto(maps, into_cells(skip)))


def _block(block: Block) -> Callable[[Tensor, Tensor], Tensor]:
    first, second = IntegerConv(block.first, target=UNSIGNED), IntegerConv(block.second, UNSIGNED)

    def run(maps: Tensor, facts: Tensor) -> Tensor:
        # Unsigned bytes are the ReLU. No gain is negative, so it can come before that.
        threshold, gain = block.settings(facts)
        hidden = list(
            map(first.scaled, maps.split(1), first.scale * gain, threshold * gain, strict=True)
        )
        return second.onto(torch.cat(hidden) if len(hidden) > 1 else hidden[0], maps)

    return run
