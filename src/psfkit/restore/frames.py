"""Restoration of a whole frame, tile by tile."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from psfkit.errors import PsfkitError
from psfkit.optics.field import Field, cell_centres, grid_points
from psfkit.optics.frame import Bands, Frame
from psfkit.optics.kernels import radius_rms
from psfkit.optics.mtf import otf_variance, probe_otf
from psfkit.optics.radial import from_centre
from psfkit.optics.threads import in_parallel, workers_on
from psfkit.optics.tiling import SEAM_PX, Tiling, fast_length, periodic
from psfkit.restore.alignment import aligned, large_shifts
from psfkit.restore.deglare import TOE
from psfkit.restore.evidence import Evidence, Probes
from psfkit.restore.halos import CLIPPED, without_halos
from psfkit.restore.tones import drift, retoned
from psfkit.restore.traits import Method, Traits, traits_of

# A larger frame's PSF changes more slowly, so its tiles can be larger, and waste less on overlap.
DIAGONALS_PX, SHORTEST_STEP_PX = (2000, 7000), 64
QUICK_CHANGE = 0.02  # of the OTF within half a step; a small frame's steps are then halved
BLENDS_PX = (24, 8)  # for a small frame, whose tiles' kernels differ more, and for a large one
RIM_PX = 4  # of a method's result, not used: a network sees too little round it
BORDER_STEP_PX = 16  # keeps tiles on JPEG's grid
BORDER_RADII = 3.0  # how many RMS radii of the blur a deconvolution needs round its result
PIXELS_AT_ONCE = {"cpu": 120_000, "other": 4_000_000}
LEAST_STEP_PX = 32  # that a lack of memory may bring about


class _Tiles(NamedTuple):
    """Some tiles of a row, and what the field says of each."""

    row: int
    columns: range
    kernels: Tensor  # (N, 1 + probes, C, k, k)
    shifts: Tensor
    uncertainty: Tensor
    middles: Tensor


@dataclass(frozen=True, eq=False)
class Restoration:
    """How to restore one photograph."""

    method: Method
    field: Field
    noise: Tensor  # (2,): RMS of luminance and of colour in the root code
    grey: bool
    strength: float = 1.0
    unbiased: bool = False  # the noise has a mean of 0 in light, as a RAW file's has
    window: tuple[slice, slice] | None = None  # rows and columns; only they need be right

    @cached_property
    def traits(self) -> Traits:
        return traits_of(self.method)

    def bands(self, frame: Frame) -> Bands:
        """Yield the top row and the restored light (C, h, W) of each band, from the top down.

        If a GPU's memory runs out, the rest is done with fewer tiles at once, then smaller ones.
        """
        rows, columns = self.window or (slice(0, None), slice(None))
        on_cpu, done = self.noise.device.type == "cpu", rows.start
        pixels = PIXELS_AT_ONCE["cpu" if on_cpu else "other"]
        largest_px = math.inf
        while True:
            try:
                part = slice(done, rows.stop), columns
                for top, light in self._tiled(frame, part, pixels, largest_px):
                    if top + light.shape[1] > done:
                        yield max(top, done), light[:, max(done - top, 0) :]
                        done = top + light.shape[1]
                return
            except torch.OutOfMemoryError:
                if (largest_px := math.sqrt(pixels := pixels // 4)) < LEAST_STEP_PX:
                    raise

    def _tiled(
        self, frame: Frame, part: tuple[slice, slice], pixels: int, largest_px: float
    ) -> Bands:
        """Yield the bands that hold a part, doing tiles of so many pixels in all at once."""
        samples = grid_points(cell_centres(5, frame.width), cell_centres(5, frame.height))
        radius_px = float(radius_rms(self.field.kernels_at(samples)).quantile(0.9))
        step_px = min(self._step_px(frame, samples), largest_px)
        if patch_px := self.traits.patch_px:
            step_px = float(np.clip(2 * step_px, *patch_px))  # its probes lie half a step apart
        tiling = _tiling(frame, radius_px, step_px)
        step = 2 * tiling.step / math.hypot(*frame.size_px)
        method = self.traits.on(frame) if self.traits.on else self.method
        offsets = torch.tensor(self.traits.probes).view(-1, 2)
        batch, (rows, columns) = max(pixels // tiling.size**2, 1), tiling.covering(*part)
        side = tiling.step + tiling.blend
        blank = self.noise.new_zeros(len(frame.read(slice(1), slice(1))), side, side)

        def batches(row: int) -> Iterator[_Tiles]:
            centres, middles = tiling.centres(row), tiling.middles(row)
            probed = (middles[:, None] + tiling.step * offsets).clamp(
                torch.zeros(2), torch.tensor(frame.size_px)
            )
            points = torch.cat([centres[:, None], probed], 1)
            kernels = self.field.kernels_at(points.flatten(0, 1)).unflatten(0, points.shape[:2])
            kernels = kernels.mean(2, keepdim=True) if self.grey else kernels
            doubts, shifts = self.field.uncertainty_at(centres), large_shifts(kernels[:, 0])
            middles = from_centre(middles, frame.size_px).to(kernels)
            for first in range(0, tiling.columns, batch):
                at = slice(first, first + batch)
                known = (one[at] for one in (kernels, shifts, doubts, middles))
                yield _Tiles(row, range(tiling.columns)[at], *known)

        @torch.inference_mode()
        def restored(tiles: _Tiles) -> Tensor:
            if tiles.columns.start >= columns.stop or tiles.columns.stop <= columns.start:
                return blank.expand(len(tiles.columns), -1, -1, -1)
            light = periodic(tiling.cut(frame, tiles.row, tiles.columns))
            light, moved = aligned(light, tiles.kernels, tiles.shifts, min(self.strength, 1))
            moved = moved.expand(-1, -1, 3, -1, -1)
            scaled = light if frame.white == 1 else light / frame.white
            evidence = Evidence(
                light=scaled.clamp(max=1).expand(-1, 3, -1, -1),
                kernels=moved[:, 0],
                uncertainty=tiles.uncertainty,
                noise=self.noise.expand(len(light), 2),
                probes=Probes(moved[:, 1:], tiles.middles, step, tiling.step),
            )
            change = self._change(method, evidence, radius_px)
            if change.sum().isnan():
                raise PsfkitError("the correction gives NaN, so its weights are damaged")
            return torch.add(_inner(light, _border(radius_px) + RIM_PX), change, alpha=frame.white)

        work, workers = chain.from_iterable(map(batches, rows)), workers_on(self.noise.device)
        results = in_parallel(restored, work, workers, waiting=workers)
        return tiling.joined(chain.from_iterable(results), rows.start)

    def _step_px(self, frame: Frame, samples: Tensor) -> float:
        """Return about how far apart tiles should lie, given some points all over the frame."""
        steps = SHORTEST_STEP_PX, self.traits.longest_step_px
        step = float(np.interp(math.hypot(*frame.size_px), DIAGONALS_PX, steps))
        if step > SHORTEST_STEP_PX:
            return step
        here, *beside = (
            probe_otf(self.field.kernels_at(samples + offset))
            for offset in torch.tensor([[0, 0], [step / 2, 0], [0, step / 2]])
        )
        change = otf_variance(torch.stack(beside) - here).mean().sqrt()
        doubt = self.field.uncertainty_at(samples).mean()
        return step / 2 if change > QUICK_CHANGE + doubt else step

    def _change(self, method: Method, evidence: Evidence, radius_px: float) -> Tensor:
        """Return what a method adds to the tiles. Adding it keeps light outside 0 to white."""
        code, result = method(evidence, _border(radius_px))
        if self.strength != 1:
            result = torch.lerp(code, result, self.strength)
        if self.traits.retones:
            result = without_halos(retoned(code, result), result, evidence, radius_px)
            result = torch.where(code > CLIPPED, code, result.clamp_(min=TOE**0.5 * code))
        else:
            result = without_halos(code, result, evidence, radius_px, self.traits.undershoots)
        change = _inner(result.sub_(code).mul_(result.add(code, alpha=2)), RIM_PX)
        if self.unbiased:
            change -= drift(change, self.noise)
        return change.mean(1, keepdim=True) if self.grey else change


def _border(radius_px: float) -> int:
    """Return the width of the part of a tile that only its deconvolution reads."""
    return BORDER_STEP_PX * max(round(BORDER_RADII * radius_px / BORDER_STEP_PX), 1)


def _tiling(frame: Frame, radius_px: float, step: float) -> Tiling:
    border = _border(radius_px)
    blend = BLENDS_PX[step > 2 * SHORTEST_STEP_PX]
    overlap = blend + 2 * (RIM_PX + border)
    step = fast_length(round(max(step, 2 * border)) + overlap) - overlap
    return Tiling(frame.height, frame.width, step, blend, RIM_PX + border + SEAM_PX // 2)


def _inner(tiles: Tensor, border: int) -> Tensor:
    return tiles[..., border:-border, border:-border]
