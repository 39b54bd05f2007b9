"""Between the pictures that callers hand over and the light that the optics work on."""

import logging
import math
import os
from collections.abc import Iterable
from functools import lru_cache, partial
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from psfkit.errors import UsageError
from psfkit.files import Photo
from psfkit.files.camera.balance import ceiling_of
from psfkit.optics.field import PSFField
from psfkit.optics.frame import Frame
from psfkit.optics.glare import Veil
from psfkit.profiles.densifying import filled_in
from psfkit.profiles.glare import MODEL, placed_veil
from psfkit.profiles.placing import Crop, on_sensor, placed, without_rim
from psfkit.profiles.profile import SETTING_TOLERANCE, Profile, Setting

ProfileOrPath = Profile | str | os.PathLike[str]
HEADROOM = 8.0  # white lies at most this far above a picture's bright parts
SAMPLES = 100_000
WIDEST_GAP = 2.05  # as a ratio, from a photo between settings to the nearest
TYPICAL_LIGHT = 0.05
DEMOSAICED_NOISE = (1.4, 0.9)  # of luminance and of colour, over that of the samples
log = logging.getLogger("psfkit")


def frame_of(photo: Photo, device: torch.device) -> Frame:
    def read(rows: slice, columns: slice) -> Tensor:
        return torch.from_numpy(photo.tone.decode(photo.colour[rows, columns])).to(device)

    return Frame(photo.pixels.shape[1], photo.pixels.shape[0], read, _white(photo))


def _white(photo: Photo) -> float:
    """Return the light that counts as white. Floats come on any scale, with lamps far above it."""
    if photo.pixels.dtype.kind != "f":
        return 1.0
    step = math.ceil(math.sqrt(photo.colour.size / SAMPLES))
    bright = float(np.quantile(photo.tone.decode(photo.colour[::step, ::step]), 0.98))
    peak = float(photo.tone.decode(photo.colour.max(keepdims=True)).max())
    return max(min(peak, HEADROOM * bright), min(HEADROOM * peak, 1)) if peak > 0 else 1.0


def stated_noise(photo: Photo) -> Tensor:
    """Return the noise of luminance and of colour in the root code that a RAW file states, or 0."""
    if not (sensing := photo.metadata.sensing) or not sensing.noise:
        return torch.zeros(2)
    shot, read = sensing.noise
    gains = 1 / sensing.neutral
    variance = float(np.mean(gains * shot + gains**2 * read / TYPICAL_LIGHT)) / 4
    return math.sqrt(variance) * torch.tensor(DEMOSAICED_NOISE)


def with_light[Image: (np.ndarray, Photo)](
    image: Image,
    photo: Photo,
    bands: Iterable[tuple[int, Tensor]],
    tag: str,
    part: tuple[slice, slice] | None = None,
) -> Image:
    """Return a copy of `image`, whose Photo is `photo`, or of its rows and columns in `part`, with
    bands of light from a top row down."""
    rows, columns = part or (slice(0, None), slice(None))
    result = photo.result(photo.pixels[rows, columns].copy(), tag)
    ceiling = ceiling_of(photo.pixels) if photo.metadata.sensing else None
    for top, light in bands:
        first = top - rows.start
        place = result.colour[max(first, 0) : max(first + light.shape[1], 0)]
        light = light[:, max(-first, 0) :][:, : len(place), columns]
        codes = photo.tone.encode(light.cpu().numpy(), photo.pixels.dtype)
        place[:] = (
            np.where(place == ceiling, ceiling, codes.clip(max=ceiling)) if ceiling else codes
        )
    return cast(Image, result if isinstance(image, Photo) else result.pixels)


def _taken_at(
    photo: Photo, focal_mm: float | None, f_number: float | None
) -> tuple[float | None, float | None]:
    return (
        photo.focal_mm if focal_mm is None else focal_mm,
        photo.f_number if f_number is None else f_number,
    )


def _ratio(first: float, second: float) -> float:
    return max(first / second, second / first)


def mismatch(
    photo: Photo, profile: Profile, focal_mm: float | None, f_number: float | None
) -> str | None:
    """Return what is wrong if the photo was taken far from all of the profile's settings."""
    focal_mm, f_number = _taken_at(photo, focal_mm, f_number)
    setting = profile.setting_for(focal_mm, f_number)
    for name, want, form in (("focal_mm", focal_mm, "%.4g mm"), ("f_number", f_number, "f/%.3g")):
        if want and (have := getattr(setting, name)):
            stored = filter(None, (getattr(one, name) for one in profile.settings))
            nearest = min(stored, key=partial(_ratio, want))
            if _ratio(have, want) > SETTING_TOLERANCE or _ratio(nearest, want) > WIDEST_GAP:
                have = have if _ratio(have, want) > SETTING_TOLERANCE else nearest
                return f"the profile is for {form % have}, but the photo was taken at {form % want}"
    return None


def profile_of(profile: ProfileOrPath) -> Profile:
    if isinstance(profile, str | os.PathLike):
        return Profile.load(profile)
    if not isinstance(profile, Profile):
        raise UsageError("a profile is a Profile or a path; Profile.from_kernels takes kernels")
    return profile


class Known(NamedTuple):
    """What a profile says of one photo, in the photo's own pixels."""

    field: PSFField
    veil: Veil | None


def lens_on(
    photo: Photo,
    profile: ProfileOrPath,
    focal_mm: float | None,
    f_number: float | None,
    crop: Crop | None,
    turn: int | None,
) -> Known:
    """Return the profile's field for the photo's settings, and its veil."""
    profile = profile_of(profile)
    if problem := mismatch(photo, profile, focal_mm, f_number):
        log.warning(problem)
    if profile.glare and profile.glare.model != MODEL:
        log.warning(f"the profile's glare is of an unknown model, {profile.glare.model!r}")
    setting = profile.setting_for(*_taken_at(photo, focal_mm, f_number))
    photo_px, sensing = (photo.pixels.shape[1], photo.pixels.shape[0]), photo.metadata.sensing
    readout = (sensing.origin_px, sensing.sensor_px) if sensing else None
    return _known(profile, setting, photo_px, readout, crop and tuple(crop), turn)


@lru_cache(maxsize=2)  # so the photos of a batch share one field, and what was worked out from it
def _known(
    profile: Profile,
    setting: Setting,
    photo_px: tuple[int, int],
    readout: tuple[tuple[int, int], tuple[int, int]] | None,
    crop: Crop | None,
    turn: int | None,
) -> Known:
    field = filled_in(setting.field)
    if readout and not (crop or turn) and (part := on_sensor(profile, photo_px, *readout)):
        return Known(field.cropped(*part), placed_veil(profile, photo_px, part, 0))
    if profile.colour == "camera" and not crop:
        crop = without_rim(profile.frame_px, photo_px) or without_rim(
            profile.frame_px, photo_px[::-1]
        )
    return Known(placed(field, photo_px, crop, turn), placed_veil(profile, photo_px, crop, turn))
