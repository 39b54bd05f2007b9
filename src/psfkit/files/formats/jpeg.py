"""JPEG. libvips codes the pixels and the profile; other metadata is carried as whole segments."""

import hashlib
import io
import struct
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
import pyvips

from psfkit.errors import PsfkitError
from psfkit.files import directories, exif, vips, xmp
from psfkit.files.metadata import Metadata

# High enough that the detail which correction restores survives.
_QUALITY = 95
_APP0, _APP1, _APP2, _APP13, _COMMENT, _START_OF_SCAN = 0xE0, 0xE1, 0xE2, 0xED, 0xFE, 0xDA
_XMP = b"http://ns.adobe.com/xap/1.0/\0"
_EXTENDED_XMP = b"http://ns.adobe.com/xmp/extension/\0"
_PHOTOSHOP = b"Photoshop 3.0\0"
_MULTI_PICTURE = b"MPF\0"
_PICTURE_LIST = 0xB002
# In that list, the class of a panorama's, stereo pair's or multi-angle shot's frames.
_FRAME_CLASS = 2
_SEGMENT_BYTES = 65533


def load(path: Path) -> tuple[pyvips.Image, Metadata]:
    image = vips.load("jpegload", path)
    with path.open("rb") as file:
        segments = list(_segments(file))

    def payloads(marker: int, prefix: bytes) -> list[bytes]:
        return [
            data.removeprefix(prefix)
            for found, data in segments
            if found == marker and data.startswith(prefix)
        ]

    if (frames := sum(map(_frames, payloads(_APP2, _MULTI_PICTURE)))) > 1:
        raise PsfkitError(f"holds {frames} frames (MPO); save the one to use as a file of its own")
    return image, Metadata(
        icc=vips.blob(image, "icc-profile-data"),
        exif=b"".join(payloads(_APP1, exif.PREFIX)),
        xmp=next(iter(payloads(_APP1, _XMP)), b""),
        resources=b"".join(payloads(_APP13, _PHOTOSHOP)),
        jpeg_segments=b"".join(
            _segment(marker, data)
            for marker, data in segments
            if marker == _COMMENT or data.startswith(_EXTENDED_XMP)
        ),
        dpi=vips.dpi(image),
        lossy=True,
    )


def save(file: IO[bytes], pixels: np.ndarray, metadata: Metadata) -> None:
    image = vips.from_array(pixels, {"icc-profile-data": metadata.icc}, metadata.dpi)
    block = metadata.exif
    if len(exif.PREFIX + block) > _SEGMENT_BYTES:
        # EXIF allows one segment. In a second, most readers would miss even the orientation.
        block = exif.without_maker_note(block)
    segments = (
        _split(_APP1, exif.PREFIX, block),
        _xmp_segments(metadata.xmp),
        metadata.jpeg_segments,
        _split(_APP13, _PHOTOSHOP, metadata.resources),
    )
    code = partial(
        image.jpegsave_target, Q=_QUALITY, subsample_mode="off", keep="icc", background=255
    )
    vips.save_around(file, code, b"".join(segments), _after_jfif)


def _after_jfif(head: bytes) -> int:
    """JFIF's segment has to stay the first."""
    return 4 + int.from_bytes(head[4:6]) if head[3] == _APP0 else 2


def _segments(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    """Yield the marker and payload of each segment ahead of the pixels."""
    file.seek(2)
    while len(head := file.read(4)) == 4:
        if head[0] != 0xFF or head[1] in (0, 0xFF):  # padding between segments
            file.seek(-3, io.SEEK_CUR)
        elif head[1] == _START_OF_SCAN:
            return
        else:
            yield head[1], file.read(max(0, int.from_bytes(head[2:]) - 2))


def _frames(index: bytes) -> int:
    """Count the pictures of a multi-picture index that are not previews or gain maps."""
    pictures = directories.octets(exif.parse(index), _PICTURE_LIST)
    class_byte = 1 if index.startswith(b"MM") else 2
    return list(pictures[class_byte::16]).count(_FRAME_CLASS)


def _segment(marker: int, payload: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload


def _split(marker: int, prefix: bytes, data: bytes) -> bytes:
    room = _SEGMENT_BYTES - len(prefix)
    return b"".join(
        _segment(marker, prefix + data[start : start + room]) for start in range(0, len(data), room)
    )


def _xmp_segments(packet: bytes) -> bytes:
    """Return one segment, or for a packet too long for one, the chain of extended XMP."""
    if len(_XMP + packet) <= _SEGMENT_BYTES:
        return _segment(_APP1, _XMP + packet)
    digest = hashlib.md5(packet, usedforsecurity=False).hexdigest().upper().encode()
    pointer = xmp.packet(
        b"<rdf:Description rdf:about='' xmlns:xmpNote='http://ns.adobe.com/xmp/note/'"
        b" xmpNote:HasExtendedXMP='%s'/>" % digest
    )
    prefix = _EXTENDED_XMP + digest + struct.pack(">L", len(packet))
    room = _SEGMENT_BYTES - len(prefix) - 4
    return _segment(_APP1, _XMP + xmp.marked(pointer, xmp.tag_of(packet))) + b"".join(
        _segment(_APP1, prefix + struct.pack(">L", start) + packet[start : start + room])
        for start in range(0, len(packet), room)
    )
