"""The paper's networks and its two baselines, trained alike on its protocol alone."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from piabc_protocol import Shot, codes_of, restored, values
from torch import Tensor, nn

from psfkit.api.hardware import choose_device
from psfkit.networks.precision import reduced_precision
from psfkit.optics.coding import root_decode, root_encode
from psfkit.optics.otf import otf
from psfkit.restore.evidence import Evidence, Probes
from psfkit.restore.piabc.assembly import LAYOUTS
from psfkit.restore.piabc.network import NOISE_TO_SIGNAL, PIABC
from psfkit.restore.refiner import FACTS, Refiner
from psfkit.restore.traits import Traits
from psfkit.training import patches
from psfkit.training.draws import chance, choice, integer
from psfkit.training.loop import Batch, Recipe, Schedule, train
from psfkit.training.optimiser import Optimiser
from psfkit.training.stock import joined

STOCK = 1200  # patches that the compact networks share


class PositionOnly(PIABC):
    """Table 6's variant: the kernels are mixed by position similarity and bilinear weight alone."""

    def interpolated(self, probes: Probes) -> tuple[Tensor, Tensor]:
        cells = self.cells(probes)
        weights = cells.bilinear * (-cells.offsets.square().sum(2)).softmax(1)
        kernels = cells.mixed(weights / weights.sum(1, keepdim=True))
        kernels = kernels.unflatten(0, (len(probes.kernels), -1))
        return kernels, kernels.new_zeros(*kernels.shape[:2], self.assembly.in_features)


class UABC(nn.Module):
    """Li et al.'s unrolled network as the paper adapts it: Wiener steps between U-Nets."""

    traits = Traits(patch_px=(64, 64))
    STAGES = 2

    def __init__(self, widths: tuple[int, int, int] = (32, 64, 96)) -> None:
        super().__init__()
        self.config, self.unet = {}, Refiner(widths)
        self.trust = nn.Parameter(torch.full((self.STAGES,), NOISE_TO_SIGNAL).log())

    def forward(self, evidence: Evidence, border: int = 0) -> tuple[Tensor, Tensor]:
        light, shape = evidence.light, evidence.light.shape[2:]
        transfer, prior = otf(evidence.kernels, shape), light
        matched = torch.fft.rfft2(light) * transfer.conj()
        for stage, trust in enumerate(self.trust.exp()):
            spectrum = (matched + trust * torch.fft.rfft2(prior)) / (transfer.abs() ** 2 + trust)
            code = root_encode(torch.fft.irfft2(spectrum, shape))
            code = self.unet.refine(
                code, code, code.clone(), light.new_full((len(light), FACTS), stage)
            )
            prior = root_decode(code)
        inner = (..., *2 * [slice(border, shape[0] - border)])
        return root_encode(light[inner]), code[inner]


class _Deformable(nn.Module):
    """A residual block whose first convolution moves its nine taps by learned offsets."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.head = nn.Conv2d(width, 18, 3, padding=1)
        self.first, self.second = nn.Conv2d(9 * width, width, 1), nn.Conv2d(width, width, 3, 1, 1)
        nn.init.zeros_(self.head.weight)
        self.head.bias.data = torch.cartesian_prod(*2 * [torch.tensor([-1.0, 0, 1])]).flatten()

    def forward(self, maps: Tensor, _facts: Tensor) -> Tensor:
        count, _, height, width = maps.shape
        axes = (torch.arange(side, device=maps.device) + 0.5 for side in (width, height))
        places = torch.stack(torch.meshgrid(*axes, indexing="xy"), -1)
        with reduced_precision(maps.device, False):
            moves = self.head(maps.float()).unflatten(1, (9, 2)).permute(0, 1, 3, 4, 2)
            grid = 2 * (places + moves) / places.new_tensor([width, height]) - 1
            taps = F.grid_sample(maps.float(), grid.flatten(1, 2), align_corners=False)
        return maps + self.second(self.first(taps.reshape(count, -1, height, width)).relu_())


class DeformableUNet(nn.Module):
    """Chen et al.'s network as the paper adapts it. It is told no PSF."""

    def __init__(self, widths: tuple[int, int, int] = (32, 64, 96)) -> None:
        super().__init__()
        self.config, self.unet = {}, Refiner(widths)
        for place, width in ((1, widths[1]), (2, widths[2]), (3, widths[1])):
            self.unet.blocks[place] = _Deformable(width)

    def forward(self, evidence: Evidence, border: int = 0) -> tuple[Tensor, Tensor]:
        code = root_encode(evidence.light)
        result = self.unet.refine(code, code, code.clone(), code.new_zeros(len(code), FACTS))
        return tuple(F.pad(one, [-border] * 4) for one in (code, result))


