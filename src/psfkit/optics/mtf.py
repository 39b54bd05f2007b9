"""Modulation transfer, and how far two transfer functions lie apart."""

import math
from functools import lru_cache

import torch
from torch import Tensor

from psfkit.optics.otf import centred_axis, otf_at, phasors

NYQUIST = 0.5  # cycles per pixel
# Where OTFs are compared: denser at the low frequencies, which carry most of a picture.
PROBE_RINGS = (0.03, 0.06, 0.1, 0.14, 0.19, 0.25, 0.32, 0.42)
PROBE_DIRECTIONS = 8


def mtf(
    kernels: Tensor, frequency: Tensor, angle_deg: float = 0.0, oversampling: int = 1
) -> Tensor:
    """Return the MTF (..., n) of kernels (..., k, k) for waves that run at `angle_deg` from x."""
    angle = math.radians(angle_deg)
    fx, fy = frequency * math.cos(angle), frequency * math.sin(angle)
    return otf_at(kernels, fx, fy, oversampling).abs()


def pixel_mtf(frequency: Tensor, angle_deg: float = 0.0) -> Tensor:
    """Return the MTF of a square pixel. A system's MTF is its kernel's times this."""
    angle = math.radians(angle_deg)
    return ((frequency * math.cos(angle)).sinc() * (frequency * math.sin(angle)).sinc()).abs()


def mtf50(frequency: Tensor, curves: Tensor) -> Tensor:
    """Return the frequency at which curves (..., n) first fall to a half; NaN if they never do."""
    below = curves <= 0.5
    after = below.int().argmax(-1, keepdim=True).clamp(min=1)
    high, low = curves.gather(-1, after - 1), curves.gather(-1, after)
    crossing = torch.lerp(frequency[after - 1], frequency[after], (high - 0.5) / (high - low))
    return torch.where(below.any(-1), crossing[..., 0], math.nan)


def probe_frequencies(angle: Tensor) -> tuple[Tensor, Tensor]:
    """Return fx and fy (..., rings * directions) of the probes, turned by `angle` (...) radians."""
    steps = torch.arange(PROBE_DIRECTIONS, device=angle.device) * math.pi / PROBE_DIRECTIONS
    direction, rings = (
        (angle[..., None] + steps)[..., None, :],
        angle.new_tensor(PROBE_RINGS)[:, None],
    )
    return (rings * direction.cos()).flatten(-2), (rings * direction.sin()).flatten(-2)


@lru_cache(maxsize=8)
@torch.inference_mode(False)
def _probe_waves(size: int, device: torch.device) -> Tensor:
    fx, fy = probe_frequencies(torch.zeros((), device=device))
    position = centred_axis(size, device)
    waves = phasors(fy, position)[:, :, None] * phasors(fx, position)[:, None]
    return torch.view_as_real(waves.flatten(1).T).flatten(1)


def probe_otf(kernels: Tensor, angle: Tensor | None = None) -> Tensor:
    """Return the OTF (..., C, probes) of kernels (..., C, k, k), the probes turned by `angle`."""
    if angle is not None:
        return otf_at(kernels, *probe_frequencies(angle[..., None]))
    parts = kernels.flatten(-2) @ _probe_waves(kernels.shape[-1], kernels.device)
    return torch.view_as_complex(parts.unflatten(-1, (-1, 2)))


def otf_variance(difference: Tensor) -> Tensor:
    """Return the mean square (...) of a difference (..., C, probes) between OTFs.

    Its root is the unit of a field's uncertainty.
    """
    return (difference.real.square() + difference.imag.square()).mean((-2, -1))
