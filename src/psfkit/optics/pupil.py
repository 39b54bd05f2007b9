"""From a wavefront to its diffraction PSF, in one or many wavelengths.

A wavefront is Noll's terms from 1 up, (..., terms), in waves. Its rays go where it slopes up, so a
positive term 2 moves the spot to the right and a positive term 3 moves it down.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import torch
from scipy.fft import next_fast_len
from torch import Tensor

from psfkit.optics import zernike
from psfkit.optics.kernels import normalised, odd, resampled
from psfkit.optics.otf import centred_axis, phasors

LEAST_PUPIL_SAMPLES = 96


@lru_cache(maxsize=8)
@torch.inference_mode(False)
def _sampled_pupil(terms: int, samples: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """Return the positions along one axis, the aperture, and Zernike's terms over it."""
    x = (torch.arange(samples, device=device) + 0.5) * (2 / samples) - 1
    x_grid, y_grid = torch.meshgrid(x, x, indexing="xy")
    aperture = ((1 - torch.hypot(x_grid, y_grid)) * samples / 2 + 0.5).clamp(0, 1)
    return x, aperture, zernike.basis(terms, x_grid, y_grid)


def intensity(waves: Tensor, position: Tensor) -> Tensor:
    """Return the PSF (..., n, n) on a grid of positions (n,), in units of wavelength x f-number.

    It is 1 at the peak of a perfect pupil, so that its peak is the Strehl ratio.
    """
    # A sampled pupil repeats its PSF every `samples` units; that must be well outside the grid.
    samples = max(LEAST_PUPIL_SAMPLES, math.ceil(3 * float(position.abs().max())))
    x, aperture, terms = _sampled_pupil(waves.shape[-1], samples, waves.device)
    phase = torch.tensordot(2 * math.pi * waves, terms, 1)
    pupil = torch.complex(aperture * phase.cos(), aperture * phase.sin())
    transform = phasors(position / 2, x)
    amplitude = transform @ pupil @ transform.T / aperture.sum()
    return amplitude.real.square() + amplitude.imag.square()


def otf_of_pupil(pupil: Tensor, stride: int, size: int) -> Tensor:
    """Return the half spectrum, on a frame of an odd `size`, of any complex pupil (n, m).

    The OTF is the pupil's autocorrelation, and each frequency shifts it by `stride` more samples.
    """
    shifts = stride * torch.arange(-(size // 2), size // 2 + 1, device=pupil.device)
    shape = [next_fast_len(side + min(side, int(shifts[-1]))) for side in pupil.shape]
    overlap = torch.fft.ifft2(torch.fft.fft2(pupil, shape).abs().square())
    down, across = torch.fft.ifftshift(shifts)[:, None], shifts[size // 2 :]
    within = (down.abs() < pupil.shape[0]) & (across < pupil.shape[1])
    return overlap[down % shape[0], across % shape[1]] * within / overlap[0, 0].real


def psf_from_wavefront(
    waves: Tensor, *, wavelength_nm: float, f_number: float, pitch_um: float, size: int
) -> Tensor:
    """Return kernels (..., size, size) at `pitch_um` whose spectrum is the wavefront's OTF.

    `size` is odd. Where the pitch is too coarse for the diffraction pattern, the OTF is kept up to
    the Nyquist frequency and the kernel has negative lobes.
    """
    pitch = pitch_um / (wavelength_nm / 1e3 * f_number)
    oversampling = odd(pitch + 0.5)  # the pattern's aliases then stay past the Nyquist frequency
    position = centred_axis(size * oversampling, waves.device) * (pitch / oversampling)
    fine = normalised(intensity(waves, position))
    return resampled(fine, oversampling, waves.new_zeros(2), size)


def polychromatic_psf(
    wavefronts_um: Tensor,
    wavelengths_nm: Sequence[float],
    sensitivity: Tensor,
    *,
    f_number: float,
    pitch_um: float,
    size: int,
) -> Tensor:
    """Return kernels (..., C, size, size) from a wavefront for each wavelength, (..., L, terms).

    `sensitivity` (C, L) is how much each colour sees of each wavelength.
    """
    spots = [
        psf_from_wavefront(
            path * (1e3 / nm), wavelength_nm=nm, f_number=f_number, pitch_um=pitch_um, size=size
        )
        for path, nm in zip(wavefronts_um.unbind(-2), wavelengths_nm, strict=True)
    ]
    return normalised(torch.einsum("cl,...lyx->...cyx", sensitivity, torch.stack(spots, -3)))
