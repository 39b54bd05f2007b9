"""A PSF that varies over the frame, known at a grid of nodes.

Positions are (x, y) in pixels from the frame's top left corner, so a pixel's centre lies at a half.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import torch
from torch import Tensor

from psfkit.optics import kernels as kernel
from psfkit.optics.mtf import otf_variance, probe_otf

TENSORS = ("node_x", "node_y", "kernels", "offsets_px", "uncertainty")
SHIFT_ROOM_PX = 8  # a shift by part of a pixel needs this many samples on each side
ROUNDING = 1e-5  # a sample less negative than this is not a lobe
FARTHEST_CELLS = 1.0  # how far past the outer nodes the field's trend goes on
SAMPLES_AT_ONCE = 1 << 18  # of kernels interpolated together; keeps the work in the cache
SYMMETRY_TOLERANCE = 0.02  # RMS difference of OTFs


class Field(Protocol):
    """Whatever can say how a frame is blurred at any point."""

    def kernels_at(self, points: Tensor) -> Tensor:
        """Return kernels (n, C, k, k) at pixel pitch, offsets included, at points (n, 2)."""

    def uncertainty_at(self, points: Tensor) -> Tensor:
        """Return the expected RMS error (n,) of those kernels' OTF."""


def cell_centres(count: int, length: float) -> Tensor:
    """Return the middles of `count` equal cells along `length`."""
    return (torch.arange(count) + 0.5) * (length / count)


def grid_points(x: Tensor, y: Tensor) -> Tensor:
    """Return the points (rows * columns, 2) of a grid, row by row."""
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), -1).flatten(0, 1)


def even_nodes(frame_px: tuple[int, int], longer: int) -> Tensor:
    """Return the centres (rows, columns, 2) of near-square cells, so many along the longer side."""
    columns, rows = (math.ceil(longer * side / max(frame_px)) for side in frame_px)
    nodes = grid_points(cell_centres(columns, frame_px[0]), cell_centres(rows, frame_px[1]))
    return nodes.unflatten(0, (rows, columns))


def _bracket(nodes: Tensor, position: Tensor) -> tuple[Tensor, Tensor]:
    """Return the two nodes (n, 2) round each position, and how far it is from first to second."""
    upper = torch.searchsorted(nodes, position.contiguous()).clamp(min=1).clamp(max=len(nodes) - 1)
    lower = (upper - 1).clamp(min=0)
    share = (
        (position - nodes[lower]) / (nodes[upper] - nodes[lower]).clamp(min=1e-6) * (upper > lower)
    )
    return torch.stack([lower, upper], 1), share.clamp(-FARTHEST_CELLS, 1 + FARTHEST_CELLS)


def _bilinear(right: Tensor, down: Tensor) -> Tensor:
    across = torch.stack([1 - right, right], 1)
    return torch.cat([across * (1 - down[:, None]), across * down[:, None]], 1)


def _least_size(offsets_px: Tensor) -> int:
    return kernel.odd(2 * (math.ceil(float(offsets_px.abs().max())) + SHIFT_ROOM_PX))


