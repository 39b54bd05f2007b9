"""`psfkit train`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import psfkit
from psfkit.app.cli.console import say
from psfkit.app.cli.options import Backbone, Device, Threads


class RecipeName(StrEnum):
    ESTIMATOR = "estimator"
    POOLING = "pooling"
    REFINER = "refiner"
    BAYER = "bayer"
    LENS2ZERNIKE = "lens2zernike"
    INTERPOLATOR = "interpolator"
    PIABC = "piabc"
    PIABC_UNET = "piabc-unet"
    LENSBRIDGE_PRIOR = "lensbridge-prior"
    LENSBRIDGE = "lensbridge"
    USRNET = "usrnet"
    DWDN = "dwdn"
    KERUNC = "kerunc"


class Size(StrEnum):
    COMPACT = "compact"
    PUBLISHED = "published"


def train(
    recipe: Annotated[RecipeName, Argument(help="The network to train.")],
    data: Annotated[
        Path, Option(metavar="DIR", readable=False, help="A folder of sharp photographs.")
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="For checkpoints and weights.")
    ] = Path("runs"),
    size: Annotated[
        Size, Option(help="The shipped size, or that of a paper's network.")
    ] = Size.COMPACT,
    backbone: Backbone = None,
    start: Annotated[
        Path | None, Option(metavar="WEIGHTS", readable=False, help="Go on from these weights.")
    ] = None,
    steps: Annotated[
        int | None, Option(min=1, help="[default: as for the shipped weights]")
    ] = None,
    seed: int = 0,
    device: Device = None,
    threads: Threads = None,
) -> None:
    """Train a network. The same command resumes a run that was stopped."""

    def report(scores: dict[str, float]) -> None:
        say("  ".join(f"{name} {value:.6g}" for name, value in scores.items()))

    weights = psfkit.train(
        recipe.value,
        data,
        output,
        size=size.value,
        backbone=backbone,
        start=start,
        steps=steps,
        seed=seed,
        device=device,
        threads=threads,
        report=report,
    )
    say(f"weights: {weights}")
