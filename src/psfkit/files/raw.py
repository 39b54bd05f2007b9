"""Camera RAW files, as the sensor's own samples."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyvips
import rawpy

from psfkit.errors import PsfkitError, naming
from psfkit.files import directories, exif, vips
from psfkit.files.camera.sensing import Sensing, sensing_of
from psfkit.files.limits import check_size
from psfkit.files.metadata import Metadata

_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # EXIF's, for each of LibRaw's flips
_EXPOSURE_TIME, _F_NUMBER, _FOCAL_LENGTH = 33434, 33437, 37386


@dataclass(frozen=True, eq=False)
class RawPhoto:
    """Samples (H, W), or (H, W, 3) from a linear DNG, in the sensor's orientation.

    `mosaic` (P, P) is the repeating cell of colours from the top left sample on, with 0, 1 and 2
    for red, green and blue; a monochrome sensor has none. `black` broadcasts over that cell, or
    over the three planes.
    """

    samples: np.ndarray = field(repr=False)
    mosaic: np.ndarray | None
    black: np.ndarray | float
    white: float
    origin_px: tuple[int, int] = (0, 0)  # of the samples on the sensor
    camera: str | None = None
    lens: str | None = None
    focal_mm: float | None = None
    f_number: float | None = None
    orientation: int = 1
    metadata: Metadata = field(default_factory=Metadata)
    sensing: Sensing | None = None
    margins_px: tuple[int, int, int, int] = (0, 0, 0, 0)  # of the active area, beyond the samples

    def light(self) -> np.ndarray:
        """Return float32 (1 or 3, H, W), with black at 0 and white at 1."""
        light = np.atleast_3d(self.samples).transpose(2, 0, 1).astype(np.float32, order="C")
        if self.mosaic is None:
            light -= np.reshape(self.black, (-1, 1, 1))
        else:
            period = len(self.mosaic)
            for (y, x), black in np.ndenumerate(np.broadcast_to(self.black, self.mosaic.shape)):
                light[0, y::period, x::period] -= float(black)
        light /= self.white - float(np.max(self.black))
        return light


def read_raw(path: str | Path) -> RawPhoto:
    """Read a Bayer, X-Trans, monochrome or linear RAW file, cut to the camera's own frame."""
    with naming(path), Path(path).open("rb") as file:
        # LibRaw would take a dump for whichever camera's files happen to have its size.
        if Path(path).suffix.lower() == ".raw" and file.read(2) not in (b"II", b"MM"):
            raise PsfkitError("has no header; describe a headerless dump with --raw")
        tags, metadata = header_of(Path(path))
        file.seek(0)
        try:
            with rawpy.imread(file) as raw:
                return _photo(raw, tags, metadata)
        except rawpy.LibRawFileUnsupportedError as error:
            raise PsfkitError(
                "is damaged, or a RAW format that LibRaw cannot decode; convert it to DNG, or "
                "describe a headerless dump with --raw"
            ) from error
        except rawpy.LibRawError as error:
            raise PsfkitError(
                "is damaged or cut short: its RAW samples cannot be decoded"
            ) from error


def header_of(path: Path) -> tuple[directories.Tags, Metadata]:
    """Return a RAW file's first directory and metadata. Both are empty if it is no TIFF."""
    with path.open("rb") as file, suppress(PsfkitError):
        first = directories.read(file)[0]
        block = exif.build(first["tags"], ">" if first["bigEndian"] else "<")
        packet = directories.blob(file, first["tags"], directories.XMP)
        return first["tags"], Metadata(exif=block, xmp=packet, source=path.resolve())
    return {}, Metadata(source=path.resolve())


def _other_exif(raw: rawpy.RawPy) -> bytes:
    """Return the EXIF of a file that is no TIFF: its preview's, or else what LibRaw knows."""
    with suppress(rawpy.LibRawError, pyvips.Error):
        if (preview := raw.extract_thumb()).format == rawpy.ThumbFormat.JPEG:
            image = pyvips.Image.jpegload_buffer(preview.data)
            if exif.camera(
                tags := exif.parse(vips.blob(image, "exif-data").removeprefix(exif.PREFIX))
            ):
                return exif.build(tags)
    known = raw.other
    values = known.shutter_speed, round(known.aperture, 1), known.focal_length
    return exif.build(
        exif.stating(
            raw.lens.model,
            dict(zip((_EXPOSURE_TIME, _F_NUMBER, _FOCAL_LENGTH), values, strict=True)),
        )
    )


def _photo(raw: rawpy.RawPy, first: directories.Tags, metadata: Metadata) -> RawPhoto:
    sizes = raw.sizes
    check_size(sizes.raw_width, sizes.raw_height)
    left, top, width, height = sizes.left_margin, sizes.top_margin, sizes.width, sizes.height
    if (
        min(sizes.crop_width, sizes.crop_height) > 0
        and left <= sizes.crop_left_margin <= left + width - sizes.crop_width
        and top <= sizes.crop_top_margin <= top + height - sizes.crop_height
    ):
        left, top = sizes.crop_left_margin, sizes.crop_top_margin
        width, height = sizes.crop_width, sizes.crop_height
    samples = raw.raw_image[top : top + height, left : left + width]
    black, mosaic = np.array(raw.black_level_per_channel, float), None
    if samples.ndim == 3:
        samples, black = samples[..., : min(raw.num_colors, 3)], black[: min(raw.num_colors, 3)]
    elif raw.num_colors == 1 or raw.raw_pattern is None:
        black = black[:1]
    else:
        cell = range(len(raw.raw_pattern))
        numbers = np.array([[raw.raw_color(top + y, left + x) for x in cell] for y in cell])
        mosaic = np.array(["RGB".find(name) for name in raw.color_desc.decode()])[numbers]
        if set(mosaic.flat) != {0, 1, 2}:
            raise PsfkitError("has a mosaic of other colours than red, green and blue")
        black = black[numbers]
    if raw.white_level <= black.max():
        raise PsfkitError("is damaged: its white level is not above its black level")
    samples, before = samples.copy(), (left - sizes.left_margin, top - sizes.top_margin)
    metadata = metadata if first else replace(metadata, exif=_other_exif(raw))
    tags = exif.parse(metadata.exif)
    return RawPhoto(
        samples=samples,
        mosaic=mosaic,
        black=black,
        white=raw.white_level,
        origin_px=(left, top),
        camera=exif.camera(tags),
        lens=exif.lens(tags) or raw.lens.model or None,
        focal_mm=exif.focal_mm(tags),
        f_number=exif.f_number(tags),
        orientation=_ORIENTATIONS[sizes.flip % 8],
        metadata=metadata,
        sensing=sensing_of(raw, first, exif.camera(tags) or "Unknown", (left, top)),
        margins_px=(*before, sizes.width - width - before[0], sizes.height - height - before[1]),
    )
