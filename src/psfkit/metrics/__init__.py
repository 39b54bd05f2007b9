"""How close a picture is to a reference. Both are codes in 0..1, (..., C, H, W)."""

import torch
from torch import Tensor

SSIM_WINDOW_PX = 11
SSIM_SIGMA_PX = 1.5
SSIM_FLOORS = (0.01**2, 0.03**2)
BAND_PX = 128  # rows scored at a time, so that memory does not grow with the picture


def _bands(result: Tensor, reference: Tensor, overlap: int) -> list[tuple[Tensor, Tensor]]:
    rows = (
        slice(top, top + BAND_PX + overlap) for top in range(0, result.shape[-2] - overlap, BAND_PX)
    )
    return [(result[..., band, :], reference[..., band, :]) for band in rows]


def psnr(result: Tensor, reference: Tensor) -> Tensor:
    """Return the peak signal-to-noise ratio (...) in dB; infinite for equal pictures."""
    sums = [(a - b).square().sum((-3, -2, -1)) for a, b in _bands(result, reference, 0)]
    return -10 * (torch.stack(sums).sum(0) / result.shape[-3:].numel()).log10()


def ssim(result: Tensor, reference: Tensor) -> Tensor:
    """Return the structural similarity (...) of Wang et al. (2004), averaged over the channels.

    The Gaussian window stays within the picture, and shrinks for one smaller than itself.
    """
    size = min(SSIM_WINDOW_PX, *result.shape[-2:])
    position = torch.arange(size) - (size - 1) / 2
    window = (-((position / SSIM_SIGMA_PX) ** 2) / 2).softmax(0).tolist()

    def local_mean(values: Tensor) -> Tensor:
        for axis in (-2, -1):
            length = values.shape[axis] - size + 1
            total = window[0] * values.narrow(axis, 0, length)
            for shift in range(1, size):
                total.add_(values.narrow(axis, shift, length), alpha=window[shift])
            values = total
        return values

    sums, count = [], 0
    for a, b in _bands(result, reference, size - 1):
        mean_a, mean_b = local_mean(a), local_mean(b)
        cross, squares = 2 * mean_a * mean_b, mean_a.square() + mean_b.square()
        structure = (2 * local_mean(a * b) - cross + SSIM_FLOORS[1]) / (
            local_mean(a * a + b * b) - squares + SSIM_FLOORS[1]
        )
        similarity = structure * (cross + SSIM_FLOORS[0]) / (squares + SSIM_FLOORS[0])
        sums.append(similarity.sum((-3, -2, -1)))
        count += similarity.shape[-3:].numel()
    return torch.stack(sums).sum(0) / count
