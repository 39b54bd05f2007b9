"""What a photo's file held beside its pixels."""

from dataclasses import dataclass, field
from pathlib import Path

from psfkit.files.camera.sensing import Sensing


@dataclass(frozen=True)
class Metadata:
    """Blocks of metadata, each in one form whatever the file's format, and empty if absent."""

    icc: bytes = field(default=b"", repr=False)
    #: A TIFF structure without pixels, as a JPEG holds it after "Exif\0\0".
    exif: bytes = field(default=b"", repr=False)
    xmp: bytes = field(default=b"", repr=False)
    #: Photoshop image resources, of which IPTC is one.
    resources: bytes = field(default=b"", repr=False)
    #: Whole segments that only a JPEG can hold: comments and extended XMP.
    jpeg_segments: bytes = field(default=b"", repr=False)
    #: Whole chunks that only a PNG can hold: text, and colour hints other than a profile.
    png_chunks: bytes = field(default=b"", repr=False)
    dpi: tuple[float, float] | None = None
    #: The source's compression lost detail, so the result's may.
    lossy: bool = False
    #: The source is a compressed TIFF, so a TIFF result is worth the time to compress.
    compressed_tiff: bool = False
    #: Set while the pixels are in a sensor's own colours.
    sensing: Sensing | None = None
    #: The file that was read, which `write` never replaces.
    source: Path | None = None
