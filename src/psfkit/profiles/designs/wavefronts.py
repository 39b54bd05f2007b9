"""Ray tracing of a design into the wavefronts of the shipped library."""

import json
import math
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from psfkit.errors import PsfkitError
from psfkit.optics import zernike
from psfkit.optics.spots import pupil_samples
from psfkit.profiles.library import HEIGHTS, PUPIL_RAYS, TERMS, WAVELENGTHS_NM, Lens

LEAST_RAYS = 0.3  # share of the pupil that must pass for a field point to count as imaged
SHARES = (1.0, 0.85, 0.7, 0.55)  # of the aperture and of the field, tried in turn
RIDGE = 1e-6  # keeps the fit tame on the part of the pupil that no ray passes


def _land(optic: Any, aperture: float, height: float, wavelength_nm: float) -> Tensor:
    """Return where the rays of one field point meet the image, (2, rays) in mm; NaN if lost."""
    along, across = aperture * pupil_samples(PUPIL_RAYS).double().numpy()
    field = min(_field_deg(optic, height) / float(optic.fields.max_field), 1)
    try:
        with np.errstate(all="ignore"):
            rays = optic.trace_generic(0.0, field, across, along, wavelength_nm / 1e3)
    except ValueError:  # optiland gives up on the bundle if one ray cannot be aimed at the stop
        return torch.full((2, PUPIL_RAYS), math.nan, dtype=torch.float64)
    # optiland's field runs along y, the library's along x.
    return torch.from_numpy(np.where(rays.i > 0, np.stack([rays.y, rays.x]), np.nan))


def _field_deg(optic: Any, height: float) -> float:
    return math.degrees(math.atan(height * math.tan(math.radians(optic.fields.max_field))))


def _passing(rays: Tensor) -> Tensor:
    return rays.isfinite().flatten(0, -2).all(0)


def _usable_part(optic: Any) -> tuple[float, float]:
    """Return the largest shares of the design's aperture and field over which rays trace."""
    for aperture, reach in sorted(product(SHARES, SHARES), key=math.prod, reverse=True):
        points = product((reach, 0.8 * reach, 0), WAVELENGTHS_NM[:: len(WAVELENGTHS_NM) - 1])
        if all(_passing(_land(optic, aperture, *p)).float().mean() > LEAST_RAYS for p in points):
            return aperture, reach
    raise PsfkitError("rays do not pass through this design")


def trace_design(path: Path, kind: str, family: str, split: str) -> Lens:
    """Return the wavefronts of an optiland JSON design, over the part of it that traces."""
    from optiland.optic import Optic

    optic = Optic.from_dict(json.loads(path.read_text()))
    aperture, reach = _usable_part(optic)
    pupil = pupil_samples(PUPIL_RAYS).double()
    f_number = abs(float(optic.paraxial.FNO())) / aperture
    slopes = zernike.slopes(TERMS, *pupil)
    wavefronts, passes = [], []
    for height in np.linspace(0, reach, HEIGHTS):
        rays = torch.stack([_land(optic, aperture, height, nm) for nm in WAVELENGTHS_NM])
        passed = _passing(rays)
        if not passed.any():
            raise PsfkitError("rays do not pass through this design")
        rays = rays[..., passed]
        errors = (rays - rays[2:4].mean((0, 2))[:, None]).flatten(1) * 1e3 / (2 * f_number)
        model = slopes[..., passed].flatten(1)
        normal = model @ model.T
        normal += RIDGE * normal.diagonal().clamp(min=1).diag()
        wavefronts.append(torch.linalg.solve(normal, model @ errors.T).T)
        passes.append(passed)
    return Lens(
        name=path.stem,
        kind=kind,
        family=family,
        split=split,
        f_number=f_number,
        focal_mm=abs(float(optic.paraxial.f2())),
        half_field_deg=_field_deg(optic, reach),
        wavefronts_um=torch.stack(wavefronts).float(),
        passes=torch.stack(passes),
    )
