"""All that is fitted beside a region's kernels.

A disc's parameters are its GEOMETRY (x, y, growth and two stretches), then for each colour the
level of its gain and the ground. A region's discs are so alike that one of them gives the
curvature for all.
"""

from dataclasses import replace

import torch
from torch import Tensor

from psfkit.measure.chart.windows import Region, Windows

GEOMETRY = 5
LEAST_CURVATURE = 0.01  # the share of a parameter's effect that the kernel is taken not to mimic
LONGEST_STEP_PX = 1.0
LARGEST_LEVEL_STEP = 0.3


def _real(spectra: Tensor) -> Tensor:
    return torch.view_as_real(spectra).flatten(-3)


class Nuisance:
    """`density` (C,) is the share of the pixels that each colour has."""

    def __init__(self, seen: Windows, used: Tensor, density: Tensor) -> None:
        self.seen, self.density = seen, density[:, None, None]
        radii, channels = seen.region.discs.radii, len(density)
        self.typical = int(((radii - radii[used].mean()).abs() + 1e6 * ~used).argmin())
        self.radius = float(radii[self.typical])
        # For each colour, which of a disc's parameters its seven effects belong to.
        eye = torch.eye(GEOMETRY + 2 * channels, device=density.device)
        colours = eye[GEOMETRY:].view(channels, 2, -1)
        self.spread = torch.cat([eye[:GEOMETRY].expand(channels, -1, -1), colours], 1)
        self.derivatives = seen.drawing.derivatives(len(used), self.typical)
        self.effects = self._effects()
        # In Parseval's sum, each column of a half spectrum but the outer two counts twice.
        self.parseval = density.new_full((seen.size // 2 + 1,), 2 / seen.size**2)
        self.parseval[[0, -1]] /= 2
        products = _real(self.effects) @ _real(self.effects * self.parseval).mT
        self.curvature = (self.spread.mT @ (self.density * products) @ self.spread).sum(0)
        # The kernel takes up a common shift and a common level.
        self.shared = torch.tensor([False] * 2 + [True] * 3 + [False, True] * channels)
        self.own = torch.tensor([True] * GEOMETRY + [True, False] * channels)

    def _effects(self) -> Tensor:
        """Return the half spectra (C, 7, ...) of the model's derivatives on the typical disc."""
        seen, n = self.seen, self.typical
        moved = sum(spectra[n] * factors for spectra, factors in self.derivatives)
        light = torch.stack([seen.model[n], torch.ones_like(seen.model[n])], 1) * seen.zone[n]
        return torch.cat([moved * seen.transfer[:, None], torch.fft.rfft2(light)], 1)

    def gradients(self, residual: Tensor, spectra: Tensor) -> Tensor:
        """Return each disc's residual (and its half `spectra`) projected on its parameters."""
        back = torch.linalg.vecdot(self.seen.transfer, spectra, dim=1)
        geometry = [
            _real(back * discs.conj()) @ _real(factors * self.parseval).T
            for discs, factors in self.derivatives
        ]
        light = torch.stack([(residual * self.seen.model).sum((2, 3)), residual.sum((2, 3))], 2)
        return torch.cat([geometry[0] + geometry[1], light.flatten(1)], 1)

    def overlap(self) -> Tensor:
        """Return the products (C, 7, k, k) of one disc's effects with a kernel's samples."""
        disc = self.seen.spectra[self.typical].conj()
        return self.seen.kernels_of(self.effects * disc) * self.density[..., None]

    def common_steps(self, gradients: Tensor, mimicked: Tensor) -> Tensor:
        """Return steps (s, parameters) for all discs together, from mean gradients of that shape.

        A larger disc and a wider kernel look much the same, so fitting them in turn would crawl.
        `mimicked` (C, 7, 7) is the curvature that the kernel takes away (a Schur complement).
        """
        left = self.curvature - (self.spread.mT @ mimicked @ self.spread).sum(0)
        return self._solved(left, gradients, self.shared)

    def own_steps(self, gradients: Tensor) -> Tensor:
        """Return the steps (n, parameters) that the discs take apart from the common one."""
        return self._solved(self.curvature, gradients, self.own)

    def moved(self, steps: Tensor) -> Region:
        """Return the region after its discs' steps (n, parameters)."""
        region = self.seen.region
        brightening, lift = steps[:, GEOMETRY:].view(len(steps), -1, 2).unbind(2)
        return replace(
            region,
            discs=region.discs.moved(steps[:, :GEOMETRY]),
            levels=region.levels * (1 + brightening.clamp(-LARGEST_LEVEL_STEP, LARGEST_LEVEL_STEP)),
            ground=region.ground + lift[0],
        )

    def _solved(self, curvature: Tensor, gradients: Tensor, free: Tensor) -> Tensor:
        scale = (self.curvature.diagonal()[free] + 1e-12).rsqrt()
        sizes, directions = torch.linalg.eigh(curvature[free][:, free] * scale * scale[:, None])
        directions = directions * scale[:, None]
        steps = torch.zeros_like(gradients)
        steps[:, free] = (
            gradients[:, free] @ directions / sizes.clamp(LEAST_CURVATURE) @ directions.T
        )
        steps[:, :2].clamp_(-LONGEST_STEP_PX, LONGEST_STEP_PX)
        strain = min(LONGEST_STEP_PX / self.radius, 0.1)
        steps[:, 2:GEOMETRY].clamp_(-strain, strain)
        return steps
