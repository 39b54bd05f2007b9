"""`tune`: fit a corrector's network to one lens."""

import math
import os
import time
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

import torch
from torch import nn

from psfkit import files
from psfkit.api.hardware import choose_device, learning
from psfkit.api.photos import ProfileOrPath, profile_of
from psfkit.api.real_pairs import read_pairs
from psfkit.atomic import write_bytes
from psfkit.errors import PsfkitError, UsageError
from psfkit.networks.weights import load_network, weights_bytes
from psfkit.optics.kernels import enclosing_radius
from psfkit.profiles.densifying import filled_in
from psfkit.profiles.profile import Profile, require_positive
from psfkit.restore.methods import TUNABLE
from psfkit.training import loop
from psfkit.training.data import read_photos
from psfkit.training.lenses import KERNEL_PX
from psfkit.training.recipes.refiner import RefinerRecipe
from psfkit.training.tuning import PairTuning, Practice, ProfileTuning, held_out, lesson_of_lens

REPORTS = 10  # of progress, in each run
TRIAL_STEPS = 24  # show how long a step takes here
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
    if method not in TUNABLE:
        raise UsageError(f"{method!r} cannot be tuned; choose {' or '.join(TUNABLE)}")
    if pairs and photos:
        raise UsageError("give pairs or photos, not both")
    require_positive("the minutes", minutes)
    require_positive("the number of steps", steps)
    files.check_target(
        Path(output), [] if isinstance(profile, Profile) else [Path(profile)], overwrite
    )
    profile, where = profile_of(profile), choose_device(device)
    with learning(threads, seed), loop.scratch_folder(Path(output)) as folder:
        shipped = load_network(TUNABLE[method])
        recipes = _recipes(profile, pairs, photos)
        checks = [recipes[0].batch("validation") for _ in range(CHECKS)]
        before = _errors(recipes[0], shipped, checks)
        done: list[nn.Module] = []

        def run(recipe: RefinerRecipe, count: int, report: Callable[..., None]) -> nn.Module:
            recipe.network, place = deepcopy(shipped).train(), Path(mkdtemp(dir=folder))
            schedule = loop.Schedule(count, seed, max(count // REPORTS, TRIAL_STEPS), 1)
            return load_network(type(shipped), loop.train(recipe, schedule, place, where, report))

        if steps is None:
            trial: list[dict[str, float]] = []
            run(recipes[0], TRIAL_STEPS, trial.append)
            left = 60 * minutes - (time.monotonic() - started)
            steps = max(int(left * TRIAL_STEPS / trial[0]["seconds"]) - CHECKS, 1)
        each = math.ceil(steps / len(recipes))

        def report(facts: dict[str, float]) -> None:
            if progress:
                progress((len(done) + facts["step"] / each) / len(recipes))

        for recipe in recipes:
            try:
                done.append(run(recipe, each, report))
            except loop.Diverged as error:
                if done:  # the control's weights know nothing of the lens
                    write_bytes(error.weights, weights_bytes(done[0], each), overwrite=True)
                raise
        tuned = lesson_of_lens(shipped, *done) if len(done) > 1 else done[0]
        gain_db = 20 * math.log10(before / _errors(recipes[0], tuned, checks))
    steps = each * len(recipes)
    kept = gain_db > LEAST_GAIN_DB
    data = weights_bytes(tuned if kept else shipped, steps * kept)
    write_bytes(Path(output), data, overwrite=overwrite)
    return Tuning(gain_db, kept, steps)


def _recipes(
    profile: Profile, pairs: str | os.PathLike[str] | None, photos: str | os.PathLike[str] | None
) -> list[RefinerRecipe]:
    """Return the recipe to tune by, and its control if it needs one."""
    if pairs:
        return [PairTuning(held_out(read_pairs(Path(pairs), profile)))]
    fields = [filled_in(setting.field) for setting in profile.settings]
    for field in fields:
        radius = enclosing_radius(field.kernels.abs(), FITTING_LIGHT) / field.oversampling
        if (radius + field.offsets_px.norm(dim=-1)).max() > KERNEL_PX // 2:
            raise PsfkitError(
                f"the lens spreads light over more than {KERNEL_PX} px, too far to tune from its "
                "profile: give --pairs"
            )
    data = Practice(read_photos(Path(photos)) if photos else [])
    return [ProfileTuning(data, fields), *([ProfileTuning(data)] if data.has_collages else [])]


@torch.no_grad()
def _errors(recipe: loop.Recipe, network: nn.Module, batches: list[loop.Batch]) -> float:
    return sum(float(recipe.scores(network, batch)["loss"]) for batch in batches)
