"""What the three networks share (section 3.4 of the precompensation paper)."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from psfkit.metrics import ms_ssim, nrmse
from psfkit.networks.precision import reduced_precision
from psfkit.optics.otf import otf

SIDE_MULTIPLE = 8


def combined_loss(seen: Tensor, target: Tensor) -> Tensor:
    """Return equation 6, for each picture (...)."""
    return 0.5 * nrmse(seen, target) + 0.5 * (1 - ms_ssim(seen, target))


class DualInput(nn.Module):
    """Takes periodic pictures (N, 3, H, W) and kernels (N, 1 or 3, k, k); gives pictures in 0..1.

    The sides are multiples of SIDE_MULTIPLE. A subclass gives `deconvolved`, at a scale of 1 and
    for no noise, and the constructor's keywords for its authors' size.
    """

    published: ClassVar[dict[str, Any]]

    def deconvolved(self, picture: Tensor, transfer: Tensor) -> Tensor:
        """Return the network's own result, for pictures less their mid-grey."""
        raise NotImplementedError

    def forward(self, picture: Tensor, kernels: Tensor) -> Tensor:
        transfer = otf(kernels, (picture.shape[2], picture.shape[3]))
        # Equation 5, scaled so that it leaves mid-grey and its slope as they are.
        return (4 * self.deconvolved(picture - 0.5, transfer)).sigmoid()


def run(layers: nn.Module, *inputs: Tensor) -> Tensor:
    """Return what convolutional layers make of their inputs, in the fastest arithmetic."""
    with reduced_precision(inputs[0].device):
        result = layers(*(one.contiguous(memory_format=torch.channels_last) for one in inputs))
    return result.float().contiguous()


def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, size // 2)


def quiet(layer: nn.Conv2d) -> nn.Conv2d:
    """Return an output layer that starts at zero."""
    for weights in layer.parameters():
        nn.init.zeros_(weights)
    return layer


class Residual(nn.Module):
    def __init__(self, width: int, size: int = 3) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            conv(width, width, size), nn.ReLU(True), conv(width, width, size)
        )

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.layers(maps)


def closest(observed: Tensor, transfer: Tensor, prior: Tensor, weight: Tensor) -> Tensor:
    """Return the x that minimises |H x - y|^2 + weight |x - prior|^2, for y's half spectrum."""
    power = transfer.real.square() + transfer.imag.square()
    spectrum = (transfer.conj() * observed + weight * torch.fft.rfft2(prior)) / (power + weight)
    return torch.fft.irfft2(spectrum, prior.shape[-2:])
