"""The tools that psfkit is measured beside."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.restoration import richardson_lucy

RAWTHERAPEE = "rawtherapee-cli"
RAWTHERAPEE_SETTINGS = Path(__file__).with_name("richardson_lucy.pp3")
SIGMA_PX, ITERATIONS, MARGIN_PX = 0.8, 10, 16


def scikit_image(photo: np.ndarray) -> np.ndarray:
    """Richardson-Lucy with a Gaussian, on a frame mirrored so that its border does not ring."""
    kernel = np.exp(-(np.hypot(*np.mgrid[-3:4, -3:4]) ** 2) / (2 * SIGMA_PX**2), dtype=np.float32)
    inner = slice(MARGIN_PX, -MARGIN_PX)
    planes = [
        richardson_lucy(
            np.pad(plane, MARGIN_PX, "symmetric") / np.float32(255),
            kernel / kernel.sum(),
            ITERATIONS,
        )
        for plane in np.moveaxis(photo, 2, 0)
    ]
    return (255 * np.dstack(planes)[inner, inner]).round().astype(np.uint8)


def rawtherapee_command(output: Path, encoding: list[str], photos: list[Path]) -> list[str | Path]:
    return [
        RAWTHERAPEE,
        "-q",
        "-Y",
        "-o",
        output,
        "-p",
        RAWTHERAPEE_SETTINGS,
        *encoding,
        "-c",
        *photos,
    ]


def rawtherapee(photo: np.ndarray) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.tif"), Path(folder, "out.tif")
        Image.fromarray(photo).save(source)
        subprocess.run(
            rawtherapee_command(target, ["-t", "-b8"], [source]), check=True, capture_output=True
        )
        return np.array(Image.open(target))
