"""A report as one HTML page, which loads nothing and runs no script."""

import base64
import math
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
import pyvips

from psfkit.app.report.entries import Entry
from psfkit.optics.coding import srgb_encode
from psfkit.optics.field import PSFField
from psfkit.optics.kernels import enclosing_radius, resized
from psfkit.profiles.figures import map_of

MOST_IN_FULL = 24  # entries; beyond that the page is a table
SHOWN_LIGHT = 0.9  # the share of a wide kernel's light that its picture holds
# Cool to warm, evenly lighter: stops of a colour scale, in sRGB.
SCALE = np.array([(48, 44, 110), (42, 110, 150), (60, 165, 140), (160, 205, 95), (250, 235, 110)])


def _kernel_picture(field: PSFField) -> dict[str, Any]:
    """Return a PNG of the kernels side by side, each with its peak at white, and a cell's side."""
    (rows, columns), cells = map_of(field, None)
    side = (
        2 * max(math.ceil(enclosing_radius(cells.kernels, SHOWN_LIGHT).quantile(0.95)) + 1, 5) + 1
    )
    kernels = resized(cells.kernels, side).expand(-1, 3, -1, -1)
    codes = srgb_encode((kernels / kernels.amax((1, 2, 3), keepdim=True)).clamp(min=0)) * 255
    pixels = codes.round().byte().view(rows, columns, 3, side, side).permute(0, 3, 1, 4, 2)
    png = pyvips.Image.new_from_array(pixels.reshape(rows * side, -1, 3).numpy()).pngsave_buffer()
    return {"png": base64.b64encode(png).decode(), "side": side}


def _shade(value: float, least: float, greatest: float) -> tuple[str, str]:
    """Return a cell's colour on the scale, and that of text on it."""
    share = (value - least) / (greatest - least)
    red, green, blue = (np.interp(share, np.linspace(0, 1, len(SCALE)), stops) for stops in SCALE.T)
    return f"rgb({red:.0f},{green:.0f},{blue:.0f})", "#111" if share > 0.45 else "#fff"


def _ceiling(values: Sequence[float | None], least: float) -> float:
    """Return a round number that no value's size is over."""
    largest = max([least, *(abs(value) for value in values if value is not None)])
    step = 10 ** math.floor(math.log10(largest))
    return next(step * n for n in (1, 2, 3, 4, 5, 6, 8, 10) if step * n >= largest - 1e-9)


def page(entries: Sequence[Entry]) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    in_full = entries if len(entries) <= MOST_IN_FULL else []
    return template.render(
        entries=[entry.figures for entry in entries],
        pictures=[entry.field and _kernel_picture(entry.field) for entry in in_full],
        shade=_shade,
        ceiling=_ceiling,
    )
