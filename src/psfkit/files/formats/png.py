"""PNG. libvips codes the pixels and the profile; other metadata is carried as whole chunks."""

import io
import struct
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
import pyvips

from psfkit.errors import PsfkitError
from psfkit.files import exif, iptc, vips
from psfkit.files.metadata import Metadata

# With a filter, zlib's level 3 packs photographs nearly as well as its default, much sooner.
_COMPRESSION = 3
_SIGNATURE_BYTES = 8
_END_OF_HEADER = 33
_TEXT = (b"tEXt", b"zTXt", b"iTXt")
_COLOUR_HINTS = (b"gAMA", b"cHRM", b"sRGB", b"cICP")
_XMP = b"XML:com.adobe.xmp"
# ImageMagick's keywords, under which exiftool, GIMP and darktable also store blocks in hex.
_HEX_EXIF = (b"Raw profile type exif", b"Raw profile type APP1")
_HEX_IPTC = b"Raw profile type iptc"
# No real text is longer, and a small chunk can inflate a thousandfold.
_MOST_TEXT_BYTES = 1 << 26


def load(path: Path) -> tuple[pyvips.Image, Metadata]:
    image = vips.load("pngload", path)
    block, others, texts = b"", b"", {}
    with path.open("rb") as file:
        for kind, data in _chunks(file):
            keyword = data.partition(b"\0")[0]
            if kind == b"acTL" and (frames := int.from_bytes(data[:4])) > 1:
                raise PsfkitError(f"is an animation of {frames} frames; only stills are supported")
            if kind == b"eXIf":
                block = data
            elif kind in _TEXT and keyword in (_XMP, _HEX_IPTC, *_HEX_EXIF):
                texts[keyword] = _text(kind, keyword, data[len(keyword) + 1 :])
            elif kind in _TEXT + _COLOUR_HINTS:
                others += _chunk(kind, data)
    block = block or texts.get(_HEX_EXIF[0]) or texts.get(_HEX_EXIF[1], b"")
    resources = texts.get(_HEX_IPTC, b"")
    return image, Metadata(
        icc=vips.blob(image, "icc-profile-data"),
        exif=block.removeprefix(exif.PREFIX),
        xmp=texts.get(_XMP, b""),
        resources=resources if resources.startswith(b"8BIM") else iptc.merged(b"", resources),
        png_chunks=others,
        dpi=vips.dpi(image),
    )


def save(file: IO[bytes], pixels: np.ndarray, metadata: Metadata) -> None:
    image = vips.from_array(pixels, {"icc-profile-data": metadata.icc}, metadata.dpi)
    chunks = _chunk(b"eXIf", metadata.exif) if metadata.exif else b""
    chunks += _chunk(b"iTXt", _XMP + bytes(5) + metadata.xmp)
    if resources := metadata.resources:
        text = f"\nIPTC profile\n{len(resources):8}\n{resources.hex()}\n"
        chunks += _chunk(b"zTXt", _HEX_IPTC + bytes(2) + zlib.compress(text.encode()))
    code = partial(image.pngsave_target, compression=_COMPRESSION, filter="up", keep="icc")
    vips.save_around(file, code, chunks + metadata.png_chunks, lambda _: _END_OF_HEADER)


def _chunks(file: IO[bytes]) -> Iterator[tuple[bytes, bytes]]:
    """Yield each chunk but the pixels. Metadata may follow them, where libvips does not look."""
    file.seek(_SIGNATURE_BYTES)
    while len(head := file.read(8)) == 8 and head[4:] != b"IEND":
        size, kind = struct.unpack(">L4s", head)
        if kind == b"IDAT":
            file.seek(size, io.SEEK_CUR)
        else:
            yield kind, file.read(size)
        file.seek(4, io.SEEK_CUR)


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">L", len(data)) + kind + data + struct.pack(">L", zlib.crc32(kind + data))


def _text(kind: bytes, keyword: bytes, body: bytes) -> bytes:
    """Return the block that a text chunk holds, or nothing if it is damaged."""
    compressed = kind == b"zTXt" or (kind == b"iTXt" and body.startswith(b"\1"))
    if kind != b"tEXt":
        body = body[1:] if kind == b"zTXt" else body[2:].split(b"\0", 2)[-1]
    try:
        if compressed:
            body = zlib.decompressobj().decompress(body, _MOST_TEXT_BYTES)
        # Hex follows a line with the block's name and a line with its length.
        return body if keyword == _XMP else bytes.fromhex(body.split(b"\n", 3)[-1].decode())
    except zlib.error, ValueError:
        return b""
