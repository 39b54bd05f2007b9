"""`adapt`: fit LensBridge to the glare of one lens, from ordinary photographs."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from psfkit import files
from psfkit.api.estimation import FEW_FOR_GLARE, FOR_GLARE, Picture, listed, opened_picture
from psfkit.api.hardware import choose_device, learning
from psfkit.api.photos import frame_of, log
from psfkit.api.real_pairs import read_pairs
from psfkit.atomic import write_bytes
from psfkit.errors import PsfkitError, UsageError
from psfkit.networks.weights import load_network, weights_bytes
from psfkit.optics.overview import Overview
from psfkit.profiles.profile import require_positive
from psfkit.restore.lensbridge.network import LensBridge
from psfkit.training import loop
from psfkit.training.adaptation import Adaptation, allowed_gain
from psfkit.training.tuning import Practice

MOST_PHOTOS = 200  # more tell nothing new, so only so many, evenly spread, are read
REPORTS = 20


@dataclass(frozen=True)
class Adapted:
    """`glare` is the share of the photographs' mean light that the adapter takes for their veil."""

    glare: float
    steps: int


def adapt(
    photos: Picture | Sequence[Picture],
    output: str | os.PathLike[str],
    *,
    backbone: str | os.PathLike[str] | None = None,
    start: str | os.PathLike[str] | None = None,
    pairs: str | os.PathLike[str] | None = None,
    steps: int | None = None,
    seed: int = 0,
    linear: bool = False,
    overwrite: bool = False,
    device: str | None = None,
    threads: int | None = None,
    progress: Callable[[float], None] | None = None,
    failed: Callable[[PsfkitError], None] | None = None,
) -> Adapted:
    """Write an adapter for `correct(method="lensbridge", weights=...)`.

    `photos` and `failed` are as for `estimate_each`. It goes on from the stage I weights `start`,
    or the shipped ones; a diffusion `backbone`, by hub name or folder, replaces theirs. `pairs` is
    a folder with `soft` and `sharp`, which differ by the lens's aberration alone.
    """
    require_positive("the number of steps", steps)
    where, pictures = choose_device(device), list(listed(photos))
    if not pictures:
        raise UsageError("an adapter needs a photo")
    inputs = [one for one in pictures if isinstance(one, Path)] + ([Path(start)] if start else [])
    files.check_target(Path(output), inputs, overwrite)
    with learning(threads, seed), loop.scratch_folder(Path(output)) as folder:
        changes = {"backbone": {"name": os.fspath(backbone)}} if backbone else {}
        network = load_network(LensBridge, start).rebuilt(retones=True, **changes)
        network.gain = allowed_gain(_overviews(pictures, linear, failed), network.clear)
        glare, size_px = 1 - 1 / float(network.gain[:, 0].mean()), network.backbone.patch_px
        real = read_pairs(Path(pairs), None, size_px) if pairs else []
        if not (glare or real or backbone):
            log.info("no glare was found, so the adapter corrects blur alone")
            network, steps = network.rebuilt(retones=False), 0
        else:
            recipe = Adaptation(network, Practice([], size_px), real)
            steps = steps or recipe.steps
            schedule = loop.Schedule(steps, seed, max(steps // REPORTS, 1), 1)

            def report(facts: dict[str, float]) -> None:
                if progress:
                    progress(facts["step"] / schedule.steps)

            loop.train(recipe, schedule, folder, where, report)
    write_bytes(Path(output), weights_bytes(network, steps), overwrite=overwrite)
    return Adapted(glare, steps)


def _overviews(
    pictures: Sequence[Picture], linear: bool, failed: Callable[[PsfkitError], None] | None
) -> list[Overview]:
    overviews, lenses = [], set()
    for number in range(0, len(pictures), -(-len(pictures) // MOST_PHOTOS)):
        try:
            with opened_picture(pictures[number], number, linear) as (_, photo):
                overviews.append(Overview.of(frame_of(photo, torch.device("cpu"))))
                lenses.add(photo.lens)
        except PsfkitError as error:
            if not failed:
                raise
            failed(error)
    if not overviews:
        raise PsfkitError("none of the photos could be used")
    if len(named := sorted(filter(None, lenses))) > 1:
        raise PsfkitError(f"an adapter is for one lens, but the photos are from {'; '.join(named)}")
    if len(overviews) < FOR_GLARE:
        log.warning(FEW_FOR_GLARE)
    return overviews
