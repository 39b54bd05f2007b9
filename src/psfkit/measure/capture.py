"""What a sensor recorded of a test chart."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

Box = tuple[int, int, int, int]  # left, top, width, height
ENOUGH_SAMPLES = 200_000  # to judge clipping on
LEAST_PILE = 0.02  # the share of a colour's samples at its highest level that shows clipping


def _piled_at(values: Tensor) -> float | None:
    """Return the level at which samples (n,) were cut off, if they were.

    In coarse codes even paper piles up too, but then blur makes the levels just under it common. A
    drawn chart without noise piles up at both ends.
    """
    low, high = (values.kthvalue(int(share * len(values)))[0] for share in (0.001, 0.999))
    bands = torch.bucketize(values, high * values.new_tensor([0.85, 0.89, 0.96, 0.999]))
    _, further, _, near, piled = bands.bincount(minlength=5)
    is_paper = near > 2.5 * further and len(values[bands == 3].unique()) < 8
    is_drawn = (values == low).sum() > LEAST_PILE * len(values)
    clipped = piled > max(LEAST_PILE * len(values), near) and not (is_paper or is_drawn)
    return 0.999 * float(high) if clipped else None


@dataclass(frozen=True)
class Cutout:
    """Where a picture lies in its camera's whole frame, whose centre is on the lens's axis."""

    frame_px: tuple[int, int]
    origin_px: tuple[int, int] = (0, 0)  # of the picture's top left corner

    def in_frame(self, points: Tensor) -> Tensor:
        """Return where the picture's points (n, 2) lie in the frame."""
        return points + points.new_tensor(self.origin_px)


@dataclass(frozen=True, eq=False)
class Capture:
    """Linear light (1 or 3, H, W). With a `mosaic`, its one plane holds a colour at each pixel.

    `mosaic` (P, P) is the repeating cell, with 0, 1 and 2 for red, green and blue. Samples were
    cut off at the two `limits`.
    """

    light: Tensor
    mosaic: Tensor | None = None
    limits: tuple[float, float] = (0.0, 1.0)

    @property
    def frame_px(self) -> tuple[int, int]:
        return self.light.shape[2], self.light.shape[1]

    @cached_property
    def sites(self) -> Tensor:
        """(C, P, P): 1 where a pixel of the repeating cell records a colour, else 0."""
        if self.mosaic is None:
            return self.light.new_ones(len(self.light), 1, 1)
        return F.one_hot(self.mosaic.to(self.light.device).long(), 3).permute(2, 0, 1).float()

    @property
    def period(self) -> int:
        return self.sites.shape[-1]

    def tiled_sites(self, size: int) -> Tensor:
        """Return `sites` repeated over a square window that starts on a cell's corner."""
        repeats = -(-size // self.period)
        return self.sites.repeat(1, repeats, repeats)[:, :size, :size]

    def early_clipping(self) -> float:
        """Return the lowest level at which a colour's samples pile up, or infinity."""
        step = 6 * int(math.sqrt(self.light[0].numel() / ENOUGH_SAMPLES) / 6 + 0.7) + 1
        light, levels = self.light[:, ::step, ::step], [math.inf]
        sites = self.tiled_sites(max(light.shape[1:]))[:, : light.shape[1], : light.shape[2]]
        for plane, taken in zip(light.expand(len(sites), -1, -1), sites.bool(), strict=True):
            if len(values := plane[taken]) >= 1000 and (level := _piled_at(values)):
                levels.append(level)
        return min(levels)

    def cropped(self, box: Box) -> Capture:
        left, top, width, height = box
        mosaic = None if self.mosaic is None else self.mosaic.roll((-top, -left), (0, 1))
        return Capture(self.light[:, top : top + height, left : left + width], mosaic, self.limits)

    def binned(self, factor: int) -> Capture:
        """Return the grey means of squares of pixels. A mosaic's colours must fill them evenly."""
        light = F.avg_pool2d(self.light, factor) if factor > 1 else self.light
        return Capture(light.mean(0, keepdim=True), limits=(-torch.inf, torch.inf))

    def windows(self, corners: Tensor, size: int) -> tuple[Tensor, Tensor]:
        """Return squares (n, planes, size, size) from top left corners (n, 2), and where in the
        frame they lie (n, 1, size, size)."""
        steps = torch.arange(size, device=corners.device)
        x, y = (corners[:, axis, None] + steps for axis in (0, 1))
        width, height = self.frame_px
        inside = ((x >= 0) & (x < width))[:, None] & ((y >= 0) & (y < height))[..., None]
        if inside.all():
            squares = self.light.unfold(1, size, 1).unfold(2, size, 1)
            light = torch.stack([squares[:, top, left] for left, top in corners.tolist()])
        else:
            light = self.light[:, y.clamp(0, height - 1)[..., None], x.clamp(0, width - 1)[:, None]]
            light = light.transpose(0, 1)
        return light, inside[:, None]
