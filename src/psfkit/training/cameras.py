"""Random cameras: everything between the lens and the file."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from psfkit.optics.coding import srgb_decode, srgb_encode
from psfkit.optics.otf import convolve_periodic, kernels_from_otf
from psfkit.optics.sensor import Sensor, demosaic, mosaic
from psfkit.profiles.library import Lens
from psfkit.training.draws import chance, log_uniform, uniform
from psfkit.training.lenses import FREQUENCY, KERNEL_PX, RandomLens, random_lens

# Correction is not denoising: this share of the luminance noise, and so of film grain, stays.
GRAIN_KEPT = 0.7


@dataclass(frozen=True, eq=False)
class Shot:
    """Patches as a file would hold them, in linear light as sRGB has it."""

    photo: Tensor
    clean: Tensor  # the same without noise, mosaic and compression
    grain: Tensor  # the part of the noise that a corrected photo keeps, in the sensor's light


def _unsharp_otf(amount: float, sigma_px: float) -> Tensor:
    return 1 + amount * (1 - (-2 * (math.pi * sigma_px * FREQUENCY) ** 2).exp())


def _through_jpeg(codes: Tensor, quality: int, subsampled: bool) -> Tensor:
    column = codes.permute(0, 2, 3, 1).flatten(0, 1).contiguous().numpy()
    file = io.BytesIO()
    Image.fromarray(column).save(file, "JPEG", quality=quality, subsampling=2 * subsampled)
    decoded = torch.from_numpy(np.array(Image.open(file)))
    return decoded.unflatten(0, (len(codes), -1)).permute(0, 3, 1, 2).contiguous()


@dataclass(frozen=True, eq=False)
class Camera:
    """A lens, a sensor, and the processing that makes a file of what it records."""

    lens: RandomLens
    sensor: Sensor
    grey: bool
    bayer: bool
    grain_px: float  # over 0, the noise is clumped and colourless, as on film or after denoising
    hot_pixels: bool
    contrast: float  # strength of the S-shaped tone curve
    sharpening: float  # amount of the unsharp mask
    sharpening_px: float
    sharpening_undoes: float  # the part of that amount that only makes up for the lens
    jpeg_quality: int | None
    subsampled: bool
    levels: int

    def kernels(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Return the kernels of the lens at points (n, 2), and those that the file shows."""
        otfs = self.lens.otfs(points)
        if self.grey:
            otfs = otfs.mean(1, keepdim=True).expand_as(otfs)
        shown = otfs * _unsharp_otf(self.sharpening_undoes, self.sharpening_px)
        return kernels_from_otf(otfs, KERNEL_PX), kernels_from_otf(shown, KERNEL_PX)

    def see(self, scene: Tensor) -> Tensor:
        """Return the scene in the colours that the sensor tells apart."""
        return scene.mean(1, keepdim=True).expand_as(scene) if self.grey else scene

    def shoot(self, blurred: Tensor) -> Shot:
        """Record light (n, 3, H, W) that has come through the lens."""
        noise = self.sensor.noise(blurred)
        if self.grey or self.grain_px:
            noise = noise[:, 1:2].expand_as(noise)
        if self.grain_px:
            clump = kernels_from_otf(2 - _unsharp_otf(1, self.grain_px), KERNEL_PX)
            noise = convolve_periodic(noise, clump / clump.norm())
        grain = GRAIN_KEPT * noise.mean(1, keepdim=True)
        if self.hot_pixels:
            hot = (torch.rand_like(grain) < 3e-4) * uniform(0.1, 1)
            noise, grain = noise + hot, grain + hot
        recorded = blurred + noise
        if self.bayer:
            recorded = demosaic(mosaic(recorded.clamp(max=1)))
            grain = demosaic(GRAIN_KEPT * mosaic(noise)).mean(1, keepdim=True)
        code = (self._render(recorded, self.sharpening) * self.levels).round()
        if self.jpeg_quality:
            code = _through_jpeg(code.byte(), self.jpeg_quality, self.subsampled)
        clean = self._render(blurred, self.sharpening)
        return Shot(srgb_decode(code / self.levels), srgb_decode(clean), grain)

    def ideal(self, scene: Tensor) -> Tensor:
        """Return the sRGB codes that a perfect lens would have given."""
        return self._render(scene, self.sharpening - self.sharpening_undoes)

    def _render(self, light: Tensor, sharpening: float) -> Tensor:
        code = srgb_encode(light.clamp(0, 1))
        if self.contrast:
            code = torch.lerp(code, code.square() * (3 - 2 * code), self.contrast)
        if sharpening:
            mask = kernels_from_otf(_unsharp_otf(sharpening, self.sharpening_px), KERNEL_PX)
            code = convolve_periodic(code, mask).clamp(0, 1)
        return code


def random_camera(lenses: Sequence[Lens]) -> Camera:
    """Draw a camera: half are plain, as a linear workflow is; the rest process as cameras do."""
    lens, processed, grey = random_lens(lenses), chance(0.5), chance(0.05)
    shot = log_uniform(3e-5, 3e-4) if chance(0.5) else log_uniform(1e-4, 6e-3)
    if chance(0.4 if lens.field is None else 0.06):
        shot = log_uniform(1e-7, 3e-5)
    sharpening = uniform(0.2, 1.3) if processed and chance(0.4) else 0.0
    sharpening_px = uniform(0.6, 1.3)
    compressed = chance(0.6 if processed else 0.3)
    return Camera(
        lens=lens,
        sensor=Sensor(shot, shot * log_uniform(5e-4, 1e-2)),
        grey=grey,
        bayer=processed and not grey and chance(0.5),
        grain_px=uniform(0.3, 0.9) if processed and chance(0.2) else 0.0,
        hot_pixels=processed and chance(0.08),
        contrast=uniform(0, 0.7) if processed and chance(0.7) else 0.0,
        sharpening=sharpening,
        sharpening_px=sharpening_px,
        sharpening_undoes=min(sharpening, lens.least_variance_px2() / sharpening_px**2),
        jpeg_quality=round(100 - 25 * uniform(0.05, 1) ** 1.3) if compressed else None,
        subsampled=chance(0.6),
        levels=255 if compressed or chance(0.85) else 65535,
    )
