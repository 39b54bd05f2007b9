"""An eye in front of a screen, as its owner would describe it. Nothing here needs torch."""

import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field

from psfkit.errors import UsageError

PLANO = ("plano", "pl", "plan", "ds", "sph", "sphere", "-", "")
NUMBER = r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?"
POWERS = ("sphere", "cylinder")
UNITS = {"axis": "\u00b0|o|deg", **dict.fromkeys(POWERS, "d|ds|dc|dpt|sph|cyl")}
RANGES = {
    "sphere": (-30, 30),
    "cylinder": (-15, 15),
    "axis": (0, 180),
    "distance_cm": (5, 10_000),
    "ppi": (5, 5000),
    "age": (1, 120),
    "pupil_mm": (1.5, 9),
    "zernike_pupil_mm": (1.5, 9),
}
ZERNIKE_TERMS = range(6, 66)  # by ANSI Z80.28's single index; the lower ones are the prescription
LARGEST_ZERNIKE_UM = 5.0
ASSUMED_AGE = 40


def parse_number(value: str | float, name: str) -> float:
    """Return a number as prescriptions write it: -2,25 or +0.75 D, any dash, plano, x 090."""
    if not isinstance(value, str):
        return float(value)
    text = "".join(unicodedata.normalize("NFKC", value).lower().split())
    text = re.sub("[\u2010-\u2015\u2212]", "-", text).replace(",", ".").replace("\u00b1", "")
    if name in POWERS and text.rstrip(".") in PLANO:
        return 0.0
    before = "[x\u00d7]?" if name == "axis" else ""
    units = UNITS.get(name, name.rpartition("_")[2])
    if not (match := re.fullmatch(rf"{before}({NUMBER})(?:{units})?\.?", text)):
        example = " such as -2.25, or plano" * (name in POWERS)
        raise UsageError(f"the {name} must be a number{example}, not {value!r}")
    if name in POWERS and re.fullmatch(r"[+-]?\d{3}", match[1]):
        raise UsageError(f"the {name} {value!r} has no point; is it {int(match[1]) / 100:g}?")
    return float(match[1])


def parse_zernike(text: str) -> dict[int, float]:
    """Return the terms of text such as "7=0.12 12=-0.05"."""
    pairs = re.findall(
        r"(?i)z?(\d{1,9})\s*=\s*([^\s;=]+?)(?:[\s;]+|,\s*(?=z?\d+\s*=)|$)", text.strip()
    )
    terms = {int(index): parse_number(value, "Zernike term") for index, value in pairs}
    if not terms or len(terms) != text.count("="):
        raise UsageError(f"Zernike terms are written once each, like 7=0.12 12=-0.05, not {text!r}")
    return terms


def parse_in_range(given: str | float, name: str) -> float:
    """Return the number for one of an Eye's fields."""
    value, (least, greatest) = parse_number(given, name), RANGES[name]
    if not least <= value <= greatest:
        raise UsageError(f"the {name} must be from {least} to {greatest}, not {given!r}")
    return value


@dataclass(frozen=True, kw_only=True)
class Eye:
    """A prescription in dioptres, with its `axis` in degrees as the optician writes it.

    Sphere, cylinder and axis may be given as text. `zernike` holds an aberrometer's higher-order
    terms, in micrometres by their ANSI index, measured over `zernike_pupil_mm`.
    """

    sphere: float
    cylinder: float = 0.0
    axis: float | None = None
    distance_cm: float
    ppi: float
    age: float | None = None
    pupil_mm: float = 3.5
    zernike: Mapping[int, float] = field(default_factory=dict, hash=False)
    zernike_pupil_mm: float | None = None

    def __post_init__(self) -> None:
        if isinstance(self.axis, str) and not self.axis.strip(" -\u2013\u2014"):
            object.__setattr__(self, "axis", None)
        for name in RANGES:
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, parse_in_range(given, name))
        if self.cylinder and self.axis is None:
            raise UsageError("a cylinder needs its axis")
        # One eye has one spelling: a minus cylinder, and an axis under 180.
        sphere, cylinder, axis = self.sphere, self.cylinder, (self.axis or 0) * bool(self.cylinder)
        if cylinder > 0:
            sphere, cylinder, axis = sphere + cylinder, -cylinder, axis + 90
        for name, value in (("sphere", sphere), ("cylinder", cylinder), ("axis", axis % 180)):
            object.__setattr__(self, name, round(value, 6) + 0.0)
        if any(
            j not in ZERNIKE_TERMS or not abs(c) < LARGEST_ZERNIKE_UM
            for j, c in self.zernike.items()
        ):
            raise UsageError(
                "Zernike terms have ANSI indices from 6 to 65, and are in micrometres; the "
                "prescription stands for the lower ones"
            )
        if self.zernike and (self.zernike_pupil_mm or 0) < self.pupil_mm:
            raise UsageError(
                f"Zernike terms need the pupil that they were measured over, {self.pupil_mm:g} mm "
                "or more: give --zernike-pupil-mm"
            )

    @property
    def pixel_rad(self) -> float:
        return 2.54 / self.ppi / self.distance_cm

    @property
    def amplitude(self) -> float:
        """How many dioptres the eye can add by accommodating: Hofstetter's least for its age."""
        return max(15 - 0.25 * (self.age or ASSUMED_AGE), 0)

    @property
    def _equivalent(self) -> float:
        return self.sphere + self.cylinder / 2

    @property
    def accommodation(self) -> float:
        """How many dioptres it adds for the screen."""
        return min(max(self._equivalent + 100 / self.distance_cm, 0), self.amplitude)

    def defocus(self, accommodation: float | None = None) -> float:
        """Return the dioptres by which the screen is out of focus; under 0 if it is too far."""
        added = self.accommodation if accommodation is None else accommodation
        return self._equivalent + 100 / self.distance_cm - added

    @property
    def blur_rad(self) -> float:
        """The longer radius of the geometric blur."""
        return (abs(self.defocus()) + abs(self.cylinder) / 2) * self.pupil_mm / 2000

    @property
    def focus_range_cm(self) -> tuple[float, float] | None:
        """The nearest and farthest distance that it can focus on, if there is any."""
        near, far = self.amplitude - self._equivalent, -self._equivalent
        return (100 / near, 100 / far if far > 0 else math.inf) if near > 0 else None
