"""Work on a frame in overlapping square tiles, one row of tiles at a time.

Along each axis a tile is:  context | ramp | own | ramp | context.  Its neighbour starts `step`
later, so their ramps coincide and add up to 1. The context is read but never written.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import torch
from torch import Tensor

from psfkit.optics.frame import Bands, Frame

BASES = (32, 96, 160, 448)  # times a power of 2, these are quick to transform
SEAM_PX = 12  # a tile's opposite edges fade into each other over this width


def fast_length(least: int) -> int:
    """Return the first length from `least` up that is a multiple of 32 and quick to transform."""
    return min(base << max(math.ceil(math.log2(least / base)), 0) for base in BASES)


def mirrored(start: int, stop: int, length: int) -> Tensor:
    """Return the indices start..stop of an axis of `length` that is mirrored beyond its ends."""
    index = torch.arange(start, stop) % (2 * length)
    return torch.minimum(index, 2 * length - 1 - index)


def mirrored_part(frame: Frame, top: int, bottom: int, left: int, right: int) -> Tensor:
    """Return the light of a part of a frame that is mirrored beyond its edges."""
    if min(top, left) >= 0 and bottom <= frame.height and right <= frame.width:
        return frame.read(slice(top, bottom), slice(left, right))
    down, across = mirrored(top, bottom, frame.height), mirrored(left, right, frame.width)
    light = frame.read(*(slice(int(at.min()), int(at.max()) + 1) for at in (down, across)))
    down, across = ((at - at.min()).to(light.device) for at in (down, across))
    light = light.index_select(-2, down)
    return light.gather(-1, across.expand(*light.shape[:-1], -1))


@lru_cache(maxsize=16)
@torch.inference_mode(False)
def ramp(length: int, device: torch.device) -> Tensor:
    """Return a smooth rise from 0 to 1 that adds up to 1 with its mirror image."""
    return ((torch.arange(length, device=device) + 0.5) * (math.pi / 2 / length)).sin().square()


def periodic(tiles: Tensor) -> Tensor:
    """Return tiles SEAM_PX smaller that wrap round without a jump. The input is overwritten."""
    half, rise = SEAM_PX // 2, ramp(SEAM_PX, tiles.device)
    for view in (tiles, tiles.transpose(-2, -1)):
        seam = torch.lerp(view[..., -SEAM_PX:], view[..., :SEAM_PX], rise)
        view[..., half:SEAM_PX], view[..., -SEAM_PX:-half] = seam[..., half:], seam[..., :half]
    return tiles[..., half:-half, half:-half]


@dataclass(frozen=True)
class Tiling:
    """Tiles whose cells, `step` wide, cover a frame from its top left corner."""

    height: int
    width: int
    step: int
    blend: int  # the width of a ramp, even and at most `step`
    context: int

    @property
    def size(self) -> int:
        return self.step + self.blend + 2 * self.context

    @property
    def rows(self) -> int:
        return math.ceil(self.height / self.step)

    @property
    def columns(self) -> int:
        return math.ceil(self.width / self.step)

    def covering(self, rows: slice, columns: slice) -> list[range]:
        """Return the rows and the columns of the tiles that write to a part of the frame."""
        spans = rows.indices(self.height), columns.indices(self.width)
        return [
            range(
                max((start - self.blend // 2) // self.step, 0),
                min(math.ceil((stop + self.blend // 2) / self.step), count),
            )
            for (start, stop, _), count in zip(spans, (self.rows, self.columns), strict=True)
        ]

    def centres(self, row: int) -> Tensor:
        """Return x and y (columns, 2) of the middle of what each cell of a row has of the frame."""
        left, top = torch.arange(self.columns) * self.step, row * self.step
        x = (left + (left + self.step).clamp(max=self.width)) / 2
        return torch.stack(
            [x, torch.full_like(x, (top + min(top + self.step, self.height)) / 2)], 1
        )

    def middles(self, row: int) -> Tensor:
        """Return x and y (columns, 2) of the middle of each tile of a row."""
        x = torch.arange(self.columns) + 0.5
        return self.step * torch.stack([x, torch.full_like(x, row + 0.5)], 1)

    def cut(self, frame: Frame, row: int, columns: range) -> Tensor:
        """Return tiles (N, C, size, size), mirrored where they reach beyond the frame."""
        top, *lefts = (cell * self.step - (self.size - self.step) // 2 for cell in (row, *columns))
        tiles = [mirrored_part(frame, top, top + self.size, x, x + self.size) for x in lefts]
        return torch.stack(tiles) if len(tiles) > 1 else tiles[0][None]

    def _strip(self, first: Tensor, others: Iterator[Tensor]) -> Tensor:
        """Blend a row's tiles into a strip as wide as the frame."""
        strip = first.new_empty(*first.shape[:2], self.columns * self.step + self.blend)
        strip[..., : first.shape[2]] = first
        rise = ramp(self.blend, first.device)
        for column, tile in enumerate(islice(others, self.columns - 1), 1):
            place = strip.narrow(2, column * self.step, self.step + self.blend)
            place[..., : self.blend].lerp_(tile[..., : self.blend], rise)
            place[..., self.blend :] = tile[..., self.blend :]
        return strip.narrow(2, self.blend // 2, self.width)

    def joined(self, tiles: Iterator[Tensor], first_row: int = 0) -> Bands:
        """Blend squares of step + blend, given row by row, and yield each band as it is whole."""
        above = None
        for row, first in enumerate(tiles, first_row):
            strip = self._strip(first, tiles)
            if above is not None:
                shared = strip[:, : self.blend]
                shared.copy_(above.lerp_(shared, ramp(self.blend, strip.device)[:, None]))
            above = strip[:, self.step :]
            origin = row * self.step - self.blend // 2
            stop = self.height - origin if row == self.rows - 1 else self.step
            yield max(origin, 0), strip[:, max(-origin, 0) : stop]
