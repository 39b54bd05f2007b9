"""Between the pictures that callers hand over and the light that the optics work on."""

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from psfkit.files import Photo
from psfkit.optics.field import PSFField
from psfkit.optics.frame import Frame
from psfkit.profiles.placing import Crop, placed
from psfkit.profiles.profile import Profile

Image = TypeVar("Image", np.ndarray, Photo)
ProfileOrPath = Profile | str | os.PathLike[str]


def frame_of(photo: Photo, device: torch.device) -> Frame:
    def read(rows: slice, columns: slice) -> Tensor:
        return torch.from_numpy(photo.tone.decode(photo.colour[rows, columns])).to(device)

    return Frame(photo.pixels.shape[1], photo.pixels.shape[0], read)


def with_light(image: Image, photo: Photo, bands: Iterable[tuple[int, Tensor]]) -> Image:
    """Return a copy of `image`, whose Photo is `photo`, with bands of light from a top row down."""
    result = replace(photo, pixels=photo.pixels.copy())
    for top, light in bands:
        result.colour[top : top + light.shape[1]] = photo.tone.encode(
            light.cpu().numpy(), photo.pixels.dtype
        )
    if isinstance(image, Photo):
        return result
    return result.pixels


def field_on(
    photo: Photo,
    profile: ProfileOrPath,
    focal_mm: float | None,
    f_number: float | None,
    crop: Crop | None,
    turn: int | None,
) -> PSFField:
    """Return the profile's field for the photo's settings, in the photo's own pixels."""
    if not isinstance(profile, Profile):
        profile = Profile.load(profile)
    setting = profile.setting_for(
        photo.focal_mm if focal_mm is None else focal_mm,
        photo.f_number if f_number is None else f_number,
    )
    return placed(setting.field, (photo.pixels.shape[1], photo.pixels.shape[0]), crop, turn)
