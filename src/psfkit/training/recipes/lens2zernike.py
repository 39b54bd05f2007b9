"""Training of Lens2Zernike: coefficient, physics and map losses (equation 1)."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from psfkit.measure.lens2zernike.network import PATCH_PX, SPREADS, Lens2Zernike
from psfkit.measure.lens2zernike.optics import nearer_twin, phase_map, psf_of
from psfkit.optics.coding import srgb_decode, srgb_encode
from psfkit.optics.otf import convolve_periodic
from psfkit.optics.sensor import Sensor
from psfkit.profiles.library import Lens, load_library
from psfkit.training.data import Generator
from psfkit.training.draws import integer, log_uniform
from psfkit.training.loop import Batch, Schedule
from psfkit.training.scenes import Scenes
from psfkit.training.surveys import MARGIN_PX
from psfkit.training.wavefronts import draw_wavefront

PATCHES = 12
# The paper gives no weights. These make the terms about equal for a network that knows nothing.
WEIGHTS = {"z": 1.0, "pW": 15.0, "pP": 20.0, "m": 0.3}


class Lens2ZernikeRecipe:
    """Each loss takes the true wavefront or its twin, whichever is nearer to the answer."""

    kind = Lens2Zernike
    rate = 2e-3
    steps = 30_000

    def __init__(self, data: Generator, schedule: Schedule, folder: Path) -> None:
        self.data, self.weights = data, dict(WEIGHTS)
        self.network: nn.Module = Lens2Zernike()
        self.lenses: Mapping[str, Sequence[Lens]] = {s: load_library(s) for s in data.scenes}

    def batch(self, split: str) -> Batch:
        return self.patches(self.data.scenes[split], self.lenses[split])

    @staticmethod
    def patches(scenes: Scenes, lenses: Sequence[Lens]) -> Batch:
        """Return 8-bit patches of one colour, with their scenes, wavefronts and PSFs."""
        side = PATCH_PX + 2 * MARGIN_PX
        scene = torch.stack(
            [scenes.draw(1, side, 1.5, False)[:, integer(3)] for _ in range(PATCHES)]
        )
        waves = torch.stack([draw_wavefront(lenses) for _ in range(PATCHES)])
        psf, inner = (
            psf_of(waves),
            (..., slice(MARGIN_PX, -MARGIN_PX), slice(MARGIN_PX, -MARGIN_PX)),
        )
        shot = log_uniform(2e-5, 4e-4)
        light = Sensor(shot, shot / 500).expose(convolve_periodic(scene, psf[:, None])[inner])
        light = srgb_decode((srgb_encode(light.clamp(0, 1)) * 255).round() / 255)
        return {"light": light, "scene": scene[inner], "waves": waves, "psf": psf}

    def scores(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        waves, wavefront, psf = network(batch["light"])
        truth = nearer_twin(batch["waves"], waves.detach())

        def psf_error(kernels: Tensor) -> Tensor:
            return (kernels - batch["psf"]).square().sum((1, 2)).mean()

        losses = {
            "z": ((waves - truth) / waves.new_tensor(SPREADS)).square().mean(),
            "pW": phase_map(waves - truth).square().mean(),
            "pP": psf_error(psf_of(waves)),
            "m": WEIGHTS["pW"] * F.mse_loss(wavefront, phase_map(truth))
            + WEIGHTS["pP"] * psf_error(psf),
        }
        return {
            "loss": torch.stack([self.weights[name] * one for name, one in losses.items()]).sum(),
            "mae_waves": (waves.detach() - truth).abs().mean(),
        }
