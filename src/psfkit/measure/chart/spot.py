"""The small spot that each of a kernel's samples stands for.

A sharp PSF has ripples at pixel pitch, from a peak that lies between samples and from an OTF that
is still falling at the Nyquist frequency. Neither the knots nor the prior allow for ripples. So
both causes are put into a Gaussian spot for each colour, and the fit finds what is left.
"""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from psfkit.optics.kernels import centroid, normalised, nudged
from psfkit.optics.otf import gaussian_otf, half_spectrum, otf_at, shift_otf

PROBE = 0.38  # cycles per pixel, where the OTF's fall is read
LARGEST_VARIANCE = 0.2  # a wider PSF has little left at the Nyquist frequency


@dataclass(frozen=True, eq=False)
class Spot:
    offsets_px: Tensor  # (C, 2)
    variance: Tensor  # (C,)

    @classmethod
    def of(cls, kernels: Tensor) -> Self:
        """Return the spot that suits kernels (C, k, k)."""
        kernels = normalised(kernels)
        peaks = centroid(kernels.clamp(min=0) ** 3).nan_to_num()
        passed = otf_at(kernels, *(PROBE * torch.eye(2).to(kernels))).abs().amax(1)
        variance = passed.log() / (-2 * (math.pi * PROBE) ** 2)
        return cls(peaks - peaks.round(), variance.nan_to_num().clamp(0, LARGEST_VARIANCE))

    def otf(self, size: int) -> Tensor:
        """Return its half spectra (C, size, size // 2 + 1)."""
        frequency = torch.hypot(*half_spectrum((size, size), self.variance.device))
        spread = gaussian_otf(frequency, self.variance[:, None, None])
        return shift_otf(self.offsets_px, (size, size)) * spread

    def put_into(self, kernels: Tensor) -> Tensor:
        return nudged(kernels, self.offsets_px, self.variance)

    def taken_from(self, kernels: Tensor) -> Tensor:
        return nudged(kernels, -self.offsets_px, -self.variance)
