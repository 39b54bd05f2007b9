"""The chart's discs as the lens would image them without blur: ellipses."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
import torch
from scipy import special
from torch import Tensor

from psfkit.optics.kernels import turn_matrix
from psfkit.optics.mtf import NYQUIST
from psfkit.optics.otf import half_spectrum, phasors

TABLE_STEPS = 4096  # for each ring of a disc's spectrum


@dataclass(frozen=True, eq=False)
class Discs:
    """n ellipses. Each is the unit circle mapped by its `axes` (2, 2) and moved to its centre."""

    centres: Tensor  # (n, 2), in pixels
    axes: Tensor  # (n, 2, 2)

    def __len__(self) -> int:
        return len(self.centres)

    def __getitem__(self, chosen: Tensor | slice) -> Self:
        return replace(self, centres=self.centres[chosen], axes=self.axes[chosen])

    def __add__(self, other: Self) -> Self:
        centres, axes = torch.cat([self.centres, other.centres]), torch.cat([self.axes, other.axes])
        return replace(self, centres=centres, axes=axes)

    @property
    def radii(self) -> Tensor:
        """The radii (n,) of circles of the same areas."""
        return self.axes.det().abs().sqrt()

    @property
    def extents(self) -> Tensor:
        """Half the width and height (n, 2) of each."""
        return self.axes.norm(dim=2)

    def scaled(self, factor: float) -> Self:
        return replace(self, centres=self.centres * factor, axes=self.axes * factor)

    def grown(self, margins: Tensor) -> Self:
        """Return the discs with both of their axes longer by `margins` (n,)."""
        (a, b), (c, d) = self.axes.permute(1, 2, 0)
        turn = turn_matrix(torch.atan2(c - b, a + d))  # the part of `axes` that only turns
        return replace(self, axes=self.axes + margins[:, None, None] * turn)

    def holds(self, x: Tensor, y: Tensor) -> Tensor:
        """Return whether each disc holds points (n, 1, ., .), given from its centre."""
        xx, xy, _, yy = (self.axes @ self.axes.mT).inverse().flatten(1).T[..., None, None, None]
        return torch.addcmul(xx * x.square(), 2 * xy * x, y) < 1 - yy * y.square()

    def moved(self, steps: Tensor) -> Self:
        """Return the discs after steps (n, 5): x and y, then growth and two kinds of stretch."""
        grow, along, skew = steps[:, 2:].unbind(1)
        strain = torch.stack([1 + grow + along, skew, skew, 1 + grow - along], 1).view(-1, 2, 2)
        return replace(self, centres=self.centres + steps[:, :2], axes=strain @ self.axes)

    def gaps(self, neighbours: Tensor) -> Tensor:
        """Return the clear distances (n, m) from each disc to its neighbours (n, m)."""
        offsets = self.centres[neighbours] - self.centres[:, None]
        distances = offsets.norm(dim=2)
        reaches = (offsets @ self.axes).norm(dim=2) / distances
        return distances - 2 * reaches


@lru_cache(maxsize=4)
def _unit_disc(cycles: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return tables of the unit disc's spectrum, and of its slope over the frequency."""
    frequency = (np.arange(cycles * TABLE_STEPS) + 0.5) / TABLE_STEPS
    phase = 2 * math.pi * frequency
    first = special.j1(phase)
    second = 2 * first / phase - special.j0(phase)
    tables = first / frequency, -2 * math.pi * second / frequency**2
    value, slope = (torch.from_numpy(table).float().to(device) for table in tables)
    return value, slope


class Drawing:
    """The half spectra (n, size, size // 2 + 1) of discs as square pixels gather them, each on a
    window with the given top left corner (n, 2).

    Detail past the Nyquist frequency is left out. Its aliases would teach a kernel the lens's
    transfer at those higher frequencies, and so lower the MTF.
    """

    def __init__(self, discs: Discs, corners: Tensor, size: int) -> None:
        self.fx, self.fy = fx, fy = half_spectrum((size, size), corners.device)
        self.moments = discs.axes @ discs.axes.mT
        xx, xy, _, yy = self.moments.flatten(1).T[..., None, None] * TABLE_STEPS**2
        steps = torch.addcmul(xx * fx.square(), 2 * xy * fx, fy).add_(yy * fy.square()).sqrt_()
        self._entries = steps.int().flatten()
        self._tables = _unit_disc(1 << int(discs.extents.max() + 1).bit_length(), corners.device)
        x, y = (discs.centres - corners - 0.5).T
        across = phasors(x, fx) * (fx.sinc() * (fx < NYQUIST - 1e-4))
        down = phasors(y, fy[:, 0]) * (fy.sinc() * (fy > 1e-4 - NYQUIST)).T
        self._placed = across[:, None] * (down * discs.axes.det()[:, None])[..., None]
        self.spectra = self._looked_up(0, len(discs))

    def _looked_up(self, table: int, count: int) -> Tensor:
        placed = self._placed[:count]
        values = self._tables[table].index_select(0, self._entries[: placed.numel()])
        return placed * values.view(placed.shape)

    def derivatives(self, count: int, typical: int) -> tuple[tuple[Tensor, Tensor], ...]:
        """Return how the first `count` spectra change with the five steps of `Discs.moved`.

        That is a sum of two products of spectra (count, ...) and factors (5, ...). The factors are
        those of the `typical` disc.
        """
        fx, fy = torch.broadcast_tensors(self.fx, self.fy)
        none = torch.zeros_like(fx)
        (xx, xy), (_, yy) = self.moments[typical]
        gx, gy = xx * fx + xy * fy, xy * fx + yy * fy
        of_value = [-2j * math.pi * fx, -2j * math.pi * fy, none + 2, none, none]
        of_slope = [none, none, fx * gx + fy * gy, fx * gx - fy * gy, fx * gy + fy * gx]
        return (
            (self.spectra[:count], torch.stack(of_value)),
            (self._looked_up(1, count), torch.stack(of_slope).to(self.spectra.dtype)),
        )
