"""ResNet-18 with a coefficient head and two map heads (section 2.2)."""

from itertools import pairwise
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from psfkit.measure.lens2zernike.optics import KERNEL_PX, MAP_PX, TERMS
from psfkit.measure.lens2zernike.views import MAPS, directions, slope_maps, spectral_maps
from psfkit.networks.precision import reduced_precision
from psfkit.optics.zernike import noll_orders

PLACES = 4
# About how large each term is, in waves. The coefficient loss is taken in these units.
SPREADS = tuple(0.12 * 0.6 ** abs(noll_orders(j)[0] - 2) for j in range(2, TERMS + 2))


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
            maps = F.gelu(layer(F.interpolate(maps, scale_factor=2.0, mode="nearest")))
        return F.interpolate(self.head(maps), self.side, mode="bicubic")[:, 0]


class Lens2Zernike(nn.Module):
    """With `spectral`, the encoder sees maps of the patch's spectra in place of its pixels."""

    published: ClassVar[dict[str, Any]] = {"width": 64, "spectral": False}

    def __init__(self, width: int = 32, spectral: bool = True) -> None:
        super().__init__()
        self.config, self.spectral = {"width": width, "spectral": spectral}, spectral
        self.view = spectral_maps if spectral else slope_maps
        widths = [width] + [width * 2 ** (n // 2) for n in range(8)]
        # The maps are an eighth of the patch's size, so their stem reduces them less.
        stem = (
            [_conv(MAPS + PLACES, width, 5, 2), nn.ReLU(True)]
            if spectral
            else [_conv(2, width, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)]
        )
        self.encoder = nn.Sequential(*stem, *(Block(*pair) for pair in pairwise(widths)))
        self.head = nn.Linear(8 * width, TERMS)
        self.wavefront, self.psf = MapHead(8 * width, MAP_PX), MapHead(8 * width, KERNEL_PX)

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """Return the terms in waves, and the map heads' features, for the `view` of patches."""
        maps = _placed(maps.float()) if self.spectral else maps
        with reduced_precision(maps.device):
            features = self.encoder(maps.contiguous(memory_format=torch.channels_last))
        features = features.float().mean((2, 3))
        return self.head(features) * features.new_tensor(SPREADS), features

    def pictures(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the wavefront and the PSF that the map heads draw."""
        with reduced_precision(features.device):
            wavefront, psf = self.wavefront(features).float(), self.psf(features).float()
        return wavefront, psf.flatten(1).softmax(1).view_as(psf)


def _placed(maps: Tensor) -> Tensor:
    """Return polar maps with PLACES more, that say at which frequency each sample lies."""
    angles = directions(maps.device)[:, None]
    radii = torch.linspace(-1, 1, maps.shape[3], device=maps.device)
    places = torch.broadcast_tensors(radii, angles.sin(), angles.cos(), (2 * angles).sin())
    return torch.cat([maps, torch.stack(places).expand(len(maps), -1, -1, -1)], 1)
