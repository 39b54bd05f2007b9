"""What a method has done to a tile's tones, apart from what it has done to its detail."""

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.optics.local import local_mean

CELL_PX, REACH = 4, 3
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
