"""An eye's PSF on a screen's pixels, with diffraction and the eye's chromatic focus."""

import math

import torch
from torch import Tensor

from psfkit.optics import zernike
from psfkit.optics.kernels import centroid, normalised, nudged, odd
from psfkit.optics.prescription import Eye
from psfkit.optics.pupil import polychromatic_psf
from psfkit.optics.spots import pupil_samples

# A screen's red, green and blue, each as three wavelengths.
WAVELENGTHS_NM = (595, 612, 630, 518, 542, 566, 443, 457, 471)
BAND = (0.27, 0.46, 0.27)
FOCUSED_NM = 555  # the wavelength that a prescription holds for
LARGEST_COLOUR_SHIFT = 1.0  # dioptres, of blue
SKIRT_RAD = 0.001  # how far diffraction and the higher orders reach past the geometric blur


def chromatic_focus(wavelength_nm: float) -> float:
    """Return the refraction at a wavelength less that at FOCUSED_NM (Thibos et al. 1992)."""
    return 633.46 / (FOCUSED_NM - 214.1) - 633.46 / (wavelength_nm - 214.1)


def _higher_orders(eye: Eye, pupil_mm: float) -> Tensor:
    """Return Noll's terms over this pupil, in micrometres, as the eye's owner faces the screen."""
    orders = [zernike.noll_orders(j) for j in range(1, 67)]
    terms = torch.tensor([eye.zernike.get((n * (n + 2) + m) // 2, 0.0) for n, m in orders])
    count = sum(n <= orders[max(int(terms.nonzero().max()), 5)][0] for n, _ in orders)
    points = pupil_samples(600)
    # The examiner's x and y both run against the screen's. Past what was measured, nothing grows.
    measured = -points * min(pupil_mm / (eye.zernike_pupil_mm or pupil_mm), 1)
    wavefront = terms[:count] @ zernike.basis(count, *measured)
    fitted = torch.linalg.lstsq(zernike.basis(count, *points).T, wavefront[:, None]).solution[:, 0]
    fitted[:6] = 0  # the prescription already gives the best focus
    return fitted


def kernel_size(eye: Eye, defocus: float, pupil_mm: float) -> int:
    """Return the side in pixels that holds the eye's PSF at this defocus and pupil."""
    power = max(abs(defocus), abs(defocus - LARGEST_COLOUR_SHIFT)) + abs(eye.cylinder) / 2
    slopes = (
        sum(abs(c) * math.sqrt(j) for j, c in eye.zernike.items())
        * 4e-3
        / (eye.zernike_pupil_mm or 1)
    )
    return odd(2 * ((power * pupil_mm / 2000 + slopes + SKIRT_RAD) / eye.pixel_rad + 2))


def eye_psf(eye: Eye, defocus: float | None = None, pupil_mm: float | None = None) -> Tensor:
    """Return kernels (3, k, k) of the eye, or of it with another defocus or pupil.

    The optician sees the axis from the front and with y up. Both reverse it, so on the screen, with
    y down, it keeps its angle.
    """
    defocus, pupil_mm = eye.defocus() if defocus is None else defocus, pupil_mm or eye.pupil_mm
    terms = _higher_orders(eye, pupil_mm) if any(eye.zernike.values()) else torch.zeros(6)
    wavefronts, sag = terms.repeat(len(WAVELENGTHS_NM), 1), (pupil_mm / 2) ** 2 / 4
    focus = defocus + torch.tensor([chromatic_focus(nm) for nm in WAVELENGTHS_NM])
    turn = 2 * math.radians(eye.axis or 0)
    wavefronts[:, 3] = -focus * sag / math.sqrt(3)
    wavefronts[:, 4:6] = (
        torch.tensor([math.sin(turn), math.cos(turn)]) * eye.cylinder * sag / math.sqrt(6)
    )
    # Any focal length will do, so it is 1 mm.
    kernels = polychromatic_psf(
        wavefronts,
        WAVELENGTHS_NM,
        torch.block_diag(*[torch.tensor([BAND])] * 3),
        f_number=1 / pupil_mm,
        pitch_um=1000 * eye.pixel_rad,
        size=kernel_size(eye, defocus, pupil_mm),
    )
    return normalised(nudged(kernels, -centroid(kernels[1:2]))) if eye.zernike else kernels
