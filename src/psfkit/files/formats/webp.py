"""WebP."""

import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np
import pyvips

from psfkit.files import exif, vips
from psfkit.files.metadata import Metadata

_QUALITY = 95
# Of 0 to 6. More takes several times as long on a photograph, for a few per cent.
_EFFORT = 2
_HEADER_BYTES = 12
_FLAGS_AT, _HAS_EXIF = 20, 0x08


def load(path: Path) -> tuple[pyvips.Image, Metadata]:
    image = vips.load("webpload", path)
    with path.open("rb") as file:
        lossy = b"VP8 " in dict(_chunks(file))
    return image, Metadata(
        icc=vips.blob(image, "icc-profile-data"),
        exif=vips.blob(image, "exif-data").removeprefix(exif.PREFIX),
        xmp=vips.blob(image, "xmp-data"),
        dpi=vips.dpi(image),
        lossy=lossy,
    )


def save(file: IO[bytes], pixels: np.ndarray, metadata: Metadata) -> None:
    image = vips.from_array(pixels, {"icc-profile-data": metadata.icc, "xmp-data": metadata.xmp})
    # `exact` keeps the colours of transparent pixels.
    mode = {"Q": _QUALITY, "smart_subsample": True} if metadata.lossy else {"lossless": True}
    keep = pyvips.ForeignKeep.ICC | pyvips.ForeignKeep.XMP
    coded = bytearray(image.webpsave_buffer(**mode, exact=True, effort=_EFFORT, keep=keep))
    if block := metadata.exif:
        start = dict(_chunks(io.BytesIO(coded)))[b"XMP "]
        coded[start:start] = (
            struct.pack("<4sL", b"EXIF", len(block)) + block + bytes(len(block) % 2)
        )
        coded[_FLAGS_AT] |= _HAS_EXIF
        coded[4:8] = struct.pack("<L", len(coded) - 8)
    file.write(coded)


def _chunks(file: IO[bytes]) -> Iterator[tuple[bytes, int]]:
    """Yield the kind of each chunk and where it starts."""
    start = file.seek(_HEADER_BYTES)
    while len(head := file.read(8)) == 8:
        kind, size = struct.unpack("<4sL", head)
        yield kind, start
        start = file.seek(size + size % 2, io.SEEK_CUR)
