"""Wiener deconvolution of the three colours together.

For a half spectrum Y, an OTF H and the gradient operator D, the result X minimises

    |H X - Y|^2 + luminance |D mean(X)|^2 + colour |D (X - mean(X))|^2,

the mean taken over the colours. Colour differences are smoother than luminance in real scenes, so
with `colour` the larger weight a sharp channel lends its detail to a blurred one.
"""

import math
from collections.abc import Iterator
from functools import lru_cache

import torch
from torch import Tensor

from psfkit.optics.otf import half_spectrum

SURE_BELOW = 0.1  # cycles per pixel: an OTF's error fades below this, since every kernel sums to 1


@lru_cache(maxsize=16)
@torch.inference_mode(False)
def _penalties(shape: tuple[int, int], device: torch.device) -> tuple[Tensor, Tensor]:
    """Return |D|^2, and how an OTF's error is spread over frequency."""
    fx, fy = half_spectrum(shape, device)
    gradient = 4 * ((math.pi * fx).sin().square() + (math.pi * fy).sin().square())
    return gradient, gradient / (gradient + (2 * math.pi * SURE_BELOW) ** 2)


def wiener(light: Tensor, otf: Tensor, weights: Tensor, uncertainty: Tensor) -> Iterator[Tensor]:
    """Yield periodic tiles (N, C, H, W) deconvolved as by `wiener_spectra`."""
    shape = light.shape[-2], light.shape[-1]
    matched = torch.fft.rfft2(light, norm="forward").mul_(otf.conj())
    for spectrum in wiener_spectra(matched, otf, shape, weights, uncertainty):
        yield torch.fft.irfft2(spectrum, shape, norm="forward")


def wiener_spectra(
    matched: Tensor, otf: Tensor, shape: tuple[int, int], weights: Tensor, uncertainty: Tensor
) -> Iterator[Tensor]:
    """Yield X for each of `weights`, given `matched`, which is Y times the conjugate of H.

    `weights` is (results, N, 2): luminance, then colour. `uncertainty` (N,) is the OTF's RMS error.
    It limits the gain where the OTF is small, and leaves alone what the lens passed whole.
    """
    gradient, spread = _penalties(shape, otf.device)
    doubt = uncertainty.square().view(-1, 1, 1, 1) * spread
    power, whole = torch.add(*torch.view_as_real(otf).square().unbind(-1)), 1 + doubt
    for luminance, colour in weights.transpose(1, 2)[..., None, None, None]:
        # The normal matrix is a diagonal less a constant, which Sherman and Morrison invert.
        inverse = whole / (power + doubt.addcmul(whole, colour * gradient))
        coupling = (colour - luminance) / matched.shape[1] * gradient
        gain = coupling / (1 - coupling * inverse.sum(1, keepdim=True))
        inverse = inverse.to(matched.dtype)  # once, and not within each product
        alone = matched * inverse
        yield alone.addcmul_(alone.sum(1, keepdim=True).mul_(gain), inverse)
