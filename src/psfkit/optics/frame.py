"""A picture that is turned into linear light only a part at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

from torch import Tensor

# The top row and the light (C, h, W) of each, from the top down.
Bands = Iterator[tuple[int, Tensor]]
BAND_PX = 256


@dataclass(frozen=True)
class Frame:
    """`read(rows, columns)` returns a copy of the light (C, h, w) of a part; C is 1 or 3.

    Light above `white` counts as a clipped highlight.
    """

    width: int
    height: int
    read: Callable[[slice, slice], Tensor]
    white: float = 1.0

    @classmethod
    def of(cls, light: Tensor) -> Self:
        """Return the frame of light (C, H, W) that is in memory already."""
        return cls(
            light.shape[2], light.shape[1], lambda rows, columns: light[:, rows, columns].clone()
        )

    @property
    def size_px(self) -> tuple[int, int]:
        return self.width, self.height

    def bands(self) -> Bands:
        for top in range(0, self.height, BAND_PX):
            yield top, self.read(slice(top, top + BAND_PX), slice(None))
