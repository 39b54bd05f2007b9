"""`psfkit tune`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

import psfkit
from psfkit.app.cli.console import about, progress_bar, say
from psfkit.app.cli.options import Device, Overwrite, ProfileFile, Threads
from psfkit.app.cli.targets import target_for


class Tunable(StrEnum):
    DEFAULT = "default"
    PIABC = "piabc"


def tune(
    profile: ProfileFile,
    output: Annotated[str, Option("--output", "-o", metavar="WEIGHTS.safetensors")],
    method: Annotated[Tunable, Option(help="Whose network to tune.")] = Tunable.DEFAULT,
    pairs: Annotated[
        Path | None,
        Option(metavar="DIR", readable=False, help="Real pairs, in its folders soft and sharp."),
    ] = None,
    photos: Annotated[
        Path | None,
        Option(
            metavar="DIR", readable=False, help="More sharp photos, from any lens, to practise on."
        ),
    ] = None,
    minutes: Annotated[float, Option(help="How long to take.")] = 5.0,
    steps: Annotated[int | None, Option(min=1, help="In place of --minutes.")] = None,
    seed: int = 0,
    overwrite: Overwrite = False,
    device: Device = None,
    threads: Threads = None,
) -> None:
    """Fit a corrector's network to one lens, for `correct --weights`."""
    target = target_for(output, [profile], (".safetensors",), overwrite)
    with about(profile), progress_bar("tuning") as progress:
        result = psfkit.tune(
            profile,
            target,
            method=method.value,
            pairs=pairs,
            photos=photos,
            minutes=minutes,
            steps=steps,
            seed=seed,
            overwrite=overwrite,
            device=device,
            threads=threads,
            progress=progress,
        )
    verdict = "" if result.kept else ", too little, so the shipped weights are written"
    say(f"{result.steps} steps gained {result.gain_db:+.2f} dB on held-out pictures{verdict}")
    say(f"{profile} -> {target}")
