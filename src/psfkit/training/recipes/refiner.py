"""Training of the default method's refiner, on exact kernels and on the estimator's real errors."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from psfkit.measure.blind.network import Estimator, Reading
from psfkit.networks.weights import latest
from psfkit.optics.coding import root_decode, srgb_encode
from psfkit.optics.mtf import otf_variance, probe_otf
from psfkit.optics.otf import convolve_periodic
from psfkit.optics.tiling import SEAM_PX, mirrored, periodic
from psfkit.restore.evidence import Evidence
from psfkit.restore.refiner import Refiner
from psfkit.training.cameras import Camera
from psfkit.training.data import Generator
from psfkit.training.draws import chance, choice, uniform
from psfkit.training.lenses import KERNEL_PX
from psfkit.training.loop import Batch, Schedule
from psfkit.training.scenes import defocus, shake, stamp
from psfkit.training.stock import joined
from psfkit.training.surveys import survey
from psfkit.training.tiles import HEIGHTS, RIM_PX, draw_places, draw_scenes

PATCH_PX = 96
HIDDEN = (32, 32, 16, 64, 32)  # wider blocks on the way down leave most of their channels unused
CAMERAS_IN_BATCH = 7
PATCHES_OF_CAMERA = 2
# Running the estimator costs more than a training step, so its answers are drawn from a stock.
STEPS_PER_CAMERA = 8
MOST_CAMERAS = 3000
PROCESSED_SHARE = 0.28
WIRED_SHARE = 0.12  # without these it takes thin coloured lines for fringes
BEYOND_FRAME_PX = 24  # how much of a patch at the frame's border is mirrored
ERROR_FLOOR = 0.004  # in sRGB codes; keeps a flat patch from outweighing the rest


@dataclass(frozen=True, eq=False)
class KnownCamera:
    """A camera, and what the estimator made of one photograph from it."""

    camera: Camera
    reading: Reading


class RefinerRecipe:
    """Minimises each patch's RMS error in sRGB codes.

    The estimator is the one in the run's folder, or else the shipped one.
    """

    rate = 1e-3
    steps = 84_000
    blind_share = 0.25
    odd_share = 0.05  # of profiles: discs and streaks, which no design gives but a user may import

    def __init__(self, data: Generator, schedule: Schedule, folder: Path) -> None:
        estimator = latest(Estimator, folder)
        self.data = data
        self.network: nn.Module = Refiner(hidden=HIDDEN, bounded=True)
        self._meet_cameras(
            estimator, min(math.ceil(schedule.steps / STEPS_PER_CAMERA), MOST_CAMERAS)
        )

    def _meet_cameras(self, estimator: Estimator, cameras: int) -> None:
        counts = {"validation": math.ceil(cameras**0.6), "train": cameras}
        self.known = {
            split: [self._meet(estimator, split) for _ in range(count)]
            for split, count in counts.items()
        }

    @torch.no_grad()
    def _meet(self, estimator: Estimator, split: str) -> KnownCamera:
        camera = self.data.camera(split, PROCESSED_SHARE)
        patches, photos = choice(((6, 1), (16, 1), (32, 1), (40, 1), (40, 8)))
        seen = survey(camera, self.data.scenes[split], patches, photos)
        described = estimator.describe(seen.light, seen.points)
        reading = estimator(described[None], seen.points[None], HEIGHTS[None], photos)
        return KnownCamera(camera, reading.first())

    def batch(self, split: str) -> Batch:
        return joined([self._sample(split) for _ in range(CAMERAS_IN_BATCH)])

    def _sample(self, split: str) -> Batch:
        known, count = choice(self.known[split]), PATCHES_OF_CAMERA
        camera, scenes = known.camera, self.data.scenes[split]
        index, angles, points = draw_places(count)
        scene = draw_scenes(scenes, count, PATCH_PX, 0.17, WIRED_SHARE)
        scene = camera.see(defocus(scene) if chance(0.04) else scene)
        kernels = camera.kernels(points)
        blind = chance(self.blind_share)
        odd = not blind and not camera.sharpening and chance(self.odd_share)
        if odd:
            smeared = choice((defocus, shake))(kernels.lens)
            kernels = replace(kernels, lens=smeared, shown=smeared)
        shot = camera.shoot(convolve_periodic(scene, kernels.lens))
        if blind:
            told = known.reading.at(HEIGHTS[index]).kernels(angles, KERNEL_PX)
            told, uncertainty = camera.see(told), known.reading.uncertainty[index]
        elif odd:
            told, uncertainty = kernels.lens, torch.zeros(count)
        else:
            told, uncertainty = _profile_of(
                camera, points, kernels.lens if chance(0.15) else kernels.shown
            )
        light, target = shot.photo, camera.ideal(scene + shot.grain, kernels)
        if chance(0.04):
            mask, ink = stamp(count, PATCH_PX)
            light, target = (
                torch.where(mask, ink, light),
                torch.where(mask, srgb_encode(ink), target),
            )
        sample = {"light": light, "target": target, "scored": inside_rim(count)}
        return (at_frame_border(sample) if chance(0.08) else sample) | {
            "kernels": told,
            "uncertainty": uncertainty,
            "noise": known.reading.noise * (0.1 * torch.randn(count, 1)).exp(),
            "blind": torch.full((count,), float(blind)),
            "coded": torch.zeros(count),  # 1 where the codes were blurred, and stand for light
        }

    def scores(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        evidence = Evidence(batch["light"], batch["kernels"], batch["uncertainty"], batch["noise"])
        target, scored, blind = batch["target"], batch["scored"], batch["blind"]

        def rms_error(root: Tensor) -> Tensor:
            light = root_decode(root)
            code = torch.lerp(srgb_encode(light), light, batch["coded"].view(-1, 1, 1, 1))
            # Past white or black on the right side is no error: the file clips it.
            clipped = ((target >= 1) & (code > 1)) | ((target <= 0) & (code < 0))
            squared = ((code - target) * (scored * ~clipped)).square()
            return (squared.mean((1, 2, 3)) / scored.mean((1, 2, 3)) + ERROR_FLOOR**2).sqrt()

        before, after = map(rms_error, network(evidence))
        gain_db = 20 * (before / after.detach()).log10()
        return {
            "loss": 10 * after.mean(),
            "profile_gain_db": (gain_db * (1 - blind)).mean() / (1 - self.blind_share),
            "blind_gain_db": (gain_db * blind).mean() / self.blind_share,
        }


def inside_rim(count: int, rim_px: int = RIM_PX) -> Tensor:
    return F.pad(torch.ones(count, 1, *2 * [PATCH_PX - 2 * rim_px]), [rim_px] * 4)


def _profile_of(camera: Camera, points: Tensor, kernels: Tensor) -> tuple[Tensor, Tensor]:
    """Return the kernels and uncertainty that a profile would give for the true `kernels`."""
    none = torch.zeros(len(points))
    if chance(0.65):
        return kernels, none
    if chance(0.65):  # one kernel stands for a whole tile, and was itself interpolated
        return camera.kernels(points + 0.02 * torch.randn_like(points)).shown, none
    measured = camera.kernels(points + 0.1 * torch.randn_like(points)).shown
    error = otf_variance(probe_otf(measured - kernels)).sqrt()
    return measured, error * uniform(0.6, 1.6)


def at_frame_border(sample: Batch) -> Batch:
    """Return the patches as tiles that reach past the frame, where the photograph is mirrored."""
    half = SEAM_PX // 2
    wrapped = torch.arange(-half, PATCH_PX + half) % PATCH_PX
    beyond = (
        mirrored(-BEYOND_FRAME_PX - half, PATCH_PX - BEYOND_FRAME_PX + half, PATCH_PX) + SEAM_PX
    )
    within = torch.zeros(PATCH_PX)
    within[BEYOND_FRAME_PX:-SEAM_PX] = 1
    sides = [
        (beyond, within),
        (PATCH_PX - 1 - beyond.flip(0), within.flip(0)),
        (wrapped, torch.ones(PATCH_PX)),
    ]
    (rows, rows_scored), (columns, columns_scored) = choice(sides), choice(sides)
    moved = {key: periodic(sample[key][..., rows, :][..., columns]) for key in ("light", "target")}
    return moved | {"scored": sample["scored"] * rows_scored[:, None] * columns_scored}
