"""Geometric PSFs: where the rays of a wavefront land, binned into pixels."""

import math
from functools import cache

import torch
from torch import Tensor

from psfkit.optics import zernike

GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
SUBPIXELS = 3  # rays are gathered on a grid this much finer than the pixels


@cache
def pupil_samples(count: int) -> Tensor:
    """Return (2, count) points, x then y, that cover the unit disc evenly (a sunflower)."""
    index = torch.arange(count, dtype=torch.float64)
    radius, angle = ((index + 0.5) / count).sqrt(), index * GOLDEN_ANGLE
    return torch.stack([radius * angle.cos(), radius * angle.sin()]).float()


def ray_errors(coefficients: Tensor, pupil: Tensor) -> Tensor:
    """Return the slope of wavefronts (..., terms) at pupil points (2, rays): (..., 2, rays).

    A ray lands 2 N times this far from the ideal point, N being the f-number.
    """
    return torch.tensordot(coefficients, zernike.slopes(coefficients.shape[-1], *pupil), dims=1)


def rms_radius(rays: Tensor, weights: Tensor) -> Tensor:
    """Return the RMS distance from the origin of rays (..., 2, rays) weighted (..., rays)."""
    return ((rays.square().sum(-2) * weights).sum(-1) / weights.sum(-1)).sqrt()


def bin_rays(rays_px: Tensor, weights: Tensor, size: int, sigma_px: float) -> Tensor:
    """Return kernels (..., size, size) of rays (..., 2, rays), each a Gaussian of `sigma_px`.

    Rays that miss the kernel are dropped.
    """
    fine = size * SUBPIXELS
    position = (rays_px * SUBPIXELS + fine // 2).reshape(-1, *rays_px.shape[-2:])
    inside = ((position >= 0) & (position < fine - 1)).all(-2)
    weight = weights.expand_as(rays_px[..., 0, :]).reshape(inside.shape) * inside
    corner = position.floor().clamp(0, fine - 2)
    right, down = (position - corner).unbind(-2)
    first = (corner[:, 1] * fine + corner[:, 0]).long()
    spots = position.new_zeros(len(position), fine * fine)
    for row, share in ((0, weight * (1 - down)), (fine, weight * down)):
        spots.scatter_add_(1, first + row, share * (1 - right))
        spots.scatter_add_(1, first + row + 1, share * right)
    # Sharing a ray between two subpixels has already spread it by this variance.
    spread = math.sqrt(max(sigma_px**2 - 1 / (6 * SUBPIXELS**2), 1e-6))
    edges = torch.arange(size + 1, device=spots.device) - size / 2
    centres = (torch.arange(fine, device=spots.device) - fine // 2) / SUBPIXELS
    binning = torch.special.ndtr((edges[:, None] - centres) / spread).diff(dim=0)
    binning[binning < 1e-9] = 0  # denormal numbers are slow to multiply
    kernels = binning @ spots.view(*rays_px.shape[:-2], fine, fine) @ binning.T
    return kernels / kernels.sum((-2, -1), keepdim=True)
