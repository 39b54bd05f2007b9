"""Options that several commands share, and how their text is read."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from psfkit.errors import UsageError

_BY = r"\s*[xX\N{MULTIPLICATION SIGN}*]\s*"


def _checked_turn(degrees: int | None) -> int | None:
    if degrees not in (None, 0, 90, 180, 270):
        raise UsageError(f"--turn takes 90, 180 or 270, not {degrees}")
    return degrees


# Paths have readable=False, so that one that cannot be read fails as an input, not as wrong usage.
Photos = Annotated[list[Path], Argument(metavar="PHOTO|DIR...", readable=False, show_default=False)]
ProfileFile = Annotated[Path, Argument(metavar="P.psf", readable=False)]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace a result that exists.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Device = Annotated[str | None, Option(help="cpu, cuda, cuda:1, ...  [default: the best present]")]
Backbone = Annotated[
    str | None,
    Option(metavar="NAME|DIR", help="A diffusion model for LensBridge, like stabilityai/sd-turbo."),
]
RawText = Annotated[
    str | None,
    Option(
        "--raw",
        metavar="LAYOUT",
        help="For a headerless dump: size, mosaic (rggb, bggr, grbg, gbrg, mono), bits, and any of "
        "mipi, big, black=N, white=N, stride=N, offset=N. For example 4032x3024,rggb,10,mipi.",
    ),
]
Threads = Annotated[int | None, Option(min=1, help="CPU threads.  [default: one for each core]")]
Lens = Annotated[str | None, Option(help="The lens's name, if EXIF does not give it.")]
FocalMm = Annotated[float | None, Option(help="The focal length, if EXIF does not give it.")]
FNumber = Annotated[float | None, Option(help="The aperture, if EXIF does not give it.")]
CropText = Annotated[
    str | None,
    Option(
        "--crop", metavar="WxH+X+Y", help="The part of the profile's frame that the photo shows."
    ),
]
WholeFrame = Annotated[
    str | None,
    Option(metavar="WxH", help="What --crop was cut from.  [default: it is the frame's middle]"),
]
Turn = Annotated[
    int | None,
    Option(
        metavar="90|180|270",
        callback=_checked_turn,
        help="Degrees that the pixels were turned clockwise after the shot.",
    ),
]


def parse_pair(text: str, option: str) -> tuple[int, int]:
    """Return the two numbers of text such as 6000x4000."""
    match = re.fullmatch(rf"(\d{{1,7}}){_BY}(\d{{1,7}})", text.strip())
    if not match or not (int(match[1]) and int(match[2])):
        raise UsageError(
            f"{option} takes two whole numbers above 0 with an x between, not {text!r}"
        )
    return int(match[1]), int(match[2])


def parse_sides(text: str, option: str) -> tuple[float, float]:
    """Return the two numbers of text such as 23.5x15,6 mm."""
    number = r"(\d{1,5}(?:\.\d+)?)(?:\s*mm)?"
    if not (match := re.fullmatch(number + _BY + number, text.strip().lower().replace(",", "."))):
        raise UsageError(f"{option} takes two numbers with an x between, not {text!r}")
    return float(match[1]), float(match[2])


def parse_crop(text: str | None) -> tuple[int, int, int, int] | None:
    """Return left, top, width and height from text such as 3000x2000+1500+1000."""
    if text is None:
        return None
    match = re.fullmatch(r"([^+]+)\+\s*(\d{1,7})\s*\+\s*(\d{1,7})", text.strip())
    if not match:
        raise UsageError(f"--crop takes WIDTHxHEIGHT+LEFT+TOP in pixels, not {text!r}")
    return int(match[2]), int(match[3]), *parse_pair(match[1], "--crop")
