"""Measure Lens2Zernike: `python benchmarks/lens2zernike.py DATA RUNS`.

DATA holds photos/train and photos/test. Every network is trained into RUNS, and resumed from there.
"""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from eye_pictures import print_rows
from standard import sharp_photos
from torch import Tensor, nn

from psfkit.api.hardware import choose_device
from psfkit.measure.lens2zernike.network import Lens2Zernike
from psfkit.measure.lens2zernike.optics import TERMS, nearer_twin, psf_of
from psfkit.metrics import psnr
from psfkit.networks.weights import load_network
from psfkit.optics.coding import srgb_encode
from psfkit.optics.otf import otf
from psfkit.optics.tiling import SEAM_PX, periodic
from psfkit.optics.wiener import wiener
from psfkit.profiles.library import Lens, load_library
from psfkit.training.data import Generator, read_photos
from psfkit.training.lenses import draw_design
from psfkit.training.loop import Batch, Schedule, train
from psfkit.training.recipes.lens2zernike import WEIGHTS, Lens2ZernikeRecipe, patches
from psfkit.training.scenes import Scenes
from psfkit.training.wavefronts import draw_wavefront

PARTS = ("oracle", "ablation", "folds")
ABLATION = {"z": "z", "z+pW": "z pW", "z+pP": "z pP", "z+p": "z pW pP", "z+p+m": "z pW pP m"}
FOLDS, BATCHES, RIM_PX, SHARDS = 5, 40, 16, 150
WIENER_WEIGHTS = torch.logspace(-3.5, -1, 8)


class Xception(Lens2Zernike):
    """The baseline: residual pairs of separable convolutions in place of ResNet's blocks."""

    def __init__(self, width: int = 32, spectral: bool = True) -> None:
        super().__init__(width, spectral)
        widths = [width, width, 2 * width, 4 * width, *[8 * width] * 4]
        self.encoder = nn.Sequential(
            self.encoder[0], *map(_Separable, widths[:-1], widths[1:], strict=True)
        )


