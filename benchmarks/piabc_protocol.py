"""PIABC's protocol: its Gaussian lenses blur a photograph's codes, which are rounded to 8 bits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor

import psfkit
from psfkit.optics.blur import blur
from psfkit.optics.field import Field
from psfkit.optics.frame import Frame
from psfkit.optics.gaussian import GaussianField
from psfkit.profiles.gaussian_lenses import gaussian_lens
from psfkit.restore.frames import Restoration
from psfkit.restore.piabc.network import PIABC
from psfkit.restore.traits import Method
from psfkit.training.patches import ROUNDING_NOISE

LPIPS_PX = 256  # the middle of each picture; the whole takes six times as long
METRICS = ["PSNR", "SSIM", *(["LPIPS"] if find_spec("lpips") else [])]


def values(codes: np.ndarray) -> Tensor:
    return torch.from_numpy(codes.copy()).permute(2, 0, 1) / 255


def codes_of(picture: Tensor) -> np.ndarray:
    return (255 * picture.clamp(0, 1)).round().byte().permute(1, 2, 0).contiguous().cpu().numpy()


@dataclass(frozen=True, eq=False)
class Shot:
    sharp: np.ndarray
    lens: int

    @property
    def field(self) -> GaussianField:
        return GaussianField(gaussian_lens(self.lens), self.sharp.shape[1::-1])

    @cached_property
    def soft(self) -> np.ndarray:
        return codes_of(blur(values(self.sharp), self.field))


@dataclass(frozen=True, eq=False)
class _On:
    """A field whose answers lie on a device."""

    field: Field
    device: torch.device

    def kernels_at(self, points: Tensor) -> Tensor:
        return self.field.kernels_at(points.cpu()).to(self.device)

    def uncertainty_at(self, points: Tensor) -> Tensor:
        return self.field.uncertainty_at(points.cpu()).to(self.device)


class Stage:
    """A PIABC network on patches of its layout's size, up to one of its three stages."""

    def __init__(self, network: PIABC, number: int) -> None:
        self.network, self.number = network, number
        self.traits = replace(network.traits, patch_px=(network.step_px,) * 2)

    def __call__(self, evidence, border):
        if self.number == 3:
            return self.network(evidence, border)
        compiled = self.network.compiled(evidence, border, queried=self.number == 2)
        return compiled.photo, compiled.filtered


def restored(method: Method, soft: np.ndarray, field: Field, device: torch.device) -> np.ndarray:
    """Return a method's result through psfkit's tiling and halo bounds, with codes for light."""
    restoration = Restoration(
        method, _On(field, device), torch.full((2,), ROUNDING_NOISE).to(device), False
    )
    with torch.inference_mode():
        return codes_of(
            torch.cat([band for _, band in restoration.bands(Frame.of(values(soft).to(device)))], 1)
        )


def scores(correct: Callable, shots: Sequence, perceptual: bool = True) -> list[str]:
    """Return the mean of each of METRICS over whatever has a `sharp` picture."""
    rows = []
    for shot in shots:
        pair = correct(shot), shot.sharp
        rows.append(list(psfkit.evaluate(*pair, ["psnr", "ssim"]).values()))
        if "LPIPS" in METRICS and perceptual:
            top, left = (max(side - LPIPS_PX, 0) // 2 for side in shot.sharp.shape[:2])
            middles = (one[top : top + LPIPS_PX, left : left + LPIPS_PX] for one in pair)
            rows[-1].append(psfkit.evaluate(*middles, ["lpips"])["lpips"])
    psnr, *others = np.mean(rows, 0)
    return [f"{psnr:.2f}", *(f"{one:.3f}" for one in others)]
