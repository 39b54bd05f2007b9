"""Sets of other photos through the standard test's lenses, for `estimate` to learn from."""

from dataclasses import replace

import numpy as np
import torch
from standard import FRAME_PX, Case, mosaic
from torch import Tensor

from psfkit.files import SRGB
from psfkit.optics.blur import blur
from psfkit.training.scenes import defocus, shake

PHOTOS = 8


def _spoilt(light: Tensor, shaken: bool) -> Tensor:
    """Return a scene that was shaken, or of which only a subject is in focus."""
    if shaken:
        return shake(light[None])[0]
    width, height = FRAME_PX
    x, y = torch.arange(width) / width, torch.arange(height)[:, None] / height
    distance = torch.hypot(x - 0.35 - 0.3 * torch.rand(()), y - 0.35 - 0.3 * torch.rand(()))
    return torch.lerp(light, defocus(light[None])[0], ((distance - 0.25) * 40).clamp(0, 1))


def other_photos(
    photos: list[np.ndarray], number: int, case: Case
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return mosaics of the photographs that case `number` does not hold, as its lens shows them,
    and the same with camera shake or a defocused background in every other one."""
    count = 2 * (FRAME_PX[0] // min(photo.shape[1] for photo in photos))
    others = [photos[(3 * number + n) % len(photos)] for n in range(count, len(photos))]
    random, clean, mixed = np.random.default_rng(number), [], []

    def shot(light: Tensor) -> np.ndarray:
        return replace(case, blurred=blur(light, case.field)).photo("plain", seed=len(clean) + 1)

    for n in range(PHOTOS):
        sharp = mosaic([others[pick] for pick in random.permutation(len(others))], 0)
        light = torch.from_numpy(SRGB.decode(sharp))
        torch.manual_seed(PHOTOS * number + n)
        clean.append(shot(light))
        mixed.append(shot(_spoilt(light, shaken=n % 4 == 1)) if n % 2 else clean[-1])
    return clean, mixed
