"""Training of Lens2Zernike: coefficient, physics and map losses (equation 1)."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from psfkit.measure.lens2zernike.network import SPREADS, Lens2Zernike
from psfkit.measure.lens2zernike.optics import mirrored, nearer_twin, phase_map, psf_of, turned
from psfkit.measure.lens2zernike.views import DIRECTIONS, PATCH_PX, turned_maps
from psfkit.optics.coding import srgb_decode, srgb_encode
from psfkit.optics.otf import convolve_periodic
from psfkit.optics.sensor import Sensor
from psfkit.profiles.library import Lens, load_library
from psfkit.training.data import Generator
from psfkit.training.draws import chance, choice, integer, log_uniform
from psfkit.training.lenses import draw_design
from psfkit.training.loop import Batch, Schedule
from psfkit.training.scenes import Scenes
from psfkit.training.stock import joined, stock
from psfkit.training.surveys import MARGIN_PX
from psfkit.training.wavefronts import draw_wavefront

PATCHES = 12  # are made at once
SHARD_DRAWS, STEPS_PER_SHARD = 40, 60
BATCH_SHARDS, FROM_SHARD = 8, 12
MOST_PICTURED = 16  # samples of a batch; their PSFs and maps cost more than the encoder does
# The paper gives no weights. These make the terms about equal for a network that knows nothing.
WEIGHTS = {"z": 1.0, "pW": 15.0, "pP": 20.0, "m": 0.3}


def patches(scenes: Scenes, lenses: Sequence[Lens]) -> Batch:
    """Return 8-bit patches of one colour, with their scenes, wavefronts and places in `lenses`."""
    side = PATCH_PX + 2 * MARGIN_PX
    scene = torch.stack([scenes.draw(1, side, 1.5, False)[:, integer(3)] for _ in range(PATCHES)])
    designs = [draw_design(lenses) for _ in scene]
    waves = torch.stack([draw_wavefront(design) for design in designs])
    inner, shot = (..., span := slice(MARGIN_PX, -MARGIN_PX), span), log_uniform(2e-5, 4e-4)
    light = Sensor(shot, shot / 500).expose(convolve_periodic(scene, psf_of(waves)[:, None])[inner])
    light = srgb_decode((srgb_encode(light.clamp(0, 1)) * 255).round() / 255)
    numbers = torch.tensor([lenses.index(design) for design in designs])
    return {"light": light, "scene": scene[inner], "waves": waves, "lens": numbers}


class Lens2ZernikeRecipe:
    """Each loss takes the true wavefront or its twin, whichever is nearer to the answer.

    Spectral maps come from a stock, turned and mirrored at random.
    """

    kind = Lens2Zernike
    rate = 2e-3
    steps = 9_000

    def __init__(self, data: Generator, schedule: Schedule, folder: Path) -> None:
        self.data, self.weights, self.network = data, dict(WEIGHTS), Lens2Zernike()
        self.shards, self.folder = math.ceil(schedule.steps / STEPS_PER_SHARD), folder / "spectra"

    @cached_property
    def stock(self) -> dict[str, list[Batch]]:
        return stock(self.folder, self.shards, self._shard)

    def _fresh(self, split: str) -> Batch:
        made = patches(self.data.scenes[split], load_library(split))
        maps = self.network.view(made["light"])
        return {"maps": maps, "waves": made["waves"], "lens": made["lens"]}

    def _shard(self, split: str) -> Batch:
        shard = joined([self._fresh(split) for _ in range(SHARD_DRAWS)])
        return shard | {"maps": shard["maps"].half()}

    def batch(self, split: str) -> Batch:
        if not self.network.spectral:
            return self._fresh(split)
        return joined([_varied(choice(self.stock[split])) for _ in range(BATCH_SHARDS)])

    def scores(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        waves, features = network(batch["maps"])
        truth = nearer_twin(batch["waves"], waves.detach())
        some = slice(None, None, math.ceil(len(waves) / MOST_PICTURED))
        true_psf, (wavefront, psf) = psf_of(truth[some]), self.network.pictures(features[some])

        def psf_error(kernels: Tensor) -> Tensor:
            return (kernels - true_psf).square().sum((1, 2)).mean()

        losses = {
            "z": ((waves - truth) / waves.new_tensor(SPREADS)).square().mean(),
            "pW": phase_map(waves - truth).square().mean(),
            "pP": psf_error(psf_of(waves[some])),
            "m": WEIGHTS["pW"] * F.mse_loss(wavefront, phase_map(truth[some]))
            + WEIGHTS["pP"] * psf_error(psf),
        }
        return {
            "loss": torch.stack([self.weights[name] * one for name, one in losses.items()]).sum(),
            "mae_waves": (waves.detach() - truth).abs().mean(),
        }


def _varied(shard: Batch) -> Batch:
    """Return some of a shard's samples, turned and perhaps mirrored."""
    picks, steps = torch.randint(len(shard["waves"]), (FROM_SHARD,)), integer(2 * DIRECTIONS)
    maps = turned_maps(shard["maps"].index_select(0, picks), steps)
    waves = turned(shard["waves"][picks], torch.tensor(steps * math.pi / DIRECTIONS))
    if chance(0.5):
        maps, waves = maps.flip(2), mirrored(waves)
    return {"maps": maps, "waves": waves}
