"""The demosaicing-aware joint optimisation (section 3.4.1)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from psfkit.measure.capture import Capture
from psfkit.measure.chart.circleflow.proxy import binary_proxy
from psfkit.optics.kernels import centroid, normalised, nudged
from psfkit.optics.otf import convolve_periodic

STEPS = 400  # by here the loss has levelled off
PATTERN_RATE, KERNEL_RATE = 1e-3, 4e-3


def demosaicked(light: Tensor, sites: Tensor) -> Tensor:
    """Return light (n, 1 or C, H, W) as the sensor's `sites` (C, H, W) sample it and a bilinear
    interpolation fills it in."""
    if sites.all():
        return light

    def spread(planes: Tensor) -> Tensor:
        return F.avg_pool2d(F.avg_pool2d(planes, 2, 1, 1), 2, 1)

    return torch.where(sites > 0, light, spread(light * sites) / spread(sites).clamp(min=1e-6))


@dataclass(frozen=True, eq=False)
class Patches:
    """Square parts of a capture: the demosaicked light (n, C, H, W), and what it first suggests."""

    observed: Tensor
    sites: Tensor
    proxy: Tensor
    black: Tensor
    white: Tensor

    @classmethod
    def cut(cls, capture: Capture, corners: Tensor, size: int, transition_px: int) -> Self:
        """The `corners` (n, 2) must be corners of the mosaic's cell."""
        sites = capture.tiled_sites(size)
        observed = demosaicked(capture.windows(corners, size)[0], sites)
        return cls(observed, sites, *binary_proxy(observed, transition_px))

    @property
    def pattern(self) -> Tensor:
        """The blurred pattern (n, 1, H, W): 0 on white and 1 on black."""
        return ((self.white - self.observed) / (self.white - self.black)).mean(1, keepdim=True)


def optimise(
    patches: Patches,
    sharp: nn.Module,
    kernel: nn.Module,
    *,
    aware: bool = True,
    steps: int = STEPS,
    watch: Callable[[Tensor], None] = lambda _: None,
) -> tuple[Tensor, Tensor]:
    """Return kernels (n, C, k, k) with green centred, and the losses (n,) as shares of white.

    `sharp()` gives the pattern and `kernel()` the kernels. `watch` sees each step's losses.
    """
    groups = [
        {"params": list(part.parameters()), "lr": rate}
        for part, rate in ((sharp, PATTERN_RATE), (kernel, KERNEL_RATE))
    ]
    optimiser = torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda n: min(1, 2 * (1 - n / steps)))
    scale = patches.white.mean((1, 2, 3), keepdim=True)
    for _ in range(steps):
        kernels = kernel()
        light = torch.lerp(patches.white, patches.black, convolve_periodic(sharp(), kernels))
        error = ((demosaicked(light, patches.sites) if aware else light) - patches.observed) / scale
        rim = kernels.shape[-1] // 2  # here the convolution has wrapped round
        error = error[..., rim:-rim, rim:-rim]
        parts = error, error.diff(dim=3), error.diff(dim=2)  # equations 7 to 9
        losses = torch.stack([part.abs().mean((1, 2, 3)) for part in parts]).sum(0)
        optimiser.zero_grad()
        losses.sum().backward()
        optimiser.step()
        schedule.step()
        watch(losses.detach())
    kernels = kernel().detach()
    green = centroid(kernels[:, kernels.shape[1] // 2, None])
    return normalised(nudged(kernels, -green)), losses.detach()
