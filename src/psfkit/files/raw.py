"""Reading camera RAW files, through LibRaw."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyvips

from psfkit.errors import PsfkitError, naming
from psfkit.files import directories, exif, vips
from psfkit.files.camera.opcodes import Window
from psfkit.files.camera.samples import RawPhoto
from psfkit.files.camera.sensing import DNG_VERSION, sensing_of
from psfkit.files.directories import Tags, numbers
from psfkit.files.formats.tiff import check_whole
from psfkit.files.limits import check_size
from psfkit.files.metadata import Metadata

if TYPE_CHECKING:
    import rawpy

_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # EXIF's, for each of LibRaw's flips
_EXPOSURE_TIME, _F_NUMBER, _FOCAL_LENGTH = 33434, 33437, 37386
_BLACK_CELL, _BLACK, _ACTIVE_AREA = 50713, 50714, 50829


def read_raw(path: str | Path) -> RawPhoto:
    """Read a Bayer, X-Trans, monochrome or linear RAW file, cut to the camera's own frame."""
    import rawpy

    with naming(path), Path(path).open("rb") as file:
        # LibRaw would take a dump for whichever camera's files happen to have its size.
        if Path(path).suffix.lower() == ".raw" and file.read(2) not in (b"II", b"MM"):
            raise PsfkitError("has no header; describe a headerless dump with --raw")
        tags, metadata = header_of(Path(path))
        if DNG_VERSION in tags:
            for picture in (tags, *directories.children(tags, directories.SUB_IFDS)):
                if directories.integer(picture, directories.SUBFILE_TYPE) == 0:
                    check_whole(picture, Path(path).stat().st_size)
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


def header_of(path: Path) -> tuple[Tags, Metadata]:
    """Return a RAW file's first directory and metadata. Both are empty if it is no TIFF."""
    with path.open("rb") as file, suppress(PsfkitError):
        first = directories.read(file)[0]
        block = exif.build(first["tags"], ">" if first["bigEndian"] else "<")
        packet = directories.blob(file, first["tags"], directories.XMP)
        return first["tags"], Metadata(exif=block, xmp=packet, source=path.resolve())
    return {}, Metadata(source=path.resolve())


def _other_exif(raw: rawpy.RawPy) -> bytes:
    """Return the EXIF of a file that is no TIFF: its preview's, or else what LibRaw knows."""
    import rawpy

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


def _photo(raw: rawpy.RawPy, first: Tags, metadata: Metadata) -> RawPhoto:
    check_size(raw.sizes.raw_width, raw.sizes.raw_height)
    image = raw.raw_image  # this unpacks the file, which may change its sizes
    tags = first.copy()
    for inner in directories.children(first, directories.SUB_IFDS):
        if directories.integer(inner, directories.SUBFILE_TYPE) == 0:  # the RAW picture itself
            tags |= inner
    (left, top), frame = _frame(raw.sizes, tags)
    samples = image[top:, left:][: frame.shape[0], : frame.shape[1]]
    black, mosaic = np.array(raw.black_level_per_channel, float), None
    if samples.ndim == 3:
        samples, black = samples[..., : min(raw.num_colors, 3)], black[: min(raw.num_colors, 3)]
    elif raw.num_colors == 1 or raw.raw_pattern is None:
        black = black[:1]
    else:
        cell = range(len(raw.raw_pattern))
        colours = np.array([[raw.raw_color(top + y, left + x) for x in cell] for y in cell])
        mosaic = np.array(["RGB".find(name) for name in raw.color_desc.decode()])[colours]
        if set(mosaic.flat) != {0, 1, 2}:
            raise PsfkitError("has a mosaic of other colours than red, green and blue")
        black = _exact_black(black[colours], tags, frame)
    if raw.white_level <= black.max():
        raise PsfkitError("is damaged: its white level is not above its black level")
    metadata = metadata if first else replace(metadata, exif=_other_exif(raw))
    described, order = exif.parse(metadata.exif), exif.order_of(metadata.exif)
    camera = exif.camera(described)
    return RawPhoto(
        samples=samples.copy(),
        mosaic=mosaic,
        black=black,
        white=raw.white_level,
        origin_px=(left, top),
        camera=camera,
        lens=exif.lens(described) or raw.lens.model or None,
        focal_mm=exif.focal_mm(described),
        f_number=exif.f_number(described),
        orientation=_ORIENTATIONS[raw.sizes.flip % 8],
        metadata=metadata,
        sensing=sensing_of(raw, tags, order, camera or "Unknown", (left, top), frame),
        window=frame,
    )


def _frame(sizes: rawpy.ImageSizes, tags: Tags) -> tuple[tuple[int, int], Window]:
    """Return x and y of the camera's own frame on the sensor, and its place in the active area."""
    left, top, width, height = sizes.left_margin, sizes.top_margin, sizes.width, sizes.height
    # LibRaw moves the area's corner to a corner of the mosaic's cell, but a DNG's opcodes and
    # black levels count from the stated one.
    area = [int(edge) for edge in numbers(tags, _ACTIVE_AREA) if DNG_VERSION in tags]
    if not (len(area) == 4 and area[0] <= top < area[2] and area[1] <= left < area[3]):
        area = [top, left, top + height, left + width]
    if (
        min(sizes.crop_width, sizes.crop_height) > 0
        and left <= sizes.crop_left_margin <= left + width - sizes.crop_width
        and top <= sizes.crop_top_margin <= top + height - sizes.crop_height
    ):
        left, top = sizes.crop_left_margin, sizes.crop_top_margin
        width, height = sizes.crop_width, sizes.crop_height
    shape = min(height, sizes.raw_height - top), min(width, sizes.raw_width - left)
    whole = area[2] - area[0], area[3] - area[1]
    return (left, top), Window((top - area[0], left - area[1]), shape, whole)


def _exact_black(black: np.ndarray, tags: Tags, frame: Window) -> np.ndarray:
    """Return a DNG's own black levels over the mosaic's cell, in place of LibRaw's.

    LibRaw drops their fractions, and leaves them behind when it moves the active area.
    """
    stated = numbers(tags, _BLACK)
    cell = [abs(int(side)) for side in numbers(tags, _BLACK_CELL)] or [1, 1]
    if DNG_VERSION not in tags or not stated or len(cell) != 2 or len(stated) != np.prod(cell):
        return black
    rows, columns = (
        (np.arange(len(black)) + start) % side
        for start, side in zip(frame.start, cell, strict=True)
    )
    exact = np.array(stated, float)[rows[:, None] * cell[1] + columns]
    # Where they differ by more, LibRaw has scaled the samples or added other tags' offsets.
    return exact if abs(exact.mean() - black.mean()) < 1 else black
