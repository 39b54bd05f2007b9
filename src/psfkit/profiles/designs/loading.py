"""Zemax and optiland files, and the ways in which optiland misreads them without a word."""

import codecs
import io
import json
import math
import re
import warnings
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from psfkit.errors import PsfkitError, require_extra

LARGEST_BYTES = 4 << 20
UNITS_MM = {"MM": 1.0, "CM": 10.0, "IN": 25.4, "METER": 1000.0}
MODEL_GLASS, NO_INDEX = "___BLANK", (0.0, 1.5)  # Zemax writes these where it has not looked one up
D_LINE_UM, INDEX_TOLERANCE = 0.5875618, 0.002
SYMMETRIC = ("Plane", "StandardGeometry", "EvenAsphere", "OddAsphere")
FARTHEST_FOCUS = 0.1  # from the design's own image plane, in focal lengths
INFINITY = 1e6  # in focal lengths


@dataclass(frozen=True, eq=False)
class Design:
    """An optiland `optic`. Its lengths are in units of `unit_mm`."""

    optic: Any
    unit_mm: float
    clear_radii: tuple[float, ...]  # of each surface; infinite where the file gives none

    @property
    def focal(self) -> float:
        return float(self.optic.paraxial.f2())

    @property
    def f_number(self) -> float:
        return self.focal / float(np.ravel(self.optic.paraxial.EPD())[0])

    @property
    def object_distance(self) -> float:
        distance = -float(self.optic.object_surface.geometry.cs.z)
        return distance if distance < INFINITY * self.focal else math.inf


def load_design(path: Path) -> Design:
    """Return the design in a file, or raise if what optiland makes of it is not what it says."""
    if path.stat().st_size > LARGEST_BYTES:
        raise PsfkitError(f"is over {LARGEST_BYTES >> 20} MB, which no lens design is")
    require_extra("a lens design", "designs", "optiland")
    try:
        # It warns of each glass that it models from the file's own index, which is checked here.
        with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            design = _zemax(path) if path.suffix.lower() == ".zmx" else _optiland(path)
            _check(design)
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError) as error:
        cause = " ".join(str(error).split())
        raise PsfkitError(f"is damaged, or no design that optiland can read ({cause})") from error
    return design


def _optiland(path: Path) -> Design:
    from optiland.optic import Optic

    optic = Optic.from_dict(json.loads(path.read_bytes()))
    return Design(optic, 1.0, (math.inf,) * len(optic.surfaces))


def _zemax(path: Path) -> Design:
    from optiland.fileio import load_zemax_file

    data = path.read_bytes()
    text = data.decode("utf-16" if data.startswith(codecs.BOM_UTF16_LE) else "latin-1")
    head, *surfaces = re.split(r"(?m)^\s*SURF\s+\d+", text)
    if len(surfaces) < 3:
        raise PsfkitError("has no surfaces: it is no sequential Zemax design")
    if re.search(r"TYPE\s+COORDBRK|GLAS\s+MIRROR", text):
        raise PsfkitError("has a mirror or a coordinate break; only a centred lens can be imported")
    if re.search(r"(?m)^\s*(OBSC|SPID|SQAP|SQOB|ELAP|ELOB|USAP|USOB|CLAP\s+[0.]*[1-9])", text):
        raise PsfkitError(
            "has an obscuration or an aperture that is not round, which is not traced"
        )
    optic, radii = load_zemax_file(str(path.absolute())), []
    for number, (lines, surface) in enumerate(zip(surfaces, optic.surfaces, strict=True)):
        if glass := _words(lines, "GLAS"):
            _check_glass(glass, surface.material_post, number)
        radii.append(float((_words(lines, "DIAM") or "0")[0]) or math.inf)
    if re.search(r"(?m)^\s*FLOA", head):  # optiland takes the stop's radius for its diameter
        optic.set_aperture("float_by_stop_size", 2 * radii[optic.surfaces.stop_index])
    return Design(optic, UNITS_MM[(_words(head, "UNIT") or ["MM"])[0]], tuple(radii))


def _words(lines: str, operand: str) -> list[str]:
    found = re.search(rf"(?m)^\s*{operand}\b(.*)", lines)
    return found[1].replace(",", ".").split() if found else []


def _check_glass(words: list[str], material: Any, surface: int) -> None:
    """optiland takes a catalogue's glass of that name, whatever index the line has."""
    name, stated = words[0], float(words[3]) if len(words) > 3 else 0.0
    is_stated = name == MODEL_GLASS or stated not in NO_INDEX
    if is_stated and abs(float(np.ravel(material.n(D_LINE_UM))[0]) - stated) > INDEX_TOLERANCE:
        raise PsfkitError(
            f"surface {surface} has the glass {name}, which optiland does not know with the index "
            "that the file states; give it as a model glass, with an Abbe number above 0"
        )


def _check(design: Design) -> None:
    optic = design.optic
    if not any(surface.is_stop for surface in optic.surfaces):
        raise PsfkitError("names no surface as its stop")
    for number, surface in enumerate(optic.surfaces):
        place, kind = surface.geometry.cs, type(surface.geometry).__name__
        moved = any(float(getattr(place, axis)) for axis in ("x", "y", "rx", "ry"))
        if kind not in SYMMETRIC or moved or surface.interaction_model.is_reflective:
            raise PsfkitError(f"surface {number} is a mirror, or is not symmetric about the axis")
    if not (0 < design.focal < math.inf and 0 < design.f_number < math.inf):
        raise PsfkitError("forms no image: its focal length or its aperture is not above 0")
    height, slope = (float(np.ravel(part)[-1]) for part in optic.paraxial.marginal_ray())
    if not abs(miss := height / slope) < FARTHEST_FOCUS * design.focal:
        raise PsfkitError(
            f"focuses {abs(miss) * design.unit_mm:.3g} mm from its own image plane, so a glass or "
            "a surface was not read as it was meant"
        )
