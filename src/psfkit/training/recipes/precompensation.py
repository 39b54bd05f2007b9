"""Training of the three dual-input networks, with the eye's blur after the network (equation 7)."""

from pathlib import Path
from typing import ClassVar

import torch
from torch import Tensor, nn

from psfkit.display.networks.adaptation import DualInput, combined_loss
from psfkit.display.networks.dwdn import DWDN
from psfkit.display.networks.kerunc import KerUnc
from psfkit.display.networks.usrnet import USRNet
from psfkit.optics.coding import srgb_encode
from psfkit.optics.ellipse import draw_prescription, ellipse_psf
from psfkit.optics.kernels import resized
from psfkit.optics.otf import convolve_periodic
from psfkit.training.data import Generator
from psfkit.training.draws import chance, choice
from psfkit.training.loop import Batch, Schedule
from psfkit.training.scenes import LARGEST_PATCH_PX, Picture
from psfkit.training.screens import draw_icons, draw_text

PATCHES = 3
SCREEN_SHARE = 0.35
SCREENS = {"train": 60, "validation": 6}  # of text, and as many of icons
KERNEL_PX = 49


class PrecompensationRecipe:
    """Coded values are blurred, periodically, by the ellipses of random prescriptions."""

    kind: ClassVar[type[DualInput]]
    rate = 2.5e-3
    steps = 4000

    def __init__(self, data: Generator, schedule: Schedule, folder: Path) -> None:
        self.data = data
        self.network: nn.Module = self.kind()
        self.screens = {
            split: [
                Picture.of(draw()) for draw in (draw_text, draw_icons) * min(count, schedule.steps)
            ]
            for split, count in SCREENS.items()
        }

    def _patch(self, split: str) -> Tensor:
        if chance(SCREEN_SHARE):
            return choice(self.screens[split]).cut(1, LARGEST_PATCH_PX, 0.2)
        return self.data.scenes[split].draw(1, LARGEST_PATCH_PX, 0.2, highlights=False)

    def batch(self, split: str) -> Batch:
        kernels = [resized(ellipse_psf(*draw_prescription()), KERNEL_PX) for _ in range(PATCHES)]
        light = torch.cat([self._patch(split) for _ in range(PATCHES)])
        return {"picture": srgb_encode(light), "kernels": torch.stack(kernels)[:, None]}

    def scores(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        picture, kernels = batch["picture"], batch["kernels"]
        seen = convolve_periodic(network(picture, kernels), kernels)
        scores = {"loss": combined_loss(seen, picture).mean()}
        if not torch.is_grad_enabled():
            scores["untreated_loss"] = combined_loss(
                convolve_periodic(picture, kernels), picture
            ).mean()
        return scores


class USRNetRecipe(PrecompensationRecipe):
    kind = USRNet


class DWDNRecipe(PrecompensationRecipe):
    kind = DWDN


class KerUncRecipe(PrecompensationRecipe):
    kind = KerUnc
