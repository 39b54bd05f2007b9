"""The broad purple fringe round blown highlights.

A lens focuses violet and deep red apart from green. Round a highlight many times brighter than
white that halo is strong, and no deconvolution can take it out, since clipping has hidden the light
that made it. It is known instead by three signs together: the lens blurs blue more than green, most
of the highlights are purpler at the rim than the ground beyond, and that purple is pale. A thing
that is really purple is so away from the highlight too, and a violet lamp's glow is deep.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.optics.coding import between, root_decode, root_encode
from psfkit.optics.frame import Frame
from psfkit.optics.local import local_mean
from psfkit.optics.mtf import probe_otf

CELL_PX = 4
BLOWN = (0.92, 0.97)  # of the darkest colour's root code: from "bright" to "blown"
HALO_CELLS, GROUND_CELLS = 2, 5  # each is the reach of a box filter that is applied twice
HALO_GAIN = 20.0  # a cell with a twentieth of its surroundings blown is wholly within the halo
CONTEXT_PX = 2 * (HALO_CELLS + GROUND_CELLS + 1) * CELL_PX
LEAST_GROUND = 0.02  # the share of a cell's surroundings that must lie beyond any halo
PURPLE = (-0.01, 0.03)  # by how much red and blue, in the root code, exceed green and the ground
FRINGED = (0.4, 0.6)  # the share of the rims that is purple: from "chance" to "the lens"
LEAST_RIM_CELLS = 12
AXIAL = (0.07, 0.12)  # by how much green's mean MTF exceeds blue's: from "chance" to "the lens"
PALE = (0.48, 0.58)  # green over blue at the rims, in the root code: from "a colour" to "a fringe"


def _smooth(cells: Tensor, reach: int) -> Tensor:
    return local_mean(local_mean(cells, reach), reach)


def _rims(blown: Tensor) -> Tensor:
    return (blown < 0.25) & (local_mean(blown, 1) > 0.08)


def _survey(code: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return, for the cells of pictures (N, 3, H, W): how much of each is blown, how far it lies
    within a halo, the red and blue less green of the ground beyond, and how much ground that is."""
    blown = between(code.amin(1, keepdim=True), BLOWN)
    blown, cells = (F.avg_pool2d(one, CELL_PX, ceil_mode=True) for one in (blown, code))
    halo = _smooth(blown, HALO_CELLS).mul_(HALO_GAIN).clamp_(max=1)
    beyond = (1 - halo).square_()
    sums = _smooth(torch.cat([(cells[:, ::2] - cells[:, 1:2]) * beyond, beyond], 1), GROUND_CELLS)
    green, blue = (_smooth(cells[:, 1:] * _rims(blown), 2 * HALO_CELLS) + 1e-6).split(1, 1)
    halo *= between(green / blue, PALE)
    return blown, halo, sums[:, :2] / (sums[:, 2:] + LEAST_GROUND / 4), sums[:, 2:]


def fringing(patches: Tensor, kernels: Tensor) -> float:
    """Return how sure it is, 0 to 1, that the highlights in patches (n, 3, H, W) have fringes.

    `kernels` (n, C, k, k) are the lens's at those patches.
    """
    code, passed = root_encode(patches), probe_otf(kernels).abs().mean((0, 2))
    axial = float(between(passed[len(passed) // 2] - passed[-1], AXIAL))
    if not axial or code.amin(1).max() < BLOWN[0]:
        return 0.0
    blown, halo, ground, amount = _survey(code)
    rim = _rims(blown) & (amount > LEAST_GROUND)
    cells = F.avg_pool2d(code, CELL_PX, ceil_mode=True)
    red, blue = (cells[:, ::2] - cells[:, 1:2] - ground).split(1, 1)
    purple = (red > PURPLE[0]) & (blue > PURPLE[1]) & (cells[:, 2:] > cells[:, 1:2] + PURPLE[1])
    share = (purple & rim & (halo > 0)).sum() / rim.sum().clamp(min=2 * LEAST_RIM_CELLS)
    return axial * float(between(share, FRINGED))


def without_fringes(frame: Frame, top: int, band: Tensor, share: float) -> Tensor:
    """Return a band of corrected light (3, h, W) less a share of the purple in its halos."""
    start, stop = max(top - CONTEXT_PX, 0) // CELL_PX * CELL_PX, top + band.shape[1]
    around = frame.read(slice(start, stop + CONTEXT_PX), slice(None)) / frame.white
    _, halo, ground, _ = _survey(root_encode(around[None]))
    if not halo.any():
        return band
    maps = torch.cat([share * halo, ground.clamp_(min=0)], 1)
    maps = F.interpolate(maps, scale_factor=float(CELL_PX), mode="bilinear")
    weight, ground = maps[0, :, top - start : stop - start, : frame.width].split([1, 2])
    code = root_encode(band / frame.white)
    red, blue = (code[::2] - code[1] - ground).clamp_(min=0)
    # Red alone is no fringe, and nor is the blue of a sky, in which red lies far below green.
    blue *= (1 + 2 * (code[0] - code[1]) / (code[2] - code[1]).clamp(min=1e-3)).clamp_(0, 1)
    mended = code[::2] - weight * torch.stack([torch.minimum(red, 1.5 * blue), blue])
    change = frame.white * (root_decode(mended) - root_decode(code[::2]))
    return torch.stack([band[0] + change[0], band[1], band[2] + change[1]])
