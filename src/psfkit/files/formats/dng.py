"""Writing DNG. It is uncompressed, since LibRaw reads no deflated 16-bit samples."""

import io
import struct
from collections.abc import Iterable
from typing import IO

import numpy as np

from psfkit.errors import PsfkitError
from psfkit.files import directories, exif, xmp
from psfkit.files.camera.balance import BLACK, WHITE
from psfkit.files.camera.opcodes import without_lateral_colour
from psfkit.files.camera.sensing import DNG_VERSION, OPCODES_3, UNIQUE_MODEL
from psfkit.files.directories import Tags, entry
from psfkit.files.metadata import Metadata

_MOSAIC, _LINEAR = 32803, 34892
_MAKE, _MODEL, _STRIP_OFFSETS = 271, 272, 273
_STRIP_ROWS = 64  # are converted at a time, so that no copy of the frame is made
_OF_COLOUR = (50721, 50778, 50728)  # a monochrome file has no matrix, illuminant or white balance


def write(
    file: IO[bytes],
    shape: tuple[int, ...],
    strips: Iterable[np.ndarray],
    tags: Tags,
    mosaic: np.ndarray | None = None,
    order: str = "<",
) -> None:
    """Write 16-bit samples of a `shape` (H, W, C): a `mosaic`, or every colour at every pixel."""
    height, width, planes = shape
    shorts = {
        258: [16] * planes,
        259: [1],
        262: [_LINEAR if mosaic is None else _MOSAIC],
        277: [planes],
        284: [1],
    }
    longs = {254: [0], 256: [width], 257: [height], 278: [height], 50717: [WHITE] * planes}
    longs |= {_STRIP_OFFSETS: [0], 279: [2 * height * width * planes]}
    own = {DNG_VERSION: entry("BYTE", [1, 4, 0, 0]), 50707: entry("BYTE", [1, 3, 0, 0])}
    if mosaic is not None:
        shorts[33421], own[33422] = list(mosaic.shape), entry("BYTE", mosaic.ravel().tolist())
    own |= {tag: entry("SHORT", values) for tag, values in shorts.items()}
    own |= {tag: entry("LONG", values) for tag, values in longs.items()}
    # tifftools only copies samples from another file. Given no offset, it leaves them to us.
    directories.write(file, {"tags": tags | own, "size": 0}, order=order)
    pointer = directories.read(file)[0]["tags"][_STRIP_OFFSETS]["datapos"]
    file.write(bytes(file.seek(0, io.SEEK_END) % 2))
    start = file.tell()
    file.writelines(np.ascontiguousarray(strip, f"{order}u2").data for strip in strips)
    file.seek(pointer)
    file.write(struct.pack(f"{order}L", start))


def save(file: IO[bytes], pixels: np.ndarray, metadata: Metadata) -> None:
    assert metadata.sensing
    if pixels.dtype != np.uint16 or pixels.shape[2] not in (1, 3):
        raise PsfkitError("a DNG takes the 16-bit codes that were read from a RAW file")
    stated = metadata.sensing.tags
    tags = {_MAKE: entry("ASCII", "Unknown"), _MODEL: stated[UNIQUE_MODEL]}  # readers want both
    tags |= exif.descriptive(exif.parse(metadata.exif))
    tags |= {
        tag: one for tag, one in stated.items() if pixels.shape[2] == 3 or tag not in _OF_COLOUR
    }
    tags[directories.XMP] = entry("BYTE", metadata.xmp)
    opcodes = directories.octets(tags, OPCODES_3)
    if opcodes and xmp.tag_of(metadata.xmp) == xmp.CORRECTED:
        tags[OPCODES_3] = entry("UNDEFINED", without_lateral_colour(opcodes))  # it is done
    # darktable ignores the black level of a linear DNG, so black has to lie at 0.
    table = ((np.arange(WHITE + 1) - BLACK) * (WHITE / (WHITE - BLACK))).round().clip(0)
    codes, tops = table.astype(np.uint16), range(0, len(pixels), _STRIP_ROWS)
    strips = (codes.take(pixels[top : top + _STRIP_ROWS]) for top in tops)
    write(file, pixels.shape, strips, tags, order=exif.order_of(metadata.exif))