def networks(published: bool, step_px: int) -> dict[str, Callable[[], nn.Module]]:
    size = PIABC.published if published else {"informed": False}
    widths = {"widths": size["widths"]} if published else {}
    made = {
        "Wiener-prior UABC": partial(UABC, **widths),
        "Deformable ResU-Net": partial(DeformableUNet, **widths),
        "PIABC, position only": partial(PositionOnly, **size, step_px=step_px),
        "PIABC": partial(PIABC, **size, step_px=step_px),
    }
    return made if published else made | {"PIABC, informed": partial(PIABC, step_px=step_px)}


def result_of(network: nn.Module, soft: np.ndarray, field, device: torch.device) -> np.ndarray:
    if not isinstance(network, DeformableUNet):
        return restored(network, soft, field, device)
    # Not through the tiling, which would undo the lateral colour with the PSF's help.
    (height, width), light = soft.shape[:2], values(soft)[None].to(device)
    light = F.pad(light, [0, -width % 8, 0, -height % 8], "replicate")
    with torch.inference_mode():
        result = network(Evidence(light, light, light, light))[1]
    return codes_of(root_decode(result)[0, :, :height, :width])


class PaperOptimiser:
    """Table 2: Adam, faster for the spatial bias, and a tenth slower every 1,000 steps."""

    def __init__(self, network: nn.Module, rate: float) -> None:
        named = dict(network.named_parameters())
        groups = [
            {"params": [p for name, p in named.items() if ("nearness" in name) == bias], "lr": lr}
            for bias, lr in ((False, rate), (True, 5e-4))
        ]
        self.adam = torch.optim.Adam(groups)
        self.schedule = torch.optim.lr_scheduler.StepLR(self.adam, 1000, 0.9)

    def step(self, _rate_share: float) -> None:
        self.adam.step()
        self.schedule.step()
        self.adam.zero_grad()

    def state_dict(self) -> list[dict]:
        return [self.adam.state_dict(), self.schedule.state_dict()]

    def load_state_dict(self, states: list[dict]) -> None:
        self.adam.load_state_dict(states[0])
        self.schedule.load_state_dict(states[1])


def random_patch(shots: Sequence[Shot], step_px: int, align: bool) -> Batch:
    shot, size = choice(shots), step_px + 2 * patches.MARGIN_PX
    left, top = (integer(side - size + 1) for side in shot.field.frame_px)
    scene = values(shot.sharp[top : top + size, left : left + size])
    corner = torch.tensor([left, top], dtype=torch.float32)
    return patches.patch_of(
        scene.flip(2) if chance(0.5) else scene, shot.field, shot.field.frame_px, corner, align
    )


@lru_cache(2 * STOCK)
def _stocked(shots: tuple[Shot, ...], step_px: int, align: bool, number: int) -> Batch:
    with torch.random.fork_rng():
        torch.manual_seed(number)
        return random_patch(shots, step_px, align)


class PaperRecipe:
    """The joint loss, or for a network that does not interpolate, its L1 term alone."""

    def __init__(
        self, network: nn.Module, shots: Sequence[Shot], step_px: int, published: bool, tuning: bool
    ) -> None:
        self.network, self.shots, self.step_px, self.published = (
            network,
            tuple(shots),
            step_px,
            published,
        )
        self.optimiser, self.stock = PaperOptimiser if published else Optimiser, STOCK // 20**tuning
        self.rate = 5e-4 if tuning else 1e-4 if published else 2e-3
        self.fixed = ("interpolator",) if isinstance(network, PositionOnly) else ()

    def batch(self, split: str) -> Batch:
        kind = self.shots, self.step_px, not isinstance(self.network, DeformableUNet)
        if self.published:
            return random_patch(*kind)
        count = max(LAYOUTS) // self.step_px
        return joined([_stocked(*kind, integer(self.stock)) for _ in range(count)])

    def scores(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        if type(self.network) is PIABC:
            return {"loss": sum(patches.joint_losses(self.network, batch).values())}
        evidence = patches.evidence_of(batch)
        _, result = network(evidence, patches.BORDER_PX)
        return {"loss": F.l1_loss(root_decode(result), batch["target"])}


def trained(recipe: Recipe, steps: int, folder: Path) -> nn.Module:
    """Train a copy of the recipe's network, or take it from the folder's checkpoint."""
    recipe.network = deepcopy(recipe.network).train()
    train(
        recipe, Schedule(steps, validation_batches=1), folder, choose_device(None), lambda _: None
    )
    return recipe.network.eval()
