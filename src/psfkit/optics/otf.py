"""Optical transfer functions: the spectra of kernels whose centre sample means no shift.

Frequencies are in cycles per pixel. `oversampling` is a kernel's samples per pixel.
"""

import math
from functools import lru_cache

import torch
from torch import Tensor


def centred_axis(size: int, device: torch.device | None = None) -> Tensor:
    """Return the positions of a kernel's samples along one axis, zero at `size // 2`."""
    return torch.arange(size, dtype=torch.float32, device=device) - size // 2


def phasors(frequency: Tensor, position: Tensor) -> Tensor:
    """Return exp(-2 pi i f x) for frequencies (...) and positions (n,), shaped (..., n)."""
    phase = -2 * math.pi * frequency[..., None] * position
    return torch.complex(phase.cos(), phase.sin())


def half_spectrum(shape: tuple[int, int], device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the frequencies fx (W // 2 + 1,) and fy (H, 1) of `rfft2` on a frame of (H, W)."""
    fy = torch.fft.fftfreq(shape[0], device=device)
    return torch.fft.rfftfreq(shape[1], device=device), fy[:, None]


@lru_cache(maxsize=16)
@torch.inference_mode(False)
def _transforms(size: int, shape: tuple[int, int], device: torch.device) -> tuple[Tensor, Tensor]:
    fx, fy = half_spectrum(shape, device)
    position = centred_axis(size, device)
    down = phasors(fy[:, 0], position)
    return down.real - down.imag, phasors(fx, position).T.contiguous()


def otf(kernels: Tensor, shape: tuple[int, int]) -> Tensor:
    """Return the half spectra (..., H, W // 2 + 1) of kernels (..., k, k) on a frame of (H, W).

    Two thin matrix products do it, since the padded kernel would be mostly zeros. k is odd.
    """
    down, across = _transforms(kernels.shape[-1], shape, kernels.device)
    rows = kernels.to(across.dtype) @ across
    # By way of Hartley's basis, cos + sin, the large product is real and so twice as fast.
    rows = torch.view_as_real((0.5 - 0.5j) * rows + (0.5 + 0.5j) * rows.flip(-2))
    return torch.view_as_complex((down @ rows.flatten(-2)).unflatten(-1, (-1, 2)))


def otf_at(kernels: Tensor, fx: Tensor, fy: Tensor, oversampling: int = 1) -> Tensor:
    """Return the OTF of kernels (..., k, k) at the frequencies (..., n), shaped (..., n)."""
    position = centred_axis(kernels.shape[-1], kernels.device) / oversampling
    down, across = phasors(fy, position), phasors(fx, position)
    return ((down @ kernels.to(down.dtype)) * across).sum(-1)


def kernels_from_otf(spectrum: Tensor, size: int) -> Tensor:
    """Return kernels (..., size, size) from half spectra on a frame of that size."""
    return torch.fft.fftshift(torch.fft.irfft2(spectrum, (size, size)), (-2, -1))


def convolve_periodic(light: Tensor, kernels: Tensor) -> Tensor:
    """Convolve frames (..., H, W) with kernels (..., k, k), wrapping round at the edges."""
    shape = light.shape[-2], light.shape[-1]
    return torch.fft.irfft2(torch.fft.rfft2(light) * otf(kernels, shape), shape)


def gaussian_otf(frequency: Tensor, variance: Tensor | float) -> Tensor:
    return (-2 * math.pi**2 * variance * frequency.square()).exp()


def unsharp_otf(frequency: Tensor, amount: Tensor | float, sigma_px: Tensor | float) -> Tensor:
    """Return the transfer function of an unsharp mask, as cameras sharpen with."""
    return 1 + amount * (1 - gaussian_otf(frequency, sigma_px**2))


def shift_otf(offsets_px: Tensor, shape: tuple[int, int]) -> Tensor:
    """Return the half spectra (..., H, W // 2 + 1) that move a frame by x and y (..., 2)."""
    fx, fy = half_spectrum(shape, offsets_px.device)
    down, across = phasors(offsets_px[..., 1], fy[:, 0]), phasors(offsets_px[..., 0], fx)
    return down[..., None] * across[..., None, :]
