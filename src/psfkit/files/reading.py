"""Reading a photograph."""

from dataclasses import replace
from pathlib import Path

import pyvips

from psfkit.errors import PsfkitError
from psfkit.files import exif, icc, vips
from psfkit.files.camera.demosaicing import photo_of
from psfkit.files.dump import DumpLayout, read_dump
from psfkit.files.identify import identify
from psfkit.files.limits import check_size
from psfkit.files.photo import Photo, check_pixels
from psfkit.files.problems import naming
from psfkit.files.raw import read_raw
from psfkit.files.tone import untagged_curve

_GREY = ("b-w", "grey16", "multiband")
_COLOUR = ("srgb", "rgb", "rgb16", "scrgb")


def read(path: str | Path, raw: DumpLayout | str | None = None) -> Photo:
    """Read a JPEG, PNG, TIFF, WebP, AVIF, HEIC or camera RAW file, whatever its suffix.

    `raw` describes a headerless dump. A RAW photo is demosaiced, and stays in the sensor's colours.
    """
    path = Path(path)
    with naming(path):
        opener = None if raw else identify(path).open
    if not opener:
        samples = read_dump(path, raw) if raw else read_raw(path)
        with naming(path):
            return photo_of(samples)
    with naming(path):
        image, metadata = opener(path)
        _check_header(image)
        pixels = vips.to_array(image)
        check_pixels(pixels)
    tags = exif.parse(metadata.exif)
    tone = icc.tone_curve(metadata.icc, 3 if image.bands > 2 else 1)
    return Photo(
        pixels=pixels[..., 0] if image.bands == 1 else pixels,
        tone=tone or untagged_curve(pixels.dtype),
        orientation=exif.orientation(tags),
        camera=exif.camera(tags),
        lens=exif.lens(tags),
        focal_mm=exif.focal_mm(tags),
        f_number=exif.f_number(tags),
        metadata=replace(metadata, source=path.resolve()),
    )


def _check_header(image: pyvips.Image) -> None:
    check_size(image.width, image.height)
    if (frames := image.get_n_pages()) > 1:
        raise PsfkitError(f"is an animation or a set of {frames} frames; only stills are supported")
    if image.interpretation not in _GREY + _COLOUR:
        space = "Lab" if image.interpretation.startswith("lab") else image.interpretation.upper()
        raise PsfkitError(f"is {space}, which is not supported; convert it to RGB")
    if image.bands > 4:
        raise PsfkitError(f"has {image.bands} channels; at most RGB and alpha are supported")
    if image.format not in vips.DTYPES:
        raise PsfkitError(
            "has signed, complex or 32-bit integer samples; save it as 16-bit or float"
        )
