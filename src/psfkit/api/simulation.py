"""`simulate`: photograph a sharp picture through a lens."""

import math

import torch

from psfkit.api.hardware import choose_device, computing
from psfkit.api.photos import Image, ProfileOrPath, frame_of, lens_on, with_light
from psfkit.api.transparency import blur_visible
from psfkit.errors import UsageError
from psfkit.files import SIMULATED, Photo
from psfkit.optics.frame import BAND_PX
from psfkit.optics.overview import Overview, Spanning
from psfkit.optics.sensor import Sensor
from psfkit.profiles.placing import Crop


def simulate(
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
    (field, veil), frame = (
        lens_on(photo, profile, focal_mm, f_number, crop, turn),
        frame_of(photo, where),
    )
    sensor = Sensor(shot_noise, read_noise)
    generator = torch.Generator(where).manual_seed(seed % 2**64)
    with computing(threads), torch.inference_mode():
        light = blur_visible(photo, frame.read(slice(None), slice(None)), field.to(where))
        bands = light.split(BAND_PX, 1)
        if veil:
            maps = torch.stack(veil.over(Overview.of(frame).mean))
            glare = Spanning(maps if len(light) == 3 else maps.mean(1, keepdim=True), frame.size_px)
            for number, band in enumerate(bands):
                transmission, added = glare.rows(number * BAND_PX, band.shape[1])
                band.mul_(transmission).add_(added, alpha=frame.white)
        if shot_noise or read_noise:
            for band in bands:
                band += sensor.noise(band, generator)
        return with_light(
            image, photo, ((n * BAND_PX, band) for n, band in enumerate(bands)), SIMULATED
        )
