"""Random lenses: a library design with its stop, focus, pitch, colour and alignment varied."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import torch
from torch import Tensor

from psfkit.optics.kernels import normalised
from psfkit.optics.otf import centred_axis, half_spectrum, kernels_from_otf, otf
from psfkit.optics.radial import from_centre
from psfkit.profiles.library import Lens
from psfkit.profiles.rays import RayField
from psfkit.training.draws import chance, choice, log_uniform, uniform

KERNEL_PX = 33
RAYS = 192  # for each wavelength
STOPS = (1.0, 0.875, 0.75, 0.75, 0.625, 0.5)
HALO_SHARE = 0.1
GRID = (KERNEL_PX, KERNEL_PX)
_FX, _FY = half_spectrum(GRID, torch.device("cpu"))
FREQUENCY = torch.hypot(_FX, _FY)


class Optics(Protocol):
    def otfs(self, points: Tensor) -> Tensor:
        """Return half spectra (n, 3, ...) on `GRID` at points (n, 2)."""


@dataclass(frozen=True, eq=False)
class RandomLens:
    """A lens on a frame whose points are given in half-diagonals from its centre."""

    field: RayField | None  # None for a lens without aberrations
    sigma_px: float
    softness: Tensor  # the OTF of diffraction, the anti-aliasing filter and misalignment
    centre: Tensor  # of the frame, from the optical axis
    span: float  # under 1 for a crop

    def otfs(self, points: Tensor) -> Tensor:
        if self.field is None:
            return self.softness.expand(len(points), 3, -1, -1)
        kernels = self.field.kernels(self.centre + self.span * points, KERNEL_PX, self.sigma_px)
        return otf(kernels, GRID) * self.softness


@dataclass(frozen=True, eq=False)
class MountedLens:
    """A random lens as the field of a frame."""

    lens: RandomLens
    frame_px: tuple[int, int]

    def kernels_at(self, points: Tensor) -> Tensor:
        return kernels_from_otf(self.lens.otfs(from_centre(points, self.frame_px)), KERNEL_PX)

    def uncertainty_at(self, points: Tensor) -> Tensor:
        return points.new_zeros(len(points))


def draw_design(lenses: Sequence[Lens]) -> Lens:
    """Phone and simple lenses are few in the library and common in use, so they come more often."""
    kind = choice(("camera",) * 7 + ("phone", "phone", "simple"))
    return choice([lens for lens in lenses if lens.kind == kind] or lenses)


def _varied_field(lenses: Sequence[Lens], worst_px: float, count: int) -> RayField:
    lens = draw_design(lenses)
    stop = choice(STOPS)
    field = RayField.of(lens, stop, uniform(0.6, 1), count).scaled(1)
    rays, weights, pupil = field.rays, field.weights, field.pupil
    height = torch.linspace(0, 1, len(rays)).view(-1, 1, 1, 1)
    if chance(0.3):  # between two designs, as the positions of a zoom are
        other = RayField.of(choice(lenses), stop, uniform(0.6, 1), count).scaled(1)
        rays, weights = torch.lerp(rays, other.rays, uniform()), weights * other.weights + 1e-4
    if chance(0.35):  # focused off the axis, or a little wrongly
        rays = rays + pupil * 0.3 * torch.randn(())
    if chance(0.25):  # axial colour
        rays = rays + pupil * torch.tensor([0.2, 0, 0.45]).view(3, 1, 1) * torch.randn(3, 1, 1)
    if chance(0.3):  # the barrel cuts the pupil to a cat's eye
        shift = uniform(0.2, 0.9) * height[:, 0]
        clear = torch.maximum(*[torch.hypot(pupil[0] + s * shift / 2, pupil[1]) for s in (-1, 1)])
        weights = weights * (clear <= 1) + 1e-6
    field = RayField(rays, weights).centred().scaled(worst_px)
    if chance(0.4):  # lateral colour, which the designs have little of beside zooms
        linear, cubic = torch.randn(2, 3, 1, 1) * torch.tensor([1, 0, 1]).view(3, 1, 1)
        shift = log_uniform(0.2, 2) * (linear * height + 0.4 * cubic * height**3)
        field = replace(field, rays=field.rays + shift * torch.tensor([[1.0], [0.0]]))
    return field


def _softness(width_px: float, misaligned: bool) -> Tensor:
    """Return an OTF (3, ...) between a Gaussian and the cusp of diffraction, widest in red."""
    colour = 1 + uniform(0, 0.15) * torch.tensor([1.0, 0, -1]).view(3, 1, 1)
    frequency = FREQUENCY
    if misaligned:
        angle = uniform(0, math.pi)
        along = _FX * math.cos(angle) + _FY * math.sin(angle)
        frequency = torch.hypot(FREQUENCY, uniform(0.3, 1.2) * along)
    exponent = (math.sqrt(2) * math.pi * width_px * colour * frequency) ** min(uniform(1.2, 3), 2)
    return (-exponent.clamp(max=30)).exp().to(torch.complex64)


def _halo() -> Tensor:
    """Return the OTF (3, ...) of the spectrum's ends far out of focus: a wide violet halo."""
    shares = torch.tensor([uniform(0, 0.6), uniform(0, 0.1), 1]) * uniform(0.08, 0.45)
    axis = centred_axis(KERNEL_PX)
    radii = uniform(7, 16) * torch.linspace(uniform(0.2, 0.9), 1, 6).view(-1, 1, 1)
    discs = normalised((radii + 0.5 - torch.hypot(axis, axis[:, None])).clamp(0, 1)).mean(0)
    return 1 + shares.view(3, 1, 1) * (otf(discs, GRID) - 1)


def random_lens(lenses: Sequence[Lens], softened: bool, rays: int = RAYS) -> RandomLens:
    """Draw a lens. Some are perfect, so that sharp photographs are known as such."""
    field, width_px = None, 0.0
    if chance(0.7 if softened else 0.8):
        strong = chance(0.25 if softened else 0.78)
        worst_px = uniform(1.8, 5.2) if strong else log_uniform(0.4, 2.2)
        field = _varied_field(lenses, worst_px, rays)
    if softened:
        width_px = uniform(0.5, 1.15)
    elif chance(0.25 if field else 0.12):
        width_px = log_uniform(0.2, 1.3) if field else log_uniform(0.5, 2.2)
    span, centre = 1.0, 0.03 * torch.randn(2) * chance(0.4)
    if chance(0.1):
        span = log_uniform(0.03, 0.7)
        centre = (1 - span) * (2 * torch.rand(2) - 1) * 0.7
    softness = _softness(width_px, chance(0.25))
    if field and chance(HALO_SHARE):
        softness = softness * _halo()
    return RandomLens(field, uniform(0.25, 0.55), softness, centre, span)
