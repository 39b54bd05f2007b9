"""Bounds that keep any method from drawing halos.

Undoing a blur steepens edges and deepens the valleys and ridges that the photograph has. It never
needs a new one. So a pixel may go past the darkest value round it only where it lies in a valley,
and past the brightest only on a ridge. This holds whatever the PSF, and so also where the
photograph breaks the model, as at clipped lamps and hot pixels. Clipped white, pure black and the
edge of a pasted black border are left as they are.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.optics.local import (
    ever_less,
    halved,
    local_greatest,
    local_least,
    local_mean,
    paired,
    spread,
)
from psfkit.restore.evidence import Evidence

# Reaches are in cells of 2x2 pixels, levels in the root code.
PLATEAU_REACH = 4  # how far off the darkest and the brightest value may lie
VALLEY_REACH = 2  # a wider valley has a flat bed, which an ordinary blur has not raised
WIDE_VALLEY_REACH = 1.5  # for each pixel of the blur's radius
UNSURE_HALVINGS = 1  # of the deepening, for a wide valley under an estimated PSF
SURE = 0.015  # the uncertainty below which a PSF is known well
SURE_FLOOR_REACH = 5.0  # for each pixel of the blur's radius beyond the first
DEEPENING = 8  # how many times its own depth a valley may gain
NOISE_SIGMAS = 1.0  # by how much noise alone moves the extremes of a neighbourhood
VALLEY_NOISE = 1.5  # and how many times that it digs valleys
LEVEL = 1 / 255
CLIPPED = 1 - 4 * LEVEL
CLIPPING_REACH = 8
BLACK = 0.033  # under half an 8-bit level
BORDER_REACH = 3
WHITE = 1 << 13  # the cells are 16-bit integers, which halves the work; this is a code of 1


def _filled(cells: Tensor, reach: int) -> Tensor:
    """Return the cells with their valleys filled. The tile's edge is no valley's wall."""
    padded = F.pad(cells, [reach] * 4, "replicate")
    return local_least(local_greatest(padded, reach), reach)[..., reach:-reach, reach:-reach]


def _blown(least: Tensor, minus_greatest: Tensor) -> Tensor:
    """Return 1 where a channel is white without any noise, as only clipping makes it."""
    even = (least + minus_greatest).gt_(-round(LEVEL / 8 * WHITE))
    return even.mul_(least.clone().gt_(round(CLIPPED * WHITE))).amax(1, keepdim=True)


def without_halos(
    code: Tensor, result: Tensor, evidence: Evidence, radius_px: float, undershoots: bool = False
) -> Tensor:
    """Bring `result` within the bounds that tiles (N, 3, H, W) set under a blur of this radius.

    Tiles and result are in the root code. A PSF that is known well is given more room, since a
    wide one lifts whole dark areas, and undoing that is no halo. A method that `undershoots` gets
    none at all near clipped highlights, even where texture surrounds them.
    """
    sure = float(evidence.uncertainty.max()) < SURE
    cells = halved(code).mul_(WHITE).round_().short()
    noise = evidence.noise.square().mean(1).sqrt().view(-1, 1, 1, 1).clamp_(max=0.25)
    allowance = (NOISE_SIGMAS * WHITE * noise).ceil_().short()
    # Neither noise nor rounding makes a valley.
    dug = (VALLEY_NOISE * allowance).short().clamp_(min=round(LEVEL * WHITE))
    # The ceiling is the floor of the negative picture.
    signed = torch.cat([cells, -cells], 1)
    near, narrow, plateau = ever_less(signed, (1, VALLEY_REACH, PLATEAU_REACH))
    # And a valley is a ridge of the negative.
    depth = (signed - local_greatest(narrow, VALLEY_REACH)).roll(3, 1).sub_(dug)
    if (reach := round(WIDE_VALLEY_REACH * radius_px)) > 2 * VALLEY_REACH:
        # A wide blur raises wide valleys too, but only broad walls hold the light to do it.
        level = _filled(near[..., ::2, ::2].contiguous(), (reach + 1) // 2) - dug
        wide = (spread(level) - paired(signed)).view_as(signed)
        depth.clamp_(min=wide if sure else wide >> UNSURE_HALVINGS)
    depth.clamp_(0, 2 * WHITE // DEEPENING)
    brightest = cells.amax(1, keepdim=True)
    has_white = int(brightest.amax()) > CLIPPED * WHITE
    if has_white:
        # Light that clipping hid has filled the valleys beside it by an unknown amount.
        depth[:, :3] *= 1 - local_greatest(_blown(*near.chunk(2, 1)), CLIPPING_REACH + reach)
    if sure and (further := round(SURE_FLOOR_REACH * (radius_px - 1)) - PLATEAU_REACH) > 0:
        plateau[:, :3] = local_least(plateau[:, :3], further)
    floor, ceiling = (plateau + allowance).sub_(depth, alpha=DEEPENING).chunk(2, 1)
    if has_white and undershoots:
        clipped = local_greatest(brightest.clone().gt_(int(CLIPPED * WHITE)), CLIPPING_REACH)
        floor.clamp_(min=near[:, :3] * clipped)
    floor, ceiling = floor.float().clamp_(min=0).mul_(1 / WHITE), ceiling.float().mul_(-1 / WHITE)
    rows, own = paired(result), paired(code)
    rows.clamp_(own.clamp(max=spread(floor)), own.clamp(min=spread(ceiling)))
    if int(brightest.amin()) < BLACK * WHITE:
        # No lens images a step from black to half of the plateau within one cell.
        step = (2 * local_greatest(brightest, 1)).gt_(-plateau[:, 3:].amin(1, keepdim=True))
        pasted = local_greatest(step.mul_(brightest.lt_(round(BLACK * WHITE))), BORDER_REACH)
        rows.lerp_(own, spread(local_mean(pasted.float(), 1)))
        result.lerp_(code, code.amax(1, keepdim=True).lt_(BLACK))
    if has_white:
        result.lerp_(code, code.amin(1, keepdim=True).gt_(CLIPPED))
    return result
