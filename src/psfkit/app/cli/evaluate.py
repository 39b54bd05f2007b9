"""`psfkit evaluate`."""

import json
import math
from pathlib import Path
from statistics import fmean
from typing import Annotated

from typer import Argument, Exit, Option

import psfkit
from psfkit.app.cli.console import plain, reported
from psfkit.app.cli.options import Json
from psfkit.errors import PsfkitError, naming


def evaluate(
    result: Annotated[Path, Argument(metavar="RESULT|DIR", readable=False)],
    reference: Annotated[Path, Argument(metavar="REFERENCE|DIR", readable=False)],
    metrics: Annotated[
        str | None,
        Option(
            help="Any of psnr, ssim, ms_ssim, stress, nrmse, corr, fsim, lpips.  "
            "[default: all but lpips]"
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Score results against references. Folders are matched by name."""
    from psfkit.api.evaluation import USUAL
    from psfkit.files.pairs import pair_up

    names = metrics.lower().replace("-", "_").replace(",", " ").split() if metrics else USUAL
    pairs, scores = pair_up(result, reference), {}
    for path, candidates in pairs.items():
        with reported():
            if len(candidates) != 1:
                raise PsfkitError(
                    f"{path}: {reference} has {len(candidates)} photos of that name, not one"
                )
            photos = psfkit.read(path), psfkit.read(candidates[0])
            with naming(path):
                scores[str(path)] = psfkit.evaluate(*photos, names)
    if scores:
        mean = {
            key: fmean(row[key] for row in scores.values()) for key in next(iter(scores.values()))
        }
        if as_json:
            rows = [{"file": name, **_for_json(row)} for name, row in scores.items()]
            print(json.dumps({**_for_json(mean), "files": rows}, indent=2))
        else:
            for name, row in [*scores.items(), *[("mean", mean)] * (len(scores) > 1)]:
                print(*(_cell(*item) for item in row.items()), plain(name), sep="  ")
    raise Exit(0 if len(scores) == len(pairs) else 1)


def _cell(name: str, value: float) -> str:
    return (
        f"PSNR {value:6.2f} dB"
        if name == "psnr"
        else f"{name.upper().replace('_', '-')} {value:.4f}"
    )


def _for_json(scores: dict[str, float]) -> dict[str, float | None]:
    """JSON has no infinity, which is the PSNR of equal pictures."""
    return {key: value if math.isfinite(value) else None for key, value in scores.items()}
