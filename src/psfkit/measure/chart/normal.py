"""The normal equations of a region's kernels, on the samples that the sensor took.

With L a drawn disc and m the sites of one colour, the matrix is

    G[u, v] = sum over discs and pixels p of  m(p) L(p - u) L(p - v).

That depends only on u - v and on where u lies in the mosaic's cell, so a few correlations hold it.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from psfkit.measure.chart.basis import Basis

ROUNDING = 2e-6  # of the normal matrix, which must stay positive


@dataclass(frozen=True, eq=False)
class Phases:
    """The kinds of place in a mosaic's cell: it looks the same from places of one kind.

    `kinds` (S, P, P) is 1 at the places of each kind. `sites` (C, P, P, S) says, for a colour and
    the place of a kernel's sample, which kinds of a disc's pixel then fall on that colour.
    """

    kinds: Tensor
    sites: Tensor

    @staticmethod
    def of(sites: Tensor) -> Phases:
        period = sites.shape[-1]
        views = [sites.roll((-y, -x), (1, 2)) for y in range(period) for x in range(period)]
        seen = torch.stack(views, 1).flatten(2)
        kind = seen.unique(dim=1, return_inverse=True)[1]
        kinds = torch.nn.functional.one_hot(kind).T.float()
        on_sites = seen @ kinds.T / kinds.sum(1)
        return Phases(kinds.view(-1, period, period), on_sites.unflatten(1, (period, period)))

    @property
    def density(self) -> Tensor:
        """Each colour's share of the pixels, (C,)."""
        return self.sites.mean((1, 2, 3))

    def correlations(self, spectra: Tensor, spots: Tensor, reach: int) -> Tensor:
        """Return G (C, P, P, lags, lags) of discs with these half spectra (n, size, .).

        `spots` (1 or C, size, .) filter the discs, for all colours or for each.
        """
        size, period = spectra.shape[1], self.kinds.shape[-1]
        place = torch.arange(size, device=spectra.device) % period
        lags = torch.arange(-2 * reach, 2 * reach + 1, device=spectra.device) % size
        whole, results = torch.linalg.vecdot(spectra, spectra, dim=0), []
        for sites, spot in zip(self.sites.chunk(len(spots)), spots, strict=True):
            # Kinds that these colours do not tell apart are done as one.
            sites, merged = sites.unique(dim=3, return_inverse=True)
            kinds = torch.zeros_like(self.kinds).index_add_(0, merged, self.kinds)
            parts = []
            if masks := kinds[: sites.shape[3] - 1, place][..., place].unbind():
                seen = spectra * spot
                covers = torch.fft.irfft2(seen, (size, size))
                parts = [
                    torch.linalg.vecdot(torch.fft.rfft2(covers * m), seen, dim=0) for m in masks
                ]
            by_kind = torch.fft.irfft2(
                torch.stack([*parts, whole * spot.abs().square() - sum(parts)]), (size, size)
            )
            results.append(torch.tensordot(sites, by_kind[:, lags][..., lags], 1))
        return torch.cat(results)


@dataclass(frozen=True, eq=False)
class Posterior:
    """The linear system for kernels in a basis, under a Gaussian prior of mean zero.

    The unknowns are the values over their `envelope` (C, M), whose prior is the same everywhere.
    `variance` (C,) is the samples' noise.
    """

    basis: Basis
    envelope: Tensor
    variance: Tensor

    def pull(self, values: Tensor) -> Tensor:
        """Return the prior's gradient at values (C, M)."""
        precision = self.basis.precision
        return (values / self.envelope) @ precision * (self.variance[:, None] / self.envelope)

    def solve(self, correlations: Tensor, rows: Tensor) -> Tensor:
        """Return the values (C, s, M) for right-hand sides of that shape."""
        scale = self.envelope[:, None]
        matrix = self.basis.normal_matrix(correlations).mul_(scale).mul_(scale.mT)
        matrix.addcmul_(self.basis.precision, self.variance[:, None, None])
        matrix.diagonal(dim1=1, dim2=2).mul_(1 + ROUNDING)
        factor = torch.linalg.cholesky_ex(matrix.mT)[0]
        half = torch.linalg.solve_triangular(factor.mT, rows * scale, upper=True, left=False)
        return torch.linalg.solve_triangular(factor, half, upper=False, left=False) * scale
