"""Moving, resizing and reshaping kernels (..., k, k), whose centre is the sample at k // 2."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.optics.otf import (
    centred_axis,
    gaussian_otf,
    half_spectrum,
    kernels_from_otf,
    phasors,
    shift_otf,
)

ROLL_OFF = 0.25  # cycles per sample


def odd(size: float) -> int:
    """Return the least odd number that is at least `size`."""
    return math.ceil(size - 1e-6) // 2 * 2 + 1


def resized(kernels: Tensor, size: int) -> Tensor:
    """Return kernels padded with zeros, or cut, to `size`."""
    before = size // 2 - kernels.shape[-1] // 2
    return F.pad(kernels, [before, size - kernels.shape[-1] - before] * 2)


def normalised(kernels: Tensor) -> Tensor:
    return kernels / kernels.sum((-2, -1), keepdim=True)


def centroid(kernels: Tensor) -> Tensor:
    """Return x and y (..., 2) of each kernel's centre of mass, in samples."""
    position = centred_axis(kernels.shape[-1], kernels.device)
    moments = torch.stack([kernels.sum(-2) @ position, kernels.sum(-1) @ position], -1)
    return moments / kernels.sum((-2, -1))[..., None]


def _from_centre(kernels: Tensor, centres: Tensor) -> Tensor:
    """Return x + iy of each sample, from centres (..., 2)."""
    position = centred_axis(kernels.shape[-1], kernels.device)
    return (
        position
        + 1j * position[:, None]
        - torch.view_as_complex(centres.contiguous())[..., None, None]
    )


def radius_rms(kernels: Tensor, centres: Tensor | None = None) -> Tensor:
    """Return the RMS distance (...) of each kernel's light from `centres` or the centre sample."""
    squared = (
        _from_centre(kernels, kernels.new_zeros(2) if centres is None else centres).abs().square()
    )
    return (normalised(kernels) * squared).sum((-2, -1)).clamp(min=0).sqrt()


def enclosing_radius(kernels: Tensor, share: float) -> Tensor:
    """Return the radius (...) round the centre sample that holds a share of each kernel's light."""
    radii, order = _from_centre(kernels, kernels.new_zeros(2)).abs().flatten().sort()
    enclosed = normalised(kernels).flatten(-2)[..., order].cumsum(-1)
    return radii[(enclosed >= share).int().argmax(-1)]


def resampled(kernels: Tensor, oversampling: float, offsets_px: Tensor, size: int) -> Tensor:
    """Return kernels at pixel pitch, moved by `offsets_px` (..., 2), with their OTF unchanged.

    `size` is odd. What moves out at one side comes in at the other.
    """
    fx, fy = half_spectrum((size, size), kernels.device)
    position = centred_axis(kernels.shape[-1], kernels.device) / oversampling

    # An enlarged kernel says nothing past its own Nyquist frequency; a hard cut there would ring.
    fade = max(min(ROLL_OFF * oversampling, (1 - oversampling) / 2), 1e-6)

    def transform(frequency: Tensor) -> Tensor:
        passed = ((oversampling / 2 - frequency.abs()) / fade).clamp(-1, 1)
        return phasors(frequency, position) * ((1 + (math.pi / 2 * passed).sin()) / 2)[:, None]

    spectrum = transform(fy[:, 0]) @ (kernels.to(torch.complex64) @ transform(fx).T)
    return kernels_from_otf(spectrum * shift_otf(offsets_px, (size, size)), size)


def nudged(kernels: Tensor, offsets_px: Tensor, variance: Tensor | float = 0.0) -> Tensor:
    """Return kernels moved by small offsets (..., 2) and blurred by a Gaussian's `variance` (...),
    with ripples that fade towards the rim.

    `resampled` keeps the OTF exactly, but its ripples reach the rim and disturb the centroid.
    """
    size = kernels.shape[-1]
    distance = centred_axis(2 * size - 1, kernels.device) - offsets_px[..., None]
    frequency = (torch.arange(2 * size, device=kernels.device) + 0.5) / (4 * size)
    passed = gaussian_otf(frequency, torch.as_tensor(variance).to(kernels)[..., None, None, None])
    taps = (phasors(distance, frequency).real * passed).mean(-1)
    taps *= (math.pi / 2 * (distance / (size // 2)).clamp(-1, 1)).cos().square()
    across, down = taps.unfold(-1, size, 1).flip(-1).unbind(-3)
    return down @ kernels @ across.mT


def shape_of(kernels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the size, stretch and skew (...) of each kernel's bright part.

    Size and stretch are the logarithm of its ellipse, so they can be averaged and extrapolated.
    Stretch and skew are complex: turning a kernel by an angle turns them by two and one times it.
    """
    # Averaging neighbours keeps a kernel of one or two samples from seeming a thin line.
    smooth = F.avg_pool2d(F.avg_pool2d(kernels.flatten(0, -3), 2, 1, 1), 2, 1).view(kernels.shape)
    weight, z = normalised(smooth.clamp(min=0) ** 1.5), _from_centre(kernels, centroid(kernels))
    squared = z.abs().square()
    total = (weight * squared).sum((-2, -1))
    uneven = (weight * z.square()).sum((-2, -1)) / total
    size = (total / 2).log() / 2 + (1 - uneven.abs().square()).log() / 4
    skew = (weight * (z * squared)).sum((-2, -1)) / total**1.5
    return size, uneven.sgn() * uneven.abs().atanh() / 2, skew


def ellipse_matrix(size: Tensor, stretch: Tensor) -> Tensor:
    """Return the matrices (..., 2, 2) that take the unit circle to ellipses from `shape_of`."""
    mean, deviation = stretch.abs().cosh(), stretch.sgn() * stretch.abs().sinh()
    entries = [mean + deviation.real, deviation.imag, deviation.imag, mean - deviation.real]
    return (size.exp()[..., None] * torch.stack(entries, -1)).unflatten(-1, (2, 2))


def turn_matrix(angle: Tensor) -> Tensor:
    """Return the matrices (..., 2, 2) that turn x towards y by `angle` radians."""
    return torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], -1).unflatten(
        -1, (2, 2)
    )


def warped(kernels: Tensor, matrices: Tensor, shifts: Tensor, size: int | None = None) -> Tensor:
    """Return the kernels K(matrix @ x + shift), for matrices (..., 2, 2) and shifts (..., 2).

    They are `size` wide, or else as wide as before.
    """
    before = kernels.shape[-1]
    axis = centred_axis(size or before, kernels.device)
    positions = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1).flatten(0, 1)
    grid = (positions @ matrices.mT + shifts[..., None, :]) / (before // 2)
    grid = grid.view(-1, len(axis), len(axis), 2)
    # Colours that share their matrix are sampled together.
    sources = kernels.reshape(len(grid), -1, before, before)
    moved = F.grid_sample(sources, grid, "bicubic", align_corners=True)
    return normalised(moved.view(*kernels.shape[:-2], len(axis), len(axis)))
