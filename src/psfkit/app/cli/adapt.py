"""`psfkit adapt`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

import psfkit
from psfkit.app.cli.console import Failures, about, progress_bar, say
from psfkit.app.cli.options import Backbone, Device, Overwrite, Photos, Threads
from psfkit.app.cli.targets import target_for


def adapt(
    photos: Photos,
    output: Annotated[str, Option("--output", "-o", metavar="WEIGHTS.safetensors")],
    backbone: Backbone = None,
    start: Annotated[
        Path | None,
        Option(
            metavar="WEIGHTS", readable=False, help="From `train lensbridge`.  [default: shipped]"
        ),
    ] = None,
    pairs: Annotated[
        Path | None,
        Option(
            metavar="DIR", readable=False, help="Pairs without glare, in folders soft and sharp."
        ),
    ] = None,
    steps: Annotated[int | None, Option(min=1, help="[default: a few minutes' worth]")] = None,
    seed: int = 0,
    overwrite: Overwrite = False,
    device: Device = None,
    threads: Threads = None,
) -> None:
    """Fit LensBridge to a lens's glare, for `correct --method lensbridge --weights`."""
    target = target_for(output, photos, (".safetensors",), overwrite, "adapter")
    failures = Failures()
    with about(output), progress_bar("adapting") as progress:
        result = psfkit.adapt(
            photos,
            target,
            backbone=backbone,
            start=start,
            pairs=pairs,
            steps=steps,
            seed=seed,
            overwrite=overwrite,
            device=device,
            threads=threads,
            progress=progress,
            failed=failures,
        )
    say(f"{result.glare:.0%} glare, {result.steps} steps -> {target}")
    raise Exit(failures.status)
