"""`tune`: fit a corrector's network to one lens."""

import math
import os
import time
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from accelerate import Accelerator
from torch import nn

from psfkit import files
from psfkit.api.hardware import choose_device, computing
from psfkit.api.photos import ProfileOrPath, profile_of
from psfkit.api.real_pairs import read_pairs
from psfkit.atomic import write_bytes
from psfkit.errors import PsfkitError, UsageError
from psfkit.networks.weights import load_network, weights_bytes
from psfkit.optics.kernels import enclosing_radius
from psfkit.profiles.densifying import filled_in
from psfkit.profiles.profile import Profile, require_positive
from psfkit.restore.methods import NETWORKS
from psfkit.training import loop
from psfkit.training.data import read_photos
from psfkit.training.lenses import KERNEL_PX
from psfkit.training.tuning import PairTuning, ProfileTuning, held_out, practice_scenes

TRIAL_STEPS = 12  # show how long a step takes here
CHECKS = 40  # batches of held-out patches, before and after
LEAST_GAIN_DB = 0.05  # less may be chance
FITTING_LIGHT = 0.95  # so much of each kernel must lie within the simulation's reach


@dataclass(frozen=True)
class Tuning:
    """`gain_db` is over the shipped network, on held-out pictures. Unless `kept`, the file holds
    the shipped network."""

    gain_db: float
    kept: bool
    steps: int


def tune(
    profile: ProfileOrPath,
    output: str | os.PathLike[str],
    *,
    method: str = "default",
    pairs: str | os.PathLike[str] | None = None,
    photos: str | os.PathLike[str] | None = None,
    minutes: float = 5.0,
    steps: int | None = None,
    seed: int = 0,
    overwrite: bool = False,
    device: str | None = None,
    threads: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Tuning:
    """Write weights for `correct` that suit the profile's lens better than the shipped ones.

    It trains for `minutes`, or for `steps`: on real `pairs` (a folder with `soft` and `sharp`),
    or else on pictures that it blurs with the profile, to which sharp `photos` may be added.
    """
    started = time.monotonic()
    if method not in NETWORKS:
        raise UsageError(f"there is no network for {method!r}; choose {' or '.join(NETWORKS)}")
    if pairs and photos:
        raise UsageError("give pairs or photos, not both")
    require_positive("the minutes", minutes)
    require_positive("the number of steps", steps)
    files.check_target(
        Path(output), [] if isinstance(profile, Profile) else [Path(profile)], overwrite
    )
    profile, where = profile_of(profile), choose_device(device)
    accelerator, shipped = Accelerator(cpu=where.type == "cpu"), load_network(NETWORKS[method])
    with computing(threads), torch.random.fork_rng(), TemporaryDirectory() as folder:
        torch.manual_seed(seed)
        recipe = _recipe(profile, pairs, photos, shipped)
        checks = [recipe.batch("validation") for _ in range(CHECKS)]

        def run(name: str, count: int, report: Callable[[dict[str, float]], None]) -> nn.Module:
            recipe.network = deepcopy(shipped).train()
            schedule = loop.Schedule(count, seed, max(count // 20, TRIAL_STEPS), 1)
            path = loop.train(recipe, schedule, Path(folder, name), accelerator, report)
            return load_network(type(shipped), path)

        before = _errors(recipe, shipped, checks)
        if steps is None:
            trial: list[dict[str, float]] = []
            run("trial", TRIAL_STEPS, trial.append)
            left = 60 * minutes - (time.monotonic() - started)
            steps = max(int(left / (trial[0]["seconds"] / TRIAL_STEPS)) - CHECKS, TRIAL_STEPS)
        count = steps
        tuned = run(
            "run", count, lambda facts: progress(facts["step"] / count) if progress else None
        )
        gain_db = 20 * math.log10(before / _errors(recipe, tuned, checks))
    kept = gain_db > LEAST_GAIN_DB
    data = weights_bytes(tuned if kept else shipped, steps * kept)
    write_bytes(Path(output), data, overwrite=overwrite)
    return Tuning(gain_db, kept, steps)


def _recipe(
    profile: Profile,
    pairs: str | os.PathLike[str] | None,
    photos: str | os.PathLike[str] | None,
    network: nn.Module,
) -> PairTuning | ProfileTuning:
    if pairs:
        return PairTuning(network, held_out(read_pairs(Path(pairs), profile)))
    fields = [filled_in(setting.field) for setting in profile.settings]
    for field in fields:
        radius = enclosing_radius(field.kernels.abs(), FITTING_LIGHT) / field.oversampling
        if (radius + field.offsets_px.norm(dim=-1)).max() > KERNEL_PX // 2:
            raise PsfkitError(
                f"the lens spreads light over more than {KERNEL_PX} px, too far to tune from its "
                "profile: give --pairs"
            )
    return ProfileTuning(
        network, practice_scenes(read_photos(Path(photos)) if photos else []), fields
    )


@torch.no_grad()
def _errors(recipe: loop.Recipe, network: nn.Module, batches: list[loop.Batch]) -> float:
    return sum(float(recipe.scores(network, batch)["loss"]) for batch in batches)
