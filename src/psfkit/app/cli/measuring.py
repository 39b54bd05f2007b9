"""The commands that measure a lens: `chart`, `calibrate` and `sfr`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import psfkit
from psfkit.app.cli.console import about, progress_bar, reported, say
from psfkit.app.cli.options import (
    CropText,
    Device,
    FNumber,
    FocalMm,
    Json,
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
from psfkit.app.cli.targets import target_for, targets_for

Linear = Annotated[bool, Option("--linear", help="The codes are light: undo no tone curve.")]


class MethodName(StrEnum):
    DEFAULT = "default"
    CIRCLEFLOW = "circleflow"


def chart(
    output: Annotated[str, Option("--output", "-o", metavar="CHART.pdf|.svg|.png")],
    paper: Annotated[
        str | None, Option(help="a0 to a4, letter, legal, tabloid, or WxH in mm.  [default: a4]")
    ] = None,
    screen: Annotated[str | None, Option(metavar="WxH", help="A screen's size in pixels.")] = None,
    discs: Annotated[
        int | None, Option(help="Along the longer side.  [default: 60 on paper, 24 on a screen]")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Draw the grid of discs to print or to show, and say how to shoot it."""
    from psfkit.api.chart import GUIDE

    size = parse_pair(screen, "--screen") if screen else None
    suffixes = (".png", ".svg", ".pdf") if screen else (".pdf", ".svg", ".png")
    target = target_for(output, [], suffixes, overwrite, stem="chart")
    psfkit.chart(target, paper=paper, screen=size, discs=discs, overwrite=overwrite)
    say(f"chart: {target}")
    for number, line in enumerate(GUIDE.splitlines(), 1):
        say(f"{number:2}. {line}")


def calibrate(
    shots: Photos,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="P.psf|DIR/", help="[default: beside the first shot]"),
    ] = None,
    method: Annotated[
        MethodName, Option(help="circleflow is the paper's, and far slower.")
    ] = MethodName.DEFAULT,
    grid: Annotated[
        str | None, Option(metavar="ROWSxCOLS", help="[default: chosen from the discs]")
    ] = None,
    each: Annotated[bool, Option("--each", help="Make one profile for each shot.")] = False,
    raw: RawText = None,
    linear: Linear = False,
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
    """Measure a lens from shots of a grid of discs."""
    from psfkit.files import DumpLayout, find_shots

    cells = parse_pair(grid, "--grid") if grid else None
    layout = DumpLayout.parse(raw) if raw else None
    box, frame_px = parse_crop(crop), parse_pair(frame, "--frame") if frame else None
    shots = find_shots(shots, dumps=bool(raw))
    groups = [[shot] for shot in shots] if each else [shots]
    targets = targets_for(output, [group[0] for group in groups], [".psf"] * len(groups))
    done = 0
    for number, (group, target) in enumerate(zip(groups, targets, strict=True), 1):
        with reported(), progress_bar(f"{number}/{len(groups)} {target.name}") as progress:
            target_for(str(target), shots, (".psf",), overwrite)
            with about(group[0] if len(group) == 1 else target):
                profile = psfkit.calibrate(
                    group,
                    method=method.value,
                    grid=cells,
                    raw=layout,
                    linear=linear,
                    lens=lens,
                    focal_mm=focal_mm,
                    f_number=f_number,
                    crop=box,
                    frame_px=frame_px,
                    turn=turn,
                    device=device,
                    threads=threads,
                    progress=progress,
                )
            profile.save(target, overwrite=overwrite)
            say(f"{group[0] if len(group) == 1 else f'{len(group)} shots'} -> {target}")
            done += 1
    if len(groups) > 1:
        say(f"{done} done, {len(groups) - done} failed")
    raise Exit(0 if done == len(groups) else 1)


def sfr(
    image: Annotated[Path, Argument(metavar="EDGE_IMAGE", readable=False)],
    linear: Linear = False,
    raw: RawText = None,
    crop: Annotated[
        str | None, Option(metavar="WxH+X+Y", help="Look for the edge in this part alone.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Measure a slanted edge's frequency response, after ISO 12233."""
    box = parse_crop(crop)
    result = psfkit.sfr(image, linear=linear, raw=raw, crop=box)
    if as_json:
        print(json.dumps(result))
        return
    import numpy as np

    print("edge   {direction}, slanted by {slant_deg:.1f} degrees, in ".format(**result), end="")
    print("{2}x{3}+{0}+{1}".format(*result["region"]))
    print("MTF50  " + (f"{result['mtf50']:.4f}" if result["mtf50"] else "over 1") + " cycles/px")
    print(f"noise  {result['noise']:.3f} RMS in the response at 0.25 cycles/px")
    curves = [name for name in ("sfr", "red", "green", "blue") if name in result]
    print("\ncycles/px" + "".join(f"{name:>7}" for name in curves))
    for frequency in np.linspace(0.05, 0.5, 10):
        values = (np.interp(frequency, result["frequency"], result[name]) for name in curves)
        print(f"{frequency:9.2f}" + "".join(f"{value:7.3f}" for value in values))
