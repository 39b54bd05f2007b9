"""The normal matrix of a region's kernels, on the samples that the sensor took.

With L a drawn disc and m the sites of one colour, it is

    G[u, v] = sum over discs and pixels p of  m(p) L(p - u) L(p - v).

That depends only on u - v and on where u lies in the mosaic's cell, so a few correlations hold it.
"""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Phases:
    """The kinds of place in a mosaic's cell: it looks the same from places of one kind.

    `kinds` (S, P, P) is 1 at the places of each kind. `sites` (C, P, P, S) says, for a colour and
    the place of a kernel's sample, which kinds of a disc's pixel then fall on that colour.
    """

    kinds: Tensor
    sites: Tensor

    @staticmethod
    def of(sites: Tensor) -> "Phases":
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

    def correlations(self, spectra: Tensor, reach: int) -> Tensor:
        """Return G (C, P, P, lags, lags) of discs with these half spectra (n, size, .)."""
        size, period = spectra.shape[1], self.kinds.shape[-1]
        place = torch.arange(size, device=spectra.device) % period
        *most, _ = self.kinds[:, place][..., place]
        covers = torch.fft.irfft2(spectra, (size, size)) if most else spectra
        parts = [torch.linalg.vecdot(torch.fft.rfft2(covers * m), spectra, dim=0) for m in most]
        parts.append(torch.linalg.vecdot(spectra, spectra, dim=0) - sum(parts))
        lags = torch.arange(-2 * reach, 2 * reach + 1, device=spectra.device) % size
        by_kind = torch.fft.irfft2(torch.stack(parts), (size, size))[:, lags][..., lags]
        return torch.tensordot(self.sites, by_kind, 1)
