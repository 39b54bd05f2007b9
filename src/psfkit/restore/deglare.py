"""Taking a known veil off a photograph, without crushing its shadows or clipping its lights."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from psfkit.optics.coding import between
from psfkit.optics.field import cell_centres
from psfkit.optics.glare import Veil
from psfkit.optics.overview import FAINTEST, Overview, Spanning, sampled

DARKER_THAN_VEIL = 0.005  # the share of cells that noise and sharpening may take under the veil
SLACK = 1.3  # and by how much the veil may exceed those
# The share that shadows hold: from a scene's own to a noisy photo's veil.
BLACK_WAS_SET = (0.2, 0.45)
BRIGHTER_THAN_WHITE = 0.01  # the share of cells that may need more room than there is under white
LEAST_EXPOSURE = 0.7
TOE = 0.1  # so much of any light stays
SHOULDER = 0.75  # so much of the room under white may be taken
BLOWN_SLOPE = 2.0  # darkening fades out towards white, so clipped highlights stay white
ROWS_AT_ONCE = 16  # stay in a core's cache


def share_in_shadows(veil: Tensor, overview: Overview) -> float:
    """Return how much of a veil (3, h, w) a photograph's shadows hold, from 0 to 1."""
    floor = overview.floor.mean(0) + FAINTEST
    light = sampled(veil.mean(0), *(cell_centres(side, 1.0) for side in floor.shape))
    share = (SLACK * (floor / light.clamp(min=1e-9)).quantile(DARKER_THAN_VEIL)).clamp(max=1)
    return float(share * between(share, BLACK_WAS_SET))


@dataclass(frozen=True, eq=False)
class Deglaring:
    """The change of one photograph's light y: gain y + offset, within bounds."""

    maps: Spanning  # (2, C, h, w): gain and offset
    share: float  # of the veil; under 1 where the photograph's shadows are too dark for all of it

    @classmethod
    def of(
        cls, veil: Veil, overview: Overview, frame_px: tuple[int, int], strength: float = 1.0
    ) -> Self:
        transmission, light = veil.on(overview.mean)
        share = share_in_shadows(light, overview)
        transmission, light = 1 + strength * share * (transmission - 1), strength * share * light
        # What the lens transmits cannot be told from exposure, so exposure is free to make room.
        peak = (
            ((overview.brightest - light) / transmission).amax(0).quantile(1 - BRIGHTER_THAN_WHITE)
        )
        gain = max(1 / max(float(peak), 1), LEAST_EXPOSURE) / transmission
        return cls(Spanning(torch.stack([gain - 1, -gain * light]), frame_px), share)

    def applied(self, top: int, band: Tensor, white: float) -> Tensor:
        """Return a band of light (C, h, W) that starts at row `top`, without its veil."""
        result = torch.empty_like(band)
        for first in range(0, band.shape[1], ROWS_AT_ONCE):
            at = slice(None), slice(first, first + ROWS_AT_ONCE)
            light = band[at]
            maps = self.maps.rows(top + first, light.shape[1])
            gain, offset = maps if len(band) == 3 else maps.mean(1, keepdim=True)
            change, room = offset.mul_(white).addcmul_(gain, light), (white - light).clamp_(min=0)
            lowest = (light * (TOE - 1)).clamp_(min=-BLOWN_SLOPE * room).clamp_(max=0)
            torch.add(light, change.clamp_(lowest, room.mul_(SHOULDER)), out=result[at])
        return result
