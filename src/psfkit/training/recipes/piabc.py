"""Training of PIABC as a whole."""

from pathlib import Path

import torch
from torch import Tensor, nn

from psfkit.networks.interpolator import Interpolator
from psfkit.networks.weights import latest, load_network
from psfkit.optics.coding import srgb_encode
from psfkit.optics.gaussian import GaussianField
from psfkit.optics.otf import convolve_periodic
from psfkit.profiles.gaussian_lenses import LENSES, gaussian_lens
from psfkit.restore.alignment import aligned, large_shifts
from psfkit.restore.piabc.assembly import LAYOUTS
from psfkit.restore.piabc.network import PIABC
from psfkit.restore.refiner import Refiner
from psfkit.training.data import Generator
from psfkit.training.draws import chance, choice, log_uniform, uniform
from psfkit.training.lenses import RAYS
from psfkit.training.loop import Batch, Schedule
from psfkit.training.patches import MARGIN_PX, ROUNDING_NOISE, joint_losses, patch_of, rounded
from psfkit.training.recipes import refiner
from psfkit.training.recipes.interpolator import InterpolatorRecipe, drawn_field
from psfkit.training.stock import joined

CAMERAS, GAUSSIANS, SPARSE_CELLS = 4, 4, 16  # in a batch, beside one patch
LONGER_SIDES_PX = (600, 3000)
# The PSF losses are on a scale of their own.
SPARSE_WEIGHT = 0.05
BORDER_SHARE = 0.3  # of the Gaussian tiles
WIDTHS = (48, 96, 128)  # of the finished U-Net; the two kinds of lens crowd the refiner's


class PIABCUNetRecipe(refiner.RefinerRecipe):
    """The U-Net alone, widened, on tiles with one kernel each, which cost a third as much.

    It goes on from the PIABC in the run's folder, or else from the shipped one.
    """

    stage = "piabc-unet"
    fixed: tuple[str, ...] = ("interpolator", "assembly")
    rate = 7e-4
    steps = 12_000

    def __init__(self, data: Generator, schedule: Schedule, folder: Path) -> None:
        super().__init__(data, schedule, folder)
        self.network: PIABC = latest(PIABC, folder).train()
        self.network.unet = widened(self.network.unet, WIDTHS)

    def batch(self, split: str) -> Batch:
        tiles = [self._sample(split) for _ in range(CAMERAS)]
        return joined(tiles + [self._gaussian_tiles(split) for _ in range(GAUSSIANS)])

    def _codes(self, split: str, size: int) -> Tensor:
        return srgb_encode(self.data.scenes[split].draw(1, size, uniform(0.2, 1.2), False))[0]

    def _gaussian_tiles(self, split: str) -> Batch:
        """Return tiles of the paper's protocol, with a kernel from about the right place."""
        count, (field, frame_px) = refiner.PATCHES_OF_CAMERA, _gaussian()
        points = torch.rand(count, 2) * torch.tensor(frame_px)
        target = torch.stack([self._codes(split, refiner.PATCH_PX) for _ in points])
        light = rounded(convolve_periodic(target, field.kernels_at(points)))
        tiles = {"light": light, "target": target, "scored": refiner.inside_rim(count)}
        tiles = refiner.at_frame_border(tiles) if chance(BORDER_SHARE) else tiles
        told = field.kernels_at(points + uniform(0, 6) * torch.randn(count, 2))[:, None]
        light, told = aligned(tiles["light"], told, large_shifts(told[:, 0]), 1)
        return tiles | {
            "light": light,
            "kernels": told[:, 0],
            "uncertainty": torch.zeros(count),
            "noise": ROUNDING_NOISE * (0.3 * torch.randn(count, 1)).exp().expand(-1, 2),
            "blind": torch.zeros(count),
            "coded": torch.ones(count),
        }


class PIABCRecipe(PIABCUNetRecipe):
    """The joint loss on a patch, beside cheaper samples for the U-Net and for the interpolator.

    It starts from the refiner and the interpolator in the run's folder, or else from the shipped
    refiner and a new interpolator.
    """

    kind = PIABC
    stage = "piabc"
    fixed = ()
    steps = 7_000

    def __init__(self, data: Generator, schedule: Schedule, folder: Path) -> None:
        super().__init__(data, schedule, folder)
        self.sparse, trained = (
            InterpolatorRecipe(data, schedule, folder),
            folder / "interpolator.safetensors",
        )
        self.network = PIABC()
        self.network.unet = latest(Refiner, folder)
        if trained.exists():
            self.network.interpolator = load_network(Interpolator, trained)
        self.network.train()

    def batch(self, split: str) -> Batch:
        parts = {
            "tiles": super().batch(split),
            "patch": self._patch(split),
            "sparse": self.sparse.batch(split, SPARSE_CELLS),
        }
        return {f"{name} {key}": one for name, part in parts.items() for key, one in part.items()}

    def _patch(self, split: str) -> Batch:
        size, (field, frame_px) = min(LAYOUTS) + 2 * MARGIN_PX, _gaussian()
        corner = torch.rand(2) * (torch.tensor(frame_px) - size)
        lens = field if chance(0.7) else drawn_field(split, frame_px, RAYS)
        return patch_of(self._codes(split, size), lens, frame_px, corner)

    def scores(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        tiles, patch, sparse = (
            {key.split()[1]: one for key, one in batch.items() if key.startswith(name)}
            for name in ("tiles", "patch", "sparse")
        )
        self.sparse.network = self.network.interpolator
        scores, cells = (
            super().scores(network, tiles),
            self.sparse.scores(self.sparse.network, sparse),
        )
        joint = torch.stack(list(joint_losses(self.network, patch).values())).sum()
        loss = scores["loss"] + joint + SPARSE_WEIGHT * cells["loss"]
        return scores | {"loss": loss, "otf_error": cells["otf_error"]}


def _gaussian() -> tuple[GaussianField, tuple[int, int]]:
    longer = log_uniform(*LONGER_SIDES_PX)
    frame_px = round(longer), round(longer * 2 / 3)
    return GaussianField(gaussian_lens(choice(LENSES["train"])), frame_px), frame_px


@torch.no_grad()
def widened(narrow: Refiner, widths: tuple[int, int, int]) -> Refiner:
    """Return a U-Net with more channels that gives the same results: no old one reads a new one."""
    wide = Refiner(widths, bounded=narrow.bounded)
    for (name, new), old in zip(wide.named_parameters(), narrow.parameters(), strict=True):
        if name.startswith("up"):  # its outputs are four runs of channels
            for run, old_run in zip(new.chunk(4), old.chunk(4), strict=True):
                _into_corner(run, old_run)
        else:
            _into_corner(new, old)
    return wide


def _into_corner(new: Tensor, old: Tensor) -> None:
    new[: len(old)] = 0
    new[tuple(map(slice, old.shape))] = old
