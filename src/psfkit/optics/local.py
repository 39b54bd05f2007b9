"""Statistics of small neighbourhoods of tiles (N, C, H, W), from slices, which are quickest."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor


def halved(tiles: Tensor) -> Tensor:
    """Return the mean of each 2x2 cell."""
    rows = tiles[..., ::2, :] + tiles[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]).div_(4)


def doubled(cells: Tensor) -> Tensor:
    """Return each value as a 2x2 cell."""
    count, channels, height, width = cells.shape
    rows = torch.view_as_real(torch.complex(cells, cells)).reshape(count, channels, height, 1, -1)
    return rows.expand(-1, -1, -1, 2, -1).reshape(count, channels, 2 * height, 2 * width)


def local_mean(tiles: Tensor, reach: int) -> Tensor:
    side = 2 * reach + 1
    tiles = F.pad(tiles, [reach] * 4, "replicate")
    for axis in (-2, -1):
        first, *others = tiles.unfold(axis, side, 1).unbind(-1)
        tiles = sum(others, first)
    return tiles.div_(side**2)


def _extreme(tiles: Tensor, reach: int, pick: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """Pick from ever wider windows, each made of two narrower ones."""
    tiles, side = F.pad(tiles, [reach] * 4, "replicate"), 2 * reach + 1
    for axis in (-2, -1):
        covered = 1
        while shift := min(covered, side - covered):
            length = tiles.shape[axis] - shift
            tiles = pick(tiles.narrow(axis, 0, length), tiles.narrow(axis, shift, length))
            covered += shift
    return tiles


def local_least(tiles: Tensor, reach: int) -> Tensor:
    return _extreme(tiles, reach, torch.minimum)


def local_greatest(tiles: Tensor, reach: int) -> Tensor:
    return _extreme(tiles, reach, torch.maximum)
