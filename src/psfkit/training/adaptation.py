"""LensBridge's stage II: one lens's glare is laid on aberrated pairs, and learnt away."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from psfkit.measure.glare import Shadows, lens_veil
from psfkit.optics.coding import root_decode, root_encode
from psfkit.optics.overview import Overview
from psfkit.optics.radial import from_centre
from psfkit.restore.lensbridge.network import LensBridge, windows_of
from psfkit.restore.lensbridge.spectrum import (
    SIDE,
    amplitude_gain,
    amplitude_of,
    low_change,
    on_tiles,
    thumbnail,
    with_veil,
)
from psfkit.training.data import Generator
from psfkit.training.draws import chance, choice, log_uniform, smooth_gains
from psfkit.training.loop import Batch
from psfkit.training.recipes.lensbridge import TILES_OF_CAMERA, PriorRecipe
from psfkit.training.reconstruction import reconstruction_scores
from psfkit.training.scenes import LARGEST_PATCH_PX, Scenes
from psfkit.training.stock import joined
from psfkit.training.tiles import RIM_PX
from psfkit.training.tuning import Pair

ALLOWED = (0.8, 1.0)  # times the glare that the photographs' shadows show
PAIRED_SHARE = 0.5  # of the tiles, where there are pairs from the lens
MASK_SPREAD = 0.15
SHADING = 0.6  # RMS, of the logarithm of the light over a made-up frame
DARKEST_FRAME = 0.01  # keeps a bright tile in a black place from whitening all its frame
LONGER_SIDES = (8, 60)  # of a made-up frame, in tiles


def target_gain(photos: Sequence[Overview], clear: Tensor) -> Tensor:
    """Return the photographs' mean amplitude over that of `clear` ones, as the paper has it."""
    return amplitude_gain(amplitude_of([one.mean for one in photos]), clear)


def allowed_gain(photos: Sequence[Overview], clear: Tensor) -> Tensor:
    """Return `target_gain`, kept near what the shadows show. It is 1 where they show no glare.

    The ratio alone takes scenes of little contrast for glare, and misses it in those of much.
    """
    if not (veil := lens_veil([Shadows.of(one) for one in photos])):
        return torch.ones_like(clear)
    without = amplitude_of([one.mean - veil.on(one.mean)[1] for one in photos])
    shown = (target_gain(photos, without) - 1).clamp(min=0)
    return target_gain(photos, clear).clamp(*(1 + limit * shown for limit in ALLOWED))


def framed(tiles: Batch, scenes: Scenes) -> Batch:
    """Return tiles, each with a made-up frame round it that is as bright there as the tile."""
    count, size = len(tiles["code"]), tiles["code"].shape[-1]
    longer = round(size * log_uniform(*LONGER_SIDES))
    windows = windows_of(tiles["centres"], size, (longer, longer))
    frames = thumbnail(scenes.draw(count, LARGEST_PATCH_PX, 0, False)) * smooth_gains(
        count, SIDE, SHADING
    )
    frames += DARKEST_FRAME
    there = on_tiles(frames, windows, 1).mean(1, keepdim=True)
    own = root_decode(tiles["code"]).mean((1, 2, 3), keepdim=True)
    return tiles | {"frames": (frames * own / there).clamp(max=1), "windows": windows}


def completed(tiles: Batch, gain: Tensor) -> Batch:
    """Return tiles and their frames with the glare that a gain lays on, under random masks."""
    frames, light = tiles["frames"], root_decode(tiles["code"])
    change = low_change(frames, gain) * smooth_gains(len(frames), SIDE, MASK_SPREAD)
    added = on_tiles(change, tiles["windows"], light.shape[-1])
    return tiles | {"code": root_encode(with_veil(light, added)), "frames": frames + change}


class Adaptation(PriorRecipe):
    """Trains both branches and what conditions them. `pairs` show the lens without its glare."""

    stage = "adaptation"
    rates = 2e-3, 1e-5
    steps = 800
    idle = ("backbone", "encoder", "codebook", "predictor")
    plain_share = 0.15  # of the tiles, which stay without glare

    def __init__(self, network: LensBridge, data: Generator, pairs: Sequence[Pair] = ()) -> None:
        self.network, self.data, self.gain = network, data, network.gain.clone()
        self.pairs = [(pair, thumbnail(Overview.of(pair.soft).mean)) for pair in pairs]

    def gain_for(self, frames: Tensor) -> Tensor:
        return self.gain

    def _sample(self, split: str) -> Batch:
        if self.pairs and chance(PAIRED_SHARE):
            tiles = joined([self._real() for _ in range(TILES_OF_CAMERA)])
        else:
            tiles = framed(super()._sample(split), self.data.scenes[split])
            del tiles["kernels"]
        veiled = not chance(self.plain_share)
        tiles = completed(tiles, self.gain_for(tiles["frames"])) if veiled else tiles
        return tiles | {"veiled": torch.full((TILES_OF_CAMERA, 1, 1, 1), veiled)}

    def _real(self) -> Batch:
        (pair, frame), size = choice(self.pairs), self.network.backbone.patch_px
        soft, sharp, centre = pair.cut(size)
        centres = from_centre(centre, pair.soft.size_px)
        return {
            "code": root_encode(soft)[None],
            "target": root_encode(sharp)[None],
            "centres": centres,
            "frames": frame[None],
            "windows": windows_of(centres, size, pair.soft.size_px),
        }

    def scores(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        code, veils = batch["code"], self.network.veils_of(batch["frames"]) * batch["veiled"]
        result = self.network.deglared(code, batch["centres"], veils, batch["windows"])
        return reconstruction_scores(self.network, code, result, batch["target"], RIM_PX)
