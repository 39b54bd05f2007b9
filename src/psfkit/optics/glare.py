"""Veiling glare: light that a lens spreads far beyond its kernels.

With x the picture without glare, y the photograph and white at 1, at each point and in each colour

    y = T x + V,    V = sum_k scatter_k (G_k * y) + stray_0 mean(y) + stray_1,

where G_k is a Gaussian of WIDTHS[k]. The transmission T is 1 less the scattered shares and the mean
stray share, so scatter neither makes nor loses light. V is written in y, which counts light that is
scattered again, and lets a photograph give its own veil in one step.
"""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from psfkit.optics.field import cell_centres
from psfkit.optics.overview import sampled

WIDTHS = (0.012, 0.035, 0.1, 0.3)  # in frame diagonals
TERMS = len(WIDTHS) + 2
MOST_SHARE = 0.85  # of the light, in all terms together
ROUNDS = 40  # of scattering; each leaves only the scattered share of the error


def sources(picture: Tensor) -> Tensor:
    """Return what each term spreads, (TERMS, 3, h, w), for the mean light of a frame's cells."""
    sigmas = picture.new_tensor(WIDTHS).view(-1, 1, 1, 1) * math.hypot(*picture.shape[1:])
    down, across = (
        (-(((axis - axis[:, None]) / sigmas).square() / 2).clamp(max=40)).softmax(-1)
        for axis in (torch.arange(length).to(picture) for length in picture.shape[1:])
    )
    even = torch.stack([picture.mean().expand_as(picture), torch.ones_like(picture)])
    return torch.cat([down @ picture @ across.mT, even])


@dataclass(frozen=True, eq=False)
class Veil:
    """A lens's glare: each term's share (TERMS, 3, rows, columns) in equal cells of the frame."""

    shares: Tensor

    @property
    def spread(self) -> float:
        """The mean share of the scene's light that goes into the veil."""
        return float(self.shares[:-1].sum(0).mean())

    def part(self, left: float, top: float, width: float, height: float) -> Self:
        """Return the glare of a part of the frame, given in shares of its sides."""
        down, across = (cell_centres(n, 1.0) for n in self.shares.shape[2:])
        return type(self)(sampled(self.shares, top + height * down, left + width * across))

    def turned(self, quarters: int) -> Self:
        """Return the glare of the frame turned clockwise by so many right angles."""
        return type(self)(self.shares.rot90(-quarters, (2, 3)))

    def on(self, photo: Tensor) -> tuple[Tensor, Tensor]:
        """Return T and V (3, h, w) for the mean light of a photograph's cells."""
        shares = sampled(self.shares.to(photo), *(cell_centres(n, 1.0) for n in photo.shape[1:]))
        scatter, stray = shares.split(len(WIDTHS))
        return 1 - scatter.sum(0) - stray.sum(0).mean(), (shares * sources(photo)).sum(0)

    def over(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        """Return T and V for the mean light of the cells of a picture without glare."""
        photo = picture
        for _ in range(ROUNDS):
            transmission, veil = self.on(photo)
            photo = transmission * picture + veil
        return transmission, veil
