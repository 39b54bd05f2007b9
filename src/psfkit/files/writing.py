"""Writing a photograph."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from psfkit.atomic import atomic_file
from psfkit.errors import PsfkitError
from psfkit.files import exif, formats, icc, xmp
from psfkit.files.camera.developing import developed
from psfkit.files.formats import Format
from psfkit.files.photo import Photo, check_pixels, white_of
from psfkit.files.problems import naming
from psfkit.files.tone import SRGB, ToneCurve, untagged_curve

# Rows converted at a time, so that no float copy of the whole frame is made.
_STRIP_ROWS = 64


def write(path: str | Path, image: Photo | np.ndarray, *, overwrite: bool = False) -> None:
    """Write a photo with its metadata, in the format that the suffix names.

    The file appears whole or not at all. The one that the photo was read from is never replaced.
    """
    path = Path(path)
    kind = formats.for_output(path)
    with naming(path, codec_failure=f"cannot be written as {kind.name}"):
        photo = Photo.of(image)
        check_pixels(photo.pixels)
        source = photo.metadata.source
        if source and source.exists() and path.exists() and path.samefile(source):
            raise PsfkitError("is the photo's original, which is never replaced")
        if max(photo.pixels.shape[:2]) > kind.longest_side:
            raise PsfkitError(f"{kind.name} holds at most {kind.longest_side} px a side; use TIFF")
        if kind is not formats.RAW:
            photo = developed(photo, np.uint8 if kind.deepest is np.uint8 else np.uint16)
            pixels, profile = _fitted(photo, kind)
        elif photo.metadata.sensing:
            pixels, profile = np.atleast_3d(photo.pixels), b""
        else:
            raise PsfkitError("only a camera RAW file can become a DNG")
        metadata = replace(
            photo.metadata,
            icc=profile,
            exif=exif.updated(photo.metadata.exif, photo.orientation, photo.metadata.dpi),
            xmp=xmp.marked(photo.metadata.xmp, xmp.tag_of(photo.metadata.xmp)),
        )
        with atomic_file(path, overwrite=overwrite) as file:
            kind.save(file, pixels, metadata)


def _fitted(photo: Photo, kind: Format) -> tuple[np.ndarray, bytes]:
    """Return (H, W, C) pixels that the format holds, and the profile that gives them meaning."""
    pixels = np.atleast_3d(photo.pixels)
    if pixels.shape[2] < 3 and not kind.holds_grey:
        pixels = pixels[..., [0, 0, 0, 1][: pixels.shape[2] + 2]]
    channels = 3 if pixels.shape[2] > 2 else 1
    dtype = np.dtype(np.float32 if pixels.dtype.kind == "f" else pixels.dtype.name)
    dtype = min(dtype, np.dtype(kind.deepest), key=lambda option: option.itemsize)
    profile = photo.metadata.icc if icc.describes(photo.metadata.icc, channels) else b""
    if not profile and dtype.kind == "f" and photo.tone is SRGB:
        # Without a profile, floats would be taken for linear light.
        profile = icc.srgb_profile(channels)
    tone = icc.tone_curve(profile, channels) or untagged_curve(dtype)
    if tone is photo.tone and dtype == pixels.dtype:
        return pixels, profile
    return _converted(pixels, channels, photo.tone, tone, dtype), profile


def _converted(
    pixels: np.ndarray, channels: int, old: ToneCurve, new: ToneCurve, dtype: np.dtype
) -> np.ndarray:
    result = np.empty(pixels.shape, dtype)
    recoded = 0 if new is old else channels
    for top in range(0, len(pixels), _STRIP_ROWS):
        strip, out = pixels[top : top + _STRIP_ROWS], result[top : top + _STRIP_ROWS]
        if recoded:
            out[..., :recoded] = new.encode(old.decode(strip[..., :recoded]), dtype)
        rest = strip[..., recoded:].astype(np.float32) * (white_of(dtype) / white_of(pixels.dtype))
        out[..., recoded:] = rest if dtype.kind == "f" else np.rint(rest.clip(0, white_of(dtype)))
    return result
