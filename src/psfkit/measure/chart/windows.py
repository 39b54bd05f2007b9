"""The model of a region of the chart, on a square of pixels round each of its discs.

A colour's samples are taken to be

    gain(x, y) (ground + kernel * discs)  +  noise,

where * is convolution. The kernel sums to the chart's contrast, which is negative for dark discs.
Each disc has its own place, shape and plane of gain; the kernel and the ground are the region's.
"""

import math
from dataclasses import dataclass

import torch
from scipy.fft import next_fast_len
from torch import Tensor

from psfkit.measure.capture import Capture
from psfkit.measure.chart.discs import Discs, Drawing
from psfkit.measure.chart.spot import Spot


@dataclass(frozen=True, eq=False)
class Region:
    """The discs of one region, and what is known of their blur and light."""

    discs: Discs
    beside: Discs | None  # others whose blur reaches these; None if no disc's reaches another
    margins: Tensor  # (n,): how far outside each rim pixels are used
    levels: Tensor  # (n, C): the gain at each disc's centre
    slopes: Tensor  # (n, C, 2): and its relative change per pixel
    kernels: Tensor  # (C, k, k)
    ground: Tensor  # (C,)


class Windows:
    """The samples and the model, (n, C, size, size).

    The discs are drawn `reach` up and to the left, so that a kernel can lie in a window's corner.
    Each of the kernel's samples stands for a point, or for a `spot`.
    """

    def __init__(self, capture: Capture, region: Region, spot: Spot | None = None) -> None:
        self.region, self.reach = region, region.kernels.shape[-1] // 2
        self.limits = capture.limits
        discs, period = region.discs, capture.period
        every = discs if region.beside is None else discs + region.beside
        half = float(every.extents.max()) + max(self.reach, float(region.margins.max()))
        unit = math.lcm(4, period)
        self.size = size = unit * next_fast_len(math.ceil((2 * half + period) / unit), real=True)
        corners = period * ((every.centres - size / 2) / period).round().long()
        self.drawing = Drawing(every, corners + self.reach, size)
        self.spectra = self.drawing.spectra[: len(discs)]
        self.spots = spot.otf(size) if spot else self.spectra.new_ones(1, 1, 1)
        self.transfer = torch.fft.rfft2(region.kernels, (size, size)) * self.spots
        blurred = torch.fft.irfft2(self.drawing.spectra[:, None] * self.transfer, (size, size))
        if region.beside is not None:
            blurred = _overlaid(blurred, corners, len(discs))
        self.model = blurred.add_(region.ground[:, None, None])
        corners = corners[: len(discs)]
        self.light, inside = capture.windows(corners, size)
        x, y = (corners - discs.centres).T[..., None] + torch.arange(size).to(discs.centres) + 0.5
        self.x, self.y = x[:, None, None], y[:, None, :, None]  # from each disc's centre
        self.zone = (discs.grown(region.margins).holds(self.x, self.y) & inside).float()
        self.mask = self.zone * capture.tiled_sites(size) if period > 1 else self.zone

    def kernels_of(self, spectra: Tensor) -> Tensor:
        """Return the kernels in the corners of windows that have these half spectra."""
        width = 2 * self.reach + 1
        return torch.fft.irfft2(spectra, (self.size, self.size))[..., :width, :width]

    def gain(self) -> Tensor:
        levels = self.region.levels[..., None, None]
        slope_x, slope_y = self.region.slopes[..., None, None].unbind(2)
        return levels * (1 + slope_x * self.x) + (levels * slope_y) * self.y

    def residual(self) -> Tensor:
        """Return the samples less the model, in units of the gain; zero where there are none."""
        residual = (self.light / self.gain()).sub_(self.model).mul_(self.mask)
        darkest, brightest = self.light.aminmax()
        if darkest <= self.limits[0] or brightest >= self.limits[1]:
            # Noise that was cut off is put back at what it was likely to be (Tobin's model).
            side = (
                (self.light >= self.limits[1]).float().sub_((self.light <= self.limits[0]).float())
            )
            at = (side * self.mask).nonzero(as_tuple=True)
            whole = self.mask * (side == 0) * (self.model > 0.5)
            spread = (residual * whole).norm() / (whole.sum() + 1).sqrt() + 1e-6
            side = side.expand_as(residual)[at]
            beyond = side * residual[at] / (math.sqrt(2) * spread)
            residual[at] = side * spread * math.sqrt(2 / math.pi) / torch.special.erfcx(beyond)
        return residual

    def ground_and_disc(self) -> Tensor:
        """Return the light (n, C, 2) round each disc and on it, for a kernel that sums to 1."""
        count, of_model = self.mask.sum((2, 3)), self.mask * self.model
        model, light = of_model.sum((2, 3)) / count, (self.mask * self.light).sum((2, 3)) / count
        variance = (of_model * self.model).sum((2, 3)) / count - model.square()
        step = ((of_model * self.light).sum((2, 3)) / count - model * light) / (variance + 1e-9)
        return torch.stack([light - step * model, light + step * (1 - model)], 2)


def _overlaid(windows: Tensor, corners: Tensor, count: int) -> Tensor:
    """Return the first `count` windows with what all the others add to them."""
    size = windows.shape[-1]
    places = corners - corners.amin(0)
    width, height = (places.amax(0) + size).tolist()
    canvas = windows.new_zeros(windows.shape[1], height, width)
    views = [canvas[:, y : y + size, x : x + size] for x, y in places.tolist()]
    for view, window in zip(views, windows, strict=True):
        view += window
    return torch.stack(views[:count])
