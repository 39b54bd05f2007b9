"""A dense field from a sparse one, by PIABC's learned interpolation."""

import math
from dataclasses import replace
from functools import cache, lru_cache

import torch

from psfkit.networks.interpolator import WIDEST_PX, Cells, Interpolator
from psfkit.networks.weights import load_network
from psfkit.optics.field import PSFField, cell_centres, grid_points
from psfkit.optics.kernels import normalised, odd, radius_rms

LEAST_NODES = 15  # along the longer side
SPARSE_SIDES = (3, 7)  # the nodes along the longer side of the grids that it was trained on
FARTHEST_PX = 4.0  # of a colour's offset at a node
NEAR_NODE = 0.15  # in cells: within this the correction fades, so that known kernels stay


@cache
def _interpolator() -> Interpolator:
    return load_network(Interpolator, within="piabc")


def filled_in(field: PSFField) -> PSFField:
    """Return the field densified if it is like those that the network knows, and else as it is.

    Those are of a whole lens, known at few nodes, free of noise and sharpening, and not too wide.
    """
    shorter, longer = sorted(field.uncertainty.shape)
    is_sparse = shorter > 1 and SPARSE_SIDES[0] <= longer <= SPARSE_SIDES[1]
    is_known = is_sparse and field.turns_with_radius and not field.has_negative_lobes
    if not is_known:
        return field
    radius_px = radius_rms(field.kernels).max() / field.oversampling
    fits = radius_px <= WIDEST_PX and field.offsets_px.norm(dim=-1).max() <= FARTHEST_PX
    return densified(field) if fits else field


def finer_grid(field: PSFField) -> tuple[int, int]:
    """Return rows and columns of equal cells whose centres include those of the field's own."""
    rows, columns = field.uncertainty.shape
    times = odd(LEAST_NODES / max(rows, columns))
    return times * rows, times * columns


@lru_cache(maxsize=8)
@torch.inference_mode(False)
def densified(field: PSFField, grid: tuple[int, int] | None = None) -> PSFField:
    """Return the field on a grid of rows and columns of equal cells."""
    (width, height), (rows, columns) = field.frame_px, grid or finer_grid(field)
    nodes = grid_points(cell_centres(columns, width), cell_centres(rows, height))
    centre, half_diagonal = torch.tensor(field.centre_px), math.hypot(width, height) / 2
    kernels = []
    for points in nodes.split(columns):
        guess, (observed, places) = field.kernels_at(points), field.around(points)
        cells = Cells(
            observed.expand(-1, -1, 3, -1, -1),
            (places - centre) / half_diagonal,
            (points - centre) / half_diagonal,
            guess.expand(-1, 3, -1, -1),
        )
        share = (cells.offsets.norm(dim=2).amin(1) / NEAR_NODE).clamp(max=1).view(-1, 1, 1, 1)
        row = torch.lerp(guess, _interpolator()(cells)[0], share)
        row = row if guess.shape[1] == 3 else row.mean(1, keepdim=True)
        kernels.append(row if field.has_negative_lobes else normalised(row.clamp(min=0)))
    dense = PSFField.from_kernels(torch.stack(kernels), field.frame_px)
    uncertainty = field.uncertainty_at(nodes).view(rows, columns)
    return replace(dense, centre_px=field.centre_px, uncertainty=uncertainty)
