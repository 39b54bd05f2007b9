"""Between a coarse level of a U-Net and a finer one, for maps that are stored channels last."""

import torch
from torch import Tensor


def pixels(cells: Tensor) -> Tensor:
    """Return `pixel_shuffle(cells, 2)`, faster for moving pairs of pixels as one."""
    count, _, height, width = cells.shape
    pairs = torch.view_as_complex(cells.permute(0, 2, 3, 1).reshape(count, height, width, -1, 2, 2))
    rows = pairs.permute(0, 3, 1, 4, 2).contiguous()
    return torch.view_as_real(rows).view(count, -1, 2 * height, 2 * width)


def enlarged(cells: Tensor, skip: Tensor) -> Tensor:
    """Return `skip` plus a map of 2x2 cells, moving whole runs of channels at once."""
    count, _, height, width = cells.shape
    spread = cells.permute(0, 2, 3, 1).view(count, height, width, 2, -1).transpose(2, 3)
    total = skip.permute(0, 2, 3, 1).reshape(spread.shape) + spread
    return total.reshape(count, 2 * height, 2 * width, -1).permute(0, 3, 1, 2)


def into_cells(maps: Tensor) -> Tensor:
    """Return a map as one of 2x2 cells, in the order that `enlarged` takes."""
    count, _, height, width = maps.shape
    rows = maps.permute(0, 2, 3, 1).reshape(count, height // 2, 2, width // 2, -1)
    return rows.transpose(2, 3).flatten(3).permute(0, 3, 1, 2)


def out_of_cells(cells: Tensor) -> Tensor:
    count, _, height, width = cells.shape
    spread = cells.permute(0, 2, 3, 1).view(count, height, width, 2, -1).transpose(2, 3)
    return spread.reshape(count, 2 * height, 2 * width, -1).permute(0, 3, 1, 2)
