"""The formats that psfkit reads and writes, and how a file's format is told."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import numpy as np
import pyvips

from psfkit.errors import UsageError
from psfkit.files.formats import avif, dng, heic, jpeg, png, tiff, webp
from psfkit.files.metadata import Metadata


@dataclass(frozen=True)
class Format:
    name: str
    #: The first is the one given to a result whose source has a wrong suffix.
    suffixes: tuple[str, ...]
    #: Reads the header alone. The pixels are decoded when the image is computed. RAW has none.
    open: Callable[[Path], tuple[pyvips.Image, Metadata]] | None
    #: Writes (H, W, C) pixels into an empty file that can be read too.
    save: Callable[[IO[bytes], np.ndarray, Metadata], None]
    #: The widest sample type that it holds.
    deepest: type[np.generic]
    longest_side: int
    holds_grey: bool = True


# libvips's own limit on a side.
_ANY_SIDE = 10_000_000

JPEG = Format("JPEG", (".jpg", ".jpeg", ".jpe", ".jfif"), jpeg.load, jpeg.save, np.uint8, 65500)
PNG = Format("PNG", (".png",), png.load, png.save, np.uint16, _ANY_SIDE)
TIFF = Format("TIFF", (".tif", ".tiff"), tiff.load, tiff.save, np.float32, _ANY_SIDE)
WEBP = Format("WebP", (".webp",), webp.load, webp.save, np.uint8, 16383, holds_grey=False)
AVIF = Format("AVIF", (".avif",), avif.load, avif.save, np.uint16, 16384, holds_grey=False)
# Any camera's RAW file is read as this, and its result is a DNG. The side is LibRaw's limit.
RAW = Format("DNG", (".dng",), None, dng.save, np.uint16, 64000)
HEIC = replace(JPEG, name="HEIC", open=heic.load)  # its result is a JPEG

BY_SUFFIX = {
    suffix: kind for kind in (JPEG, PNG, TIFF, WEBP, AVIF, RAW) for suffix in kind.suffixes
}


def for_output(path: Path) -> Format:
    """Return the format that a path's suffix asks for."""
    if path.suffix.lower() not in BY_SUFFIX:
        raise UsageError(
            f"{path}: the output must end in .jpg, .png, .tif, .webp, .avif or .dng, "
            "or in a slash if it is a folder"
        )
    return BY_SUFFIX[path.suffix.lower()]
