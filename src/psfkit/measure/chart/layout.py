"""Which discs make up which region, and how much room each has."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from scipy.spatial import KDTree
from torch import Tensor

from psfkit.measure.capture import Cutout
from psfkit.measure.chart.detection import neighbours_of
from psfkit.measure.chart.discs import Discs
from psfkit.optics.field import cell_centres, grid_points
from psfkit.optics.radial import from_centre

Grid = tuple[int, int]  # rows, columns
LEAST_IN_REGION, DISCS_IN_REGION = 3, 8
MOST_REGIONS = 190
NEAR_PITCHES = 1.5
# Further out, a kernel's light cannot be told from the next disc's, or from the chart's contrast.
REACH_PITCHES, REACH_RADII, LONGEST_REACH_PX = 0.5, 1.4, 64


def pitch_of(discs: Discs) -> float:
    """Return the usual distance from a disc to the nearest."""
    nearest = discs.centres[neighbours_of(discs.centres)[:, 0]]
    return float((nearest - discs.centres).norm(dim=1).median())


def longest_reach(discs: Discs) -> float:
    """Return how far from its centre a kernel can be measured with these discs."""
    radius = float(discs.radii.median())
    return min(REACH_PITCHES * pitch_of(discs), REACH_RADII * radius, LONGEST_REACH_PX)


def grid_for(
    discs: Discs,
    frame_px: tuple[int, int],
    in_region: float = DISCS_IN_REGION,
    most: int = MOST_REGIONS,
) -> Grid:
    """Return a grid of near squares with about so many discs in each, or about `most` cells."""
    side = max(pitch_of(discs) * math.sqrt(in_region), math.sqrt(math.prod(frame_px) / most))
    return max(round(frame_px[1] / side), 1), max(round(frame_px[0] / side), 1)


def nodes_of(grid: Grid, frame_px: tuple[int, int]) -> Tensor:
    return grid_points(cell_centres(grid[1], frame_px[0]), cell_centres(grid[0], frame_px[1]))


def _cells_of(points: Tensor, grid: Grid, frame_px: tuple[int, int]) -> Tensor:
    """Return the number of the cell that each point (n, 2) lies in."""
    counts = torch.tensor(grid[::-1], device=points.device)
    column, row = (points * counts / points.new_tensor(frame_px)).long().minimum(counts - 1).T
    return row.clamp(min=0) * grid[1] + column.clamp(min=0)


@dataclass(frozen=True)
class Cells:
    """A profile's grid over the whole frame, of which a shot shows the `cutout`."""

    grid: Grid
    cutout: Cutout

    @property
    def nodes(self) -> Tensor:
        """The cells' centres (n, 2), in the shot's pixels."""
        return nodes_of(self.grid, self.cutout.frame_px) - torch.tensor(self.cutout.origin_px)

    def counts(self, discs: Discs) -> Tensor:
        """Return how many discs each has: at least one if any is near its node, and else none."""
        nodes = self.nodes.to(discs.centres)
        numbers = _cells_of(self.cutout.in_frame(discs.centres), self.grid, self.cutout.frame_px)
        nearest = torch.cat([torch.cdist(part, discs.centres).amin(1) for part in nodes.split(256)])
        is_near = nearest < NEAR_PITCHES * pitch_of(discs)
        return numbers.bincount(minlength=len(nodes)).clamp(min=1) * is_near


@dataclass(frozen=True, eq=False)
class Layout:
    """The numbers of each region's discs, and each disc's neighbours (n, m) and gaps to them."""

    members: tuple[Tensor, ...]
    neighbours: Tensor
    gaps: Tensor
    cut: Tensor  # (g, 2): a disc that the frame cuts lies opposite the second, seen from the first
    spans: Tensor  # (R, 4, 2): points with the mean and spread of the discs, in half-diagonals

    @classmethod
    def of(cls, discs: Discs, grid: Grid, frame_px: tuple[int, int]) -> Self:
        """Return a region for each cell with enough discs. The other discs join the nearest."""
        cells = _cells_of(discs.centres, grid, frame_px)
        counts = cells.bincount(minlength=math.prod(grid))
        full = (counts >= min(LEAST_IN_REGION, int(counts.max()))).nonzero()[:, 0]
        nodes = nodes_of(grid, frame_px).to(discs.centres)[full]
        region = torch.cdist(discs.centres, nodes).argmin(1)
        members = region.argsort(stable=True).split(region.bincount().tolist())
        points, near = from_centre(discs.centres, frame_px), neighbours_of(discs.centres)
        spans = torch.stack([_span(points[numbers]) for numbers in members])
        return cls(members, near, discs.gaps(near), _cut(discs, near, frame_px), spans)

    def beside(self, discs: Discs, region: int, within_px: float) -> Discs | None:
        """Return the other discs that come so near to a region's, or None if no two discs do."""
        own = self.members[region]
        near = self.neighbours[own][self.gaps[own] < within_px].unique()
        if not len(near):
            return None
        cut = _opposites(discs, self.cut)
        close = torch.cdist(cut.centres, discs.centres[own]) < 2 * discs.radii[own] + within_px
        return discs[near[~torch.isin(near, own)]] + cut[close.any(1)]


def _opposites(discs: Discs, pairs: Tensor) -> Discs:
    middle, other = discs[pairs[:, 0]], discs[pairs[:, 1]]
    return Discs(2 * middle.centres - other.centres, middle.axes)


def _cut(discs: Discs, neighbours: Tensor, frame_px: tuple[int, int]) -> Tensor:
    """Return the discs that the grid would have across the frame's border, as pairs."""
    numbers = torch.arange(len(discs), device=neighbours.device).expand(neighbours.shape[1], -1)
    pairs = torch.stack([numbers, neighbours.T], 2).flatten(0, 1)
    guessed = _opposites(discs, pairs)
    room = torch.minimum(guessed.centres, guessed.centres.new_tensor(frame_px) - guessed.centres)
    pairs = pairs[(room < 1.5 * guessed.extents).any(1)]
    points = torch.cat([discs.centres, _opposites(discs, pairs).centres]).cpu().numpy()
    repeats = KDTree(points).query_pairs(
        2 * float(discs.radii.quantile(0.05)), output_type="ndarray"
    )
    new = torch.ones(len(points), dtype=torch.bool)
    new[repeats[:, 1]] = False
    return pairs[new[len(discs) :]]


def _span(points: Tensor) -> Tensor:
    variances, directions = torch.linalg.eigh(points.T.cov(correction=0))
    arms = (directions * (2 * variances.clamp(min=0)).sqrt()).T
    return points.mean(0) + torch.cat([arms, -arms])
