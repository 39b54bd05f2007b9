"""Fine-tuning of a corrector's U-Net to one lens, on simulated photographs or on real pairs."""

import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor, nn

from psfkit.measure.blind.network import Estimator
from psfkit.networks.weights import load_network
from psfkit.optics.coding import srgb_encode
from psfkit.optics.field import Field, PSFField
from psfkit.optics.frame import Frame
from psfkit.optics.kernels import resized
from psfkit.optics.otf import otf
from psfkit.optics.tiling import SEAM_PX, periodic
from psfkit.training.cameras import Camera
from psfkit.training.collages import collage
from psfkit.training.data import Generator, read_photos
from psfkit.training.draws import choice, integer
from psfkit.training.lenses import GRID
from psfkit.training.loop import Batch
from psfkit.training.recipes.refiner import PATCH_PX, RefinerRecipe, inside_rim
from psfkit.training.scenes import Scenes
from psfkit.training.stock import joined

PICTURES = Path(__file__).with_name("pictures")
PICTURES_WANTED = {"train": 150, "validation": 20}
HELD_OUT_EVERY = 4
FIXED = ("interpolator", "assembly")  # of PIABC; a tile with one kernel does not pass through them
CAMERAS = 120
LESSON_SHARE = 0.75  # the difference of two runs holds the noise of both
PAIR_PATCHES = 12
COLLAGE_PX = 256


def held_out[T](items: Sequence[T]) -> dict[str, list[T]]:
    """Return some items to judge by, and the rest to train on."""
    train = [one for number, one in enumerate(items) if number % HELD_OUT_EVERY]
    return {"train": train, "validation": list(items[::HELD_OUT_EVERY])}


class Practice(Generator):
    """Scenes of some photographs, made up to enough with collages of the package's own."""

    def __init__(self, photos: Sequence[Tensor], patch_px: int = PATCH_PX) -> None:
        own, given = held_out(read_photos(PICTURES)), held_out(photos)
        self.has_collages, self.scenes = len(given["train"]) < PICTURES_WANTED["train"], {}
        for split, count in PICTURES_WANTED.items():
            stuff, size_px = own[split] + given[split], max(patch_px, COLLAGE_PX)
            more = [collage(stuff, size_px) for _ in range(count - len(given[split]))]
            self.scenes[split] = Scenes(given[split] + more)


@dataclass(frozen=True, eq=False)
class _ProfileLens:
    field: PSFField

    def otfs(self, points: Tensor) -> Tensor:
        size = torch.tensor(self.field.frame_px)
        pixels = ((points * math.hypot(*size) + size) / 2).clamp(0 * size, size)
        return otf(self.field.kernels_at(pixels), GRID).expand(-1, 3, -1, -1)


class _OneLens(Generator):
    """Any sensor and processing, behind the fields of one lens."""

    def __init__(self, scenes: dict[str, Scenes], fields: Sequence[PSFField]) -> None:
        self.scenes, self.lenses = scenes, [_ProfileLens(field) for field in fields]

    def camera(self, split: str, processed_share: float) -> Camera:
        # A profile's kernels already hold the camera's sharpening.
        camera = super().camera(split, processed_share)
        return replace(camera, lens=choice(self.lenses), sharpening=0.0)


class ProfileTuning(RefinerRecipe):
    """The refiner's own training with the fields of one lens, or without any, with all lenses."""

    fixed = FIXED
    rate = 4e-4
    blind_share = 0.06  # a photo that contradicts the profile is corrected blind
    odd_share = 0.0

    def __init__(self, data: Generator, fields: Sequence[PSFField] = ()) -> None:
        self.data = _OneLens(data.scenes, fields) if fields else data
        self._meet_cameras(load_network(Estimator), CAMERAS)


def lesson_of_lens(start: nn.Module, tuned: nn.Module, control: nn.Module) -> nn.Module:
    """Return `start` with what `tuned` learnt beyond a `control` with its scenes and all lenses.

    A few pictures teach their own look too, which costs more on photographs than the lens gains.
    """
    result = deepcopy(start)
    for weight, *others in zip(
        *(one.parameters() for one in (result, tuned, control)), strict=True
    ):
        weight.add_(torch.sub(*others), alpha=LESSON_SHARE)
    return result


@dataclass(frozen=True, eq=False)
class Pair:
    """A photograph, and the same view without blur."""

    soft: Frame
    sharp: Frame
    gain: Tensor  # (3, 1, 1): brings the sharp one to the soft one's exposure and white
    field: Field
    noise: Tensor

    def cut(self, size_px: int) -> tuple[Tensor, Tensor, Tensor]:
        """Return the soft and the sharp light of a random square, and its centre (1, 2)."""
        left, top = (integer(side - size_px + 1) for side in self.soft.size_px)
        at = slice(top, top + size_px), slice(left, left + size_px)
        soft, sharp = (
            (one.read(*at) / one.white).expand(3, -1, -1) for one in (self.soft, self.sharp)
        )
        centre = torch.tensor([[left, top]]) + size_px / 2
        return soft.clamp(max=1), (sharp * self.gain).clamp(0, 1), centre

    def patch(self) -> Batch:
        soft, sharp, centre = self.cut(PATCH_PX + SEAM_PX)
        return {
            "light": periodic(soft)[None],
            "target": srgb_encode(periodic(sharp))[None],
            "scored": inside_rim(1, SEAM_PX),
            "kernels": self.field.kernels_at(centre).expand(-1, 3, -1, -1),
            "uncertainty": self.field.uncertainty_at(centre),
            "noise": self.noise[None],
            "blind": torch.zeros(1),
            "coded": torch.zeros(1),
        }


class PairTuning(RefinerRecipe):
    """The refiner's loss on patches of real pairs."""

    fixed = FIXED
    rate = 2e-4

    def __init__(self, pairs: dict[str, list[Pair]]) -> None:
        self.pairs = pairs

    def batch(self, split: str) -> Batch:
        patches = [choice(self.pairs[split]).patch() for _ in range(PAIR_PATCHES)]
        size = max(one["kernels"].shape[-1] for one in patches)
        return joined(
            [_varied(one | {"kernels": resized(one["kernels"], size)}) for one in patches]
        )


def _varied(patch: Batch) -> Batch:
    """Return a patch and its kernel mirrored at random."""
    axes = [axis for axis in (2, 3) if integer(2)]
    return patch | {key: patch[key].flip(axes) for key in ("light", "target", "kernels")}
