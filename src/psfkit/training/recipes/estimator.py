"""Training of the blind estimator."""

from pathlib import Path

import torch
from torch import Tensor, nn

from psfkit.measure.blind.network import Estimator
from psfkit.optics.mtf import otf_variance, probe_frequencies, probe_otf
from psfkit.training.data import Generator
from psfkit.training.draws import choice
from psfkit.training.loop import Batch, Schedule
from psfkit.training.surveys import survey

# Photographs in a batch and patches of each: mostly whole frames, at times small crops.
SHAPES = ((8, 16), (6, 24), (6, 24), (4, 36), (3, 48), (12, 8), (20, 4))
COLOUR_WEIGHT = 2.0  # an error between the colours shows as a fringe


class EstimatorRecipe:
    """Least squares on the OTF, so that the answer is the mean of the possible lenses."""

    rate = 1.5e-3
    steps = 22_000

    def __init__(self, data: Generator, schedule: Schedule, folder: Path) -> None:
        self.data = data
        self.network: nn.Module = Estimator()

    def batch(self, split: str) -> Batch:
        photos, patches = choice(SHAPES)
        scenes = self.data.scenes[split]
        # A very small picture is most likely a crop of a camera's JPEG.
        processed_share = 0.85 if patches < 10 else 0.5
        cameras = [self.data.camera(split, processed_share) for _ in range(photos)]
        surveys = [vars(survey(camera, scenes, patches)) for camera in cameras]
        return {key: torch.stack([one[key] for one in surveys]) for key in surveys[0]}

    def scores(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        points = batch["points"]
        reading = network(batch["light"], points, points.norm(dim=-1))
        truth = probe_otf(batch["kernels"], torch.atan2(points[..., 1], points[..., 0]))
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
