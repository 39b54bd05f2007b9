"""The real pairs, the wide capture enlarged to the telephoto's size: half to fit, half to test."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from eye_pictures import print_rows
from piabc_protocol import METRICS, Stage, codes_of, restored, scores, values
from piabc_rivals import result_of, trained
from torch import nn

import psfkit
from psfkit.api.real_pairs import pair_of
from psfkit.networks.weights import load_network
from psfkit.optics.coding import srgb_decode
from psfkit.optics.kernels import resized
from psfkit.optics.otf import kernels_from_otf
from psfkit.restore.piabc.network import PIABC
from psfkit.training.tuning import PairTuning, held_out

TILE_PX, KERNEL_PX = 63, 25


@dataclass(frozen=True, eq=False)
class RealPair:
    soft: np.ndarray
    sharp: np.ndarray


def real_pairs(data: Path) -> list[RealPair]:
    pairs = []
    for path in sorted((data / "real" / "pairs").glob("*_wide.webp")):
        sharp = psfkit.read(str(path).replace("_wide.", "_tele.")).pixels
        soft = F.interpolate(
            values(psfkit.read(path).pixels)[None], sharp.shape[:2], mode="bicubic"
        )
        pairs.append(RealPair(codes_of(soft[0]), sharp))
    return pairs


def fitted_profile(pairs: list[RealPair]) -> psfkit.Profile:
    """Return the one kernel for each colour that best turns the sharp pictures into the soft."""
    window, cross, power = torch.hann_window(TILE_PX), 0, 0
    for pair in pairs:
        tiles = torch.stack([values(pair.soft), values(pair.sharp)])
        tiles = tiles.unfold(2, TILE_PX, TILE_PX).unfold(3, TILE_PX, TILE_PX).flatten(2, 3)
        tiles = (tiles - tiles.mean((3, 4), keepdim=True)) * window * window[:, None]
        soft, sharp = torch.fft.rfft2(tiles)
        cross, power = cross + (soft * sharp.conj()).sum(1), power + sharp.abs().square().sum(1)
    kernels = resized(kernels_from_otf(cross / power, TILE_PX), KERNEL_PX)
    return psfkit.Profile.from_kernels(kernels[None, None].numpy(), pairs[0].sharp.shape[1::-1])


def report(data: Path, runs: Path, rivals: dict[str, nn.Module], steps: int) -> None:
    pairs = real_pairs(data)
    fit, test, folder = pairs[::2], pairs[1::2], runs / "real"
    for number, pair in enumerate(fit):
        for name, picture in vars(pair).items():
            psfkit.write(folder / name / f"{number}.png", picture, overwrite=True)
    profile, cpu = fitted_profile(fit), torch.device("cpu")
    rows = [["Input", *scores(lambda pair: pair.soft, test), *[""] * len(METRICS)]]
    wiener = Stage(load_network(PIABC), 2)
    field = profile.settings[0].field
    cells = scores(lambda pair: restored(wiener, pair.soft, field, cpu), test)
    rows.append(["PIABC's Wiener stage alone", *cells, *[""] * len(METRICS)])
    for method in ("default", "piabc"):
        weights = folder / f"{method}.safetensors"
        psfkit.tune(profile, weights, method=method, pairs=folder, steps=steps, overwrite=True)
        rows.append([f"`--method {method}`"])
        for used in (None, weights):
            correct = partial(
                psfkit.correct, profile=profile, method=method, weights=used, trust_profile=True
            )
            rows[-1] += scores(lambda pair, correct=correct: correct(pair.soft), test)
    # These networks know the codes as light, so the pairs are handed to them that way.
    coded = ([psfkit.Photo.of(one, True) for one in vars(pair).values()] for pair in fit)
    splits = held_out([pair_of(*pair, profile) for pair in coded])
    for name, network in rivals.items():
        tuned = trained(CodedTuning(network, splits), steps, folder / name)
        rows.append([name])
        for one in (network, tuned):
            rows[-1] += scores(
                lambda pair, one=one: result_of(one.cpu(), pair.soft, field, cpu), test
            )
    print_rows(["Real pairs", *METRICS, *(f"{name}, tuned" for name in METRICS)], rows)


class CodedTuning(PairTuning):
    rate = 5e-4

    def __init__(self, network: nn.Module, pairs: dict) -> None:
        self.network, self.pairs = network, pairs

    def batch(self, split: str) -> dict[str, torch.Tensor]:
        batch = super().batch(split)
        return batch | {"target": srgb_decode(batch["target"]), "coded": batch["coded"] + 1}
