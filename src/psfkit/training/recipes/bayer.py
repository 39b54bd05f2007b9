"""Training of the refiner for Bayer RAW files, on what LibRaw makes of their samples."""

from dataclasses import dataclass, replace
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.files.camera.balance import BLACK, WHITE
from psfkit.files.camera.demosaicing import RGGB, interpolated
from psfkit.networks.weights import latest
from psfkit.optics.sensor import demosaic, mosaic
from psfkit.restore.refiner import Bayer, Refiner
from psfkit.training.cameras import GRAIN_KEPT, Camera, Shot
from psfkit.training.data import Generator
from psfkit.training.draws import chance, uniform
from psfkit.training.loop import Schedule
from psfkit.training.recipes.refiner import RefinerRecipe

WRAP_PX = 4  # round each periodic patch, which is as far as demosaicing reads


@dataclass(frozen=True, eq=False)
class RawCamera(Camera):
    neutral: Tensor  # (3, 1, 1): what the sensor records of white

    def shoot(self, blurred: Tensor) -> Shot:
        samples, gains = mosaic(blurred * self.neutral), mosaic(1 / self.neutral.expand_as(blurred))
        noise = self.sensor.noise(samples)
        if self.hot_pixels:
            noise += (torch.rand_like(noise) < 3e-4) * uniform(0.1, 1)
        column = F.pad((samples + noise).clamp(max=1), [WRAP_PX] * 4, "circular").flatten(0, 2)
        shares = self.neutral.min() / self.neutral.flatten()
        codes = torch.from_numpy(
            interpolated(column.numpy(), RGGB, shares.numpy()).astype("float32")
        )
        light = (codes - BLACK) / ((WHITE - BLACK) * self.neutral.min())
        light = F.pad(light.unflatten(0, (len(blurred), -1)).permute(0, 3, 1, 2), [-WRAP_PX] * 4)
        grain = GRAIN_KEPT * demosaic(noise * gains).mean(1, keepdim=True)
        return Shot(light.clamp(max=1).contiguous(), blurred.clamp(0, 1), grain)


class _RawCameras(Generator):
    def __init__(self, data: Generator) -> None:
        self.scenes = data.scenes

    def camera(self, split: str, processed_share: float) -> Camera:
        plain = replace(super().camera(split, 0), grey=False, hot_pixels=chance(0.05))
        neutral = torch.tensor([uniform(0.35, 1), 1, uniform(0.4, 1)]).view(3, 1, 1)
        return RawCamera(**vars(plain), neutral=neutral)


class BayerRecipe(RefinerRecipe):
    """It starts from the refiner in the run's folder, or else the shipped one."""

    rate = 8e-4
    steps = 10_000

    def __init__(self, data: Generator, schedule: Schedule, folder: Path) -> None:
        super().__init__(_RawCameras(data), schedule, folder)
        start = latest(Refiner, folder)
        self.network = Bayer(**start.config)  # type: ignore[arg-type]
        self.network.load_state_dict(start.state_dict())
