"""What the correctors' training tiles share: their scenes, and their places in the frame."""

import math

import torch
from torch import Tensor

from psfkit.training.draws import chance, uniform
from psfkit.training.scenes import Scenes, with_wires

HEIGHTS = torch.linspace(0, 1, 25)
HEIGHT_ODDS = (HEIGHTS + 0.05) * (1.15 - HEIGHTS).clamp(max=0.55)  # about as a frame's pixels lie
RIM_PX = 4  # not scored: the network sees too little round these pixels


def draw_places(count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Return indices into HEIGHTS, angles, and the points (count, 2) that those make."""
    index = torch.multinomial(HEIGHT_ODDS, count, replacement=True)
    angles = 2 * math.pi * torch.rand(count)
    return index, angles, HEIGHTS[index, None] * torch.stack([angles.cos(), angles.sin()], 1)


def draw_scenes(scenes: Scenes, count: int, size_px: int, bright: float, wired: float) -> Tensor:
    """Return light from `count` pictures. The last two are the chances of highlights and wires."""
    highlights = chance(bright)
    light = torch.cat(
        [scenes.draw(1, size_px, uniform(0.2, 1.5), highlights) for _ in range(count)]
    )
    return with_wires(light) if chance(wired) else light
