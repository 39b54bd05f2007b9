"""LensBridge's stage I: priors from PSFs, then their retrieval from pictures."""

from pathlib import Path

from torch import Tensor, nn

from psfkit.networks.weights import latest
from psfkit.optics.coding import root_encode, srgb_decode
from psfkit.optics.otf import convolve_periodic
from psfkit.optics.tiling import mirrored
from psfkit.restore.lensbridge.network import LensBridge
from psfkit.restore.lensbridge.prior import distance
from psfkit.restore.lensbridge.spectrum import amplitude_of
from psfkit.training.cameras import Camera
from psfkit.training.data import Generator
from psfkit.training.draws import chance, choice, integer
from psfkit.training.loop import Batch, Schedule
from psfkit.training.reconstruction import reconstruction_scores
from psfkit.training.scenes import defocus, shake
from psfkit.training.stock import joined
from psfkit.training.tiles import RIM_PX, draw_places, draw_scenes

CAMERAS_IN_BATCH, TILES_OF_CAMERA = 4, 3
PROCESSED_SHARE, WIRED_SHARE, BORDER_SHARE = 0.15, 0.2, 0.2
PRIOR_WEIGHT = 0.05  # of the losses on tokens, beside that of the picture


def aberrated(camera: Camera, scene: Tensor) -> Batch:
    """Return scenes (n, 3, H, W) as a camera shows them at random places, in the root code."""
    *_, centres = draw_places(len(scene))
    scene, kernels = camera.see(scene), camera.kernels(centres)
    shot = camera.shoot(convolve_periodic(scene, kernels.lens))
    return {
        "code": root_encode(shot.photo),
        "target": root_encode(srgb_decode(camera.ideal(scene + shot.grain, kernels))),
        "kernels": kernels.shown,
        "centres": centres,
    }


def _mirrored_outwards(tiles: Batch) -> Batch:
    """Return tiles as they are at the frame's border, beyond which the photograph is mirrored."""
    size, axis = tiles["code"].shape[-1], integer(2)
    beyond = integer(size // 2)
    near = mirrored(-beyond, size - beyond, size)
    far = tiles["centres"][:, axis].view(-1, 1, 1, 1) > 0
    other, along = size - 1 - near.flip(0), -1 - axis
    return tiles | {
        key: tiles[key].index_select(along, other).where(far, tiles[key].index_select(along, near))
        for key in ("code", "target")
    }


class PriorRecipe:
    """Phase 1. A compact backbone has no training of its own, so it gets it in stage I."""

    stage = "lensbridge-prior"
    kind: type[LensBridge] | None = LensBridge
    # For the compact backbone, and the paper's for a pretrained one.
    rates: tuple[float, ...] = 1.5e-3, 2e-5
    steps = 3_000
    idle: tuple[str, ...] = ("predictor",)

    def __init__(self, data: Generator, schedule: Schedule, folder: Path) -> None:
        self.data, self.network = data, LensBridge()

    @property
    def rate(self) -> float:
        return self.rates[self.network.backbone.pretrained]

    @property
    def fixed(self) -> tuple[str, ...]:
        return self.idle + ("backbone",) * self.network.backbone.pretrained

    def batch(self, split: str) -> Batch:
        return joined([self._sample(split) for _ in range(CAMERAS_IN_BATCH)])

    def _sample(self, split: str) -> Batch:
        size = self.network.backbone.patch_px
        scene = draw_scenes(self.data.scenes[split], TILES_OF_CAMERA, size, 0.1, WIRED_SHARE)
        scene = choice((defocus, shake))(scene) if chance(0.08) else scene
        tiles = aberrated(self.data.camera(split, PROCESSED_SHARE), scene)
        return _mirrored_outwards(tiles) if chance(BORDER_SHARE) else tiles

    def prior(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return the tiles' priors, and the loss that shapes them."""
        return self.network.codebook(self.network.encoder(batch["kernels"]))

    def scores(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        prior, loss = self.prior(batch)
        result = self.network.restored(batch["code"], prior)
        scores = reconstruction_scores(self.network, batch["code"], result, batch["target"], RIM_PX)
        return scores | {"loss": scores["loss"] + PRIOR_WEIGHT * loss, "prior_loss": loss.detach()}


class RetrievalRecipe(PriorRecipe):
    """Phase 2. It goes on from the LensBridge in the run's folder, or else the shipped one."""

    stage = "lensbridge"
    kind = None
    rates = 1e-3, 2e-5
    steps = 11_000
    idle = ("encoder", "codebook")

    def __init__(self, data: Generator, schedule: Schedule, folder: Path) -> None:
        self.data, self.network = data, latest(LensBridge, folder).train()
        photos = data.scenes["train"].photos
        self.network.clear = amplitude_of(srgb_decode(codes / 255) for codes in photos)

    def prior(self, batch: Batch) -> tuple[Tensor, Tensor]:
        tokens = self.network.predicted(batch["code"], batch["centres"])
        return self.network.codebook(tokens)[0], distance(tokens, super().prior(batch)[0])
