"""Pooling the regions' noisy kernels into a smooth field.

A lens's kernels change slowly over the frame, are alike in the three colours, and have fine detail
only near their cores. So they are split into modes over the frame and over colour, and into bands
of frequency. Each part is then kept only where it stands above the noise, which a second set of
kernels that holds nothing but noise shows.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from psfkit.optics.mtf import otf_variance, probe_otf
from psfkit.optics.otf import centred_axis, half_spectrum

BANDS = (0.04, 0.12, 0.4)  # the middles, in cycles per pixel
CORRELATION_LENGTH = 0.9  # of the field, in half-diagonals
COLOUR_CORRELATION = ((1.0, 0.85, 0.7), (0.85, 1.0, 0.8), (0.7, 0.8, 1.0))
WINDOW_PX = 1.5  # the radius over which a band's energy is averaged
MODE_WINDOW = 0.12  # and over how many of the modes, as a share of a mode's number
NUGGET = 1e-6  # the share of the field's variance that interpolation may miss
USUAL_CHANGE = 0.1  # RMS, of a lens's OTF over the frame; a few regions cannot show it
CURVATURE = 6.0  # per square half-diagonal
THRESHOLD = 2.1  # the energy, in units of the noise's, below which nothing is kept


def _covariance(first: Tensor, second: Tensor) -> Tensor:
    """Return Matern's covariance (n, m) between the means over two sets of groups of points."""
    distance = torch.cdist(first.flatten(0, 1).double(), second.flatten(0, 1).double())
    scaled = distance * (math.sqrt(7) / CORRELATION_LENGTH)
    values = (1 + scaled + 0.4 * scaled**2 + scaled**3 / 15) * (-scaled).exp()
    return values.view(*first.shape[:2], *second.shape[:2]).mean((1, 3))


def _modes(covariance: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """Return the matrices to and from modes of equal noise, the smoothest first."""
    modes = torch.linalg.eigh(covariance / noise / noise[:, None])[1].flip(1).T
    return (modes / noise).float(), (modes.T * noise[:, None]).float()


@lru_cache(maxsize=8)
def _bands(size: int, device: torch.device) -> Tensor:
    """Return filters (bands, size, size // 2 + 1) whose squares add up to 1."""
    frequency = torch.hypot(*half_spectrum((size, size), device)).clamp(BANDS[0], BANDS[-1]).log()
    middles = frequency.new_tensor(BANDS).log()
    place = ((frequency[..., None] - middles[:-1]) / middles.diff()).clamp(0, 1).sum(-1)
    away = place - torch.arange(len(BANDS), device=device)[:, None, None]
    return (math.pi / 2 * away.clamp(-1, 1)).cos()


def _averaging(places: Tensor, widths: Tensor | float) -> Tensor:
    weights = (-((places - places[:, None]) / widths).square() / 2).softmax(1)
    return torch.where(weights > 1e-6, weights, 0)


def _shrunk(parts: Tensor) -> Tensor:
    """Take kernels and noise (2, modes, C, k, k); return both with the noisy parts taken out."""
    size, device = parts.shape[-1], parts.device
    numbers = torch.arange(parts.shape[1], device=device).float()
    over_modes = _averaging(numbers, 0.3 + MODE_WINDOW * numbers[:, None])
    spectra, kept = torch.fft.rfft2(parts), 0
    nearby = _averaging(centred_axis(size, device), WINDOW_PX)
    for band in _bands(size, device):
        detail = torch.fft.irfft2(spectra * band, (size, size))
        energy = nearby @ torch.tensordot(over_modes, detail[0].square(), 1) @ nearby.T
        noise = nearby @ detail[1].square().mean(0) @ nearby.T
        noise = torch.lerp(noise, noise.amax((1, 2), keepdim=True), 1 / parts.shape[1])
        gain = (1 - (THRESHOLD * noise / (energy + 1e-20)) ** 2).clamp_(min=0)
        # What Wiener's filter leaves wrong has the noise's variance times its gain.
        kept = kept + torch.fft.rfft2(detail * torch.stack([gain, gain.sqrt()])) * band
    return torch.fft.irfft2(kept, (size, size))


@dataclass(frozen=True, eq=False)
class Pooled:
    """Kernels and a draw of their error (R, C, k, k), as means over the regions' `spans`.

    A span (R, 4, 2) is four points, in half-diagonals, with the mean and spread of its discs.
    """

    kernels: Tensor
    error: Tensor
    spans: Tensor

    def at(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Return kernels and their error at points (n, 2) that lie among the regions."""
        between = _covariance(self.spans, self.spans)
        between.diagonal().add_(NUGGET)
        weights = torch.linalg.solve(between, _covariance(points[:, None], self.spans), left=False)
        mean = self.kernels.mean(0)
        both = torch.tensordot(
            weights.float(), torch.stack([self.kernels - mean, self.error], 1), 1
        )
        return both[:, 0] + mean, both[:, 1]

    def unresolved(self) -> float:
        """Return the RMS error of the OTF that comes from the field changing within a region.

        It grows with how much the regions differ, and with the square of their size.
        """
        change = otf_variance(probe_otf(self.kernels - self.kernels.mean(0))).mean()
        size = self.spans.var(1, correction=0).sum(1).mean()
        return CURVATURE * float(size * (change + USUAL_CHANGE**2 / len(self.spans) ** 2).sqrt())


def pooled(kernels: Tensor, noise: Tensor, spans: Tensor) -> Pooled:
    """Return the field behind the regions' kernels (R, C, k, k), given a draw of their noise."""
    levels = otf_variance(probe_otf(noise)[:, :, None]).sqrt().double() + 1e-6
    colours = levels.new_tensor(COLOUR_CORRELATION)[: levels.shape[1], : levels.shape[1]]
    to_modes, from_modes = _modes(_covariance(spans, spans), levels.mean(1))
    to_colours, from_colours = _modes(colours, levels.median(0).values)
    parts = torch.einsum("mr,dc,srcyx->smdyx", to_modes, to_colours, torch.stack([kernels, noise]))
    kernels, error = torch.einsum("rm,cd,smdyx->srcyx", from_modes, from_colours, _shrunk(parts))
    return Pooled(kernels, error, spans)
