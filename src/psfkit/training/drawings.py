"""Synthetic pictures with perfectly sharp edges: dead leaves, text and thin lines."""

import colorsys
import math
import string

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from psfkit.optics.coding import srgb_decode, srgb_encode
from psfkit.training.draws import chance, choice, integer, log_uniform, uniform

SIZE_PX = 384
FINE = 3  # drawn this much larger, then averaged over each pixel
CANVAS = SIZE_PX * FINE


def _colour(saturation: float) -> tuple[int, ...]:
    if chance(0.08):
        return (255, 255, 255)  # the scenes turn white into blown highlights
    rgb = colorsys.hsv_to_rgb(uniform(), uniform(0, saturation), uniform(0.03, 1))
    return tuple(round(255 * value) for value in rgb)


def _leaves(draw: ImageDraw.ImageDraw) -> None:
    saturation = uniform(0.2, 0.9)
    for _ in range(int(log_uniform(300, 2500))):
        # A density of 1 / r^3 makes the picture look alike at every scale.
        radius = min(FINE * 3 / math.sqrt(uniform(1e-4, 1)), CANVAS / 4)
        centre = uniform(0, CANVAS), uniform(0, CANVAS)
        sides = choice((3, 4, 4, 40))
        draw.regular_polygon((centre, radius), sides, integer(360), _colour(saturation))


def _text(draw: ImageDraw.ImageDraw) -> None:
    top = 0.0
    while top < CANVAS:
        size = FINE * log_uniform(9, 48)
        words = "".join(choice(string.ascii_letters + string.digits + " " * 9) for _ in range(80))
        draw.text((0, top), words, _colour(0.6), ImageFont.load_default(size))
        top += size * uniform(1.1, 2)


def _lines(draw: ImageDraw.ImageDraw) -> None:
    for _ in range(30):
        ends = [uniform(0, CANVAS) for _ in range(4)]
        if chance(0.4):
            axis = integer(2)
            ends[axis + 2] = ends[axis]
        hue = colorsys.hsv_to_rgb(uniform(), choice((0, 0.8, 1)), uniform(0.1, 1))
        draw.line(ends, tuple(round(255 * v) for v in hue), round(FINE * log_uniform(0.7, 5)))


def draw_picture() -> Tensor:
    """Return a new picture as 8-bit sRGB codes, (3, SIZE_PX, SIZE_PX)."""
    canvas = Image.new("RGB", (CANVAS, CANVAS), _colour(0.4))
    for layer in choice(((_leaves,), (_leaves, _lines), (_text,), (_lines,))):
        layer(ImageDraw.Draw(canvas))
    light = srgb_decode(torch.from_numpy(np.array(canvas)).permute(2, 0, 1) / 255)
    return (srgb_encode(F.avg_pool2d(light, FINE)) * 255).round().byte()
