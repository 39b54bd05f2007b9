"""The backbones. Each turns tiles (N, 3, H, W) in the root code into restored ones, in one pass."""

from typing import Any, Protocol

import torch
from torch import Tensor, nn

from psfkit.networks.shuffles import enlarged, pixels
from psfkit.optics.local import local_mean
from psfkit.restore.lensbridge.lora import Layers

RANK = 16
DETAIL_GAIN = 8.0  # brings fine detail, and what is added to it, to about unit size


class Backbone(Protocol):
    config: dict[str, Any]  # what a weight file needs to make it again
    pretrained: bool  # if so, it is never trained, and weight files do not hold it
    patch_px: int  # of the tiles to train on
    steps_px: tuple[int, int]  # the least and greatest distance between a frame's tiles

    def layers(self) -> Layers:
        """Return the layers that the branches update."""

    def __call__(self, code: Tensor) -> Tensor: ...


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1, bias=False)

    def forward(self, maps: Tensor) -> Tensor:
        return self.second(self.first(maps).relu_()).add_(maps)


class Compact(nn.Module):
    """A residual U-Net at a half, a quarter and an eighth of the resolution."""

    pretrained = False
    patch_px, steps_px = 96, (96, 336)

    def __init__(self, widths: tuple[int, int, int] = (48, 64, 96)) -> None:
        super().__init__()
        self.config = {"widths": list(widths)}
        fine, middle, coarse = widths
        self.stem = nn.Conv2d(6, fine, 4, 2, 1)
        self.down = nn.ModuleList([nn.Conv2d(fine, middle, 2, 2), nn.Conv2d(middle, coarse, 2, 2)])
        self.up = nn.ModuleList([nn.Conv2d(coarse, 4 * middle, 1), nn.Conv2d(middle, 4 * fine, 1)])
        self.blocks = nn.ModuleList(map(_Block, (fine, middle, coarse, middle, fine)))
        self.head = nn.Conv2d(fine, 12, 3, padding=1, bias=False)
        nn.init.zeros_(self.head.weight)

    def layers(self) -> Layers:
        inner = (layer for name, layer in self.named_modules() if name.endswith("first"))
        return [(layer, RANK) for layer in (self.stem, *inner, self.head)]

    def forward(self, code: Tensor) -> Tensor:
        detail = DETAIL_GAIN * (code - local_mean(code, 2))
        inputs = torch.cat([2 * code - 1, detail], 1)
        fine = self.blocks[0](self.stem(inputs.contiguous(memory_format=torch.channels_last)))
        middle = self.blocks[1](self.down[0](fine))
        coarse = self.blocks[2](self.down[1](middle))
        middle = self.blocks[3](enlarged(self.up[0](coarse), middle))
        fine = self.blocks[4](enlarged(self.up[1](middle), fine))
        return torch.add(code, pixels(self.head(fine).float()), alpha=1 / DETAIL_GAIN)


def backbone_of(config: dict[str, Any]) -> Backbone:
    """Return the compact backbone, or the diffusion model that `config` has the `name` of."""
    if "name" not in config:
        return Compact(**config)
    from psfkit.restore.lensbridge.diffusion import OneStepDiffusion

    return OneStepDiffusion(**config)
