"""The limits that a lens must keep to: keys such as `min_mtf50_corner` and `max_decentring`."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from unicodedata import normalize

from psfkit.errors import PsfkitError, UsageError, naming

SHARPNESS = ("mtf50_centre", "mtf50_corner", "mtf50_mean", "mtf50_least")
FIGURES = (
    *SHARPNESS,
    *(f"{name}_lpmm" for name in SHARPNESS),
    *("astigmatism", "lateral_colour_px", "decentring", "coverage", "confidence"),
)
EXAMPLE = "min_mtf50_corner = 0.15"


def read_limits(path: Path) -> dict[str, float]:
    with naming(path):
        try:
            return checked_limits(tomllib.loads(normalize("NFKC", path.read_text("utf-8-sig"))))
        except UnicodeDecodeError as error:
            raise PsfkitError("is not UTF-8 text; save it as UTF-8") from error
        except (ValueError, RecursionError) as error:  # of syntax, or endless digits or brackets
            raise PsfkitError(f"{error}; each line is TOML, like {EXAMPLE}") from error


def checked_limits(limits: Mapping[str, Any]) -> dict[str, float]:
    checked = {}
    for given, value in limits.items():
        key = given.lower().replace("-", "_").replace("center", "centre")
        if key[:4] not in ("min_", "max_") or key[4:] not in FIGURES:
            raise PsfkitError(
                f"there is no limit {given!r}: use min_ or max_ and one of {', '.join(FIGURES)}"
            )
        if isinstance(value, bool) or not (isinstance(value, int | float) and abs(value) < 1e9):
            raise PsfkitError(f"{given} must be a number without quotes, like {EXAMPLE}")
        if key in checked:
            raise PsfkitError(f"{given} is given twice")
        checked[key] = float(value)
    if not checked:
        raise PsfkitError(f"there are no limits in it; write lines like {EXAMPLE}")
    return checked


def failures(summary: Mapping[str, float | None], limits: Mapping[str, float]) -> list[str]:
    """Return a few words for each limit that is not kept. What was not measured keeps none."""
    failed = []
    for key, limit in limits.items():
        name, least = key[4:], key.startswith("min")
        if name not in summary:
            raise UsageError(f"the limit {key} needs the pixel pitch: give --pitch-um")
        if (value := summary[name]) is None:
            failed.append(f"{name} was not measured")
        elif value < limit if least else value > limit:
            failed.append(f"{name} {value:g} is {'under' if least else 'over'} {limit:g}")
    return failed
