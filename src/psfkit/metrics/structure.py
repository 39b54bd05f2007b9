"""Structural similarity (Wang et al. 2004), and its multi-scale form (2003)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.metrics.pieces import pieces, reduced

WINDOW_PX, SIGMA_PX = 11, 1.5
FLOORS = (0.01**2, 0.03**2)  # of the luminance term, and of the contrast and structure term
SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)


def _similarities(result: Tensor, reference: Tensor) -> Tensor:
    """Return each channel's mean SSIM, and that without its luminance term, (2, ..., C).

    The Gaussian window stays within the picture, and shrinks for one smaller than itself.
    """
    size = min(WINDOW_PX, *result.shape[-2:])
    position = torch.arange(size, device=result.device) - (size - 1) / 2
    window = (-((position / SIGMA_PX) ** 2) / 2).softmax(0)
    sums, count = [], 0
    for a, b in pieces(result, reference, size - 1):
        moments = torch.stack([a, b, a * b, a * a + b * b])
        planes = moments.flatten(0, -3)[None].contiguous(memory_format=torch.channels_last)
        for shape in ((size, 1), (1, size)):
            filters = window.to(planes).view(shape).expand(planes.shape[1], 1, -1, -1)
            planes = F.conv2d(planes, filters, groups=len(filters))
        mean_a, mean_b, product, energy = planes[0].contiguous().unflatten(0, moments.shape[:-2])
        cross, squares = 2 * mean_a * mean_b, mean_a.square() + mean_b.square()
        structure = (2 * product - cross + FLOORS[1]) / (energy - squares + FLOORS[1])
        similarity = structure * (cross + FLOORS[0]) / (squares + FLOORS[0])
        sums.append(torch.stack([similarity.sum((-2, -1)), structure.sum((-2, -1))]))
        count += similarity.shape[-2:].numel()
    return torch.stack(sums).sum(0) / count


def ssim(result: Tensor, reference: Tensor) -> Tensor:
    """Return the structural similarity (...), averaged over the channels."""
    return _similarities(result, reference)[0].mean(-1)


def ms_ssim(result: Tensor, reference: Tensor) -> Tensor:
    """Return the structural similarity (...) over five scales, averaged over the channels."""
    score = torch.ones((), device=result.device)
    for number, weight in enumerate(SCALE_WEIGHTS, 1):
        whole, structure = _similarities(result, reference)
        score = (
            score * (whole if number == len(SCALE_WEIGHTS) else structure).clamp(min=1e-6) ** weight
        )
        result, reference = reduced(result, 2), reduced(reference, 2)
    return score.mean(-1)
