"""A PSF field from one photograph."""

from dataclasses import dataclass

import torch
from torch import Tensor

from psfkit.measure.blind.network import Estimator, Reading
from psfkit.measure.blind.patches import Patches
from psfkit.optics.kernels import odd
from psfkit.optics.radial import from_centre

HEIGHTS = 25
KERNEL_PX = 33


@dataclass(frozen=True, eq=False)
class BlindField:
    """The field of a centred lens, from the estimator's reading at evenly spaced heights."""

    frame_px: tuple[int, int]
    reading: Reading
    scale: int = 1  # how many of the frame's pixels one of the reading's spans

    def kernels_at(self, points: Tensor) -> Tensor:
        radius = from_centre(points.to(self.reading.lobes), self.frame_px)
        here = self.reading.at(radius.norm(dim=1))
        angles, size = torch.atan2(radius[:, 1], radius[:, 0]), odd(self.scale * (KERNEL_PX - 1))
        return here.enlarged(self.scale).kernels(angles, size)

    def uncertainty_at(self, points: Tensor) -> Tensor:
        radius = from_centre(points.to(self.reading.lobes), self.frame_px)
        return self.reading.at(radius.norm(dim=1)).uncertainty


def field_of(
    estimator: Estimator,
    readings: Tensor,
    points: Tensor,
    frame_px: tuple[int, int],
    scale: int,
    photos: int = 1,
) -> BlindField:
    """Return the field behind what the estimator read at points (n, 2), in half-diagonals."""
    heights = torch.linspace(0, 1, HEIGHTS, device=points.device)
    reading = estimator.pool(readings[None], points[None], heights[None], photos)
    return BlindField(frame_px, reading.first(), scale)


def estimate_field(estimator: Estimator, patches: Patches, frame_px: tuple[int, int]) -> BlindField:
    """Return the field that the patches of a photograph show; its reading holds the noise too."""
    points = from_centre(patches.points, frame_px)
    return field_of(
        estimator, estimator.read(patches.light, points), points, frame_px, patches.scale
    )
