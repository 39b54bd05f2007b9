"""`psfkit estimate`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

import psfkit
from psfkit.app.cli.console import Failures, about, progress_bar, say
from psfkit.app.cli.options import (
    CropText,
    Device,
    FNumber,
    FocalMm,
    Lens,
    Overwrite,
    Photos,
    RawText,
    Threads,
    Turn,
    WholeFrame,
    parse_crop,
    parse_pair,
)
from psfkit.app.cli.targets import is_folder, target_for
from psfkit.errors import PsfkitError


def estimate(
    photos: Photos,
    output: Annotated[
        str,
        Option("--output", "-o", metavar="P.psf|DIR/", help="A folder takes one for each lens."),
    ],
    method: Annotated[
        str, Option(help="default, or lens2zernike, which finds wavefronts for the report too.")
    ] = "default",
    glare: Annotated[
        bool, Option("--glare", help="Learn the lens's veiling glare too; give 20 varied photos.")
    ] = False,
    raw: RawText = None,
    lens: Lens = None,
    focal_mm: FocalMm = None,
    f_number: FNumber = None,
    crop: CropText = None,
    frame: WholeFrame = None,
    turn: Turn = None,
    overwrite: Overwrite = False,
    device: Device = None,
    threads: Threads = None,
) -> None:
    """Learn a lens's profile from ordinary photos."""
    box, frame_px = parse_crop(crop), parse_pair(frame, "--frame") if frame else None
    if not is_folder(output):
        target_for(output, photos, (".psf",), overwrite)
    from psfkit.api.estimation import several_lenses

    failures = Failures()
    with about(output), progress_bar("photos") as progress:
        profiles = psfkit.estimate_each(
            photos,
            method=method,
            glare=glare,
            raw=raw,
            lens=lens,
            focal_mm=focal_mm,
            f_number=f_number,
            crop=box,
            frame_px=frame_px,
            turn=turn,
            device=device,
            threads=threads,
            progress=progress,
            failed=failures,
        )
    if len(profiles) > 1 and not is_folder(output):
        raise PsfkitError(
            several_lenses(profiles) + ": end -o in a slash to get a profile for each"
        )
    targets: list[Path] = []
    for profile in profiles:
        stem = re.sub(r"[^\w.]+", "-", profile.title)[:80].strip("-.")
        stem += f"-{len(targets) + 1}" * any(
            one.stem.casefold() == stem.casefold() for one in targets
        )
        targets.append(target_for(output, photos, (".psf",), overwrite, stem))
    for profile, target in zip(profiles, targets, strict=True):
        profile.save(target, overwrite=overwrite)
        say(f"{profile.title}, from {sum(profile.made['photos'])} of the photos -> {target}")
    raise Exit(failures.status)
