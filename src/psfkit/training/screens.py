"""What screens show beside photographs: pages of text, and icons."""

import colorsys

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from psfkit.training.draws import chance, choice, integer, log_uniform, uniform

SIDE_PX = 512
FINE = 2  # icons are drawn this much larger
WORDS = (  # noqa: SIM905 (a list would take a line a word)
    "about after again always answer around before behind better between bridge bright change "
    "church circle colour country during early enough evening family father field figure follow "
    "forest friend garden great ground happy heavy house hundred island journey kitchen large "
    "learn letter light little machine market middle minute money morning mother mountain music "
    "never night number object often orange paper people picture place plant question quick river "
    "round school second seven short simple small sound spring square station story street summer "
    "table thought through today together travel under valley village voice water weather window "
    "winter without woman world write yellow young"
).split()


def _codes(canvas: Image.Image) -> Tensor:
    return torch.from_numpy(np.array(canvas)).permute(2, 0, 1)


def _colour(saturation: float, least: float, greatest: float) -> tuple[int, ...]:
    rgb = colorsys.hsv_to_rgb(uniform(), uniform(0, saturation), uniform(least, greatest))
    return tuple(round(255 * value) for value in rgb)


def page(
    size_px: float, ink: tuple[int, ...] = (0, 0, 0), paper: tuple[int, ...] = (255, 255, 255)
) -> tuple[Tensor, list[str]]:
    """Return a page of random words as 8-bit sRGB codes (3, SIDE_PX, SIDE_PX), and the words."""
    canvas, font = Image.new("RGB", (SIDE_PX, SIDE_PX), paper), ImageFont.load_default(size_px)
    draw, margin, written = ImageDraw.Draw(canvas), 24, []
    for top in np.arange(margin, SIDE_PX - margin - size_px, 1.5 * size_px):
        line = [choice(WORDS)]
        while font.getlength(" ".join([*line, word := choice(WORDS)])) < SIDE_PX - 2 * margin:
            line.append(word)
        draw.text((margin, top), " ".join(line), ink, font)
        written += line
    return _codes(canvas), written


def draw_text() -> Tensor:
    """Return a page of some size and colours, mostly dark on light."""
    dark = _colour(0.9, 0, 0.35) if chance(0.5) else (0, 0, 0)
    light = _colour(0.25, 0.85, 1) if chance(0.5) else (255, 255, 255)
    return page(log_uniform(14, 64), *((dark, light) if chance(0.75) else (light, dark)))[0]


def draw_icons() -> Tensor:
    """Return a grid of rounded tiles with simple signs on them, (3, SIDE_PX, SIDE_PX)."""
    side = FINE * SIDE_PX
    canvas = Image.new("RGB", (side, side), _colour(0.3, *choice(((0.85, 1), (0.85, 1), (0, 0.3)))))
    draw, cell = ImageDraw.Draw(canvas), side // (2 + integer(5))
    for left, top in np.ndindex(side // cell, side // cell):
        x, y, half = (left + 0.5) * cell, (top + 0.5) * cell, 0.4 * cell
        corner = half * choice((0.2, 0.4, 1))
        draw.rounded_rectangle((x - half, y - half, x + half, y + half), corner, _colour(1, 0.4, 1))
        sign = _colour(0.3, *choice(((0.9, 1), (0.9, 1), (0, 0.2))))
        if chance(0.3):
            font = ImageFont.load_default(1.3 * half)
            draw.text((x, y), choice(WORDS)[0].upper(), sign, font, "mm")
            continue
        for radius in (0.65 * half, 0.25 * half)[: 1 + integer(2)]:
            shape = (x, y, radius), choice((3, 4, 5, 6, 32)), integer(360)
            draw.regular_polygon(*shape, choice((sign, None)), sign, round(cell / 22))
    return _codes(canvas.reduce(FINE))
