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
from psfkit.optics.frame import Bands, Frame
from psfkit.optics.otf import convolve_periodic
from psfkit.optics.threads import in_parallel
from psfkit.optics.tiling import fast_length, mirrored_part

CELLS_ON_DIAGONAL = 60
LEAST_STEP_PX, MOST_STEP_PX = 16, 160  # a few rows of longer ones would outweigh a huge frame


def blur(light: Tensor, field: Field) -> Tensor:
    """Return frames (..., C, H, W) as the lens of `field` images them. Gradients pass through."""
    height, width = light.shape[-2:]
    frame = Frame(width, height, lambda rows, columns: light[..., rows, columns])
    return torch.cat([band for _, band in blurred_bands(frame, field)], -2)


def blurred_bands(frame: Frame, field: Field, workers: int = 0) -> Bands:
    """Yield a frame's image band by band. With `workers`, in parallel and without gradients."""
    width, height = frame.size_px
    reach = field.kernels_at(torch.zeros(1, 2)).shape[-1] // 2
    cell = min(round(math.hypot(height, width) / CELLS_ON_DIAGONAL), MOST_STEP_PX)
    least_step = max(cell, LEAST_STEP_PX, reach)
    size = fast_length(2 * (least_step + reach))
    step = size // 2 - reach
    rows, columns = (math.ceil((length + 2 * reach) / step) + 1 for length in (height, width))
    tent = 1 - (torch.arange(2 * step) + 0.5 - step).abs() / step
    first = -reach - step  # where the first tile's window starts
    node_x = (torch.arange(columns) * step - reach).clamp(0, width).float()

    def spread(row: int) -> Tensor:
        """Return the image, `size` rows from `reach` above its windows, of one row of parts."""
        top = first + row * step
        light = mirrored_part(frame, top, top + 2 * step, first, first + (columns + 1) * step)
        node_y = torch.tensor([float(min(max(top + step, 0), height))])
        kernels = field.kernels_at(grid_points(node_x, node_y)).to(light.device)
        kernels = kernels.mean(1, keepdim=True) if light.shape[-3] == 1 else kernels
        parts, window = light.unfold(-1, 2 * step, step), (tent * tent[:, None]).to(light.device)
        strip = light.new_zeros(*light.shape[:-2], size, (columns - 1) * step + size)
        for column, (part, kernel) in enumerate(zip(parts.unbind(-2), kernels, strict=True)):
            image = convolve_periodic(F.pad(part * window, [reach] * 4), kernel)
            strip[..., column * step : column * step + size] += image
        return strip.narrow(-1, reach - first, width)

    strips = (
        in_parallel(torch.inference_mode()(spread), range(rows), workers)
        if workers
        else map(spread, range(rows))
    )
    above = None
    for row, strip in enumerate(strips):
        if above is not None:
            strip[..., : size - step, :] += above
        top, above = first - reach + row * step, strip[..., step:, :]
        stop = height - top if row == rows - 1 else min(step, height - top)
        if stop > max(-top, 0):
            yield max(top, 0), strip[..., max(-top, 0) : stop, :]


def blur_adjoint(image: Tensor, field: Field) -> Tensor:
    """Return the transpose of `blur` applied to `image`: <blur(x), y> = <x, blur_adjoint(y)>."""
    return torch.func.vjp(lambda light: blur(light, field), torch.zeros_like(image))[1](image)[0]
