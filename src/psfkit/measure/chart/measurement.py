"""Kernels on a grid of cells, as one shot gives them, and as several do together."""

import itertools
import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from psfkit.errors import PsfkitError
from psfkit.measure.chart.layout import Grid, nodes_of
from psfkit.optics.field import PSFField
from psfkit.optics.kernels import centroid, normalised, resampled, resized
from psfkit.optics.mtf import otf_variance, probe_otf
from psfkit.optics.radial import from_centre

# Shots disagree where their OTFs differ by this much more than their uncertainties explain.
DISAGREEMENT, EXPLAINED = 0.03, 2.0
DISAGREEING_SHARE = 0.2  # of the cells that both cover
DOUBT_PER_DISTANCE = 0.3  # what a guess adds to the uncertainty, for each half-diagonal
GREATEST_DOUBT = 0.2
log = logging.getLogger("psfkit")


@dataclass(frozen=True, eq=False)
class Measurement:
    """For each cell of `grid`, row by row: kernels (n, C, k, k), the expected RMS error of their
    OTF (n,), and how many discs were used. Where that is none, the others mean nothing."""

    frame_px: tuple[int, int]
    grid: Grid
    kernels: Tensor
    uncertainty: Tensor
    discs: Tensor

    def field(self) -> PSFField:
        """Return the field, with the cells that were not measured filled from the nearest."""
        known = self.discs > 0
        points = from_centre(nodes_of(self.grid, self.frame_px), self.frame_px).to(self.kernels)
        distances = torch.cdist(points, points[known], compute_mode="donot_use_mm_for_euclid_dist")
        nearest = distances.amin(1, keepdim=True)
        weights = (distances <= 1.2 * nearest).float()
        weights /= weights.sum(1, keepdim=True)
        kernels = normalised(torch.tensordot(weights, self.kernels[known], 1))
        green = centroid(kernels[:, kernels.shape[1] // 2, None])
        kernels = resampled(kernels, 1, -green, kernels.shape[-1])
        guess = (DOUBT_PER_DISTANCE * nearest[:, 0]).clamp(max=GREATEST_DOUBT)
        uncertainty = torch.hypot(weights @ self.uncertainty[known], guess)
        field = PSFField.from_kernels(kernels.unflatten(0, self.grid), self.frame_px)
        return replace(field, uncertainty=uncertainty.view(self.grid))


def combined(shots: Mapping[str, Measurement]) -> Measurement:
    """Return the weighted mean of named shots on one grid, or raise if any two disagree."""
    linked = {name: {name} for name in shots}  # by chains of shots that overlap
    for (name, one), (other_name, other) in itertools.combinations(shots.items(), 2):
        if not (both := (one.discs > 0) & (other.discs > 0)).any():
            continue
        chain = linked[name] | linked[other_name]
        linked |= dict.fromkeys(chain, chain)
        apart = otf_variance(probe_otf(one.kernels[both]) - probe_otf(other.kernels[both])).sqrt()
        allowed = DISAGREEMENT + EXPLAINED * torch.hypot(one.uncertainty, other.uncertainty)[both]
        if (share := float((apart > allowed).float().mean())) > DISAGREEING_SHARE:
            raise PsfkitError(
                f"{name} and {other_name} disagree on {share:.0%} of what both cover: shoot again "
                "with the focus, zoom and aperture fixed, leave one out, or use --each"
            )
    first, *others = shots
    if unchecked := [name for name in others if name not in linked[first]]:
        log.warning(
            f"{unchecked[0]} and {first} do not overlap, so nothing shows that they agree; let "
            "neighbouring shots overlap"
        )
    every = list(shots.values())
    size = max(one.kernels.shape[-1] for one in every)
    weights = torch.stack([(one.discs > 0) / one.uncertainty.square() for one in every])
    total = weights.sum(0) + 1e-9
    kernels = torch.stack([resized(one.kernels, size) for one in every])
    return replace(
        every[0],
        kernels=torch.einsum("sn,sncyx->ncyx", weights / total, kernels),
        uncertainty=total.rsqrt(),
        discs=torch.stack([one.discs for one in every]).sum(0),
    )
