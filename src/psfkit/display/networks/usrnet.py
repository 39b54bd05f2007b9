"""USRNet (Zhang, Van Gool and Timofte 2020): half-quadratic splitting, unrolled."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from psfkit.display.networks.adaptation import DualInput, Residual, closest, conv, quiet, run

FIRST_WEIGHT = 0.03  # about where the data step's weights start


class Prior(nn.Module):
    """The ResUNet that all iterations share. It takes the picture and a map of its strength."""

    def __init__(self, widths: Sequence[int], blocks: int) -> None:
        super().__init__()

        def stage(width: int) -> list[nn.Module]:
            return [Residual(width) for _ in range(blocks)]

        self.stem, self.body = conv(4, widths[0]), nn.Sequential(*stage(widths[-1]))
        self.down = nn.ModuleList(
            nn.Sequential(*stage(a), nn.Conv2d(a, b, 2, 2)) for a, b in pairwise(widths)
        )
        self.up = nn.ModuleList(
            nn.Sequential(nn.ConvTranspose2d(b, a, 2, 2), *stage(a)) for a, b in pairwise(widths)
        )
        self.head = quiet(conv(widths[0], 3))

    def forward(self, inputs: Tensor) -> Tensor:
        skips = [self.stem(inputs)]
        for down in self.down:
            skips.append(down(skips[-1]))
        maps = self.body(skips[-1])
        for up in reversed(self.up):
            maps = up(maps + skips.pop())
        return self.head(maps + skips.pop())


class USRNet(DualInput):
    """Alternates a closed-form data step with the prior. A small network sets both strengths."""

    published: ClassVar[dict[str, Any]] = {
        "iterations": 8,
        "widths": (64, 128, 256, 512),
        "blocks": 2,
    }

    def __init__(
        self, iterations: int = 4, widths: Sequence[int] = (16, 32, 32, 48), blocks: int = 1
    ) -> None:
        super().__init__()
        self.config = {"iterations": iterations, "widths": list(widths), "blocks": blocks}
        self.prior = Prior(widths, blocks)
        self.strengths = nn.Sequential(
            nn.Linear(2, 64),
            nn.ReLU(),
            nn.Linear(64, 64),
            nn.ReLU(),
            nn.Linear(64, 2 * iterations),
            nn.Softplus(),
        )

    def deconvolved(self, picture: Tensor, transfer: Tensor) -> Tensor:
        observed, result = torch.fft.rfft2(picture), picture
        noise_and_scale = picture.new_tensor([0, 1])
        for weight, strength in self.strengths(noise_and_scale).view(-1, 2):
            result = closest(observed, transfer, result, FIRST_WEIGHT * weight + 1e-6)
            inputs = torch.cat([result, strength.expand_as(result[:, :1])], 1)
            result = result + run(self.prior, inputs)
        return result
