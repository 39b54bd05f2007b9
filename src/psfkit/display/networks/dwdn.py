"""DWDN (Dong, Roth and Schiele 2020): Wiener deconvolution of learned features."""

from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from psfkit.display.networks.adaptation import DualInput, Residual, conv, quiet, run
from psfkit.optics.local import local_mean

LEAST_NOISE_RATIO = 2e-3


class DWDN(DualInput):
    """Each feature gets a Wiener filter of its own. One encoder-decoder then refines them at half
    size, and again at full size with what it found there."""

    published: ClassVar[dict[str, Any]] = {"features": 16, "width": 32, "blocks": 3, "size": 5}

    def __init__(self, features: int = 16, width: int = 16, blocks: int = 1, size: int = 3) -> None:
        super().__init__()
        self.config = {"features": features, "width": width, "blocks": blocks, "size": size}

        def stage(channels: int) -> list[nn.Module]:
            return [Residual(channels, size) for _ in range(blocks)]

        def encoder(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
            return nn.Sequential(
                conv(inputs, outputs, size, stride), nn.ReLU(True), *stage(outputs)
            )

        def decoder(inputs: int) -> nn.Module:
            enlarge = nn.ConvTranspose2d(inputs, inputs // 2, 3, 2, 1, 1)
            return nn.Sequential(*stage(inputs), enlarge, nn.ReLU(True))

        self.features = encoder(3, features)
        self.entries = nn.ModuleList([encoder(features, width), encoder(features + width, width)])
        self.down = nn.ModuleList([encoder(width, 2 * width, 2), encoder(2 * width, 4 * width, 2)])
        self.up = nn.ModuleList([decoder(4 * width), decoder(2 * width)])
        self.exit, self.head = nn.Sequential(*stage(width)), quiet(conv(width, 3, size))

    def _refined(self, entry: nn.Module, maps: Tensor) -> Tensor:
        fine = run(entry, maps)
        middle = run(self.down[0], fine)
        middle = middle + run(self.up[0], run(self.down[1], middle))
        return run(self.exit, fine + run(self.up[1], middle))

    def deconvolved(self, picture: Tensor, transfer: Tensor) -> Tensor:
        features, transfer = run(self.features, picture), transfer.mean(1, keepdim=True)
        with torch.no_grad():  # a feature's noise is what a small mean filter takes from it
            noise = (features - local_mean(features, 1)).var((2, 3), keepdim=True)
            ratio = 0.1 * noise / (features.var((2, 3), keepdim=True) + 1e-6) + LEAST_NOISE_RATIO
            wiener = transfer.conj() / (transfer.abs().square() + ratio)
        clear = torch.fft.irfft2(torch.fft.rfft2(features) * wiener, picture.shape[2:])
        coarse = self._refined(self.entries[0], F.avg_pool2d(clear, 2))
        coarse = F.interpolate(coarse, scale_factor=2.0, mode="bilinear")
        return picture + run(
            self.head, self._refined(self.entries[1], torch.cat([clear, coarse], 1))
        )
