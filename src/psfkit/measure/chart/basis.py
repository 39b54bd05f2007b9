"""Kernels as values at knots that lie a pixel apart in the core, and further apart outside.

A PSF has fine detail only where it is bright. So the knots, and a prior whose spread follows the
kernel's own envelope, keep speckle out of its faint parts without blunting its core.
"""

from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from psfkit.optics.otf import centred_axis

# The prior's correlation between knots is a sum of Gaussians: (width in knots, variance).
CORRELATION = ((0.3, 0.8), (1.0, 0.8), (3.0, 1.0))
ENVELOPE_KNOTS = 0.8  # the width over which a kernel is smoothed into its envelope
LEAST_ENVELOPE = 0.003  # the share of the light that may lie spread over the whole kernel


@dataclass(frozen=True, eq=False)
class Basis:
    """Products of `hats` (m, k) along y and x, for those of the m x m knots that are `kept`."""

    hats: Tensor
    kept: Tensor  # (M,), indices into m * m
    fitting: Tensor  # (m, k): least squares from samples to knots
    smoothing: Tensor  # (m, k): a local mean at each knot
    precision: Tensor  # (M, M): of the prior, for an envelope of 1
    pairs: Tensor  # (m * m, P * lags): sums of two hats a lag apart, by place in the mosaic's cell
    entries: Tensor  # (M * M,): where the normal matrix lies in a product of `pairs`

    @property
    def reach(self) -> int:
        return self.hats.shape[1] // 2

    def _knots(self, lines: Tensor, kernels: Tensor) -> Tensor:
        return (lines @ kernels @ lines.T).flatten(-2)[..., self.kept]

    def values(self, kernels: Tensor) -> Tensor:
        """Return the values (..., M) that come nearest to kernels (..., k, k)."""
        return self._knots(self.fitting, kernels)

    def kernels(self, values: Tensor) -> Tensor:
        grid = values.new_zeros(*values.shape[:-1], len(self.hats) ** 2)
        grid[..., self.kept] = values
        return self.hats.T @ grid.unflatten(-1, (len(self.hats), -1)) @ self.hats

    def adjoint(self, kernels: Tensor) -> Tensor:
        """The transpose of `kernels`."""
        return self._knots(self.hats, kernels)

    def envelope(self, kernels: Tensor) -> Tensor:
        """Return about how large the values (..., M) of such kernels can be."""
        total = kernels.sum((-2, -1))[..., None].abs()
        size = self._knots(self.smoothing, self.kernels(self.values(kernels)).abs())
        return size + total * (LEAST_ENVELOPE / kernels.shape[-1] ** 2)

    def normal_matrix(self, correlations: Tensor) -> Tensor:
        """Return (C, M, M) for a matrix G[u, v] = correlations[place of u, u - v] between samples.

        `correlations` is (C, P, P, lags, lags), with lag zero in the middle.
        """
        blocks = correlations.transpose(2, 3).flatten(3).flatten(1, 2)
        products = (self.pairs @ (blocks @ self.pairs.T)).flatten(1)
        return products.index_select(1, self.entries).unflatten(1, (len(self.kept), -1))


@lru_cache(maxsize=8)
@torch.inference_mode(False)
def basis_of(reach: int, knots: int, period: int, device: torch.device) -> Basis:
    """Return the basis with at most so many `knots` from the centre to the rim."""
    knots, size = min(knots, reach), 2 * reach + 1
    number, axis = centred_axis(2 * knots + 1), centred_axis(size)
    places = number + (number.sign() * (number / knots) ** 4 * (reach - knots)).round()
    position = ((axis[:, None] - places[:-1]) / places.diff()).clamp(0, 1).sum(1) - knots
    away = position - number[:, None]
    hats = (1 - away.abs()).clamp(min=0)
    smoothing = (-((away / ENVELOPE_KNOTS) ** 2) / 2).softmax(1)
    kept = (torch.hypot(places, places[:, None]) <= reach + 0.5).flatten().nonzero()[:, 0]
    row, column = kept // len(number), kept % len(number)
    apart = ((row - row[:, None]) ** 2 + (column - column[:, None]) ** 2).double()
    covariance = sum(share * (-apart / (2 * width**2)).exp() for width, share in CORRELATION)
    shifted = torch.nn.functional.pad(hats, [size - 1] * 2).unfold(1, size, 1).flip(1)
    on_place = torch.arange(size) % period == torch.arange(period)[:, None]
    pairs = (
        torch.einsum("au,pu,blu->abpl", hats, on_place.float(), shifted).flatten(2).flatten(0, 1)
    )
    m = len(number)
    entries = (row[:, None] * m + row) * m * m + column[:, None] * m + column
    parts = (
        hats,
        kept,
        hats.pinverse().T,
        torch.where(smoothing > 1e-6, smoothing, 0),
        torch.linalg.inv(covariance).float(),
        pairs,
        entries.flatten(),
    )
    return Basis(*(part.to(device) for part in parts))
