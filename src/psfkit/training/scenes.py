"""Sharp scenes in linear light, cut from photographs and drawings."""

import colorsys
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.errors import PsfkitError
from psfkit.optics.coding import srgb_decode
from psfkit.optics.otf import centred_axis, convolve_periodic
from psfkit.training.drawings import draw_picture
from psfkit.training.draws import chance, choice, integer, log_uniform, uniform

LARGEST_PATCH_PX = 128
CELL_PX = 16  # step of a picture's map of detail
DRAWINGS_PER_PHOTO = 0.12
REDUCTIONS = (0.55, 0.85)  # a reduced copy of each photograph adds finer texture
LIGHT_OF_CODE = srgb_decode(torch.arange(256) / 255)


@dataclass(frozen=True, eq=False)
class Picture:
    """8-bit sRGB codes (3, H, W), with how much fine detail lies round each cell."""

    codes: Tensor
    detail: Tensor
    sharpness: float

    @classmethod
    def of(cls, codes: Tensor) -> Self:
        grey = codes.float().mean(0, keepdim=True) / 255

        def slope_energy(step: int) -> Tensor:
            across = grey[:, :-3, step : grey.shape[2] - 3 + step] - grey[:, :-3, :-3]
            down = grey[:, step : grey.shape[1] - 3 + step, :-3] - grey[:, :-3, :-3]
            return F.avg_pool2d(across.square() + down.square(), 3 * CELL_PX, CELL_PX)[0]

        fine, coarse = slope_energy(1), slope_energy(3)
        # 1/3 for a perfect edge, 1/9 for a very soft one.
        sharpness = float(fine.sum() / (coarse.sum() + 1e-9))
        return cls(codes, fine.sqrt() + 1e-3, sharpness)

    def cut(self, count: int, size: int, selectivity: float) -> Tensor:
        """Return light (count, 3, size, size), from places as likely as detail ** selectivity."""
        cells = torch.multinomial(self.detail.flatten() ** selectivity, count, replacement=True)
        _, height, width = self.codes.shape
        patches = []
        for cell in cells.tolist():
            row, column = divmod(cell, self.detail.shape[1])
            top = min(max((row + 1) * CELL_PX + integer(CELL_PX) - size // 2, 0), height - size)
            left = min(max((column + 1) * CELL_PX + integer(CELL_PX) - size // 2, 0), width - size)
            patches.append(self.codes[:, top : top + size, left : left + size])
        codes = torch.stack(patches).flip([axis for axis in (2, 3) if chance(0.5)])
        if chance(0.5):
            codes = codes.transpose(2, 3)
        return LIGHT_OF_CODE.index_select(0, codes.flatten().int()).view(codes.shape)


class Scenes:
    """A stock of pictures to cut scenes from; the sharper ones are drawn more often."""

    def __init__(self, photos: Sequence[Tensor]) -> None:
        drawings = [draw_picture() for _ in range(math.ceil(DRAWINGS_PER_PHOTO * len(photos)))]
        copies = [_reduced(photo, uniform(*REDUCTIONS)) for photo in photos]
        self.photos = photos
        self.pictures = [Picture.of(codes) for codes in (*photos, *copies, *drawings)]
        sharpness = torch.tensor([picture.sharpness for picture in self.pictures])
        self.odds = ((sharpness - 0.18) / 0.12).clamp(0.05, 1)
        self.sides = torch.tensor([min(picture.codes.shape[1:]) for picture in self.pictures])

    def draw(self, count: int, size: int, selectivity: float, highlights: bool) -> Tensor:
        """Return `count` patches of one picture. With `highlights`, light goes far above 1."""
        if size > self.sides.max():
            raise PsfkitError(f"this network needs photographs of {size} px or more")
        picture = self.pictures[int(torch.multinomial(self.odds * (self.sides >= size), 1))]
        light = picture.cut(count, size, selectivity)
        if highlights:
            light = _with_highlights(light)
        if chance(0.15):
            light = light[:, torch.randperm(3)]
        if chance(0.5):
            light = light * (log_uniform(0.3, 1) * (1 - 0.25 * torch.rand(3, 1, 1)))
        return light


def _reduced(codes: Tensor, scale: float) -> Tensor:
    scale = max(scale, (LARGEST_PATCH_PX + 0.5) / min(codes.shape[1:]))
    return F.interpolate(codes[None], scale_factor=scale, mode="bicubic", antialias=True)[0]


def _with_highlights(light: Tensor) -> Tensor:
    """Give back the light that the picture's whites lost, and add lamps and stars."""
    if chance(0.6):
        light = light + (light - uniform(0.4, 0.9)).clamp(min=0) * log_uniform(2, 40)
    if chance(0.5):
        return light
    if chance(0.4):
        light = light * log_uniform(0.01, 0.3)  # night
    if chance(0.3):
        light = torch.lerp(light, light.mean((2, 3), keepdim=True), uniform(0.7, 1))  # sky
    count, _, size, _ = light.shape
    axis = torch.arange(size)
    for _ in range(1 + integer(4)):
        x, y = torch.rand(2, count, 1, 1, 1) * size
        radius = log_uniform(0.3, 14)
        disc = (radius + 0.5 - torch.hypot(axis - x, axis[:, None] - y)).clamp(0, 1)
        tint = 1 - choice((0, 0.3, 0.9)) * torch.rand(count, 3, 1, 1)
        light = light + disc * tint * log_uniform(0.3, 60)
    return light


def with_wires(light: Tensor) -> Tensor:
    """Return scenes crossed by thin lines, most of them of a pure colour that is no fringe."""
    count, _, size, _ = light.shape
    axis = centred_axis(size)
    if chance(0.6):
        light = torch.lerp(light, light.mean((2, 3), keepdim=True), uniform(0.8, 1))
    for _ in range(2 + integer(3)):
        angle = math.pi * (
            torch.rand(count, 1, 1, 1) if chance(0.7) else torch.randint(2, (1,)) / 2
        )
        across = axis * angle.cos() + axis[:, None] * angle.sin() - uniform(-0.4, 0.4) * size
        cover = (log_uniform(0.4, 1.6) + 0.5 - across.abs()).clamp(0, 1)
        hue = colorsys.hsv_to_rgb(uniform(), choice((0, 0.85, 0.97, 1)), uniform(0.2, 1))
        light = torch.lerp(light, torch.tensor(hue).view(3, 1, 1), cover)
    return light


def defocus(light: Tensor) -> Tensor:
    """Return scenes out of focus, each by its own amount: blur that is not the lens's to undo."""
    radius = log_uniform(2, 9) * (0.7 + 0.6 * torch.rand(len(light), 1, 1, 1))
    axis = centred_axis(25)
    discs = (radius + 0.5 - torch.hypot(axis, axis[:, None])).clamp(0, 1)
    return convolve_periodic(light, discs / discs.sum((2, 3), keepdim=True))


def shake(light: Tensor) -> Tensor:
    """Return scenes smeared along one straight line."""
    angle, length = uniform(0, math.pi), log_uniform(4, 20)
    x = centred_axis(25)
    y = x[:, None]
    along, across = (
        x * math.cos(angle) + y * math.sin(angle),
        y * math.cos(angle) - x * math.sin(angle),
    )
    line = (length / 2 + 0.5 - along.abs()).clamp(0, 1) * (1 - across.abs()).clamp(min=0)
    return convolve_periodic(light, line / line.sum())


def stamp(count: int, size: int) -> tuple[Tensor, Tensor]:
    """Return masks (count, 1, size, size) and an ink for what is put on a photo after the lens.

    A panorama's black border, a cut-out or a watermark is perfectly sharp, and must stay as it is.
    """
    angle = torch.rand(count, 1, 1, 1) * 2 * math.pi
    if chance(0.5):
        angle = (angle / (math.pi / 2)).round() * (math.pi / 2)
    axis = centred_axis(size)
    depth = axis * angle.cos() + axis[:, None] * angle.sin() - uniform(-10, 15)
    mask = (depth > 0) & (depth < choice((uniform(1, 8), size)))
    return mask, torch.tensor(choice((0.0, 0.0, 1.0, uniform())))
