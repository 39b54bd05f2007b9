"""`simulate`: photograph a sharp picture through a lens."""

import math

import numpy as np
import torch

from psfkit.api.hardware import choose_device, computing
from psfkit.api.photos import ProfileOrPath, frame_of, lens_on, with_light
from psfkit.api.transparency import blur_visible
from psfkit.errors import UsageError
from psfkit.files import SIMULATED, Photo
from psfkit.optics.frame import Bands
from psfkit.optics.overview import Overview, Spanning
from psfkit.optics.sensor import Sensor
from psfkit.optics.threads import workers_on
from psfkit.profiles.placing import Crop


def simulate[Image: (np.ndarray, Photo)](
    image: Image,
    profile: ProfileOrPath,
    *,
    shot_noise: float = 0.0,
    read_noise: float = 0.0,
    seed: int = 0,
    linear: bool = False,
    focal_mm: float | None = None,
    f_number: float | None = None,
    crop: Crop | None = None,
    turn: int | None = None,
    device: str | None = None,
    threads: int | None = None,
) -> Image:
    """Return a copy of a Photo or array as the profile's lens blurs and veils it, in linear light.

    Noise of variance `shot_noise * light + read_noise` is added. The other options are `correct`'s.
    """
    if not (0 <= shot_noise < math.inf and 0 <= read_noise < math.inf):
        raise UsageError("a noise variance must be 0 or more")
    where, photo = choose_device(device), Photo.of(image, linear)
    field, veil = lens_on(photo, profile, focal_mm, f_number, crop, turn)
    frame, sensor = frame_of(photo, where), Sensor(shot_noise, read_noise)
    generator = torch.Generator(where).manual_seed(seed % 2**64)

    def bands() -> Bands:
        if veil:
            maps = torch.stack(veil.over(Overview.of(frame).mean))
            grey = photo.colour.shape[2] == 1
            glare = Spanning(maps.mean(1, keepdim=True) if grey else maps, frame.size_px)
        for top, band in blur_visible(photo, frame, field.to(where), workers_on(where)):
            if veil:
                transmission, added = glare.rows(top, band.shape[1])
                band.mul_(transmission).add_(added, alpha=frame.white)
            yield top, band + sensor.noise(band, generator) if shot_noise or read_noise else band

    with computing(threads), torch.inference_mode():
        return with_light(image, photo, bands(), SIMULATED)
