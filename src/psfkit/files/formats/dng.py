"""Writing DNG. It is uncompressed, since LibRaw reads no deflated 16-bit samples."""

import io
from typing import IO

import numpy as np

from psfkit.errors import PsfkitError
from psfkit.files import directories, exif, xmp
from psfkit.files.camera.balance import BLACK, WHITE
from psfkit.files.camera.opcodes import without_lateral_colour
from psfkit.files.camera.sensing import DNG_VERSION
from psfkit.files.directories import Tags, entry
from psfkit.files.metadata import Metadata

_MOSAIC, _LINEAR = 32803, 34892
_MAKE, _MODEL, _UNIQUE_MODEL, _OPCODES_3 = 271, 272, 50708, 51022
_OF_COLOUR = (50721, 50778, 50728)  # a monochrome file has no matrix, illuminant or white balance


def write(
    file: IO[bytes],
    samples: np.ndarray,
    tags: Tags,
    mosaic: np.ndarray | None = None,
    order: str = "<",
) -> None:
    """Write 16-bit samples (H, W, C): a `mosaic`, or else every colour at every pixel."""
    height, width, planes = samples.shape
    shorts = {
        258: [16] * planes,
        259: [1],
        262: [_LINEAR if mosaic is None else _MOSAIC],
        277: [planes],
        284: [1],
    }
    longs = {254: [0], 256: [width], 257: [height], 273: [8], 278: [height], 279: [samples.nbytes]}
    longs[50717] = [WHITE] * planes
    own = {DNG_VERSION: entry("BYTE", [1, 4, 0, 0]), 50707: entry("BYTE", [1, 3, 0, 0])}
    if mosaic is not None:
        shorts[33421], own[33422] = list(mosaic.shape), entry("BYTE", mosaic.ravel().tolist())
    own |= {tag: entry("SHORT", values) for tag, values in shorts.items()}
    own |= {tag: entry("LONG", values) for tag, values in longs.items()}
    # tifftools copies samples from a file, and takes an offset under 8 for damage.
    source = io.BytesIO()
    source.writelines([bytes(8), np.ascontiguousarray(samples, f"{order}u2").data])
    directory = {"tags": tags | own, "path_or_fobj": source, "size": source.tell()}
    directories.write(file, directory, order=order)


def save(file: IO[bytes], pixels: np.ndarray, metadata: Metadata) -> None:
    assert metadata.sensing
    if pixels.dtype != np.uint16 or pixels.shape[2] not in (1, 3):
        raise PsfkitError("a DNG takes the 16-bit codes that were read from a RAW file")
    stated = metadata.sensing.tags
    tags = {_MAKE: entry("ASCII", "Unknown"), _MODEL: stated[_UNIQUE_MODEL]}  # readers want both
    tags |= exif.descriptive(exif.parse(metadata.exif))
    tags |= {
        tag: one for tag, one in stated.items() if pixels.shape[2] == 3 or tag not in _OF_COLOUR
    }
    tags[directories.XMP] = entry("BYTE", metadata.xmp)
    if (
        isinstance(opcodes := tags.get(_OPCODES_3, {}).get("data"), bytes)
        and xmp.tag_of(metadata.xmp) == xmp.CORRECTED
    ):
        tags[_OPCODES_3] = entry("UNDEFINED", without_lateral_colour(opcodes))  # it is done
    # darktable ignores the black level of a linear DNG, so black has to lie at 0.
    table = ((np.arange(WHITE + 1) - BLACK) * (WHITE / (WHITE - BLACK))).round().clip(0)
    write(
        file,
        table.astype(np.uint16)[pixels],
        tags,
        order=">" if metadata.exif.startswith(b"MM") else "<",
    )
