"""Pictures a piece at a time, so that the work stays in the cache and codes can stay integers."""

from collections.abc import Iterator
from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

PIECE_PX = (128, 512)  # rows and columns


def floats(codes: Tensor) -> Tensor:
    """Return codes with white at 1."""
    if codes.is_floating_point():
        return codes
    white = torch.iinfo(codes.dtype).max
    return codes.to(torch.float32, memory_format=torch.contiguous_format).div_(white)


def pieces(result: Tensor, reference: Tensor, overlap: int = 0) -> Iterator[tuple[Tensor, Tensor]]:
    down, across = (
        [slice(start, start + step + overlap) for start in range(0, length - overlap, step)]
        for length, step in zip(result.shape[-2:], PIECE_PX, strict=True)
    )
    for rows, columns in product(down, across):
        yield floats(result[..., rows, columns]), floats(reference[..., rows, columns])


def reduced(codes: Tensor, factor: int) -> Tensor:
    """Return the means of squares of pixels, those that the picture's edge cuts short included."""
    bands = codes.flatten(0, -3).split(factor * max(PIECE_PX[0] // factor, 1), 1)
    small = torch.cat([F.avg_pool2d(floats(band), factor, ceil_mode=True) for band in bands], 1)
    return small.unflatten(0, codes.shape[:-2])
