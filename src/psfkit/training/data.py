"""The one source of training data: scenes and cameras, each split into train and validation."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from psfkit import files
from psfkit.errors import PsfkitError
from psfkit.optics.coding import srgb_encode
from psfkit.profiles.library import load_library
from psfkit.training.cameras import Camera, random_camera
from psfkit.training.scenes import LARGEST_PATCH_PX, Scenes

VALIDATION_EVERY = 16  # one photograph in this many is held out


class Generator:
    """Draws from photographs (8-bit sRGB codes, (3, H, W)) and the lens library."""

    def __init__(self, photos: Sequence[Tensor]) -> None:
        train = [photo for n, photo in enumerate(photos) if n % VALIDATION_EVERY]
        self.scenes = {"train": Scenes(train), "validation": Scenes(photos[::VALIDATION_EVERY])}

    def camera(self, split: str, processed_share: float) -> Camera:
        return random_camera(load_library(split), processed_share)


def read_photos(folder: Path) -> list[Tensor]:
    """Return the photographs under `folder` that are large enough to train on."""
    photos = []
    for path in files.find_photos(folder):
        photo = files.developed(files.read(path))
        if min(photo.pixels.shape[:2]) >= LARGEST_PATCH_PX:
            light = torch.from_numpy(photo.tone.decode(photo.colour)).clamp(0, 1)
            photos.append((srgb_encode(light) * 255).round().byte().expand(3, -1, -1))
    if len(photos) < 2:
        raise PsfkitError(
            f"{folder}: training needs two photographs of {LARGEST_PATCH_PX} px or more"
        )
    return photos
