"""A PSF field from one photograph."""

from dataclasses import dataclass

import torch
from torch import Tensor

from psfkit.measure.blind.network import Estimator, Reading
from psfkit.measure.blind.patches import Patches
from psfkit.optics.radial import from_centre

HEIGHTS = 25
KERNEL_PX = 33


@dataclass(frozen=True, eq=False)
class BlindField:
    """The field of a centred lens, from the estimator's reading at evenly spaced heights."""

    frame_px: tuple[int, int]
    reading: Reading

    def kernels_at(self, points: Tensor) -> Tensor:
        radius = from_centre(points.to(self.reading.lobes), self.frame_px)
        here = self.reading.at(radius.norm(dim=1))
        return here.kernels(torch.atan2(radius[:, 1], radius[:, 0]), KERNEL_PX)

    def uncertainty_at(self, points: Tensor) -> Tensor:
        radius = from_centre(points.to(self.reading.lobes), self.frame_px)
        return self.reading.at(radius.norm(dim=1)).uncertainty


def estimate_field(estimator: Estimator, patches: Patches, frame_px: tuple[int, int]) -> BlindField:
    """Return the field that the patches of a photograph show; its reading holds the noise too."""
    heights = torch.linspace(0, 1, HEIGHTS, device=patches.light.device)
    points = from_centre(patches.points, frame_px)
    reading = estimator(patches.light[None], points[None], heights[None])
    return BlindField(frame_px, reading.first())
