"""Between NumPy arrays, files and libvips images."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO

import numpy as np
import pyvips

DTYPES = {"uchar": np.uint8, "ushort": np.uint16, "float": np.float32}
_FORMATS = {np.dtype(dtype): name for name, dtype in DTYPES.items()}
# For grey and for colour. Savers convert any other pairing of sample type and interpretation.
_INTERPRETATIONS = {
    "uchar": ("b-w", "srgb"),
    "ushort": ("grey16", "rgb16"),
    "float": ("b-w", "scrgb"),
}
_MM_PER_INCH = 25.4
# What libvips reports for a file that states no resolution, in dots per inch.
_UNSTATED_DPI = (0, 1, 25, 72)
# Beyond any microscope, and within what EXIF and libvips hold.
_MOST_DPI = 1e7
_HEAD_BYTES = 64

# No operation is ever repeated, and a cached loader keeps its decoder and that one's whole frame.
pyvips.cache_set_max(0)


def load(loader: str, path: Path, access: str = "sequential", **options: int) -> pyvips.Image:
    """Open a file's header. Sequential pixels can be read once, from top to bottom."""
    # A source takes the name as it is, where a file loader would read "[...]" as options.
    source = pyvips.Source.new_from_file(os.fsencode(path))
    return pyvips.Operation.call(
        f"{loader}_source", source, access=access, fail_on="error", **options
    )


def blob(image: pyvips.Image, name: str) -> bytes:
    """Return a binary field, empty if the image has none."""
    return bytes(image.get(name)) if image.get_typeof(name) else b""


def dpi(image: pyvips.Image) -> tuple[float, float] | None:
    """Return the resolution across and down, if the file states one."""
    x, y = (round(value * _MM_PER_INCH, 3) for value in (image.xres, image.yres))
    stated = round(x) not in _UNSTATED_DPI and min(x, y) > 0 and max(x, y) <= _MOST_DPI
    return (x, y) if stated else None


def to_array(image: pyvips.Image) -> np.ndarray:
    """Compute an image straight into the memory of an (H, W, C) array."""
    samples = np.frombuffer(image.write_to_memory(), DTYPES[image.format])
    return samples.reshape(image.height, image.width, image.bands)


def from_array(
    pixels: np.ndarray, blobs: Mapping[str, bytes], dpi: tuple[float, float] | None = None
) -> pyvips.Image:
    """Wrap an (H, W, C) array, without a copy if it is contiguous. Empty blobs are left out."""
    height, width, bands = pixels.shape
    kind = _FORMATS[pixels.dtype]
    x_dpi, y_dpi = dpi or (72, 72)
    image = pyvips.Image.new_from_memory(
        np.ascontiguousarray(pixels).data, width, height, bands, kind
    ).copy(
        interpretation=_INTERPRETATIONS[kind][bands > 2],
        xres=x_dpi / _MM_PER_INCH,
        yres=y_dpi / _MM_PER_INCH,
    )
    for name, data in blobs.items():
        if data:
            image.set_type(pyvips.GValue.blob_type, name, data)
    return image


def save_around(
    file: IO[bytes],
    save: Callable[[pyvips.Target], None],
    metadata: bytes,
    place: Callable[[bytes], int],
) -> None:
    """Let libvips write into a file, with `metadata` put in at the `place` of its first bytes.

    It writes behind a gap, and those bytes are then moved ahead, so that nothing is held in memory.
    """
    file.seek(len(metadata))
    save(pyvips.Target.new_to_descriptor(file.fileno()))
    file.seek(len(metadata))
    head = file.read(_HEAD_BYTES)
    file.seek(0)
    file.write(head[: place(head)] + metadata)


def cause(error: pyvips.Error) -> str:
    """Return the line of libvips's complaint nearest the cause: the system's, or else the first."""
    text = error.detail.strip() or error.message
    system = re.search(r"(?:system|unix) error: (.+)", text)
    return system[1].lower() if system else text.splitlines()[0].strip()
