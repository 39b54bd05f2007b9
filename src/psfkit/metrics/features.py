"""Feature similarity (Zhang et al. 2011), on Kovesi's phase congruency."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.metrics.pieces import reduced

SIDE_PX = 256  # pictures are reduced to about this
WAVELENGTHS_PX, DIRECTIONS = (6, 12, 24, 48), 4
BANDWIDTH, ANGLE_SIGMA = 0.55, math.pi / DIRECTIONS / 1.2
NOISE_SIGMAS, NOISE_SHARE = 2.0, 1 / 1.7
YIQ = ((0.299, 0.587, 0.114), (0.596, -0.274, -0.322), (0.211, -0.523, 0.312))
# For phase congruency, gradient and chrominance, on codes of 0 to 255.
FLOORS, COLOUR_POWER = (0.85, 160.0, 200.0), 0.03


def _log_gabors(height: int, width: int, device: torch.device) -> Tensor:
    """Return the filters' spectra (directions, scales, H, W)."""
    wave = (
        torch.fft.fftfreq(width, device=device)
        - 1j * torch.fft.fftfreq(height, device=device)[:, None]
    )
    wavelengths = torch.tensor(WAVELENGTHS_PX, device=device)[:, None, None]
    radial = (-(wave.abs() * wavelengths).log().square() / (2 * math.log(BANDWIDTH) ** 2)).exp()
    turns = torch.arange(DIRECTIONS, device=device)[:, None, None, None] * math.pi / DIRECTIONS
    angular = (-(wave * (-1j * turns).exp()).angle().square() / (2 * ANGLE_SIGMA**2)).exp()
    return angular * radial / (1 + (wave.abs() / 0.45) ** 30)


def _congruency(luma: Tensor) -> Tensor:
    """Return how well the phases of all scales agree, beyond noise, at each pixel (N, H, W)."""
    filters = _log_gabors(luma.shape[1], luma.shape[2], luma.device)
    responses = torch.fft.ifft2(torch.fft.fft2(luma)[:, None, None] * filters)
    aligned = responses * responses.sum(2, keepdim=True).sgn().conj()
    energy = (aligned.real - aligned.imag.abs()).sum(2)
    # The finest scale's median response gives the noise, whose energy is Rayleigh-distributed.
    finest = responses[:, :, 0].abs().square().flatten(2).median(2)[0] / math.log(2)
    power = finest / (filters[:, 0].square().sum((1, 2)) + 1e-20)
    gain = torch.fft.ifft2(filters.sum(1)).real.square().sum((1, 2)) * luma[0].numel()
    spread = math.sqrt(math.pi / 2) + NOISE_SIGMAS * math.sqrt(2 - math.pi / 2)
    threshold = NOISE_SHARE * spread * (power * gain).sqrt()
    return (energy - threshold[..., None, None]).clamp(min=0).sum(1) / (
        responses.abs().sum((1, 2)) + 1e-4
    )


def _alike(values: Tensor, floor: float) -> Tensor:
    first, second = values.chunk(2)
    return (2 * first * second + floor) / (first.square() + second.square() + floor)


def fsim(result: Tensor, reference: Tensor) -> Tensor:
    """Return the feature similarity (...): FSIMc for colour, and FSIM for grey."""
    factor = max(round(min(result.shape[-2:]) / SIDE_PX), 1)
    height, width = (side // factor for side in result.shape[-2:])
    small = [reduced(one, factor)[..., :height, :width] for one in (result, reference)]
    both = 255 * torch.stack(small).flatten(0, -4)
    if both.shape[1] == 3:
        both = torch.einsum("dc,nchw->ndhw", both.new_tensor(YIQ), both)
    scharr = both.new_tensor([3, 10, 3])[:, None] * both.new_tensor([1, 0, -1]) / 16
    gradient = F.conv2d(both[:, :1], torch.stack([scharr, scharr.T])[:, None], padding=1).norm(
        dim=1
    )
    congruency = _congruency(both[:, 0])
    colour = _alike(both[:, 1:], FLOORS[2]).prod(1).abs() ** COLOUR_POWER
    weight = torch.maximum(*congruency.chunk(2)) + 1e-9
    score = _alike(congruency, FLOORS[0]) * _alike(gradient, FLOORS[1]) * colour * weight
    return (score.sum((1, 2)) / weight.sum((1, 2))).view(result.shape[:-3])
