"""A photograph in memory."""

from dataclasses import dataclass, field, replace

import numpy as np

from psfkit.errors import PsfkitError, UsageError
from psfkit.files import xmp
from psfkit.files.metadata import Metadata
from psfkit.files.tone import LINEAR, SRGB, ToneCurve

_DTYPES = ("uint8", "uint16", "float16", "float32", "float64")
_LARGEST_FLOAT = 1e32  # a Fourier transform of more would overflow


@dataclass(frozen=True, eq=False)
class Photo:
    """Pixels as a file holds them, with what is needed to interpret them and write them back.

    `pixels` is (H, W) or (H, W, C), with alpha last if C is 2 or 4. It is in the sensor's
    orientation: `orientation` (EXIF, 1 to 8) is carried, not applied. Make a result with
    `dataclasses.replace(photo, pixels=new)`.
    """

    pixels: np.ndarray = field(repr=False)
    tone: ToneCurve = SRGB
    orientation: int = 1
    camera: str | None = None
    lens: str | None = None
    focal_mm: float | None = None
    f_number: float | None = None
    metadata: Metadata = field(default_factory=Metadata)

    @property
    def colour(self) -> np.ndarray:
        """A view of the pixels without alpha, (H, W, 1|3)."""
        pixels = np.atleast_3d(self.pixels)
        return pixels[..., : 3 if pixels.shape[2] > 2 else 1]

    def result(self, pixels: np.ndarray, tag: str) -> Photo:
        """Return the photo with new pixels, marked so that folder runs do not do it again."""
        metadata = replace(self.metadata, xmp=xmp.marked(self.metadata.xmp, tag))
        return replace(self, pixels=pixels, metadata=metadata)

    @classmethod
    def of(cls, image: np.ndarray | Photo, linear: bool = False) -> Photo:
        """Wrap an array, which is sRGB-coded unless `linear`. A Photo is returned as it is."""
        if isinstance(image, Photo):
            if linear and image.tone is not LINEAR:
                raise UsageError(
                    "a Photo has its own tone curve; pass its pixels to call them linear"
                )
            return image
        check_pixels(image)
        pixels = np.asarray(image, image.dtype.newbyteorder("="))
        return cls(pixels, LINEAR if linear else SRGB)


def white_of(dtype: np.dtype) -> int:
    return 1 if dtype.kind == "f" else np.iinfo(dtype).max


def check_pixels(pixels: np.ndarray) -> None:
    """Raise PsfkitError unless the array is a picture."""
    if not isinstance(pixels, np.ndarray):
        raise PsfkitError(f"an image must be a NumPy array or a Photo, not {type(pixels).__name__}")
    if pixels.size == 0:
        raise PsfkitError(f"the image is empty: its shape is {pixels.shape}")
    if pixels.ndim != 2 and (pixels.ndim != 3 or pixels.shape[2] > 4):
        raise PsfkitError(
            f"an image must be (H, W) or (H, W, C) with C from 1 to 4, not {pixels.shape}"
        )
    if pixels.dtype.name not in _DTYPES:
        raise PsfkitError(f"an image must be uint8, uint16 or float, not {pixels.dtype.name}")
    # The extremes show any NaN or infinity without a mask as large as the frame.
    if pixels.dtype.kind == "f":
        peak = float(np.abs([pixels.min(), pixels.max()]).max())
        if not peak <= _LARGEST_FLOAT:
            raise PsfkitError(
                f"the image has NaN or infinite values, or some beyond {_LARGEST_FLOAT:g}"
            )
