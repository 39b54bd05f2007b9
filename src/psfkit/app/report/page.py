"""A report as one HTML page, which loads nothing and runs no script."""

import base64
import math
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
import pyvips
import torch
from torch import Tensor

from psfkit.app.report.entries import Entry
from psfkit.optics import zernike
from psfkit.optics.coding import srgb_encode
from psfkit.optics.field import PSFField
from psfkit.optics.kernels import enclosing_radius, resized
from psfkit.profiles.figures import map_of
from psfkit.profiles.profile import Wavefronts

MOST_IN_FULL = 24  # entries; beyond that the page is a table
SHOWN_LIGHT = 0.9  # the share of a wide kernel's light that its picture holds
# Cool to warm, evenly lighter: stops of a colour scale, in sRGB.
SCALE = np.array([(48, 44, 110), (42, 110, 150), (60, 165, 140), (160, 205, 95), (250, 235, 110)])
DIVERGING = ((31.0, 95, 191), (238, 238, 238), (198, 40, 40))
MOST_PUPILS, PUPIL_PX = 13, 88  # along the longer side of the frame, and across one


def kernel_map(kernels: Tensor) -> tuple[np.ndarray, int]:
    """Return kernels (rows, columns, C, k, k) as one picture, each with its peak at white, and the
    side of a cell."""
    side = 2 * max(math.ceil(enclosing_radius(kernels, SHOWN_LIGHT).quantile(0.95)) + 1, 5) + 1
    kernels = resized(kernels, side).expand(-1, -1, 3, -1, -1)
    codes = srgb_encode((kernels / kernels.amax((2, 3, 4), keepdim=True)).clamp(min=0)) * 255
    return _joined(codes), side


def _kernel_picture(field: PSFField) -> dict[str, Any]:
    grid, cells = map_of(field, None)
    picture, side = kernel_map(cells.kernels.unflatten(0, grid))
    return {"png": _png(picture), "side": side}


def _wavefront_picture(wavefronts: Wavefronts) -> dict[str, Any]:
    """Return a PNG of green's wavefronts without tilt, and the waves at full colour."""
    rows, columns, colours, terms = wavefronts.waves.shape
    step = math.ceil(max(rows, columns) / MOST_PUPILS)
    axis = torch.linspace(-1.08, 1.08, PUPIL_PX)
    x, y = torch.meshgrid(axis, axis, indexing="xy")
    inside = ((1 - torch.hypot(x, y)) * PUPIL_PX / 2).clamp(0, 1)
    waves = wavefronts.waves[::step, ::step, colours // 2, 3:]
    maps = torch.tensordot(waves, zernike.basis(terms, x, y)[3:] * (inside > 0), 1)[:, :, None]
    top = _ceiling([0.7 * float(maps.abs().max())], 0.1)
    behind, level, ahead = torch.tensor(DIVERGING)[..., None, None]
    codes = torch.lerp(level, torch.where(maps > 0, ahead, behind), (maps.abs() / top).clamp(max=1))
    return {"png": _png(_joined(255 + inside * (codes - 255))), "top": top}


def _joined(cells: Tensor) -> np.ndarray:
    """Return codes (rows, columns, 3, side, side) as one picture."""
    return (
        cells.round().byte().permute(0, 3, 1, 4, 2).flatten(2, 3).flatten(0, 1).contiguous().numpy()
    )


def _png(picture: np.ndarray) -> str:
    return base64.b64encode(pyvips.Image.new_from_array(picture).pngsave_buffer()).decode()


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
        pupils=[entry.wavefronts and _wavefront_picture(entry.wavefronts) for entry in in_full],
        shade=_shade,
        ceiling=_ceiling,
    )