@dataclass(frozen=True, eq=False)
class PSFField:
    """Centred kernels at the nodes of a grid, with an offset for each colour.

    Between nodes a kernel moves, turns and stretches from one into the next, rather than fading.
    """

    frame_px: tuple[int, int]  # width, height
    centre_px: tuple[float, float]  # where the optical axis meets the frame
    node_x: Tensor  # (columns,), rising
    node_y: Tensor  # (rows,), rising
    kernels: Tensor  # (rows, columns, C, k, k): k is odd, and leaves room for the offset
    offsets_px: Tensor  # (rows, columns, C, 2)
    uncertainty: Tensor  # (rows, columns): the expected RMS error of the OTF
    oversampling: float = 1.0  # kernel samples per pixel

    @classmethod
    def from_kernels(cls, kernels: Tensor, frame_px: tuple[int, int]) -> Self:
        """Return the field of kernels (rows, columns, C, k, k) at the centres of equal cells."""
        offsets = kernel.centroid(kernels)
        size = max(
            kernel.odd(kernels.shape[-1] + 2 * float(offsets.abs().max())), _least_size(offsets)
        )
        centred = [
            kernel.resampled(kernel.normalised(k), 1, -o, size)
            for k, o in zip(kernels, offsets, strict=True)
        ]
        (rows, columns), (width, height) = kernels.shape[:2], frame_px
        return cls(
            frame_px=frame_px,
            centre_px=(width / 2, height / 2),
            node_x=cell_centres(columns, width).to(kernels.device),
            node_y=cell_centres(rows, height).to(kernels.device),
            kernels=torch.stack(centred),
            offsets_px=offsets,
            uncertainty=kernels.new_zeros(rows, columns),
        )

    @cached_property
    def size_px(self) -> int:
        """The side of the kernels that `kernels_at` returns."""
        return max(
            kernel.odd(self.kernels.shape[-1] / self.oversampling), _least_size(self.offsets_px)
        )

    def kernels_at(self, points: Tensor) -> Tensor:
        """Return kernels (n, C, size_px, size_px) at pixel pitch, offsets included."""
        count = max(SAMPLES_AT_ONCE // (4 * self.kernels[0, 0].numel()), 1)
        return torch.cat([self._interpolate(part) for part in points.to(self.kernels).split(count)])

    def uncertainty_at(self, points: Tensor) -> Tensor:
        nodes, weights, _ = self._neighbours(points.to(self.kernels))
        return (self.uncertainty.flatten()[nodes] * weights).sum(1)

    def around(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Return the kernels (n, 4, C, k, k) and positions (n, 4, 2) of the nodes round points."""
        nodes, _, _ = self._neighbours(points.to(self.kernels))
        return self._at_pitch.flatten(0, 1)[nodes], grid_points(self.node_x, self.node_y)[nodes]

    def to(self, device: torch.device) -> Self:
        return replace(self, **{name: getattr(self, name).to(device) for name in TENSORS})

    def cropped(self, left: float, top: float, width: int, height: int) -> Self:
        """Return the field of a part of the frame."""
        x, y = self.centre_px
        moved = replace(self, node_x=self.node_x - left, node_y=self.node_y - top)
        return replace(moved, frame_px=(width, height), centre_px=(x - left, y - top))

    def rescaled(self, frame_px: tuple[int, int]) -> Self:
        """Return the field of a resized copy of the frame."""
        scale = max(frame_px) / max(self.frame_px)
        return replace(
            self,
            frame_px=frame_px,
            centre_px=(self.centre_px[0] * scale, self.centre_px[1] * scale),
            node_x=self.node_x * scale,
            node_y=self.node_y * scale,
            offsets_px=self.offsets_px * scale,
            oversampling=self.oversampling / scale,
        )

    def turned(self, quarters: int) -> Self:
        """Return the field of the frame turned clockwise by so many right angles."""
        if quarters % 4 == 0:
            return self
        (width, height), (x, y) = self.frame_px, self.centre_px
        offset_x, offset_y = self.offsets_px.rot90(-1).unbind(-1)
        return replace(
            self,
            frame_px=(height, width),
            centre_px=(height - y, x),
            node_x=height - self.node_y.flip(0),
            node_y=self.node_x,
            kernels=self.kernels.rot90(-1).rot90(-1, (-2, -1)),
            offsets_px=torch.stack([-offset_y, offset_x], -1),
            uncertainty=self.uncertainty.rot90(-1),
        ).turned(quarters - 1)

    def is_symmetric(self) -> bool:
        """Return whether the field is the same upside down."""
        points = grid_points(cell_centres(5, self.frame_px[0]), cell_centres(5, self.frame_px[1]))
        difference = self.kernels_at(points) - self.turned(2).kernels_at(points)
        variance = otf_variance(probe_otf(difference))
        return bool(variance.max() < SYMMETRY_TOLERANCE**2)

    def _neighbours(self, points: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return four nodes for each point, their weights, and weights that also extrapolate."""
        columns, right = _bracket(self.node_x, points[:, 0])
        rows, down = _bracket(self.node_y, points[:, 1])
        nodes = (rows[:, :, None] * len(self.node_x) + columns[:, None]).flatten(1)
        return nodes, _bilinear(right.clamp(0, 1), down.clamp(0, 1)), _bilinear(right, down)

    @cached_property
    def _at_pitch(self) -> Tensor:
        """The nodes' kernels at pixel pitch with their offsets, (rows, columns, C, k, k)."""
        rows = zip(self.kernels, self.offsets_px, strict=True)
        return torch.stack(
            [kernel.resampled(k, self.oversampling, o, self.size_px) for k, o in rows]
        )

    @cached_property
    def has_negative_lobes(self) -> bool:
        return bool(self._at_pitch.min() < -ROUNDING)

    @cached_property
    def _shapes(self) -> tuple[Tensor, ...]:
        return tuple(map(torch.stack, zip(*map(kernel.shape_of, self._at_pitch), strict=True)))

    def _radii(self, points: Tensor) -> Tensor:
        return torch.complex(points[..., 0] - self.centre_px[0], points[..., 1] - self.centre_px[1])

    def _turn(self, start: Tensor, end: Tensor) -> Tensor:
        """Return the angle from one radius to another; it fades to none on the axis."""
        cell = min(self.frame_px[0] / len(self.node_x), self.frame_px[1] / len(self.node_y))
        return (end * start.conj() + (cell / 4) ** 2).angle()

    @cached_property
    def turns_with_radius(self) -> bool:
        """Whether neighbours match better when turned about the axis, as a whole lens's do."""
        _, stretch, skew = self._shapes
        radii = self._radii(grid_points(self.node_x, self.node_y)).view(*self.uncertainty.shape, 1)
        advantage = 0.0
        for axis in (0, 1):
            first, second = slice(None, -1), slice(1, None)
            along = radii.movedim(axis, 0)
            turn = (1j * self._turn(along[first], along[second])).exp()
            for moment, order in ((stretch.movedim(axis, 0), 2), (0.3 * skew.movedim(axis, 0), 1)):
                advantage += float(
                    ((turn**order - 1) * moment[first] * moment[second].conj()).real.sum()
                )
        return advantage > 0

    def _interpolate(self, points: Tensor) -> Tensor:
        nodes, weights, trend = self._neighbours(points)
        size, stretch, _ = (moment.flatten(0, 1)[nodes] for moment in self._shapes)
        radii = self._radii(grid_points(self.node_x, self.node_y)[nodes])
        turn = self._turn(radii, self._radii(points)[:, None])[..., None] * self.turns_with_radius
        trend = trend[..., None]
        wanted = (trend * size).sum(1), (trend * stretch * (2j * turn).exp()).sum(1)
        to_circle = kernel.ellipse_matrix(-wanted[0], -wanted[1])[:, None]
        matrices = kernel.ellipse_matrix(size, stretch) @ kernel.turn_matrix(-turn) @ to_circle
        sources = self._at_pitch.flatten(0, 1)[nodes]
        centres = kernel.centroid(sources)
        reach = self.size_px // 2 - SHIFT_ROOM_PX // 2  # a steep trend would leave no light inside
        centre = (centres * trend[..., None]).sum(1, keepdim=True).clamp(-reach, reach)
        moved = kernel.warped(sources, matrices, centres - (matrices @ centre[..., None])[..., 0])
        kernels = (moved * weights[..., None, None, None]).sum(1)
        # The interpolation's own lobes would draw a dark ring round a bright lamp.
        return kernels if self.has_negative_lobes else kernel.normalised(kernels.clamp(min=0))
