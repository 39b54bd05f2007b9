"""What a sensor adds to the light: noise, clipping and a colour mosaic."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

# Malvar, He and Cutler (2004): the estimates at a sample of green at red or blue, of the colour
# beside a green, of the colour above it, and of the opposite colour. Upper left quarters, in 8ths.
_QUARTERS = (
    ((0, 0, -1), (0, 0, 2), (-1, 2, 4)),
    ((0, 0, 0.5), (0, -1, 0), (-1, 4, 5)),
    ((0, 0, -1), (0, -1, 4), (0.5, 0, 5)),
    ((0, 0, -1.5), (0, 2, 0), (-1.5, 0, 6)),
)
_SAMPLE, _GREEN, _BESIDE, _ABOVE, _OPPOSITE = range(5)
# For each site of an RGGB cell: its row, its column, and where its red, green and blue come from.
_SITES = (
    (0, 0, [_SAMPLE, _GREEN, _OPPOSITE]),
    (0, 1, [_BESIDE, _SAMPLE, _ABOVE]),
    (1, 0, [_ABOVE, _SAMPLE, _BESIDE]),
    (1, 1, [_OPPOSITE, _GREEN, _SAMPLE]),
)


@dataclass(frozen=True)
class Sensor:
    """Noise of variance `shot * light + read`, where light of 1 fills a pixel."""

    shot: float = 0.0
    read: float = 0.0

    def noise(self, light: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """Return one draw of the noise on `light`."""
        draw = torch.randn(light.shape, generator=generator, device=light.device)
        return draw * (self.shot * light.clamp(min=0) + self.read).sqrt()

    def expose(self, light: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """Return what the sensor records of `light`: noisy, and clipped to 0..1."""
        return (light + self.noise(light, generator)).clamp(0, 1)


def mosaic(light: Tensor) -> Tensor:
    """Return the RGGB samples (N, 1, H, W) of frames (N, 3, H, W)."""
    samples = torch.empty_like(light[:, :1])
    for row, column, sources in _SITES:
        samples[:, 0, row::2, column::2] = light[:, sources.index(_SAMPLE), row::2, column::2]
    return samples


def demosaic(samples: Tensor) -> Tensor:
    """Return frames (N, 3, H, W) from RGGB samples, by gradient-corrected interpolation."""
    mirror = [0, 1, 2, 1, 0]
    filters = samples.new_tensor(_QUARTERS)[:, None, mirror][..., mirror] / 8
    estimates = torch.cat([samples, F.conv2d(F.pad(samples, [2] * 4, "reflect"), filters)], 1)
    light = samples.new_empty(len(samples), 3, *samples.shape[-2:])
    for row, column, sources in _SITES:
        light[..., row::2, column::2] = estimates[..., row::2, column::2][:, sources]
    return light
