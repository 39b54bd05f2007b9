"""What a method has done to a tile's tones, apart from what it has done to its detail."""

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.optics.local import local_mean

CELL_PX, REACH = 4, 3
DRIFT_VARIANCES = 6.0  # shadows are noisier than the mean of a photograph
FLAT = 0.02  # RMS, in the root code: a flatter neighbourhood is only shifted


def retoned(code: Tensor, result: Tensor) -> Tensor:
    """Return tiles (N, 3, H, W) under the local line that best maps their cells to the result's."""
    before, change = F.avg_pool2d(code, CELL_PX), F.avg_pool2d(result - code, CELL_PX)
    moments = torch.cat([before, change, before * before, before * change], 1)
    mean, shift, square, product = local_mean(moments, REACH).chunk(4, 1)
    slope = (product - mean * shift) / (square - mean * mean + FLAT**2)
    line = local_mean(torch.cat([slope + 1, shift - slope * mean], 1), REACH // 2)
    gain, offset = F.interpolate(line, code.shape[-2:], mode="bilinear").chunk(2, 1)
    return offset.addcmul(gain, code)


def drift(change: Tensor, noise: Tensor) -> Tensor:
    """Return the part of a change of light that is only the mean's, as far as noise explains it.

    Noise that is smoothed in the root code takes its variance off the mean light.
    """
    cells = local_mean(F.avg_pool2d(change, 2 * CELL_PX), 1)
    most = float(DRIFT_VARIANCES * noise.square().mean())
    return F.interpolate(cells.clamp_(-most, most), change.shape[-2:], mode="bilinear")
