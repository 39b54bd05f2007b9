"""Training of PIABC's interpolator alone, on sparse grids of real designs and Gaussian lenses."""

import math
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor, nn

from psfkit.networks.interpolator import KERNEL_PX, Cells, Interpolator
from psfkit.optics.field import Field, PSFField, cell_centres, grid_points
from psfkit.optics.gaussian import GaussianField
from psfkit.optics.kernels import normalised, resized
from psfkit.optics.mtf import otf_variance, probe_otf
from psfkit.optics.radial import from_centre
from psfkit.profiles.gaussian_lenses import LENSES, gaussian_lens
from psfkit.profiles.library import load_library
from psfkit.training.data import Generator
from psfkit.training.draws import chance, choice, integer
from psfkit.training.lenses import MountedLens, random_lens
from psfkit.training.loop import Batch, Schedule
from psfkit.training.patches import autoencoder_loss, cross_entropy
from psfkit.training.stock import joined, stock

FRAMES_PX = ((1500, 1000), (1500, 1000), (1400, 1050), (1600, 900))
GRIDS = ((3, 5), (3, 5), (3, 5), (3, 3), (3, 4), (2, 3), (4, 6), (5, 7))
RAYS, GAUSSIAN_SHARE = 768, 0.06
QUERIES, SHARD_LENSES, STEPS_PER_SHARD = 10, 40, 30
BATCH = 64
# Beside the cross entropy, which hardly notices the faint parts of a kernel.
OTF_WEIGHT = 30.0


def drawn_field(split: str, frame_px: tuple[int, int], rays: int) -> Field:
    """Return a varied design of the library that has aberrations."""
    while True:
        lens = random_lens(load_library(split), False, rays)
        if lens.field and lens.span == 1:
            return MountedLens(lens, frame_px)


def _sparse(split: str) -> Batch:
    """Return some points of a lens that is known only at a few nodes."""
    frame_px, (rows, columns) = choice(FRAMES_PX), choice(GRIDS)
    field = drawn_field(split, frame_px, RAYS)
    if chance(GAUSSIAN_SHARE):
        field = GaussianField(gaussian_lens(choice(LENSES["train"])), frame_px)
    nodes = grid_points(cell_centres(columns, frame_px[0]), cell_centres(rows, frame_px[1]))
    known = PSFField.from_kernels(field.kernels_at(nodes).unflatten(0, (rows, -1)), frame_px)
    points = torch.rand(QUERIES, 2) * torch.tensor(frame_px)
    observed, nodes = known.around(points)
    kernels = {
        "observed": observed,
        "guess": known.kernels_at(points),
        "truth": field.kernels_at(points),
    }
    places = {"nodes": from_centre(nodes, frame_px), "queries": from_centre(points, frame_px)}
    return places | {key: resized(one, KERNEL_PX).half() for key, one in kernels.items()}


class InterpolatorRecipe:
    """The paper's PSF loss, and the OTF's error."""

    kind = Interpolator
    rate = 1e-3
    steps = 6_000

    def __init__(self, data: Generator, schedule: Schedule, folder: Path) -> None:
        self.shards, self.folder = math.ceil(schedule.steps / STEPS_PER_SHARD), folder / "grids"
        self.network = Interpolator()

    @cached_property
    def stock(self) -> dict[str, list[Batch]]:
        def shard(split: str) -> Batch:
            return joined([_sparse(split) for _ in range(SHARD_LENSES)])

        return stock(self.folder, self.shards, shard)

    def batch(self, split: str, count: int = BATCH) -> Batch:
        picks = [(choice(self.stock[split]), integer(SHARD_LENSES * QUERIES)) for _ in range(count)]
        samples = [{key: one[n : n + 1] for key, one in shard.items()} for shard, n in picks]
        return {key: one.float() for key, one in joined(samples).items()}

    def scores(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        observed, guess, truth = (normalised(batch[key]) for key in ("observed", "guess", "truth"))
        kernels, _ = network(Cells(observed, batch["nodes"], batch["queries"], guess))

        def otf_error(one: Tensor) -> Tensor:
            return (otf_variance(probe_otf(one - truth)) + 1e-5).sqrt().mean()

        error = otf_error(kernels)
        return {
            "loss": cross_entropy(kernels, truth)
            + OTF_WEIGHT * error
            + autoencoder_loss(self.network, truth[::4]),
            "otf_error": error.detach(),
            "otf_error_of_guess": otf_error(guess),
        }
