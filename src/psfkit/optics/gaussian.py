"""PIABC's chromatic-spatial Gaussian lens (its equations 4 to 13).

With f the field height to the power `exponent`, colour c's kernel is a Gaussian that is moved
outwards by shift_c f and has the covariance

    outer_c inner_c (1 + growth f) R diag(elongation, 1 / elongation) R^T,

where R turns x along the radius.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from psfkit.optics.kernels import normalised
from psfkit.optics.otf import centred_axis
from psfkit.optics.radial import from_centre

KERNEL_PX = 33
ROUND_WITHIN = 0.1  # in half-diagonals: the elongation fades on the axis, which has no radius
Colours = tuple[float, float, float]


@dataclass(frozen=True)
class GaussianLens:
    outer_px: Colours
    inner_px: Colours
    shift_px: Colours  # in the corner
    exponent: float
    elongation: float
    growth: float
    off_centre_px: tuple[float, float]


@dataclass(frozen=True)
class GaussianField:
    """A Gaussian lens on a frame."""

    lens: GaussianLens
    frame_px: tuple[int, int]

    def kernels_at(self, points: Tensor) -> Tensor:
        lens, new = self.lens, points.new_tensor
        radius = from_centre(points - new(lens.off_centre_px), self.frame_px)
        x, y = radius.T[..., None, None, None]
        height, angle = torch.hypot(x, y), torch.atan2(y, x)
        reach, axis = height**lens.exponent, centred_axis(KERNEL_PX, points.device)
        shift = new(lens.shift_px).view(3, 1, 1) * reach
        along = axis * angle.cos() + axis[:, None] * angle.sin() - shift
        across = axis[:, None] * angle.cos() - axis * angle.sin()
        variance = (new(lens.outer_px) * new(lens.inner_px)).view(3, 1, 1)
        stretch = lens.elongation ** (height / ROUND_WITHIN).clamp(max=1)
        distance = along.square() / stretch + across.square() * stretch
        exponent = distance / (2 * variance * (1 + lens.growth * reach))
        return normalised((-exponent.clamp(max=60)).exp())

    def uncertainty_at(self, points: Tensor) -> Tensor:
        return points.new_zeros(len(points))
