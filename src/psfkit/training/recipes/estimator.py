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
SHAPES = ((8, 16), (6, 24), (6, 24), (4, 36), (4, 36), (3, 48), (12, 8), (16, 4))
COLOUR_WEIGHT = 2.0  # an error between the colours shows as a fringe


class EstimatorRecipe:
    """Least squares on the OTF, so that the answer is the mean of the lenses that could be meant."""

    rate = 1.5e-3
    steps = 20_000

    def __init__(self, data: Generator, schedule: Schedule, folder: Path) -> None:
        self.data = data
        self.network: nn.Module = Estimator()

    def batch(self, split: str) -> Batch:
        photos, patches = choice(SHAPES)
        scenes = self.data.scenes[split]
        surveys = [vars(survey(self.data.camera(split), scenes, patches)) for _ in range(photos)]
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
        return {
            "loss": fit.mean() + 0.01 * sureness.mean() + 0.04 * noise.mean(),
            "otf_error": variance.mean(1).sqrt().mean(),
            "uncertainty": reading.uncertainty.mean(),
            "noise_error": noise.mean(),
        }
