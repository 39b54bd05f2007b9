"""The standard test: eight lenses never trained on, each blurring a mosaic of unseen photos."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

import psfkit
from psfkit.files import SRGB, find_photos
from psfkit.optics.blur import blur
from psfkit.optics.field import cell_centres, grid_points
from psfkit.optics.radial import from_centre
from psfkit.optics.sensor import Sensor
from psfkit.profiles.library import load_library
from psfkit.profiles.rays import RayField
from psfkit.training.data import VALIDATION_EVERY

FRAME_PX = (1536, 1024)
KINDS = ("camera",) * 5 + ("phone", "phone", "simple")
WORST_RMS_PX = (2, 2.5, 3, 3.5, 4, 2, 3, 4.5)
WIDE_RMS_PX, WIDE_KERNEL_PX = (8, 10, 12, 14, 15, 9, 11, 13), 97
STOP, FIELD, RAYS, SMOOTHING_PX, KERNEL_PX = 0.75, 0.9, 2048, 0.42, 33
PROFILE_GRID = (12, 18)  # not the grid of the blur, nor that of the correction's tiles
SHOT, READ = 1e-4, 2e-7
# Each condition's factor on the noise variance, and its JPEG quality.
CONDITIONS = {"plain": (1, None), "noisy": (20, None), "jpeg": (1, 90), "noisy+jpeg": (20, 90)}


@dataclass(frozen=True)
class TracedField:
    """Kernels straight from the rays, so that the truth owes nothing to psfkit's interpolation."""

    rays: RayField
    size_px: int = KERNEL_PX

    def kernels_at(self, points: Tensor) -> Tensor:
        return self.rays.kernels(from_centre(points, FRAME_PX), self.size_px, SMOOTHING_PX)


@dataclass(frozen=True)
class Case:
    lens: str
    sharp: np.ndarray
    blurred: Tensor
    profile: psfkit.Profile
    field: TracedField

    def photo(self, condition: str, seed: int = 0) -> np.ndarray:
        factor, quality = CONDITIONS[condition]
        sensor = Sensor(factor * SHOT, factor * READ)
        light = sensor.expose(self.blurred, torch.Generator().manual_seed(seed))
        codes = SRGB.encode(light.numpy(), np.uint8)
        if quality:
            file = io.BytesIO()
            Image.fromarray(codes).save(file, "JPEG", quality=quality)  # chroma at 4:2:0
            codes = np.array(Image.open(file))
        return codes


def sharp_photos(data: Path, split: str) -> list[np.ndarray]:
    """Return the test photographs, or those that training holds out, each lying on its side."""
    paths = find_photos(data / "photos" / ("test" if split == "test" else "train"))
    photos = [
        psfkit.read(path).colour for path in paths[:: 1 if split == "test" else VALIDATION_EVERY]
    ]
    return [np.rot90(photo) if photo.shape[0] > photo.shape[1] else photo for photo in photos]


def mosaic(photos: list[np.ndarray], number: int) -> np.ndarray:
    width, height = min(photo.shape[1] for photo in photos), FRAME_PX[1] // 2
    columns = FRAME_PX[0] // width
    parts = [photos[(3 * number + n) % len(photos)][:height, :width] for n in range(2 * columns)]
    return np.vstack([np.hstack(parts[:columns]), np.hstack(parts[columns:])])


def lens_fields(split: str, wide: bool = False) -> Iterator[tuple[str, RayField]]:
    """Yield the name and the rays of each of the eight lenses."""
    for number, (kind, rms_px) in enumerate(
        zip(KINDS, WIDE_RMS_PX if wide else WORST_RMS_PX, strict=True)
    ):
        of_kind = [lens for lens in load_library(split) if lens.kind == kind]
        lens = of_kind[KINDS[:number].count(kind) % len(of_kind)]
        yield lens.name, RayField.of(lens, STOP, FIELD, RAYS).scaled(rms_px)


def cases(data: Path, split: str = "test", wide: bool = False) -> Iterator[Case]:
    """Yield the eight cases. Methods are tuned on the validation split, never on the test split."""
    photos = sharp_photos(data, split)
    rows, columns = PROFILE_GRID
    nodes = grid_points(cell_centres(columns, FRAME_PX[0]), cell_centres(rows, FRAME_PX[1]))
    for number, (name, rays) in enumerate(lens_fields(split, wide)):
        field = TracedField(rays, WIDE_KERNEL_PX if wide else KERNEL_PX)
        kernels = torch.stack([field.kernels_at(row) for row in nodes.split(columns)])
        sharp = mosaic(photos, number)
        blurred = blur(torch.from_numpy(SRGB.decode(sharp)), field)
        profile = psfkit.Profile.from_kernels(kernels.numpy(), FRAME_PX)
        yield Case(name, sharp, blurred, profile, field)
