"""Simulated photographs of charts, with the true PSF field beside them.

The scene is drawn and blurred on a grid finer than the pixels, by mapping each sample back to the
chart. Nothing here is shared with the calibration that these shots test.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.optics.blur import blur
from psfkit.optics.field import cell_centres, grid_points
from psfkit.optics.kernels import resampled
from psfkit.optics.radial import from_centre
from psfkit.profiles.rays import RayField

FINE = 2  # samples per pixel
BAND_PX = 128  # rows drawn at a time
# A pattern takes x and y on the chart, in pitches, and returns how deep they lie in the ink.
Pattern = Callable[[Tensor, Tensor], Tensor]


def discs(radius: float = 0.28, jitter: float = 0.0, staggered: bool = False) -> Pattern:
    """Return a grid of discs, each up to `jitter` off its place. Both are in pitches."""

    def depth(x: Tensor, y: Tensor) -> Tensor:
        row = y.round()
        x = x + staggered * row / 2
        column = x.round()
        across = x - column - jitter * (12.9 * column + 4.1 * row * row).sin()
        down = y - row - jitter * (7.3 * row + 2.7 * column * column).sin()
        return radius - torch.hypot(across, down)

    return depth


def squares(x: Tensor, y: Tensor) -> Tensor:
    """The pattern of a checkerboard."""
    across, down = ((along - 0.5).remainder(2).sub(1).abs() - 0.5 for along in (x, y))
    return torch.minimum(across.abs(), down.abs()) * (across * down).sign()


def edge(x: Tensor, _: Tensor) -> Tensor:
    """The pattern of one straight edge, dark on the right."""
    return x


@dataclass(frozen=True)
class ChartScene:
    """A flat chart as a lens without blur would image it."""

    frame_px: tuple[int, int]
    pitch_px: float
    pattern: Pattern = discs()  # noqa: RUF009 (a function holds no state)
    turn_deg: float = 3.0
    tilt: tuple[float, float] = (0.06, -0.04)  # change of scale across a half-diagonal
    barrel: float = 0.05  # how far the corners are pulled in
    shading: float = 0.3  # the share of light that the corners lose
    paper: float = 0.75
    ink: float = 0.06
    extent: tuple[float, float] = (math.inf, math.inf)  # half the sheet, in half-diagonals

    def light(self) -> Tensor:
        """Return the scene (H * FINE, W * FINE)."""
        width, height = self.frame_px
        x, y = cell_centres(FINE * width, width), cell_centres(FINE * height, height)
        return torch.cat([self._band(x, rows[:, None]) for rows in y.split(BAND_PX)])

    def _on_chart(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Return where points of the frame lie on the chart, in pitches."""
        half = math.hypot(*self.frame_px) / 2
        x, y = (x - self.frame_px[0] / 2) / half, (y - self.frame_px[1] / 2) / half
        scale = 1 + self.barrel * (x * x + y * y)
        x, y = x * scale, y * scale
        scale = half / self.pitch_px / (1 + self.tilt[0] * x + self.tilt[1] * y)
        cos, sin = math.cos(math.radians(self.turn_deg)), math.sin(math.radians(self.turn_deg))
        return scale * (cos * x + sin * y), scale * (cos * y - sin * x)

    def _band(self, x: Tensor, y: Tensor) -> Tensor:
        u, v = self._on_chart(x, y)
        step = 1 / FINE / 2
        # The depth's change over one sample says how much of the sample an edge covers.
        across, down = (
            self.pattern(*self._on_chart(x + dx, y + dy))
            - self.pattern(*self._on_chart(x - dx, y - dy))
            for dx, dy in ((step, 0), (0, step))
        )
        inked = (0.5 + self.pattern(u, v) / (torch.hypot(across, down) + 1e-9)).clamp(0, 1)
        pitches = math.hypot(*self.frame_px) / 2 / self.pitch_px
        on_sheet = (u.abs() < self.extent[0] * pitches) & (v.abs() < self.extent[1] * pitches)
        reflectance = torch.where(on_sheet, self.paper + (self.ink - self.paper) * inked, 0.3)
        return reflectance * (
            1 - self.shading * ((u / pitches - 0.1) ** 2 + (v / pitches) ** 2) / 1.4
        )


@dataclass(frozen=True, eq=False)
class TracedLens:
    """A lens whose kernels come straight from its rays, each a Gaussian of `smoothing_px`."""

    rays: RayField
    frame_px: tuple[int, int]
    size_px: int = 33
    smoothing_px: float = 0.42

    def fine_kernels(self, points: Tensor) -> Tensor:
        """Return kernels (n, 3, k, k) of FINE samples a pixel, at points (n, 2) of the frame."""
        rays = RayField(FINE * self.rays.rays, self.rays.weights)
        size = FINE * (self.size_px - 1) + 1
        return rays.kernels(from_centre(points, self.frame_px), size, FINE * self.smoothing_px)

    def kernels_at(self, points: Tensor) -> Tensor:
        """Return the kernels at pixel pitch that have the same OTF."""
        return resampled(self.fine_kernels(points), FINE, torch.zeros(2), self.size_px)

    def kernels(self, grid: tuple[int, int]) -> Tensor:
        """Return those kernels (rows, columns, 3, k, k) at the centres of equal cells."""
        (rows, columns), (width, height) = grid, self.frame_px
        points = grid_points(cell_centres(columns, width), cell_centres(rows, height))
        return torch.stack([self.kernels_at(row) for row in points.split(columns)])

    def image(self, scene: ChartScene) -> Tensor:
        """Return the light (3, H, W) that each pixel gathers from the scene."""
        fine = blur(scene.light().expand(3, -1, -1), _Fine(self))
        return F.avg_pool2d(fine, FINE)


@dataclass(frozen=True)
class _Fine:
    """The lens as a field on the finer grid."""

    lens: TracedLens

    def kernels_at(self, points: Tensor) -> Tensor:
        return self.lens.fine_kernels(points / FINE)

    def uncertainty_at(self, points: Tensor) -> Tensor:
        return points.new_zeros(len(points))
