"""A profile in a few numbers."""

import math
from typing import Any

import torch

from psfkit.optics.field import PSFField
from psfkit.optics.kernels import centroid, radius_rms
from psfkit.optics.mtf import NYQUIST, mtf, mtf50, pixel_mtf
from psfkit.profiles.profile import Profile
from psfkit.profiles.storage import describe

HEIGHTS = (0.0, 0.25, 0.5, 0.75, 1.0)
DIRECTIONS_DEG = (0, 45, 90, 135)


def _at_height(field: PSFField, height: float) -> dict[str, float | None]:
    """Return means over the diagonals. MTF50 is green's, with the pixel's own blur."""
    corners = torch.tensor([[-1, -1], [1, -1], [-1, 1], [1, 1]])
    kernels = field.kernels_at((1 + height * corners) * torch.tensor(field.frame_px) / 2)
    middle, frequency = kernels.shape[1] // 2, torch.linspace(0, NYQUIST, 101)
    curves = [
        mtf(kernels[:, middle], frequency, a) * pixel_mtf(frequency, a) for a in DIRECTIONS_DEG
    ]
    half, centres = float(mtf50(frequency, torch.cat(curves).mean(0))), centroid(kernels)
    return {
        "height": height,
        "rms_px": float(radius_rms(kernels, centres[:, middle, None]).mean()),
        "mtf50": None if math.isnan(half) else half,
        "lateral_colour_px": float((centres - centres[:, middle, None]).norm(dim=2).amax(1).mean()),
    }


def summarise(profile: Profile) -> dict[str, Any]:
    """Return the profile's JSON document, with each field's grid and its blur at five heights."""
    summary = describe(profile)
    for entry, setting in zip(summary["fields"], profile.settings, strict=True):
        entry["grid"] = list(setting.field.uncertainty.shape)
        entry["heights"] = [_at_height(setting.field, height) for height in HEIGHTS]
    return summary
