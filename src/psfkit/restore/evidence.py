"""What is known of a batch of tiles, and its deconvolution."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from psfkit.optics.coding import root_encode
from psfkit.optics.otf import otf
from psfkit.optics.wiener import wiener

COLOUR_SMOOTHNESS = 12.0  # colour differences have this much less gradient energy than luminance
LEAST_WEIGHT = 1e-4  # even a noiseless tile is not quite the convolution that the filter assumes
Offsets = Sequence[tuple[float, float]]


@dataclass(frozen=True, eq=False)
class Probes:
    """Where tiles lie, and their kernels (N, p, 3, k, k) at the points that a method asks for."""

    kernels: Tensor
    centres: Tensor  # (N, 2): of the tiles, in half-diagonals from the frame's centre
    step: Tensor | float  # from one tile to the next, in half-diagonals; or (N, 1, 1)
    step_px: int

    def places(self, offsets: Offsets) -> Tensor:
        """Return the points (N, p, 2) that lie so many steps from each tile's centre."""
        return self.centres[:, None] + self.step * self.centres.new_tensor(offsets)


@dataclass(frozen=True, eq=False)
class Evidence:
    """Periodic tiles of linear light (N, 3, H, W) with their kernels (N, 3, k, k).

    `uncertainty` (N,) is the RMS error of the kernels' OTF, and `noise` (N, 2) the RMS noise of
    luminance and of colour in the root code.
    """

    light: Tensor
    kernels: Tensor
    uncertainty: Tensor
    noise: Tensor
    probes: Probes | None = None

    def weights(self, scene_gradients: Sequence[float]) -> Tensor:
        """Return the Wiener filter's weights for each RMS scene gradient."""
        variance = self.noise.square()
        luminance, colour = variance[:, 0], COLOUR_SMOOTHNESS * variance.mean(1)
        energies = self.light.new_tensor(scene_gradients).square().view(-1, 1, 1)
        return torch.stack([luminance, colour], 1) / energies + LEAST_WEIGHT

    def code(self, border: int, light: Tensor | None = None) -> Tensor:
        """Return the root code of the tiles, or of a result for them, less a border."""
        height, width = self.light.shape[-2:]
        light = self.light if light is None else light
        return root_encode(light[..., border : height - border, border : width - border])

    def deconvolved(self, scene_gradients: Sequence[float], border: int) -> list[Tensor]:
        """Return the `code` of the tiles, then of a Wiener result for each RMS scene gradient."""
        transfer = otf(self.kernels, (self.light.shape[-2], self.light.shape[-1]))
        results = wiener(self.light, transfer, self.weights(scene_gradients), self.uncertainty)
        return [self.code(border, light) for light in (self.light, *results)]
