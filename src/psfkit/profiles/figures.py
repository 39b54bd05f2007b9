"""A lens's figures of merit, from its PSF field.

Every MTF is the system's, that is, the kernel's times the pixel's, and is green's. Sagittal lines
run along a radius, so their waves run across it; tangential waves run along it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from psfkit.optics.field import PSFField, cell_centres, grid_points
from psfkit.optics.kernels import centroid
from psfkit.optics.mtf import NYQUIST, mtf50
from psfkit.optics.otf import otf_at

FREQUENCY = torch.linspace(0, NYQUIST, 101)
CURVE_FREQUENCIES = (0.1, 0.2, 0.3)  # cycles per pixel
HEIGHTS = torch.arange(10) / 10  # in half-diagonals; the last counts as the corner
DECENTRING_HEIGHTS = slice(5, None)
MAP_SIDES = (5, 24)  # a field's own grid is used if its longer side has so many nodes
FARTHEST_GUESS = 0.15  # past the outer nodes of a measured field, in half-diagonals
HALF_CONFIDENCE = 0.04  # the uncertainty that gives a confidence of a half


@dataclass(frozen=True, eq=False)
class Samples:
    """The field at n points. Where it was not measured the figures are NaN."""

    kernels: Tensor
    curves: Tensor  # (n, 2, frequencies): sagittal, then tangential
    mtf50: Tensor  # (n, 2); a curve that stays over a half gives the Nyquist frequency
    colour: Tensor  # (n, C): the offset from green, as outward + i sideways
    confidence: Tensor
    measured: Tensor

    @classmethod
    def at(cls, field: PSFField, points: Tensor, covered: Tensor | None) -> Self:
        """`covered` (rows, columns) says which of the field's nodes were measured."""
        kernels = field.kernels_at(points)
        green = kernels.shape[1] // 2
        outward = torch.view_as_complex(points - torch.tensor(field.centre_px) + 1e-3).sgn()
        waves = torch.stack([1j * outward, outward], 1)[..., None] * FREQUENCY
        curves = otf_at(kernels[:, green, None], waves.real, waves.imag).abs()
        curves *= waves.real.sinc() * waves.imag.sinc()
        offsets = torch.view_as_complex(centroid(kernels))
        measured = ((points >= 0) & (points <= torch.tensor(field.frame_px))).all(1)
        if covered is not None:
            row = (points[:, 1:] - field.node_y).abs().argmin(1)
            measured &= covered[row, (points[:, :1] - field.node_x).abs().argmin(1)]
            first, last = (torch.stack([field.node_x[n], field.node_y[n]]) for n in (0, -1))
            beyond = (points - points.clamp(first, last)).norm(dim=1)
            measured &= beyond < FARTHEST_GUESS * math.hypot(*field.frame_px) / 2
        known = torch.where(measured, 1.0, math.nan)[:, None]
        return cls(
            kernels=kernels,
            curves=curves * known[..., None],
            mtf50=mtf50(FREQUENCY, curves).nan_to_num(NYQUIST) * known,
            colour=(offsets - offsets[:, green, None]) * outward.conj()[:, None] * known,
            confidence=1 / (1 + (field.uncertainty_at(points) / HALF_CONFIDENCE).square()),
            measured=measured,
        )

    @property
    def astigmatism(self) -> Tensor:
        """How much lower the worse of the two MTF50s is, as a share of the better."""
        return 1 - self.mtf50.amin(1) / self.mtf50.amax(1)


def map_of(field: PSFField, covered: Tensor | None) -> tuple[tuple[int, int], Samples]:
    """Return a grid's rows and columns, and the field at the centres of its cells."""
    (rows, columns), (width, height) = field.uncertainty.shape, field.frame_px
    if not MAP_SIDES[0] <= max(rows, columns) <= MAP_SIDES[1]:
        longer = 9 if max(rows, columns) < MAP_SIDES[0] else 17
        rows, columns = (
            max(round(longer * side / max(width, height)), 1) for side in (height, width)
        )
    points = grid_points(cell_centres(columns, width), cell_centres(rows, height))
    return (rows, columns), Samples.at(field, points, covered)


def _spokes(field: PSFField, covered: Tensor | None) -> Samples:
    """Return the field at HEIGHTS along eight spokes, each four places from its opposite."""
    width, height = field.frame_px
    half = math.hypot(width, height) / 2
    ends = torch.tensor([[width, height], [width, -height], [2 * half, 0], [0, 2 * half]]) / 2
    points = HEIGHTS[:, None, None] * torch.cat([ends, -ends]) + torch.tensor(field.centre_px)
    return Samples.at(field, points.flatten(0, 1), covered)


def _plain(values: Tensor) -> Any:
    """Return nested lists of short numbers, with None for NaN."""
    if values.ndim:
        return [_plain(value) for value in values]
    return None if values.isnan() else round(float(values), 4) + 0.0


def _extreme(values: Tensor, pick: Callable[[Tensor], Tensor]) -> Tensor:
    known = values[~values.isnan()]
    return pick(known) if len(known) else torch.tensor(math.nan)


def figures_of(field: PSFField, covered: Tensor | None) -> dict[str, Any]:
    """Return a field's `summary`, its `maps` over the frame, and its `curves` against height."""
    (grid, cells), spokes = map_of(field, covered), _spokes(field, covered)

    def by_height(values: Tensor) -> Tensor:
        return values.unflatten(0, (len(HEIGHTS), -1))

    def curve(values: Tensor) -> Any:
        return _plain(by_height(values).nanmean(1))

    sharpness, colour = by_height(spokes.mtf50.mean(1)), cells.colour.abs().amax(1)
    one_side, other = sharpness[DECENTRING_HEIGHTS].chunk(2, 1)
    lopsided = (2 * (one_side - other) / (one_side + other)).nanmean(0).abs()
    corners = sharpness[-1, [0, 1, 4, 5]]
    summary = {
        "mtf50_centre": sharpness[0].mean(),
        "mtf50_corner": corners.min(),
        "mtf50_mean": cells.mtf50.nanmean(),
        "mtf50_least": _extreme(cells.mtf50, torch.min),
        "astigmatism": _extreme(by_height(spokes.astigmatism).nanmean(1), torch.max),
        "lateral_colour_px": _extreme(torch.cat([colour, spokes.colour.abs().amax(1)]), torch.max),
        "decentring": _extreme(lopsided, torch.max),
        "coverage": cells.measured.float().mean(),
        "confidence": cells.confidence.mean(),
    }
    maps = {
        "mtf50": cells.mtf50.mean(1),
        "astigmatism": cells.astigmatism,
        "lateral_colour_px": colour,
        "confidence": cells.confidence,
    }
    columns = [round(frequency / float(FREQUENCY[1])) for frequency in CURVE_FREQUENCIES]
    curves = {
        name: {
            "mtf50": curve(spokes.mtf50[:, n]),
            "mtf": [curve(spokes.curves[:, n, column]) for column in columns],
        }
        for n, name in enumerate(("sagittal", "tangential"))
    }
    return {
        "summary": {name: _plain(value) for name, value in summary.items()},
        "maps": {name: _plain(values.view(grid)) for name, values in maps.items()}
        | {"measured": cells.measured.view(grid).tolist()},
        "curves": {
            "height": _plain(HEIGHTS),
            "frequencies": list(CURVE_FREQUENCIES),
            **curves,
            "red_offset_px": curve(spokes.colour[:, 0].real),
            "blue_offset_px": curve(spokes.colour[:, -1].real),
        },
    }
