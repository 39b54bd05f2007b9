"""Statistics of small neighbourhoods of tiles (N, C, H, W), from slices, which are quickest."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor


def halved(tiles: Tensor) -> Tensor:
    """Return the mean of each 2x2 cell."""
    rows = tiles[..., ::2, :] + tiles[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]).mul_(0.25)


def spread(cells: Tensor) -> Tensor:
    """Return each value twice along its row, (N, C, h, 1, 2w), to be broadcast over `paired`."""
    if cells.is_floating_point():  # the quicker way
        return torch.view_as_real(torch.complex(cells, cells)).flatten(-2).unsqueeze(-2)
    return torch.stack([cells, cells], -1).flatten(-2).unsqueeze(-2)


def paired(tiles: Tensor) -> Tensor:
    """Return a view (N, C, H / 2, 2, W) of the two rows of each cell."""
    return tiles.unflatten(-2, (-1, 2))


def doubled(cells: Tensor) -> Tensor:
    """Return each value as a 2x2 cell."""
    return spread(cells).expand(-1, -1, -1, 2, -1).flatten(2, 3)


def _over_windows(tiles: Tensor, reach: int, along: Callable[[Tensor, int, int], Tensor]) -> Tensor:
    """Apply `along(values, side, stride)`, which combines `side` values a stride apart, both ways.

    The padded tiles are taken as one long row, so each operation is a single unbroken loop.
    """
    padded, side = F.pad(tiles, [reach] * 4, "replicate").contiguous(), 2 * reach + 1
    values = along(along(padded.view(-1), side, padded.shape[-1]), side, 1)
    return values.as_strided(tiles.shape, padded.stride())


def _sum(values: Tensor, side: int, stride: int) -> Tensor:
    length = len(values) - (side - 1) * stride
    first, second, *others = (values[n * stride :][:length] for n in range(side))
    return reduce(Tensor.add_, others, first + second)


def _extreme(
    pick: Callable[[Tensor, Tensor], Tensor],
    values: Tensor,
    side: int,
    stride: int,
    covered: int = 1,
) -> Tensor:
    """Pick from ever wider windows, each made of two narrower ones, from the `covered` up."""
    while shift := min(covered, side - covered):
        values = pick(values[: -shift * stride], values[shift * stride :])
        covered += shift
    return values


def local_mean(tiles: Tensor, reach: int) -> Tensor:
    return _over_windows(tiles, reach, _sum) * (2 * reach + 1) ** -2 if reach else tiles.clone()


def local_least(tiles: Tensor, reach: int) -> Tensor:
    return _over_windows(tiles, reach, partial(_extreme, torch.minimum))


def ever_less(tiles: Tensor, reaches: Sequence[int]) -> Iterator[Tensor]:
    """Yield `local_least` for rising reaches, each at a small cost beyond the one before."""
    padded = F.pad(tiles, [reaches[-1]] * 4, "replicate").contiguous()
    values, width = padded.view(-1), padded.shape[-1]
    for done, reach in pairwise([0, *reaches]):
        for stride in (width, 1):
            values = _extreme(torch.minimum, values, 2 * reach + 1, stride, 2 * done + 1)
        yield values.as_strided(tiles.shape, padded.stride(), (reaches[-1] - reach) * (width + 1))


def local_greatest(tiles: Tensor, reach: int) -> Tensor:
    return _over_windows(tiles, reach, partial(_extreme, torch.maximum))
