"""TIFF. libvips codes the pixels; tifftools carries the tags that libvips does not."""

import os
import tempfile
from pathlib import Path
from typing import IO

import numpy as np
import pyvips

from psfkit.errors import PsfkitError
from psfkit.files import directories, exif, iptc, vips
from psfkit.files.camera.sensing import DNG_VERSION
from psfkit.files.directories import SUB_IFDS, SUBFILE_TYPE, XMP, Tags, blob, integer
from psfkit.files.metadata import Metadata

_OLD_SUBFILE_TYPE, _COMPRESSION, _PHOTOMETRIC = 255, 259, 262
_IPTC, _PHOTOSHOP = 33723, 34377
_BITS_PER_SAMPLE = 258
# The tags of their offsets and of their sizes.
_STRIPS, _TILES = (273, 279), (324, 325)
_REDUCED_OR_MASK, _OLD_REDUCED = 0b101, 2
_UNCOMPRESSED = 1
# Colour filter array, linear raw.
_RAW_PHOTOMETRICS = (32803, 34892)
# Sony, packed raw, Samsung (two), Nikon, Kodak, Pentax.
_RAW_COMPRESSIONS = (32767, 32769, 32770, 32772, 34713, 65000, 65535)
# zlib's fastest level: on photographs the others gain a few per cent.
_DEFLATE_LEVEL = 1
# Classic TIFF ends at 4 GiB, metadata included.
_MOST_CLASSIC_BYTES = 4_000_000_000


def is_raw(file: IO[bytes]) -> bool:
    """Tell whether a TIFF structure is a camera RAW, whose first image is only a preview."""
    pages = [directory["tags"] for directory in directories.read(file)]
    inner = [tags for page in pages for tags in directories.children(page, SUB_IFDS)]
    return DNG_VERSION in pages[0] or any(
        integer(tags, _PHOTOMETRIC) in _RAW_PHOTOMETRICS
        or integer(tags, _COMPRESSION) in _RAW_COMPRESSIONS
        for tags in pages + inner
    )


def load(path: Path) -> tuple[pyvips.Image, Metadata]:
    with path.open("rb") as file:
        pages = directories.read(file)
        full = [number for number, page in enumerate(pages) if not _is_thumbnail(page["tags"])]
        if len(full) > 1:
            raise PsfkitError(f"has {len(full)} pages; save the one to use as a file of its own")
        if not full and (len(pages) > 1 or SUB_IFDS in pages[0]["tags"]):
            raise PsfkitError("has only thumbnails as pages; export it as a plain TIFF")
        number = full[0] if full else 0
        tags = pages[0]["tags"] | pages[number]["tags"]
        _check_samples(pages[number]["tags"], pages[number]["size"])
        resources = iptc.merged(blob(file, tags, _PHOTOSHOP), blob(file, tags, _IPTC))
        xmp = blob(file, tags, XMP)
    # libvips's limit of 50 MB a strip would refuse a photo that is stored as one strip.
    image = vips.load("tiffload", path, page=number, unlimited=True)
    # As a plain image, so that its thumbnails do not count as frames.
    image = image.copy()
    image.remove("n-pages")
    return image, Metadata(
        icc=vips.blob(image, "icc-profile-data"),
        exif=exif.build(tags, ">" if pages[0]["bigEndian"] else "<"),
        xmp=xmp,
        resources=resources,
        dpi=vips.dpi(image),
        compressed_tiff=integer(tags, _COMPRESSION, _UNCOMPRESSED) != _UNCOMPRESSED,
    )


def save(file: IO[bytes], pixels: np.ndarray, metadata: Metadata) -> None:
    image = vips.from_array(pixels, {"icc-profile-data": metadata.icc}, metadata.dpi)
    tags = exif.descriptive(exif.parse(metadata.exif))
    tags[XMP] = directories.entry("BYTE", metadata.xmp)
    if metadata.resources:
        tags[_PHOTOSHOP] = directories.entry("BYTE", metadata.resources)
    if records := iptc.records(metadata.resources):
        # By custom the records are declared as 32-bit words, though they are not.
        words = np.frombuffer(records + bytes(-len(records) % 4), np.uint32)
        tags[_IPTC] = directories.entry("LONG", words.tolist())
    big = pixels.nbytes > _MOST_CLASSIC_BYTES
    # On disk, since a TIFF is as large as the frame; beside the result, since /tmp may be memory.
    with tempfile.TemporaryDirectory(prefix=".psfkit-", dir=Path(file.name).parent) as folder:
        scratch = Path(folder, "pixels")
        image.tiffsave_target(
            pyvips.Target.new_to_file(os.fsencode(scratch)),
            compression="deflate" if metadata.compressed_tiff else "none",
            predictor="none" if pixels.dtype.kind == "f" else "horizontal",
            level=_DEFLATE_LEVEL,
            resunit="inch",
            bigtiff=big,
            keep="icc",
        )
        with scratch.open("rb") as plain:
            page = directories.read(plain)[0]
            order = ">" if page["bigEndian"] else "<"
            directories.write(file, {**page, "tags": page["tags"] | tags}, order=order, big=big)


def _check_samples(tags: Tags, file_size: int) -> None:
    if integer(tags, _BITS_PER_SAMPLE) > 32:
        raise PsfkitError("has 64-bit samples; save it as 16-bit or 32-bit float")
    check_whole(tags, file_size)


def check_whole(tags: Tags, file_size: int) -> None:
    """libvips would show what is missing as black, and LibRaw would complain on stderr."""
    for pair in (_STRIPS, _TILES):
        starts, sizes = (tags.get(tag, {}).get("data", []) for tag in pair)
        if any(start + size > file_size for start, size in zip(starts, sizes, strict=False)):
            raise PsfkitError("is damaged or cut short: its pixels end early")


def _is_thumbnail(tags: Tags) -> bool:
    return (
        bool(integer(tags, SUBFILE_TYPE) & _REDUCED_OR_MASK)
        or integer(tags, _OLD_SUBFILE_TYPE) == _OLD_REDUCED
    )