class _Separable(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        layers, same = [], inputs == outputs
        for width in (inputs, outputs):
            layers += [nn.ReLU(), nn.Conv2d(width, width, 3, 1, 1, groups=width, bias=False)]
            layers += [nn.Conv2d(width, outputs, 1, bias=False), nn.BatchNorm2d(outputs)]
        self.layers = nn.Sequential(*layers, nn.Identity() if same else nn.MaxPool2d(3, 2, 1))
        self.skip = nn.Identity() if same else nn.Conv2d(inputs, outputs, 1, 2)

    def forward(self, maps: Tensor) -> Tensor:
        return self.layers(maps) + self.skip(maps)


class Bench:
    def __init__(self, data: Path, runs: Path, split: str, steps: int) -> None:
        self.data = Generator(read_photos(data / "photos" / "train"))
        photos = sharp_photos(data, split)
        self.scenes = Scenes([torch.from_numpy(one.copy()).permute(2, 0, 1) for one in photos])
        self.runs, self.schedule = runs, Schedule(steps, validation_batches=4)

    def patches(self, lenses: Sequence[Lens]) -> Batch:
        """Return unseen photographs through `lenses`."""
        torch.manual_seed(0)
        batches = [patches(self.scenes, lenses) for _ in range(BATCHES)]
        return {key: torch.cat([one[key] for one in batches]) for key in batches[0]}

    def trained(self, name: str, losses: str, make=Lens2Zernike, unseen: Sequence[Lens] = ()):
        """Return a network trained on the library's train split, less the `unseen` designs."""
        torch.manual_seed(0)
        recipe = Lens2ZernikeRecipe(self.data, self.schedule, self.runs)
        recipe.network, recipe.shards = make(), SHARDS
        recipe.weights = {key: weight * (key in losses.split()) for key, weight in WEIGHTS.items()}
        if unseen:
            seen = torch.tensor([lens not in unseen for lens in load_library("train")])
            recipe.stock["train"] = [
                {key: one[seen[shard["lens"]]] for key, one in shard.items()}
                for shard in recipe.stock["train"]
            ]
        train(recipe, self.schedule, self.runs / name, choose_device(None), lambda _: None)
        return recipe.network.cpu().eval()


def mean_of(lenses: Sequence[Lens]) -> Tensor:
    """Return the best constant answer, which may take either twin of each wavefront."""
    waves = torch.stack([draw_wavefront(draw_design(lenses)) for _ in range(1000)])
    mean = torch.eye(TERMS)[2]
    for _ in range(10):
        mean = nearer_twin(waves, mean).mean(0)
    return mean


@torch.no_grad()
def answers(network: nn.Module, batch: Batch) -> Tensor:
    return torch.cat([network(network.view(light))[0] for light in batch["light"].split(16)])


def errors(waves: Tensor, batch: Batch) -> list[str]:
    error = waves - nearer_twin(batch["waves"], waves)
    return [f"{error.abs().mean():.5f}", f"{error.square().mean():.2e}"]


def restored_db(waves: Tensor, batch: Batch) -> Tensor:
    """Return the mean PSNR of Wiener's filter with these wavefronts' PSFs, at each weight."""
    light, cut = periodic(batch["light"].clone()), RIM_PX + SEAM_PX // 2
    weights = WIENER_WEIGHTS[:, None, None].expand(-1, len(light), 2)
    transfer = otf(psf_of(waves)[:, None], light.shape[2:])
    scene = srgb_encode(batch["scene"][..., cut:-cut, cut:-cut])
    return torch.stack(
        [
            psnr(srgb_encode(one[..., RIM_PX:-RIM_PX, RIM_PX:-RIM_PX].clamp(0, 1)), scene).mean()
            for one in wiener(light, transfer, weights, torch.zeros(len(light)))
        ]
    )


def oracle(bench: Bench, network: nn.Module, unseen: Sequence[Lens]) -> None:
    rows, mean = [], mean_of(load_library("train"))
    for name, kinds in (("phone", ["phone"]), ("all", ["camera", "phone", "simple"])):
        batch = bench.patches([lens for lens in unseen if lens.kind in kinds])
        true, best = restored_db(batch["waves"], batch).max(0)
        for label, waves in (
            ("network", answers(network, batch)),
            ("mean", mean.expand_as(batch["waves"])),
        ):
            gap = restored_db(waves, batch)[best] - true
            rows.append([f"{name} lenses, {label}", *errors(waves, batch), f"{gap:+.2f}"])
    print_rows(["Unseen designs", "MAE, waves", "MSE", "Wiener against the true PSF, dB"], rows)


def ablation(bench: Bench, unseen: Sequence[Lens]) -> None:
    batch, pixels = bench.patches(unseen), partial(Lens2Zernike, spectral=False)
    networks = {name: bench.trained(name, losses) for name, losses in ABLATION.items()}
    networks["Xception, z"] = bench.trained("xception", "z", Xception)
    networks["z+p+m, from pixels"] = bench.trained("pixels", ABLATION["z+p+m"], pixels)
    rows = [[name, *errors(answers(one, batch), batch)] for name, one in networks.items()]
    rows.append(["mean", *errors(mean_of(load_library("train")), batch)])
    print_rows(["Losses", "MAE, waves", "MSE"], rows)


def folds(bench: Bench) -> None:
    """Cross-validate over the train split by family. None of these networks is shipped."""
    lenses, rows = load_library("train"), []
    families = sorted({lens.family for lens in lenses})
    for fold in range(FOLDS):
        unseen = [lens for lens in lenses if lens.family in families[fold::FOLDS]]
        network = bench.trained(f"fold{fold}", ABLATION["z+p+m"], unseen=unseen)
        batch, mean = bench.patches(unseen), mean_of([one for one in lenses if one not in unseen])
        rows.append([str(fold + 1), *errors(answers(network, batch), batch), *errors(mean, batch)])
    print_rows(["Fold", "MAE, waves", "MSE", "MAE of the mean", "MSE of the mean"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--split", choices=("test", "validation"), default="test")
    parser.add_argument("--steps", type=int, default=600, help="of each network trained here")
    parser.add_argument("--weights", type=Path, help="for the oracle  [the shipped ones]")
    options = parser.parse_args()
    bench = Bench(options.data, options.runs, options.split, options.steps)
    unseen = load_library(options.split)
    if "oracle" in options.only:
        oracle(bench, load_network(Lens2Zernike, options.weights), unseen)
    if "ablation" in options.only:
        ablation(bench, unseen)
    if "folds" in options.only:
        folds(bench)
