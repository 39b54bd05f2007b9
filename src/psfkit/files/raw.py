"""Camera RAW files, as the sensor's own samples."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import rawpy

from psfkit.errors import PsfkitError, naming
from psfkit.files import directories, exif
from psfkit.files.reading import check_size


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
        file.seek(0)
        tags = {}
        with suppress(PsfkitError):  # some formats are no TIFF; LibRaw then gives what it can
            tags = directories.read(file)[0]["tags"]
        file.seek(0)
        try:
            with rawpy.imread(file) as raw:
                return _photo(raw, tags)
        except rawpy.LibRawFileUnsupportedError as error:
            raise PsfkitError(
                "is damaged, or a RAW format that LibRaw cannot decode; convert it to DNG, or "
                "describe a headerless dump with --raw"
            ) from error
        except rawpy.LibRawError as error:
            raise PsfkitError("is damaged or cut short: its samples cannot be decoded") from error


def _photo(raw: rawpy.RawPy, tags: directories.Tags) -> RawPhoto:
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
    return RawPhoto(
        samples=samples.copy(),
        mosaic=mosaic,
        black=black,
        white=raw.white_level,
        origin_px=(left, top),
        camera=exif.camera(tags),
        lens=exif.lens(tags) or raw.lens.model or None,
        focal_mm=exif.focal_mm(tags) if tags else raw.other.focal_length or None,
        f_number=exif.f_number(tags) if tags else round(raw.other.aperture, 1) or None,
    )
