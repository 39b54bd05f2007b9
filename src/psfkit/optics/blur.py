"""The spatially varying blur, and its adjoint.

The scene is split by overlapping tent windows that add up to 1. Each part is convolved with the
kernel at its middle and the parts are added, so every scene point spreads by its own kernel and no
light is lost. Beyond the frame the scene is mirrored.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.optics.field import Field, grid_points
from psfkit.optics.otf import convolve_periodic
from psfkit.optics.tiling import fast_length, mirrored

CELLS_ON_DIAGONAL = 60
LEAST_STEP_PX = 16


def blur(light: Tensor, field: Field) -> Tensor:
    """Return frames (..., C, H, W) as the lens of `field` images them. Gradients pass through."""
    height, width = light.shape[-2:]
    reach = field.kernels_at(light.new_zeros(1, 2)).shape[-1] // 2
    least_step = max(round(math.hypot(height, width) / CELLS_ON_DIAGONAL), LEAST_STEP_PX, reach)
    size = fast_length(2 * (least_step + reach))
    step = size // 2 - reach
    rows, columns = (math.ceil((length + 2 * reach) / step) + 1 for length in (height, width))
    tent = 1 - (torch.arange(2 * step, device=light.device) + 0.5 - step).abs() / step
    window = tent * tent[:, None]
    first = -reach - step  # where the first tile's window starts
    across = mirrored(first, first + (columns + 1) * step, width).to(light.device)
    node_x = (torch.arange(columns) * step - reach).clamp(0, width).float()
    image = torch.zeros_like(light)
    for row in range(rows):
        top = first + row * step
        strip = light.index_select(
            -2, mirrored(top, top + 2 * step, height).to(light.device)
        ).index_select(-1, across)
        node_y = torch.tensor([min(max(top + step, 0), height)]).float()
        kernels = field.kernels_at(grid_points(node_x, node_y)).to(light.device)
        if light.shape[-3] == 1:
            kernels = kernels.mean(1, keepdim=True)
        parts = strip.unfold(-1, 2 * step, step).unbind(-2)
        strip = light.new_zeros(*light.shape[:-2], size, (columns - 1) * step + size)
        for column, (part, kernel) in enumerate(zip(parts, kernels, strict=True)):
            spread = convolve_periodic(F.pad(part * window, [reach] * 4), kernel)
            strip[..., column * step : column * step + size] += spread
        top, left = top - reach, reach - first
        start, stop = max(top, 0), min(top + size, height)
        image[..., start:stop, :] += strip[..., start - top : stop - top, left : left + width]
    return image


def blur_adjoint(image: Tensor, field: Field) -> Tensor:
    """Return the transpose of `blur` applied to `image`: <blur(x), y> = <x, blur_adjoint(y)>."""
    return torch.func.vjp(lambda light: blur(light, field), torch.zeros_like(image))[1](image)[0]
