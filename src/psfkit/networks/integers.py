"""Convolutions in 8-bit integers, which an x86 processor does twice as fast as in any float.

A map is stored as bytes, channels last. All maps have one step, and a network learns to keep within
the 256 levels, so nothing is converted between one convolution and the next.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

STEP = 1 / 64
SIGNED, UNSIGNED = 128, 0  # the byte that stands for 0
# Without VNNI a pair of products is added in 16 bits, which larger filter values would overflow.
LARGEST_TAP = 64


def has_integers(device: torch.device) -> bool:
    return device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def as_if_bytes(maps: Tensor, zero: int, rounded: bool, step: float = STEP) -> Tensor:
    """Return float maps within what bytes hold. Gradients pass through the rounding."""
    maps = F.hardtanh(maps, -zero * step, (255 - zero) * step)
    if rounded:
        maps.detach().div_(step).round_().mul_(step)
    return maps


def bytes_of(pictures: list[Tensor], step: float) -> Tensor:
    """Return the signed map of pictures (N, 3, H, W), each followed by a fourth, unused channel.

    Three bytes fit exactly in a float32, and moving them as one word is twice as fast.
    """
    count, _, height, width = pictures[0].shape
    words = torch.empty(count, height, width, len(pictures), dtype=torch.int32)
    for picture, word in zip(pictures, words.unbind(3), strict=True):
        low, middle, high = (picture * (1 / step)).clamp_(-SIGNED, 255 - SIGNED).round_().unbind(1)
        word.copy_(low.add_(middle, alpha=256).add_(high, alpha=256**2).add_(SIGNED * 0x010101))
    return words.view(torch.uint8).permute(0, 3, 1, 2)


class IntegerConv:
    """A layer from bytes whose zero is `source` to bytes whose zero is `target`, or to floats.

    `filters` stand in for its own, and read maps in steps of STEP.
    """

    def __init__(
        self,
        layer: nn.Conv2d,
        source: int = SIGNED,
        target: int | None = SIGNED,
        filters: Tensor | None = None,
    ) -> None:
        filters = layer.weight if filters is None else filters
        self.scale = filters.abs().amax((1, 2, 3)).clamp(min=1e-9) / LARGEST_TAP
        self.bias = None if layer.bias is None else layer.bias.clone()
        self.no_offset = torch.zeros(len(filters), dtype=torch.long)
        self.source, geometry = (STEP, source), (layer.stride, layer.padding, (1, 1), 1)
        self.target = (
            *geometry,
            *((1.0, 0, torch.float32) if target is None else (STEP, target, None)),
        )
        taps = _rounded(filters / self.scale[:, None, None, None])
        self.packed = torch.ops.onednn.qconv_prepack(
            taps, self.scale, *self.source, *geometry, [1, taps.shape[1], 128, 128]
        )

    def __call__(self, maps: Tensor) -> Tensor:
        return self.scaled(maps, self.scale, self.bias)

    def scaled(self, maps: Tensor, scale: Tensor, bias: Tensor | None) -> Tensor:
        """Return the convolution with another `scale` and `bias` than its own."""
        filters = self.packed, scale, self.no_offset, bias
        return torch.ops.onednn.qconv2d_pointwise(
            maps, *self.source, *filters, *self.target, "none", [], ""
        )

    def onto(self, maps: Tensor, other: Tensor) -> Tensor:
        """Add the convolution to a signed map, and return that."""
        filters, added = (self.packed, self.scale, self.no_offset), (STEP, SIGNED, "sum", None)
        return torch.ops.onednn.qconv2d_pointwise.binary(
            maps, *self.source, *filters, other, self.bias, *self.target, *added, "none", [], ""
        )


def _rounded(taps: Tensor) -> Tensor:
    """Round filters so that each one's errors sum to nothing, and so vanish on smooth maps."""
    sums = taps.flatten(2).cumsum(2).round()
    whole = sums.diff(prepend=torch.zeros_like(sums[..., :1])).clamp(-LARGEST_TAP, LARGEST_TAP)
    return whole.view(taps.shape).to(torch.int8).contiguous()
