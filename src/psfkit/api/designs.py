"""`import_design`: the profile of a lens's prescription."""

import math
import os
import warnings
from pathlib import Path

from psfkit.api.hardware import computing
from psfkit.errors import PsfkitError, UsageError, naming
from psfkit.profiles.designs.bundles import Stopped
from psfkit.profiles.designs.field import design_field
from psfkit.profiles.designs.loading import load_design
from psfkit.profiles.profile import Profile, Setting, require_positive

PITCHES_UM = (0.4, 200)
SQUARE_TOLERANCE = 0.03  # sensor sizes are usually rounded
APERTURE_TOLERANCE = 1.07  # and so are f-numbers


def import_design(
    path: str | os.PathLike[str],
    frame_px: tuple[int, int],
    sensor_mm: tuple[float, float],
    *,
    f_number: float | None = None,
    camera: str | None = None,
    lens: str | None = None,
    threads: int | None = None,
) -> Profile:
    """Return the profile of a Zemax (.zmx) or optiland (.json) design on a sensor.

    Both sizes are width and height. The aperture is the design's widest unless given.
    """
    for value in (*frame_px, *sensor_mm):
        require_positive("each side of the frame and the sensor", value)
    require_positive("the f-number", f_number)
    across, down = (mm / px for mm, px in zip(sensor_mm, frame_px, strict=True))
    if abs(across / down - 1) > SQUARE_TOLERANCE:
        raise UsageError("the frame and the sensor must have the same shape, for square pixels")
    pitch_mm = (across + down) / 2
    if not PITCHES_UM[0] <= 1e3 * pitch_mm <= PITCHES_UM[1]:
        raise UsageError(f"that frame and sensor give pixels of {1e3 * pitch_mm:.3g} micrometres")
    with naming(path), computing(threads), warnings.catch_warnings(action="ignore"):  # optiland's
        design = load_design(Path(path))
        f_number = f_number or round(design.f_number, 2)
        if f_number * APERTURE_TOLERANCE < design.f_number:
            raise PsfkitError(f"opens to f/{design.f_number:.3g}, not to f/{f_number:g}")
        field = design_field(Stopped(design, max(f_number, design.f_number)), frame_px, pitch_mm)
    distance_m = design.object_distance * design.unit_mm / 1e3
    focal_mm = round(design.focal * design.unit_mm, 3)
    setting = Setting(field, focal_mm, f_number, distance_m if distance_m < math.inf else None)
    return Profile((setting,), camera, lens, pitch_um=1e3 * pitch_mm, made={"method": "design"})
