"""KerUnc (Nan and Ji 2020): deconvolution that also estimates the error of its kernel."""

import math
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from psfkit.display.networks.adaptation import DualInput, closest, conv, quiet, run
from psfkit.optics.otf import half_spectrum

FIRST_WEIGHT = 0.5  # about where the inversions' weights start


def _pair(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        conv(inputs, outputs), nn.ReLU(True), conv(outputs, outputs), nn.ReLU(True)
    )


class DualPathUNet(nn.Module):
    """Estimates the model's error from the residual and the picture, each with its own encoder."""

    def __init__(self, width: int) -> None:
        super().__init__()
        widths = (3, width, 2 * width, 4 * width, 4 * width)
        self.of_residual, self.of_picture = (
            nn.ModuleList(_pair(*widths[n : n + 2]) for n in range(4)) for _ in range(2)
        )
        self.up = nn.ModuleList(_pair(a * width, b * width) for a, b in ((12, 2), (4, 1), (2, 1)))
        self.head = quiet(conv(width, 3, 1))

    def forward(self, residual: Tensor, picture: Tensor) -> Tensor:
        skips = []
        for level, (first, second) in enumerate(
            zip(self.of_residual, self.of_picture, strict=True)
        ):
            if level:
                skips.append(residual)
                residual, picture = F.max_pool2d(residual, 2), F.max_pool2d(picture, 2)
            residual, picture = first(residual), second(picture)
        maps = torch.cat([residual, picture], 1)
        for up in self.up:
            maps = up(
                torch.cat([skips.pop(), F.interpolate(maps, scale_factor=2.0, mode="bilinear")], 1)
            )
        return self.head(maps)


class Denoiser(nn.Module):
    """A plain stack of convolutions over all estimates so far."""

    def __init__(self, estimates: int, width: int, depth: int) -> None:
        super().__init__()
        sides = [(3 * estimates, width)] + [(width, width)] * (depth - 2)
        self.layers = nn.Sequential(
            *(part for side in sides for part in (conv(*side), nn.ReLU(True)))
        )
        self.head = quiet(conv(width, 3))

    def forward(self, estimates: Tensor) -> Tensor:
        return self.head(self.layers(estimates))


class KerUnc(DualInput):
    """Each stage estimates the model's error, denoises, and inverts the blur again. The inversion
    holds the result to the denoised picture in the high bands of a linear B-spline framelet."""

    published: ClassVar[dict[str, Any]] = {"stages": 4, "error_width": 64, "width": 64, "depth": 17}

    def __init__(
        self, stages: int = 2, error_width: int = 8, width: int = 16, depth: int = 5
    ) -> None:
        super().__init__()
        self.config = {"stages": stages, "error_width": error_width, "width": width, "depth": depth}
        self.errors = nn.ModuleList(DualPathUNet(error_width) for _ in range(stages))
        self.denoisers = nn.ModuleList(Denoiser(n + 1, width, depth) for n in range(stages))
        self.log_weights = nn.Parameter(torch.zeros(stages + 1))

    def deconvolved(self, picture: Tensor, transfer: Tensor) -> Tensor:
        shape = picture.shape[2], picture.shape[3]
        fx, fy = half_spectrum(shape, picture.device)
        # The frame is tight, so its high bands together are all that its low band leaves.
        high_bands = 1 - ((math.pi * fx).cos() * (math.pi * fy).cos()) ** 4
        first, *weights = FIRST_WEIGHT * (4 * self.log_weights).exp()[:, None, None] * high_bands
        estimates = [closest(torch.fft.rfft2(picture), transfer, 0 * picture, first)]
        for error, denoiser, weight in zip(self.errors, self.denoisers, weights, strict=True):
            latest = estimates[-1]
            residual = picture - torch.fft.irfft2(torch.fft.rfft2(latest) * transfer, shape)
            explained = torch.fft.rfft2(picture - run(error, residual, latest))
            denoised = latest + run(denoiser, torch.cat(estimates, 1))
            estimates.append(closest(explained, transfer, denoised, weight))
        return estimates[-1]
