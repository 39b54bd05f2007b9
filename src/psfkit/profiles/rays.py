"""A library lens mounted on a sensor: stopped down, focused, and scaled to pixels."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import torch
from torch import Tensor

from psfkit.optics import zernike
from psfkit.optics.kernels import turn_matrix
from psfkit.optics.radial import at_heights
from psfkit.optics.spots import bin_rays, pupil_samples, rms_radius
from psfkit.profiles.library import HEIGHTS, PUPIL_RAYS, TERMS, Lens


@cache
def _stopped_pupil(stop: float, count: int) -> tuple[Tensor, Tensor]:
    """Return the Zernike slopes at the rays of a smaller pupil, and the nearest traced rays."""
    pupil = stop * pupil_samples(count)
    nearest = torch.cdist(pupil.T, pupil_samples(PUPIL_RAYS).T).argmin(1)
    return zernike.slopes(TERMS, *pupil), nearest


@dataclass(frozen=True, eq=False)
class RayField:
    """Where rays land for image points on the +x axis, from the centre (0) to the corner (1).

    `rays` is (heights, 3, 2, n): for each colour, x and y of the rays of both of its wavelengths.
    `weights` is (heights, 1, n).
    """

    rays: Tensor
    weights: Tensor

    @classmethod
    def of(cls, lens: Lens, stop: float, field: float, count: int) -> Self:
        """Return `lens` at `stop` of its pupil, out to `field` of its field, focused on axis."""
        slopes, nearest = _stopped_pupil(stop, count)
        heights = torch.linspace(0, field, HEIGHTS)
        rays = torch.tensordot(at_heights(lens.wavefronts_um, heights), slopes, dims=1)
        weights = at_heights(lens.passes[:, nearest].float(), heights)
        pupil = pupil_samples(count) * weights[0]
        defocus = (rays[0, 2:4].mean(0) * pupil).sum() / pupil.square().sum()
        rays = (rays - defocus * pupil_samples(count)).unflatten(1, (3, 2))
        return cls(rays.transpose(2, 3).flatten(3), weights.repeat(1, 2)[:, None]).centred()

    @property
    def pupil(self) -> Tensor:
        """The point of the unit pupil that each ray came through, (2, n)."""
        return pupil_samples(self.rays.shape[-1] // 2).repeat(1, 2)

    def centred(self) -> Self:
        """Return the field with green's centroid at zero, that is, without distortion."""
        centroid = (self.rays[:, 1] * self.weights).sum(-1) / self.weights.sum(-1)
        return replace(self, rays=self.rays - centroid[:, None, :, None])

    def scaled(self, worst_rms_px: float) -> Self:
        """Return the field in pixels, of a size that gives its worst point this RMS radius."""
        worst = rms_radius(self.rays, self.weights).square().mean(1).sqrt().max()
        return replace(self, rays=self.rays * (worst_rms_px / worst))

    def kernels(self, points: Tensor, size: int, sigma_px: float) -> Tensor:
        """Return kernels (n, 3, size, size) at points (n, 2), in half-diagonals from the axis."""
        heights, angle = points.norm(dim=1), torch.atan2(points[:, 1], points[:, 0])
        rays = turn_matrix(angle[:, None]) @ at_heights(self.rays, heights)
        return bin_rays(rays, at_heights(self.weights, heights), size, sigma_px)
