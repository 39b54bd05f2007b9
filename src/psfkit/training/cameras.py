"""Random cameras: everything between the lens and the file."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from psfkit.optics.coding import srgb_decode, srgb_encode
from psfkit.optics.otf import convolve_periodic, kernels_from_otf, unsharp_otf
from psfkit.optics.sensor import Sensor, demosaic, mosaic
from psfkit.profiles.library import Lens
from psfkit.training.draws import chance, log_uniform, uniform
from psfkit.training.lenses import FREQUENCY, KERNEL_PX, Optics, random_lens

# Correction is not denoising: this share of the luminance noise, and so of film grain, stays.
GRAIN_KEPT = 0.7


@dataclass(frozen=True, eq=False)
class Kernels:
    """Each is (n, C, k, k). The lens and the camera's sharpening make `shown` and `excess`."""

    lens: Tensor
    shown: Tensor  # the blur that is left in the file, and is to be undone
    excess: Tensor  # the sharpening beyond an MTF of 1, which is the picture's look and stays


@dataclass(frozen=True, eq=False)
class Shot:
    """Patches as a file would hold them, in linear light as sRGB has it."""

    photo: Tensor
    clean: Tensor  # the same without noise, mosaic and compression
    grain: Tensor  # the part of the noise that a corrected photo keeps, in the sensor's light


def _through_jpeg(codes: Tensor, quality: int, subsampled: bool) -> Tensor:
    column = codes.permute(0, 2, 3, 1).flatten(0, 1).contiguous().numpy()
    file = io.BytesIO()
    Image.fromarray(column).save(file, "JPEG", quality=quality, subsampling=2 * subsampled)
    decoded = torch.from_numpy(np.array(Image.open(file)))
    return decoded.unflatten(0, (len(codes), -1)).permute(0, 3, 1, 2).contiguous()


@dataclass(frozen=True, eq=False)
class Camera:
    """A lens, a sensor, and the processing that makes a file of what it records."""

    lens: Optics
    sensor: Sensor
    grey: bool
    bayer: bool
    grain_px: float  # over 0, the noise is clumped and colourless, as on film or after denoising
    hot_pixels: bool
    contrast: float  # strength of the S-shaped tone curve
    sharpening: float  # amount of the unsharp mask
    sharpening_px: float
    jpeg_quality: int | None
    subsampled: bool
    levels: int

    def kernels(self, points: Tensor) -> Kernels:
        """Return the kernels at points (n, 2)."""
        lens = self.lens.otfs(points)
        if self.grey:
            lens = lens.mean(1, keepdim=True).expand_as(lens)
        shown = lens * unsharp_otf(FREQUENCY, self.sharpening, self.sharpening_px)
        excess = shown[:, 1:2].abs().clamp(min=1)
        return Kernels(
            *(kernels_from_otf(one, KERNEL_PX) for one in (lens, shown / excess, excess))
        )

    def see(self, scene: Tensor) -> Tensor:
        """Return the scene in the colours that the sensor tells apart."""
        return scene.mean(1, keepdim=True).expand_as(scene) if self.grey else scene

    def shoot(self, blurred: Tensor) -> Shot:
        """Record light (n, 3, H, W) that has come through the lens."""
        noise = self.sensor.noise(blurred)
        if self.grey or self.grain_px:
            noise = noise[:, 1:2].expand_as(noise)
        if self.grain_px:
            clump = kernels_from_otf(2 - unsharp_otf(FREQUENCY, 1, self.grain_px), KERNEL_PX)
            noise = convolve_periodic(noise, clump / clump.norm())
        grain = GRAIN_KEPT * noise.mean(1, keepdim=True)
        if self.hot_pixels:
            hot = (torch.rand_like(grain) < 3e-4) * uniform(0.1, 1)
            noise, grain = noise + hot, grain + hot
        recorded = blurred + noise
        if self.bayer:
            recorded = demosaic(mosaic(recorded.clamp(max=1)))
            grain = demosaic(GRAIN_KEPT * mosaic(noise)).mean(1, keepdim=True)
        sharpen = kernels_from_otf(
            unsharp_otf(FREQUENCY, self.sharpening, self.sharpening_px), KERNEL_PX
        )
        code = (self._render(recorded, sharpen) * self.levels).round()
        if self.jpeg_quality:
            code = _through_jpeg(code.byte(), self.jpeg_quality, self.subsampled)
        clean = self._render(blurred, sharpen)
        return Shot(srgb_decode(code / self.levels), srgb_decode(clean), grain)

    def ideal(self, scene: Tensor, kernels: Kernels) -> Tensor:
        """Return the sRGB codes that a perfect correction would give."""
        return self._render(scene, kernels.excess)

    def _render(self, light: Tensor, sharpen: Tensor) -> Tensor:
        code = srgb_encode(light.clamp(0, 1))
        if self.contrast:
            code = torch.lerp(code, code.square() * (3 - 2 * code), self.contrast)
        return convolve_periodic(code, sharpen).clamp(0, 1) if self.sharpening else code


def random_camera(lenses: Sequence[Lens], processed_share: float) -> Camera:
    """Draw a camera that processes its pictures as cameras do, or a plain, linear one."""
    processed, grey = chance(processed_share), chance(0.05)
    # A camera's own JPEG is softened by its filter, demosaicing and denoising, then sharpened hard.
    softened = processed and chance(0.6)
    lens = random_lens(lenses, softened)
    shot = log_uniform(3e-5, 3e-4) if chance(0.45) else log_uniform(2e-4, 5e-3)
    if chance(0.4 if lens.field is None or softened else 0.05):
        shot = log_uniform(1e-6 if softened else 1e-7, 3e-5)
    sharpening = uniform(0.2, 1.2) if processed and chance(0.3) else 0.0
    if softened and chance(0.85):
        sharpening = uniform(0.8, 3.5)
        shot /= 1 + sharpening
    compressed = chance(0.6 if processed or shot > 8e-4 else 0.25)
    return Camera(
        lens=lens,
        sensor=Sensor(shot, shot * log_uniform(5e-4, 1e-2)),
        grey=grey,
        bayer=processed and not grey and chance(0.5),
        grain_px=uniform(0.3, 0.9) if processed and chance(0.2) else 0.0,
        hot_pixels=processed and chance(0.08),
        contrast=uniform(0, 0.7) if processed and chance(0.7) else 0.0,
        sharpening=sharpening,
        sharpening_px=uniform(0.65, 1.4),
        jpeg_quality=round(100 - 25 * uniform(0.05, 1) ** 1.3) if compressed else None,
        subsampled=chance(0.6),
        levels=255 if compressed or chance(0.85) else 65535,
    )
