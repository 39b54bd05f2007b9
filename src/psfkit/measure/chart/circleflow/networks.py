"""CircleFlow's two networks. Each of n regions has weights of its own, and all run as one batch."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from psfkit.optics.otf import centred_axis

LEVELS = 3
FLOW_WIDTH, KERNEL_WIDTH = 16, 64
FREQUENCY = 0.35  # of the kernel network's first sines, in radians per pixel
LOGIT_GAIN = 8.0  # a PSF spans several decades


def warp(planes: Tensor, flow: Tensor) -> Tensor:
    """Return square planes (n, C, H, W) sampled at each pixel plus its flow (n, 2, H, W)."""
    size = planes.shape[-1]
    axis = torch.arange(size).to(flow)
    places = torch.stack([flow[:, 0] + axis, flow[:, 1] + axis[:, None]], -1)
    return F.grid_sample(
        planes, (2 * places + 1) / size - 1, padding_mode="border", align_corners=False
    )


class WarpedProxy(nn.Module):
    """The sharp pattern, as a proxy (n, 1, H, W) warped by a SPyNet-style flow (equation 3).

    From coarse to fine, a small network adds to the flow, from the proxy as warped so far and the
    blurred `pattern`.
    """

    def __init__(self, proxy: Tensor, pattern: Tensor) -> None:
        super().__init__()
        count = len(proxy)
        self.pyramid = [
            (F.avg_pool2d(proxy, 2**level), F.avg_pool2d(pattern, 2**level))
            for level in reversed(range(LEVELS))
        ]

        def layer(inputs: int, outputs: int) -> nn.Conv2d:
            return nn.Conv2d(count * inputs, count * outputs, 3, padding=1, groups=count)

        self.stages = nn.ModuleList()
        for _ in range(LEVELS):
            last = layer(FLOW_WIDTH, 2)
            for weights in last.parameters():
                nn.init.zeros_(weights)
            hidden = layer(4, FLOW_WIDTH), nn.ReLU(), layer(FLOW_WIDTH, FLOW_WIDTH), nn.ReLU()
            self.stages.append(nn.Sequential(*hidden, last))

    def forward(self) -> Tensor:
        flow = torch.zeros_like(self.pyramid[0][0]).expand(-1, 2, -1, -1)
        for stage, (proxy, pattern) in zip(self.stages, self.pyramid, strict=True):
            if flow.shape[-1] < proxy.shape[-1]:
                flow = 2 * F.interpolate(flow, scale_factor=2, mode="bilinear")
            inputs = torch.cat([warp(proxy, flow) - 0.5, pattern - 0.5, flow], 1)
            flow = flow + stage(inputs.flatten(0, 1)[None]).view(flow.shape)
        return warp(proxy, flow)


class ImplicitKernel(nn.Module):
    """Kernels (n, C, k, k): a sine network of position, then a softmax (equations 4 and 5)."""

    def __init__(self, count: int, channels: int, size: int) -> None:
        super().__init__()
        self.size = size
        sides = (2, KERNEL_WIDTH), (KERNEL_WIDTH, KERNEL_WIDTH), (KERNEL_WIDTH, channels)
        bounds = 1.0, math.sqrt(3 / KERNEL_WIDTH), 0.01
        self.weights = nn.ParameterList(
            torch.empty(count, *side).uniform_(-bound, bound)
            for side, bound in zip(sides, bounds, strict=True)
        )
        self.phases = nn.ParameterList(
            torch.empty(count, 1, KERNEL_WIDTH).uniform_(-math.pi, math.pi) for _ in range(2)
        )

    def forward(self) -> Tensor:
        axis = FREQUENCY * centred_axis(self.size, self.phases[0].device)
        values = torch.cartesian_prod(axis, axis)
        for weights, phases in zip(self.weights, self.phases, strict=False):
            values = (values @ weights + phases).sin()
        logits = LOGIT_GAIN * values @ self.weights[-1]
        return logits.softmax(1).mT.unflatten(2, (self.size, self.size))
