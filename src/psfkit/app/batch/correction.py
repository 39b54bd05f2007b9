"""`correct_files`: correct photos and folders of them, resuming where a run was stopped."""

import hashlib
import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any

import psfkit
from psfkit import files
from psfkit.api.correction import correct
from psfkit.api.photos import ProfileOrPath, profile_of
from psfkit.app.batch.cluster import run_on_ray
from psfkit.app.batch.local import run_here
from psfkit.app.batch.tasks import Outcome, Progress, Steps
from psfkit.atomic import sweep
from psfkit.errors import UsageError, naming
from psfkit.files import DumpLayout
from psfkit.profiles import store
from psfkit.profiles.storage import profile_bytes
from psfkit.restore.methods import load_method

PathLike = str | os.PathLike[str]
WITHOUT_EFFECT = ("image", "progress", "device", "threads")  # on a result, but for rounding


def correct_files(
    inputs: PathLike | Sequence[PathLike],
    output: PathLike | None = None,
    profile: ProfileOrPath | None = None,
    *,
    format: str | None = None,
    raw: DumpLayout | str | None = None,
    overwrite: bool = False,
    ray: str | None = None,
    progress: Progress = lambda _: None,
    finished: Callable[[Outcome], None] = lambda _: None,
    **options: Any,
) -> list[Outcome]:
    """Correct files and folder trees into `output`, or beside them; `options` are `correct`'s.

    `format` is the results' suffix, `raw` describes headerless dumps, and `ray` is a cluster's
    address or "local". `finished` gets each outcome as it comes. A batch skips the results that it
    finds whole, and made from the same photo in the same way.
    """
    paths = [Path(one) for one in ([inputs] if isinstance(inputs, str | os.PathLike) else inputs)]
    if not paths:
        raise UsageError("a batch needs a photo or a folder")
    layout, started = DumpLayout.parse(raw) if isinstance(raw, str) else raw, time.time()
    # Existing results are judged one by one, when their turn comes.
    jobs = files.plan(paths, output, overwrite=True, format=format, dumps=bool(layout))
    options["profile"] = None if profile is None else profile_of(profile)
    if options.get("weights"):  # a bad file is said once, not for each photo
        load_method(options.get("method", "default"), options["weights"], "cpu")
    if ray:
        options["threads"] = options.get("threads") or 1
    resumes = bool(ray) or jobs[0].source != paths[0] or len(paths) > 1
    steps = Steps(partial(correct, **options), overwrite, layout, _recipe(options, layout), resumes)
    outcomes: list[Outcome] = []

    def keep(outcome: Outcome) -> None:
        outcomes.append(outcome)
        finished(outcome)

    if ray:
        needs = {"num_cpus": options["threads"]}
        if (device := options.get("device")) not in (None, "auto"):
            needs["num_gpus"] = device.startswith("cuda")
        run_on_ray(ray, jobs, steps, needs, progress, keep)
    else:
        run_here(jobs, steps, progress, keep)
    for folder in {job.target.parent for job in jobs if job.target and resumes}:
        sweep(folder, started)
    return outcomes


def _recipe(options: dict[str, Any], layout: DumpLayout | None) -> str:
    """Return text that differs wherever the same photo could give another result."""
    bound = signature(correct).bind(None, **options)
    bound.apply_defaults()
    chosen = {key: one for key, one in bound.arguments.items() if key not in WITHOUT_EFFECT}
    if chosen["profile"]:
        chosen["profile"] = hashlib.sha256(profile_bytes(chosen["profile"])).hexdigest()
    elif not chosen["blind"]:
        chosen["profile"] = sorted(entry.name for entry in store.entries())
    if weights := chosen["weights"]:
        with naming(weights):
            chosen["weights"] = hashlib.sha256(Path(weights).read_bytes()).hexdigest()
    return repr((psfkit.__version__, layout, chosen | {"strength": float(chosen["strength"])}))
