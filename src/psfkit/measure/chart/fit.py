"""The discs' geometry and every region's kernels, solved in turn."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from psfkit.measure.capture import Capture
from psfkit.measure.chart.basis import basis_of
from psfkit.measure.chart.discs import Discs
from psfkit.measure.chart.layout import Grid, Layout
from psfkit.measure.chart.normal import Phases
from psfkit.measure.chart.pooling import pooled
from psfkit.measure.chart.region import Step, step
from psfkit.measure.chart.windows import Region, Windows
from psfkit.optics.kernels import centroid, normalised, resampled
from psfkit.optics.otf import centred_axis
from psfkit.optics.threads import in_parallel

MARGIN_GAPS = 0.7  # how much of the gap to the nearest disc is used
MARGIN_PX = 2  # of plain ground, used beyond the kernel's reach
DARKEST = 1e-4  # of a level


@dataclass(frozen=True, eq=False)
class Fit:
    """What is known of a capture's n discs, and of the blur in each of R regions."""

    capture: Capture
    layout: Layout
    discs: Discs
    levels: Tensor  # (n, C)
    slopes: Tensor  # (n, C, 2)
    kernels: Tensor  # (R, C, k, k), pooled over the regions
    contrast: Tensor  # (R, C)
    ground: Tensor  # (R, C)
    steps: tuple[Step, ...] = ()  # each region's latest

    @classmethod
    def start(cls, capture: Capture, discs: Discs, grid: Grid, reach: int, blur_px: float) -> Self:
        """Return round kernels of about that RMS radius, with the levels that fit them."""
        layout, channels = Layout.of(discs, grid, capture.frame_px), len(capture.sites)
        axis = centred_axis(2 * reach + 1, capture.light.device) / blur_px
        kernel = normalised((1 + axis.square() + axis.square()[:, None]) ** -3)
        kernels = kernel.expand(len(layout.members), channels, -1, -1)
        ones, slopes = kernel.new_ones(kernels.shape[:2]), kernel.new_zeros(len(discs), channels, 2)
        fit = cls(capture, layout, discs, slopes[..., 0], slopes, kernels, ones, 0 * ones)
        both = fit.map(lambda region: Windows(capture, region).ground_and_disc())
        levels = [pair.amax(2).clamp(min=DARKEST) for pair in both]
        shares = [
            (pair / level[..., None]).median(0)[0] for pair, level in zip(both, levels, strict=True)
        ]
        ground, ink = torch.stack(shares).unbind(2)
        contrast = (ink - ground).abs().clamp(min=DARKEST).copysign(ink - ground)
        return replace(fit, contrast=contrast, ground=ground)._lit(fit.per_disc(levels))

    @property
    def reach(self) -> int:
        return self.kernels.shape[-1] // 2

    def region(self, number: int) -> Region:
        own = self.layout.members[number]
        return Region(
            discs=self.discs[own],
            beside=self.layout.beside(self.discs, number, self.reach / (1 - MARGIN_GAPS / 2)),
            margins=(MARGIN_GAPS * self.layout.gaps[own].amin(1)).clamp(1, self.reach + MARGIN_PX),
            levels=self.levels[own],
            slopes=self.slopes[own],
            kernels=self.kernels[number] * self.contrast[number, :, None, None],
            ground=self.ground[number],
        )

    def map[T](self, work: Callable[[Region], T]) -> list[T]:
        """Return what `work` makes of each region."""
        workers = torch.get_num_threads() if self.levels.is_cpu else 1
        work_on = torch.inference_mode()(lambda number: work(self.region(number)))
        return list(in_parallel(work_on, range(len(self.layout.members)), workers))

    def per_disc(self, parts: list[Tensor]) -> Tensor:
        """Return the regions' values for their discs, in the discs' own order."""
        return torch.cat(parts)[torch.cat(self.layout.members).argsort()]

    def improved(self, knots: int, reshape: bool = True) -> Self:
        """Return the fit after a step of every region, with so many knots from centre to rim."""
        phases = Phases.of(self.capture.sites)
        basis = basis_of(self.reach, knots, self.capture.period, self.levels.device)
        steps = self.map(lambda region: step(self.capture, region, basis, phases, reshape))
        regions = [one.region for one in steps]
        kernels, noise, shifts = centred(steps)
        centres = [one.discs.centres + shift for one, shift in zip(regions, shifts, strict=True)]
        return replace(
            self,
            discs=Discs(self.per_disc(centres), self.per_disc([one.discs.axes for one in regions])),
            kernels=normalised(pooled(kernels, noise, self.layout.spans).kernels),
            contrast=torch.stack([one.kernels.sum((1, 2)) for one in regions]),
            ground=torch.stack([one.ground for one in regions]),
            steps=tuple(steps),
        )._lit(self.per_disc([one.levels for one in regions]))

    def _lit(self, levels: Tensor) -> Self:
        """Return the fit with these levels, and the slopes that each disc's neighbours show."""
        near = self.layout.neighbours
        offsets = self.discs.centres[near] - self.discs.centres[:, None]
        if self.steps:
            offsets = offsets * self.per_disc([one.used for one in self.steps])[near, None]
        rises = (levels[near] / levels[:, None]).log()
        slopes = torch.linalg.solve(
            offsets.mT @ offsets + torch.eye(2).to(levels), offsets.mT @ rises
        )
        steepest = 0.3 / (float(self.discs.extents.max()) + self.reach)  # the gain stays above zero
        return replace(self, levels=levels, slopes=slopes.mT.clamp(-steepest, steepest))


def centred(steps: list[Step]) -> tuple[Tensor, Tensor, Tensor]:
    """Return the regions' kernels with a sum of 1, their noise, and how far they were off centre.

    Green's centroid belongs to the discs' places. The other colours keep their offsets from it.
    """
    kernels = torch.stack([one.region.kernels for one in steps])
    noise, size = torch.stack([one.noise for one in steps]), kernels.shape[-1]
    halves = normalised(torch.stack([kernels + noise, kernels - noise])).nan_to_num(0, 0, 0)
    shifts = centroid(halves[:, :, halves.shape[2] // 2]).nan_to_num().clamp(-size / 4, size / 4)
    first, second = resampled(halves, 1, -shifts[:, :, None], size)
    return (first + second) / 2, (first - second) / 2, shifts.mean(0)
