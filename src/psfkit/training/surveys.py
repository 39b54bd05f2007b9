"""What the estimator sees of a simulated photograph: patches from all over its frame."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from psfkit.measure.blind.features import PATCH_PX
from psfkit.optics.coding import root_encode
from psfkit.optics.otf import convolve_periodic
from psfkit.training.cameras import Camera
from psfkit.training.draws import chance, choice, uniform
from psfkit.training.scenes import Scenes, defocus, shake, stamp

MARGIN_PX = (
    8  # the blur wraps round here; a wrapped edge is perfectly sharp and would tell too much
)


@dataclass(frozen=True, eq=False)
class Survey:
    light: Tensor  # (n, 3, PATCH_PX, PATCH_PX)
    points: Tensor  # (n, 2), in half-diagonals from the frame's centre
    kernels: Tensor  # (n, 3, k, k), the truth
    noise: Tensor  # (2,), the truth
    sharpening: Tensor  # (2,), the true amount and width


def random_points(count: int) -> Tensor:
    """Return points (count, 2) of a frame of some shape, covering centre and corners well."""
    corner = math.atan(choice((2 / 3, 2 / 3, 3 / 4, 9 / 16, 1)))
    signs = 2 * torch.randint(2, (count, 2)) - 1
    diagonal = torch.rand(count, 1) < 0.15
    spread = torch.where(diagonal, torch.rand(count, 1), torch.rand(count, 2))
    points = signs * spread * torch.tensor([math.cos(corner), math.sin(corner)])
    return points.flip(1) if chance(0.25) else points


def noise_levels(error: Tensor) -> Tensor:
    """Return the RMS of luminance and of colour in errors (n, 3, H, W); equal for white noise."""
    luminance = error.mean(1, keepdim=True)
    variances = 3 * luminance.square().mean(), 1.5 * (error - luminance).square().mean()
    return (torch.stack(variances) + 1e-7).sqrt()


def survey(camera: Camera, scenes: Scenes, count: int, photos: int = 1) -> Survey:
    """Take `count` patches with `camera`, from photographs of one to four pictures each."""
    points, size = random_points(count), PATCH_PX + 2 * MARGIN_PX
    # Of several photographs only the better patches are kept, and only some are spoilt.
    selectivity, highlights = uniform(0.5, 3) + (photos > 1), chance(0.25)
    spoilt = torch.arange(count) < count * max(1 / photos, uniform(0, 0.3))
    parts = torch.arange(count).chunk(photos * choice((1, 1, 2, 4)) if count > 8 else 1)
    scene = camera.see(
        torch.cat([scenes.draw(len(p), size, selectivity, highlights) for p in parts])
    )
    if chance(0.22):
        # The subject is round one point, most often near the centre; all else is background.
        distance = (points - 0.25 * torch.randn(2)).norm(dim=1) + 0.1 * torch.randn(count)
        background = spoilt & (distance > distance.quantile(uniform(0.05, 0.8)))
        if background.any():
            scene = scene.index_put((background,), defocus(scene[background]))
    elif chance(0.05):
        scene = scene.index_put((spoilt,), shake(scene[spoilt]))
    elif photos == 1 and chance(0.04):
        scene = torch.lerp(scene, scene.mean((2, 3), keepdim=True), min(uniform(0.9, 1.1), 1))
    if chance(0.15):  # part of the frame is empty sky
        sky = (points @ torch.randn(2) > 0.1).view(-1, 1, 1, 1)
        scene = torch.where(sky, scene.mean((2, 3), keepdim=True), scene)
    kernels = camera.kernels(points)
    blurred = convolve_periodic(scene, kernels.lens)[
        ..., MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX
    ]
    shot = camera.shoot(blurred)
    error = root_encode(shot.photo) - root_encode(shot.clean)
    light, mask = shot.photo, torch.tensor([camera.sharpening, camera.sharpening_px])
    if chance(0.05):
        inked, ink = stamp(count, PATCH_PX)
        light = torch.where(inked & (torch.rand(count, 1, 1, 1) < uniform(0.05, 0.3)), ink, light)
    return Survey(light, points, kernels.shown, noise_levels(error[..., 4:-4, 4:-4]), mask)
