"""Simulated shots of the chart through the standard test's lenses, and how kernels are scored."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from standard import lens_fields
from torch import Tensor

import psfkit
from psfkit.files import SRGB
from psfkit.metrics import psnr, ssim
from psfkit.optics.field import cell_centres, grid_points
from psfkit.optics.kernels import centroid, resized
from psfkit.optics.mtf import NYQUIST
from psfkit.optics.otf import half_spectrum, otf
from psfkit.optics.sensor import mosaic
from psfkit.training.charts import FINE, ChartScene, TracedLens

RGGB = np.array([[0, 1], [1, 2]])
BLACK, WHITE = 8192, 57_344  # leaves room for noise of sigma 0.1 on both sides
SCORED_PX = 33  # the side of the kernels that PSNR and SSIM are taken on


@dataclass(frozen=True)
class Rig:
    """A lens in front of a chart. Its light is kept in `cache`, since that is slow to compute."""

    name: str
    lens: TracedLens
    scene: ChartScene
    cache: Path

    @cached_property
    def light(self) -> Tensor:
        path = self.cache / "{}-{}x{}-{}.pt".format(
            self.name, *self.scene.frame_px, self.scene.pitch_px
        )
        if not path.exists():
            self.cache.mkdir(parents=True, exist_ok=True)
            torch.save(self.lens.image(self.scene), path)
        return torch.load(path, weights_only=True)

    def shot(self, kind: str, sigma: float, seed: int = 0) -> psfkit.RawPhoto | np.ndarray:
        """Return a Bayer RAW or an 8-bit sRGB picture, with Gaussian noise on the light."""
        light = mosaic(self.light[None])[0] if kind == "RAW" else self.light
        light = light + sigma * torch.randn(
            light.shape, generator=torch.Generator().manual_seed(seed)
        )
        if kind != "RAW":
            return SRGB.encode(light.numpy(), np.uint8)
        samples = (BLACK + light[0] * (WHITE - BLACK)).round().clamp(0, WHITE)
        return psfkit.RawPhoto(samples.numpy().astype(np.uint16), RGGB, BLACK, WHITE)

    def nodes(self, grid: tuple[int, int]) -> Tensor:
        width, height = self.scene.frame_px
        return grid_points(cell_centres(grid[1], width), cell_centres(grid[0], height))

    def colour_error(self, kernels: Tensor, points: Tensor) -> Tensor:
        """Return the distances (n, 2) of red's and blue's offsets from the true ones, in pixels."""
        error = centroid(kernels) - centroid(self.lens.fine_kernels(points)) / FINE
        return (error[:, ::2] - error[:, 1:2]).norm(dim=2)


def rigs(split: str, frame_px: tuple[int, int], pitch_px: float, cache: Path) -> list[Rig]:
    return [
        Rig(f"{split}{n}", TracedLens(rays, frame_px), ChartScene(frame_px, pitch_px), cache)
        for n, (_, rays) in enumerate(lens_fields(split))
    ]


def mtf_error(kernels: Tensor, truth: Tensor) -> float:
    """Return the RMS error of the 2-D MTF within the Nyquist circle."""
    within = torch.hypot(*half_spectrum((64, 64), kernels.device)) <= NYQUIST
    error = otf(kernels, (64, 64)).abs() - otf(truth, (64, 64)).abs()
    return float(error[..., within].square().mean().sqrt())


def likeness(kernels: Tensor, truth: Tensor) -> tuple[float, float]:
    """Return the mean PSNR and SSIM of kernels (n, C, k, k), with each true kernel's peak as 1."""
    peak = truth.amax((2, 3), keepdim=True)
    pair = [(resized(one, SCORED_PX) / peak)[:, :, None] for one in (kernels, truth)]
    return float(psnr(*pair).mean()), float(ssim(*pair).mean())
