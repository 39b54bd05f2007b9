"""The geometric PSF of an eye with defocus and astigmatism: an even ellipse."""

import math

import torch
from torch import Tensor

from psfkit.optics.kernels import normalised
from psfkit.optics.otf import centred_axis

# The geometry of "Dual-Input Neural Networks for Personalized Image Precompensation".
PAPER_PUPIL_MM, PAPER_PIXEL_RAD = 3.5, math.radians(12) / 512
SPHERES, CYLINDERS = (-4.0, -0.75), (-1.5, 0.0)  # in dioptres; the paper does not give its own
FINE = 4  # samples a pixel, each way


def ellipse_psf(
    sphere: float,
    cylinder: float = 0.0,
    axis_deg: float = 0.0,
    pupil_mm: float = PAPER_PUPIL_MM,
    pixel_rad: float = PAPER_PIXEL_RAD,
) -> Tensor:
    """Return the kernel (k, k) of an eye that is out of focus by so many dioptres.

    A meridian in focus is given the width of one pixel.
    """
    along, across = (
        max(abs(power) * pupil_mm / 2000 / pixel_rad, 0.5) for power in (sphere, sphere + cylinder)
    )
    size = 2 * math.ceil(max(along, across) - 0.5) + 1
    x = (centred_axis(size)[:, None] + (torch.arange(FINE) + 0.5) / FINE - 0.5).flatten()
    turned = (x + 1j * x[:, None]) * complex(
        math.cos(angle := math.radians(axis_deg)), -math.sin(angle)
    )
    inside = torch.hypot(turned.real / along, turned.imag / across) <= 1
    return normalised(inside.float().view(size, FINE, size, FINE).mean((1, 3)))


def draw_prescription(generator: torch.Generator | None = None) -> tuple[float, float, float]:
    """Return a random sphere, cylinder and axis for `ellipse_psf`."""
    sphere, cylinder, axis = torch.rand(3, generator=generator).tolist()
    return (
        SPHERES[0] + sphere * (SPHERES[1] - SPHERES[0]),
        CYLINDERS[0] + cylinder * (CYLINDERS[1] - CYLINDERS[0]),
        180 * axis,
    )
