"""AVIF."""

import re
import struct
from pathlib import Path
from typing import IO

import numpy as np
import pyvips

from psfkit.errors import PsfkitError
from psfkit.files import exif, vips
from psfkit.files.metadata import Metadata

# About as faithful as a JPEG at 95.
_QUALITY = 90
# Of 0 to 9. More takes minutes on a camera's frame.
_EFFORT = 1
# AV1's deepest samples.
_MOST_BITS = 12
# The boxes that describe the picture come first, and fit in this with any ordinary profile.
HEADER_BYTES = 1 << 16
# Code points of ITU-T H.273: BT.709, unspecified and BT.601 primaries; PQ and HLG; plain RGB.
_SRGB_LIKE_PRIMARIES = (1, 2, 5, 6)
_HDR_TRANSFERS = (16, 18)
_IDENTITY_MATRIX = 0
# In the third byte of the codec's configuration: the monochrome and two subsampling flags.
_CHROMA_FLAGS, _SUBSAMPLED = 0x1C, (0x08, 0x0C)
# The orientation that undoes each, where it is not its own inverse.
_INVERSE = {6: 8, 8: 6}
_END_OF_ROOM = b"end of EXIF"


def load(path: Path) -> tuple[pyvips.Image, Metadata]:
    with path.open("rb") as file:
        header = file.read(HEADER_BYTES).partition(b"mdat")[0]
    if header[8:12] == b"avis":
        raise PsfkitError("is an animation; only stills are supported")
    image = vips.load("heifload", path)
    icc = vips.blob(image, "icc-profile-data")
    # Nothing in the header says "lossless", but subsampling or a YUV matrix rules it out.
    codec = re.search(rb"av1C..(.)", header, re.DOTALL)
    lossy = codec is not None and codec[1][0] & _CHROMA_FLAGS in _SUBSAMPLED
    lossy |= colour_matrix(header, icc, "AVIF") != _IDENTITY_MATRIX
    block = vips.blob(image, "exif-data").removeprefix(exif.PREFIX)
    turn = applied_turn(header, block)
    metadata = Metadata(
        icc=icc,
        exif=exif.updated(block, turn, None),
        xmp=vips.blob(image, "xmp-data"),
        dpi=vips.dpi(image),
        lossy=lossy,
    )
    return unturned(
        vips.load("heifload", path, access="random"), turn
    ) if turn != 1 else image, metadata


def colour_matrix(header: bytes, icc: bytes, name: str) -> int:
    """Return the code of a HEIF file's matrix, or raise if its colours cannot be carried."""
    if not (colour := re.search(rb"colrnclx(.{6})", header, re.DOTALL)):
        return _IDENTITY_MATRIX
    primaries, transfer, matrix = struct.unpack(">3H", colour[1])
    if not icc and (transfer in _HDR_TRANSFERS or primaries not in _SRGB_LIKE_PRIMARIES):
        raise PsfkitError(f"is HDR or wide-gamut {name} without an ICC profile; export it with one")
    return matrix


def applied_turn(header: bytes, block: bytes) -> int:
    """A HEIF file is turned by boxes of its own, which the decoder applies. EXIF echoes them."""
    return exif.orientation(exif.parse(block)) if re.search(b"irot|imir", header) else 1


def unturned(image: pyvips.Image, turn: int) -> pyvips.Image:
    image = image.copy()
    image.set_type(pyvips.GValue.gint_type, "orientation", _INVERSE.get(turn, turn))
    return image.autorot()


def save(file: IO[bytes], pixels: np.ndarray, metadata: Metadata) -> None:
    # libvips writes only EXIF of its own making. A stand-in thumbnail makes that long enough
    # for the real block to be laid over it.
    room = metadata.exif and bytes(len(metadata.exif)) + _END_OF_ROOM
    blobs = {
        "icc-profile-data": metadata.icc,
        "xmp-data": metadata.xmp,
        "jpeg-thumbnail-data": room,
    }
    image = vips.from_array(pixels, blobs, metadata.dpi)
    turn = exif.orientation(exif.parse(metadata.exif))
    image.set_type(pyvips.GValue.gint_type, "orientation", turn)
    coded = image.heifsave_buffer(
        compression="av1",
        lossless=not metadata.lossy,
        Q=_QUALITY,
        subsample_mode="off",
        bitdepth=8 if pixels.dtype == np.uint8 else _MOST_BITS,
        effort=_EFFORT,
    )
    file.write(coded)
    if room:
        file.seek(coded.rindex(exif.PREFIX, 0, coded.rindex(room)) + len(exif.PREFIX))
        file.write(metadata.exif)
