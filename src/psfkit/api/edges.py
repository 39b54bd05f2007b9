"""`sfr`: the sharpness of a slanted edge."""

import math
import os
from contextlib import nullcontext
from typing import Any

import torch

from psfkit.api.captures import Shot, capture_of, opened
from psfkit.errors import PsfkitError, naming
from psfkit.files import DumpLayout
from psfkit.measure.capture import Box
from psfkit.measure.edge_search import find_edge
from psfkit.optics.mtf import mtf50


def sfr(
    shot: Shot,
    *,
    linear: bool = False,
    raw: DumpLayout | str | None = None,
    crop: Box | None = None,
) -> dict[str, Any]:
    """Return the ISO 12233 response of the best slanted edge in a shot, or in its `crop`.

    The keys are `mtf50` and `frequency` in cycles per pixel, `sfr` (of luminance), `red`, `green`
    and `blue` where they show the edge, `noise`, `slant_deg`, `direction`, and the `region` that
    was used. With `linear` the codes are taken as light.
    """
    photo = opened(shot, raw)
    with naming(shot) if isinstance(shot, str | os.PathLike) else nullcontext():
        capture = capture_of(photo, linear, torch.device("cpu"))
        left, top, width, height = crop or (0, 0, *capture.frame_px)
        if (
            min(left, top) < 0
            or left + width > capture.frame_px[0]
            or top + height > capture.frame_px[1]
        ):
            raise PsfkitError(
                "the crop does not lie within the {}x{} picture".format(*capture.frame_px)
            )
        (x, y, *size), response = find_edge(capture.cropped((left, top, width, height)))
    half = float(mtf50(response.frequency, response.sfr[0]))
    named = zip(("sfr", "red", "green", "blue"), response.sfr, strict=False)
    curves = {name: curve.tolist() for name, curve in named if curve.isfinite().all()}
    return {
        "mtf50": None if math.isnan(half) else half,
        "frequency": response.frequency.tolist(),
        **curves,
        "noise": response.noise,
        "slant_deg": response.slant_deg,
        "direction": "vertical" if response.vertical else "horizontal",
        "region": [left + x, top + y, *size],
    }
