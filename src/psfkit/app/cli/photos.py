"""The commands that turn photos into photos: `correct` and `simulate`."""

import itertools
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

import psfkit
from psfkit.app.cli.console import progress_bar
from psfkit.app.cli.options import (
    CropText,
    Device,
    FNumber,
    FocalMm,
    Json,
    Overwrite,
    Photos,
    RawText,
    Threads,
    Turn,
    parse_crop,
)
from psfkit.app.cli.outcomes import Tally
from psfkit.app.cli.process import reuse_memory

Output = Annotated[
    str | None,
    Option(
        "--output",
        "-o",
        metavar="FILE|DIR/",
        help="Where results go.  [default: beside each photo]",
    ),
]


class MethodName(StrEnum):
    DEFAULT = "default"
    FAST = "fast"
    PIABC = "piabc"
    LENSBRIDGE = "lensbridge"


def correct(
    photos: Photos,
    output: Output = None,
    profile: Annotated[
        Path | None,
        Option(
            metavar="P.psf", readable=False, help="The lens's profile.  [default: a stored one]"
        ),
    ] = None,
    strength: Annotated[float, Option(min=0, max=2, help="0 changes nothing.")] = 1.0,
    method: Annotated[
        MethodName,
        Option(help="fast leaves out the refiner network; the other two are the papers'."),
    ] = MethodName.DEFAULT,
    trust_profile: Annotated[
        bool,
        Option(
            "--trust-profile", help="Apply the profile even to a photo that looks too sharp for it."
        ),
    ] = False,
    lens: Annotated[
        str | None, Option(help="A stored profile's lens, where EXIF does not name it.")
    ] = None,
    blind: Annotated[
        bool, Option("--blind", help="Estimate the lens from each photo, whatever is stored.")
    ] = False,
    keep_purple: Annotated[
        bool, Option("--keep-purple", help="Leave the purple round blown highlights alone.")
    ] = False,
    deglare: Annotated[
        bool | None,
        Option(
            help="Remove the veil that each photo shows, or none.  [default: the profile's]",
            show_default=False,
        ),
    ] = None,
    weights: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            readable=False,
            help="The method's network, from `tune`, `adapt` or `train`.",
        ),
    ] = None,
    focal_mm: FocalMm = None,
    f_number: FNumber = None,
    crop: CropText = None,
    turn: Turn = None,
    raw: RawText = None,
    format: Annotated[
        str | None,
        Option(
            metavar="SUFFIX",
            help="Of the results, such as jpg.  [default: the photo's; dng for RAW]",
        ),
    ] = None,
    overwrite: Overwrite = False,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Work on this Ray cluster, or on a `local` one.")
    ] = None,
    as_json: Json = False,
    device: Device = None,
    threads: Threads = None,
) -> None:
    """Remove a lens's softness, colour fringes and glare from photos."""
    reuse_memory(largest_mb=16, spare_mb=100)  # tiles, and not the strips of a whole frame
    box, tally = parse_crop(crop), Tally()
    with progress_bar("correcting") as progress:
        psfkit.correct_files(
            photos,
            output,
            profile,
            format=format,
            raw=raw,
            overwrite=overwrite,
            ray=ray,
            progress=progress,
            finished=tally,
            lens=lens,
            blind=blind,
            keep_purple=keep_purple,
            deglare=deglare,
            method=method.value,
            strength=strength,
            trust_profile=trust_profile,
            weights=weights,
            focal_mm=focal_mm,
            f_number=f_number,
            crop=box,
            turn=turn,
            device=device,
            threads=threads,
        )
    raise Exit(tally.summed_up(as_json))


def simulate(
    photos: Photos,
    profile: Annotated[Path, Option(metavar="P.psf", readable=False, help="The lens's profile.")],
    output: Output = None,
    shot_noise: Annotated[
        float, Option(min=0, help="Noise variance for each unit of light.")
    ] = 0.0,
    read_noise: Annotated[float, Option(min=0, help="Noise variance in the dark.")] = 0.0,
    seed: Annotated[int, Option(help="Of the first photo's noise; then one more each.")] = 0,
    focal_mm: FocalMm = None,
    f_number: FNumber = None,
    crop: CropText = None,
    turn: Turn = None,
    raw: RawText = None,
    overwrite: Overwrite = False,
    device: Device = None,
    threads: Threads = None,
) -> None:
    """Blur sharp photos as a lens would."""
    from psfkit.app.batch.local import run_here
    from psfkit.app.batch.tasks import Steps
    from psfkit.files import SIMULATED, DumpLayout, plan

    seeds, tally = itertools.count(seed), Tally()
    box, layout = parse_crop(crop), DumpLayout.parse(raw) if raw else None
    jobs = plan(photos, output, overwrite=overwrite, tag=SIMULATED, dumps=bool(raw))
    lens = psfkit.Profile.load(profile)
    steps = Steps(
        lambda photo, progress: psfkit.simulate(
            photo,
            lens,
            shot_noise=shot_noise,
            read_noise=read_noise,
            seed=next(seeds),
            focal_mm=focal_mm,
            f_number=f_number,
            crop=box,
            turn=turn,
            device=device,
            threads=threads,
        ),
        overwrite,
        layout,
    )
    run_here(jobs, steps, lambda _: None, tally)
    raise Exit(tally.summed_up())
