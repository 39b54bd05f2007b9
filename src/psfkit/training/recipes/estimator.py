"""Training of the blind estimator: first all of it, then all but its convolutions, for longer."""

import math
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor, nn

from psfkit.measure.blind.network import MOST_PHOTOS, Estimator
from psfkit.networks.weights import latest
from psfkit.optics.mtf import otf_variance, probe_frequencies, probe_otf
from psfkit.training.data import Generator
from psfkit.training.draws import choice, log_uniform
from psfkit.training.loop import Batch, Schedule
from psfkit.training.stock import stock
from psfkit.training.surveys import survey

COLOUR_WEIGHT = 2.0  # an error between the colours shows as a fringe
ANSWERS = 12  # of a survey's patches, so many have their kernel asked for
# Cameras in a batch and patches of each: mostly whole frames, at times small crops.
SHAPES = ((8, 16), (6, 24), (6, 24), (4, 36), (3, 48), (12, 8), (20, 4))
# Patches of each camera in a shard of the stock, and whether they are of several photographs.
SHARDS = ((8, False),) + ((36, False),) * 5 + ((96, False), (96, True), (48, True), (48, True))
SHARD_CAMERAS, STOCKED_PATCHES_IN_BATCH, STEPS_PER_SHARD = 40, 1400, 10


class EstimatorRecipe:
    """Least squares on the OTF, so that the answer is the mean of the possible lenses."""

    rate = 1.5e-3
    steps = 22_000

    def __init__(self, data: Generator, schedule: Schedule, folder: Path) -> None:
        self.data, self.network = data, Estimator()

    def batch(self, split: str) -> Batch:
        cameras, patches = choice(SHAPES)
        return _stacked([self._survey(split, patches, 1) for _ in range(cameras)])

    def _survey(self, split: str, patches: int, photos: int) -> Batch:
        # A very small picture is most likely a crop of a camera's JPEG.
        camera = self.data.camera(split, 0.85 if patches < 10 else 0.45)
        seen = survey(camera, self.data.scenes[split], patches, photos)
        angles = torch.atan2(seen.points[:, 1], seen.points[:, 0])
        return {
            "light": seen.light,
            "points": seen.points,
            "otfs": torch.view_as_real(probe_otf(seen.kernels, angles)),
            "photos": torch.tensor([photos]),
            "noise": seen.noise,
            "sharpening": seen.sharpening,
        }

    def _described(self, batch: Batch) -> Tensor:
        light, points = (batch[key].to(self.network.head.weight) for key in ("light", "points"))
        return torch.stack(list(map(self.network.describe, light, points, strict=True)))

    def scores(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        points = batch["points"]
        described = batch["described"] if "described" in batch else self._described(batch)
        heights = points[:, :ANSWERS].norm(dim=-1)
        reading = network(described, points, heights, batch["photos"])
        truth = torch.view_as_complex(batch["otfs"][:, :ANSWERS].float())
        error = reading.otfs(*probe_frequencies(points.new_zeros(()))) - truth
        variance = otf_variance(error)
        fringe = otf_variance(error - error.mean(-2, keepdim=True))
        # Dividing by the uncertainty keeps the easy photographs, such as sharp ones, exact.
        fit = (variance + COLOUR_WEIGHT * fringe) / (reading.uncertainty.detach() + 0.03)
        sureness = variance.detach() / reading.uncertainty.square() + 2 * reading.uncertainty.log()
        noise = (reading.noise / batch["noise"]).log().abs()
        # Less blur explains a photo almost as well as sharpening does; this points the way.
        sharpening = (reading.sharpening.log1p() - batch["sharpening"].log1p()).square()
        return {
            "loss": fit.mean()
            + 0.01 * sureness.mean()
            + 0.04 * noise.mean()
            + 0.3 * sharpening.mean(),
            "otf_error": variance.mean(1).sqrt().mean(),
            "uncertainty": reading.uncertainty.mean(),
            "sharpening_error": sharpening[:, 0].mean().sqrt(),
            "noise_error": noise.mean(),
        }


class PoolingRecipe(EstimatorRecipe):
    """With the convolutions fixed, patches are described once and then learnt from many times.

    It starts from the estimator in the run's folder, or else the shipped one.
    """

    stage, fixed = "pooling", ("edges",)
    rate = 1e-3
    steps = 8_000

    def __init__(self, data: Generator, schedule: Schedule, folder: Path) -> None:
        self.data, self.schedule, self.folder = data, schedule, folder / "pooling"
        self.network = latest(Estimator, folder).train()

    @cached_property
    def stock(self) -> dict[str, list[Batch]]:
        shards = math.ceil(self.schedule.steps / STEPS_PER_SHARD)
        return stock(self.folder, shards, self._shard)

    def _shard(self, split: str) -> Batch:
        patches, several = choice(SHARDS)
        counts = [
            round(log_uniform(2, MOST_PHOTOS)) if several else 1 for _ in range(SHARD_CAMERAS)
        ]
        shard = _stacked([self._survey(split, patches, photos) for photos in counts])
        shard |= {"described": self._described(shard).half(), "otfs": shard["otfs"].half()}
        del shard["light"]
        return shard

    def batch(self, split: str) -> Batch:
        stocked = choice(self.stock[split])["points"].shape[1]
        shards = [one for one in self.stock[split] if one["points"].shape[1] == stocked]
        # Another part of a survey is another sample, which keeps the network from learning it.
        count = round(stocked * choice((0.4, 0.6, 0.8, 0.8, 1)))
        samples = []
        for _ in range(min(STOCKED_PATCHES_IN_BATCH // count, SHARD_CAMERAS)):
            shard, number = choice(shards), choice(range(SHARD_CAMERAS))
            sample, kept = {key: one[number] for key, one in shard.items()}, torch.randperm(stocked)
            samples.append(
                sample | {key: sample[key][kept[:count]] for key in ("described", "points", "otfs")}
            )
        return _stacked(samples)


def _stacked(samples: list[Batch]) -> Batch:
    return {key: torch.stack([one[key] for one in samples]) for key in samples[0]}
