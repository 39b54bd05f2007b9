"""How a patch is put together from its Wiener results (equations 26 to 32).

Positions are in patch widths from the patch's centre.
"""

import torch
from torch import Tensor

QUARTERS = ((-0.25, -0.25), (0.25, -0.25), (-0.25, 0.25), (0.25, 0.25))
# The queries of each patch width in pixels: the centre, and the midpoints between the quarters.
LAYOUTS = {
    128: ((0.0, 0.0),),
    256: ((0.0, 0.0), (0.0, -0.25), (-0.25, 0.0), (0.25, 0.0), (0.0, 0.25)),
}
# Of the Gaussian windows. With the first, the quarters pass into each other about linearly.
QUARTER_SIGMA, QUERY_SIGMA = 0.25, 0.125
BORDER_EPSILON = 0.1  # the queries give way to the quarters about two sigmas from the nearest


def _windows(centres: Tensor, axis: Tensor, sigma: float) -> Tensor:
    across, down = (-((axis - centres.T[..., None]) / sigma).square().clamp(max=40) / 2).exp()
    return down[:, :, None] * across[:, None]


def assembly_weights(queries: Tensor, attention: Tensor, fusion: Tensor, axis: Tensor) -> Tensor:
    """Return the share (N, 4 + m, H, H) of each quarter's and each query's result in each pixel.

    `attention` (N, m) is the positive weight of each of the queries (m, 2), and `fusion` (N, m) the
    share of its own result beside the quarters'. The pixels lie at `axis` (H,) each way.
    """
    quarters = _windows(axis.new_tensor(QUARTERS), axis, QUARTER_SIGMA)
    weights = attention[..., None, None] * _windows(queries, axis, QUERY_SIGMA)
    # Normalising (28) and masking (31) come to one division.
    own = fusion[..., None, None] * weights / (weights.sum(1, keepdim=True) + BORDER_EPSILON)
    return torch.cat([(1 - own.sum(1, keepdim=True)) * (quarters / quarters.sum(0)), own], 1)
