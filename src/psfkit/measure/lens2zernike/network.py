"""ResNet-18 with a coefficient head and two map heads (section 2.2)."""

from itertools import pairwise
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from psfkit.measure.lens2zernike.optics import KERNEL_PX, MAP_PX, TERMS
from psfkit.networks.precision import reduced_precision
from psfkit.optics.coding import root_encode
from psfkit.optics.zernike import noll_orders

PATCH_PX = 256
# About how large each term is, in waves. The coefficient loss is taken in these units.
SPREADS = tuple(0.12 * 0.6 ** abs(noll_orders(j)[0] - 2) for j in range(2, TERMS + 2))


def whitened(light: Tensor) -> Tensor:
    """Return the slopes (N, 2, H, W) of patches of one colour (N, 1, H, W), at unit strength."""
    code = F.pad(root_encode(light), [0, 1, 0, 1], "replicate")
    slopes = torch.cat([code.diff(dim=2)[..., :-1], code.diff(dim=3)[..., :-1, :]], 1)
    slopes = slopes / (slopes.square().mean((1, 2, 3), keepdim=True).sqrt() + 1e-3)
    return slopes.contiguous(memory_format=torch.channels_last)


def _conv(inputs: int, outputs: int, size: int, stride: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)
    )


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.first, self.second = _conv(inputs, outputs, 3, stride), _conv(outputs, outputs, 3, 1)
        self.skip = nn.Identity() if stride == 1 else _conv(inputs, outputs, 1, 2)

    def forward(self, maps: Tensor) -> Tensor:
        return (self.second(self.first(maps).relu_()) + self.skip(maps)).relu_()


class MapHead(nn.Module):
    """Decodes the pooled features into a square map; their places in the patch do not matter."""

    def __init__(self, features: int, side: int) -> None:
        super().__init__()
        self.side, self.seed = side, nn.Linear(features, 32 * 4 * 4)
        self.layers = nn.ModuleList(nn.Conv2d(32, 32, 3, padding=1) for _ in range(2))
        self.head = nn.Conv2d(32, 1, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        maps = self.seed(features).view(-1, 32, 4, 4)
        for layer in self.layers:
            maps = F.gelu(layer(F.interpolate(maps, scale_factor=2.0, mode="bilinear")))
        return self.head(F.interpolate(maps, self.side, mode="bilinear"))[:, 0]


class Lens2Zernike(nn.Module):
    published: ClassVar[dict[str, Any]] = {"width": 64}

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.config = {"width": width}
        widths = [width] + [width * 2 ** (n // 2) for n in range(8)]
        self.encoder = nn.Sequential(
            _conv(2, width, 7, 2),
            nn.ReLU(True),
            nn.MaxPool2d(3, 2, 1),
            *(Block(*pair) for pair in pairwise(widths)),
        )
        self.head = nn.Linear(8 * width, TERMS)
        self.wavefront, self.psf = MapHead(8 * width, MAP_PX), MapHead(8 * width, KERNEL_PX)

    def forward(self, light: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the terms in waves, and the heads' wavefront and PSF, for patches (N, 1, H, W)."""
        with reduced_precision(light.device):
            features = self.encoder(whitened(light))
        features = features.float().mean((2, 3))
        psf = self.psf(features).flatten(1).softmax(1).unflatten(1, (KERNEL_PX, KERNEL_PX))
        waves = self.head(features) * features.new_tensor(SPREADS)
        return waves, self.wavefront(features), psf
