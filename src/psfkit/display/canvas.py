"""The periodic frame that a picture is blurred on, in cells of one or more pixels."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from scipy.fft import next_fast_len
from torch import Tensor

from psfkit.display.viewer import Viewer
from psfkit.optics.otf import centred_axis, half_spectrum, phasors
from psfkit.optics.tiling import mirrored

LEAST_RADIUS = 1.2  # in cells; cells of two pixels need this much blur to go unnoticed


def cell_for(viewer: Viewer, shape: Sequence[int], least_radius: float, largest: int) -> int:
    """Return the side of the largest cells that the blur's RMS radius spans so many of."""
    cell = 1
    while 2 * cell <= min(largest, viewer.radius_px / least_radius, min(shape) / 32):
        if viewer.coded and (shape[0] % (2 * cell) or shape[1] % (2 * cell)):
            break
        cell *= 2
    return cell


class Canvas:
    """Holds pictures of `shape` pixels as cells, with room round them for the blur.

    A cell is shown evenly, and seen as the mean over its pixels. `transfer` (E, C, ., .) takes the
    half spectrum of the one to that of the other. The canvas's sides are multiples of `multiple`.
    """

    def __init__(
        self, viewer: Viewer, shape: Sequence[int], cell: int = 1, multiple: int = 2
    ) -> None:
        self.pixels, self.cell = tuple(shape), cell
        self.inner = tuple(math.ceil(side / cell) for side in shape)
        reach, device = math.ceil(viewer.kernels.shape[-1] / 2 / cell), viewer.kernels.device
        self.margin = (
            0 if viewer.coded and not any(side % multiple for side in self.inner) else reach
        )
        height, width = self.shape = tuple(
            multiple * next_fast_len(math.ceil(side / multiple + 2 * reach / multiple), real=True)
            if self.margin
            else side
            for side in self.inner
        )
        # For each axis: the places in the margins, and the places in the picture that they show.
        self.margins = {}
        for axis, side, length in zip((-2, -1), self.inner, self.shape, strict=True):
            if self.margin:
                places = torch.arange(-self.margin, length - self.margin)
                sources = (
                    places % side
                    if viewer.coded
                    else mirrored(-self.margin, length - self.margin, side)
                )
                self.margins[axis] = (
                    torch.stack([places, sources])[:, places != sources].to(device) + self.margin
                )
        fx, fy = half_spectrum((height, width), device)
        position = centred_axis(viewer.kernels.shape[-1], device) / cell
        down, across = (
            phasors(f, position) * (f.sinc() / (f / cell).sinc()).square()[:, None]
            for f in (fy[:, 0], fx)
        )
        self.transfer = down @ viewer.kernels.to(down.dtype) @ across.T

    def cells(self, picture: Tensor) -> Tensor:
        """Return the means over cells of a picture (C, H, W)."""
        return F.avg_pool2d(picture, self.cell, ceil_mode=True) if self.cell > 1 else picture

    def enlarged(self, cells: Tensor) -> Tensor:
        if self.cell == 1:
            return cells
        picture = F.interpolate(cells[None], scale_factor=float(self.cell))[0]
        return picture[:, : self.pixels[0], : self.pixels[1]]

    def padded(self, cells: Tensor) -> Tensor:
        """Return cells (..., h, w) on the whole canvas."""
        return self.mirror(self._on_zeros(cells))

    def _on_zeros(self, cells: Tensor) -> Tensor:
        if not self.margin:
            return cells
        below, right = (
            length - side - self.margin for length, side in zip(self.shape, self.inner, strict=True)
        )
        return F.pad(cells, [self.margin, right, self.margin, below])

    def mirror(self, whole: Tensor) -> Tensor:
        """Fill a canvas's margins from the picture on it, in place."""
        for axis, (beyond, sources) in self.margins.items():
            whole.index_copy_(axis, beyond, whole.index_select(axis, sources))
        return whole

    def cropped(self, whole: Tensor) -> Tensor:
        return whole.narrow(-2, self.margin, self.inner[0]).narrow(-1, self.margin, self.inner[1])

    def seen(self, cells: Tensor, eyes: int | slice = 0) -> Tensor:
        """Return what the chosen eyes see of cells (C, h, w)."""
        spectrum = torch.fft.rfft2(self.padded(cells)) * self.transfer[eyes]
        return self.cropped(torch.fft.irfft2(spectrum, self.shape))

    def adjoint(self, seen: Tensor) -> Tensor:
        """The transpose of `seen` for all eyes, (E, C, h, w)."""
        spectrum = torch.fft.rfft2(self._on_zeros(seen))
        whole = torch.fft.irfft2(torch.linalg.vecdot(self.transfer, spectrum, dim=0), self.shape)
        for axis, (beyond, sources) in self.margins.items():
            whole.index_add_(axis, sources, whole.index_select(axis, beyond))
        return self.cropped(whole)
