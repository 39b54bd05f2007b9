"""`psfkit evaluate`."""

import json
import math
from pathlib import Path
from statistics import fmean
from typing import Annotated

from typer import Argument, Exit

import psfkit
from psfkit.app.cli.console import plain, say
from psfkit.app.cli.options import Json
from psfkit.errors import PsfkitError, naming


def evaluate(
    result: Annotated[Path, Argument(metavar="RESULT|DIR", readable=False)],
    reference: Annotated[Path, Argument(metavar="REFERENCE|DIR", readable=False)],
    as_json: Json = False,
) -> None:
    """Score results against sharp references: PSNR and SSIM. Folders are matched by name."""
    from psfkit.files.pairs import pair_up

    pairs, scores = pair_up(result, reference), {}
    for path, candidates in pairs.items():
        try:
            if len(candidates) != 1:
                raise PsfkitError(
                    f"{path}: {reference} has {len(candidates)} photos of that name, not one"
                )
            photos = psfkit.read(path), psfkit.read(candidates[0])
            with naming(path):
                scores[str(path)] = psfkit.evaluate(*photos)
        except PsfkitError as error:
            say(str(error))
    if scores:
        mean = {
            key: fmean(row[key] for row in scores.values()) for key in next(iter(scores.values()))
        }
        if as_json:
            rows = [{"file": name, **_for_json(row)} for name, row in scores.items()]
            print(json.dumps({**_for_json(mean), "files": rows}, indent=2))
        else:
            for name, row in [*scores.items(), *[("mean", mean)] * (len(scores) > 1)]:
                print(f"PSNR {row['psnr']:6.2f} dB  SSIM {row['ssim']:.4f}  {plain(name)}")
    raise Exit(0 if len(scores) == len(pairs) else 1)


def _for_json(scores: dict[str, float]) -> dict[str, float | None]:
    """JSON has no infinity, which is the PSNR of equal pictures."""
    return {key: value if math.isfinite(value) else None for key, value in scores.items()}
