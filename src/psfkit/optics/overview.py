"""A whole frame at a glance: what glare depends on, and what shows it."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.optics.field import cell_centres
from psfkit.optics.frame import Frame

CELLS = 64  # along the longer side
SPOTS = 512  # that are read along the longer side; each is the mean of a few pixels
SPOT_PX = 3  # wide enough to tame noise and the dark rims of a camera's sharpening
FAINTEST = 3e-4  # the light of one 8-bit level
OUT_OF_GAMUT = 0.04  # of a spot's strongest colour; a camera clips such a one, veiled or not


@dataclass(frozen=True, eq=False)
class Overview:
    """The mean, the darkest and the brightest spot of each cell, (3, h, w), with white at 1."""

    mean: Tensor
    floor: Tensor
    brightest: Tensor

    @classmethod
    def of(cls, frame: Frame) -> Self:
        side = min(SPOT_PX, *frame.size_px)
        step = max(math.ceil(max(frame.size_px) / SPOTS), side)
        across, down = (length - side + 1 for length in frame.size_px)
        first, *others = (
            frame.read(slice(y, y + down, step), slice(x, x + across, step))
            for y, x in product(range(side), repeat=2)
        )
        spots = (sum(others, first) / (side**2 * frame.white)).clamp(0, 1).expand(3, -1, -1)
        scale = CELLS / max(frame.size_px)
        cells = math.ceil(scale * frame.height), math.ceil(scale * frame.width)
        return cls(
            F.adaptive_avg_pool2d(spots, cells),
            -F.adaptive_max_pool2d(-_within_gamut(spots), cells),
            F.adaptive_max_pool2d(spots, cells),
        )


def _within_gamut(spots: Tensor) -> Tensor:
    """Return the spots, with a colour that the file's gamut has cut off set to the strongest."""
    strongest = spots.amax(0)
    return torch.where(spots < OUT_OF_GAMUT * strongest, strongest, spots)


def _weights(cells: int, at: Tensor) -> Tensor:
    """Return the matrix (n, cells) that reads equal cells linearly at places (n,) from 0 to 1."""
    position = (at * cells - 0.5).clamp(0, cells - 1)
    return (1 - (position[:, None] - torch.arange(cells, device=at.device)).abs()).clamp_(min=0)


def sampled(maps: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """Return maps (..., h, w) that span a frame, at rows and columns that lie from 0 to 1."""
    return (
        _weights(maps.shape[-2], down.to(maps)) @ maps @ _weights(maps.shape[-1], across.to(maps)).T
    )


class Spanning:
    """Smooth maps (..., h, w) that span a frame, to be read at its pixels a few rows at a time."""

    def __init__(self, maps: Tensor, frame_px: tuple[int, int]) -> None:
        across, down = (cell_centres(side, 1.0).to(maps) for side in frame_px)
        self.wide = maps @ _weights(maps.shape[-1], across).T
        self.down = _weights(maps.shape[-2], down)

    def rows(self, top: int, count: int) -> Tensor:
        weights = self.down[top : top + count]
        near = weights.any(0)
        return weights[:, near] @ self.wide[..., near, :]
