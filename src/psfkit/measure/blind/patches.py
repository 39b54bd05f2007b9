"""The choice of patches from which a photograph's blur is read."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.measure.blind.features import PATCH_PX
from psfkit.optics.coding import root_encode
from psfkit.optics.frame import Frame
from psfkit.optics.tiling import mirrored

CELLS = 96  # the frame is split into about this many, and each gives one patch
CANDIDATES = 3  # along each side of a cell
JPEG_BLOCK_PX = 16  # patches start on JPEG's grid, as they do in training


@dataclass(frozen=True, eq=False)
class Patches:
    light: Tensor  # (n, 3, side, side), at most 1
    points: Tensor  # (n, 2): their centres, in pixels
    scale: int = 1  # how many of the frame's pixels one of theirs spans

    @property
    def grey(self) -> bool:
        """Whether the photograph is black and white, however many channels its file has."""
        code = root_encode(self.light)
        return bool((code - code[:, 1:2]).abs().max() < 0.005)


def _starts(length: int, cells: int, side: int) -> list[list[int]]:
    """Return, for each cell along one axis, where its candidates start."""
    room = max(length / cells - side, 0)
    count = min(1 + int(2 * room / side), CANDIDATES)
    within = [room * n / (count - 1) for n in range(count)] if count > 1 else [room / 2]
    return [
        [int(cell * length / cells + offset) // JPEG_BLOCK_PX * JPEG_BLOCK_PX for offset in within]
        for cell in range(cells)
    ]


def _most_detailed(
    frame: Frame, tops: list[int], lefts: list[int], side: int
) -> tuple[Tensor, Tensor]:
    corners = [(left, top) for top in tops for left in lefts]
    light = torch.stack([frame.read(slice(y, y + side), slice(x, x + side)) for x, y in corners])
    # At half size, so that edges count and noise hardly does.
    coarse = root_encode(F.avg_pool2d(light[:, light.shape[1] // 2], 2, ceil_mode=True))
    down, across = (coarse.diff(dim=axis).square().sum((1, 2)) for axis in (1, 2))
    best = int((down + across).argmax())
    return light[best].clone(), torch.tensor(corners[best]) + side / 2


def choose_patches(frame: Frame, side: int = PATCH_PX, cells: int = CELLS) -> Patches:
    """Return the most detailed patch of each part of the frame."""
    cell = math.sqrt(frame.width * frame.height / cells)
    rows, columns = (
        max(min(round(length / cell), length // side, cells), 1)
        for length in (frame.height, frame.width)
    )
    chosen = [
        _most_detailed(frame, tops, lefts, side)
        for tops in _starts(frame.height, rows, side)
        for lefts in _starts(frame.width, columns, side)
    ]
    light, points = map(torch.stack, zip(*chosen, strict=True))
    down, across = (mirrored(0, side, length) for length in light.shape[2:])
    light = (light / frame.white).clamp(max=1)[:, :, down][..., across].expand(-1, 3, -1, -1)
    return Patches(light, points.to(light.device))
