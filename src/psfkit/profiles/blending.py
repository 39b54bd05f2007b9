"""The PSF field between those of a profile's settings."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch

from psfkit.optics.field import PSFField, grid_points
from psfkit.optics.kernels import centroid, normalised, odd, resampled
from psfkit.optics.mtf import otf_variance, probe_otf

DOUBT = 0.5  # the share of the fields' scatter that the blend may be wrong by


def bracket(values: Sequence[float | None], wanted: float | None) -> dict[float | None, float]:
    """Return weights for the one or two values round `wanted`, even in their logarithm.

    A value that is not known counts only if none is.
    """
    known = [value for value in values if value]
    if not known or not wanted:
        return {known[0] if known else None: 1.0}
    below = max((value for value in known if value <= wanted), default=min(known))
    above = min((value for value in known if value >= wanted), default=max(known))
    if below == above:
        return {below: 1.0}
    share = math.log(wanted / below) / math.log(above / below)
    return {below: 1 - share, above: share}


def blended(fields: Sequence[PSFField], weights: Sequence[float]) -> PSFField:
    """Return the weighted mean of fields of one frame, on the densest one's nodes.

    Kernels are centred first and their offsets averaged apart, so that no fringe is split in two.
    """
    grid = max(fields, key=lambda one: one.uncertainty.numel())
    nodes, shares = grid_points(grid.node_x, grid.node_y), torch.tensor(weights)
    each = [one.kernels_at(nodes).expand(-1, 3, -1, -1) for one in fields]
    offsets = torch.stack([centroid(kernels) for kernels in each])
    size = odd(max(one.size_px for one in fields) + 2 * float(offsets.abs().max()))
    centred = torch.stack([resampled(k, 1, -o, size) for k, o in zip(each, offsets, strict=True)])
    otfs = torch.stack([probe_otf(kernels) for kernels in each])
    scatter = otf_variance(otfs - torch.tensordot(shares.to(otfs), otfs, 1))
    variance = torch.stack([one.uncertainty_at(nodes) for one in fields]) ** 2 + DOUBT**2 * scatter
    kernels, offsets = torch.tensordot(shares, centred, 1), torch.tensordot(shares, offsets, 1)
    if not any(one.has_negative_lobes for one in fields):
        # Moving them by parts of a pixel has left ripples, which no lens has.
        moved = normalised(resampled(kernels, 1, offsets, size).clamp(min=0))
        kernels = resampled(moved, 1, -(offsets := centroid(moved)), size)
    shape = grid.uncertainty.shape
    return replace(
        grid,
        kernels=kernels.unflatten(0, shape),
        offsets_px=offsets.unflatten(0, shape),
        uncertainty=(shares @ variance).sqrt().view(shape),
        oversampling=1.0,
    )
