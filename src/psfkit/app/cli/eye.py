"""`psfkit precompensate`."""

from copy import copy
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import psfkit
from psfkit.app.cli.console import progress_bar, reported, say
from psfkit.app.cli.options import Device, Overwrite, Threads, parse_pair
from psfkit.app.cli.process import reuse_memory
from psfkit.app.cli.targets import target_for, targets_for
from psfkit.errors import UsageError, naming
from psfkit.optics.prescription import Eye, parse_number, parse_zernike

Dioptres = Annotated[str | None, Option(metavar="D", help="As on the prescription, or plano.")]
Degrees = Annotated[str | None, Option(metavar="DEG", help="The cylinder's axis.")]
OtherEye = Annotated[str | None, Option(metavar="N", help="For both eyes: the other one's.")]


class MethodName(StrEnum):
    DEFAULT = "default"
    FAST = "fast"
    MONTALTO = "montalto"
    GUZEL = "guzel"
    JI = "ji"
    USRNET = "usrnet"
    DWDN = "dwdn"
    KERUNC = "kerunc"


class ContentName(StrEnum):
    PHOTO = "photo"
    TEXT = "text"


def precompensate(
    inputs: Annotated[
        list[Path], Argument(metavar="IMAGE|VIDEO|DIR...", readable=False, show_default=False)
    ],
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="FILE|DIR/", help="[default: beside each input]"),
    ] = None,
    sphere: Dioptres = None,
    cylinder: Dioptres = None,
    axis: Degrees = None,
    distance_cm: Annotated[
        str | None, Option(metavar="N", help="From the eye to the screen.")
    ] = None,
    ppi: Annotated[str | None, Option(metavar="N", help="The screen's pixels per inch.")] = None,
    age: Annotated[
        str | None, Option(metavar="N", help="Sets how near the eye can focus.  [default: 40]")
    ] = None,
    pupil_mm: Annotated[str | None, Option(metavar="N", help="[default: 3.5]")] = None,
    other_sphere: OtherEye = None,
    other_cylinder: OtherEye = None,
    other_axis: OtherEye = None,
    zernike: Annotated[
        str | None,
        Option(metavar="J=UM...", help="An aberrometer's terms by ANSI index: '7=0.1 12=0.05'."),
    ] = None,
    zernike_pupil_mm: Annotated[
        str | None, Option(metavar="N", help="The pupil that they were measured over.")
    ] = None,
    psf: Annotated[
        Path | None,
        Option(metavar="K.npy", readable=False, help="An exact PSF, in place of a prescription."),
    ] = None,
    content: ContentName = ContentName.PHOTO,
    contrast: Annotated[
        str | None, Option(metavar="X", help="0.1 to 1.  [default: 1 for photos, 0.5 for text]")
    ] = None,
    screen: Annotated[
        str | None, Option(metavar="WxH", help="Lay the picture out for this screen first.")
    ] = None,
    preview: Annotated[
        str | None, Option(metavar="FILE", help="Write what the eye sees, without and with.")
    ] = None,
    coded: Annotated[
        bool, Option("--coded", help="Blur codes, not light: the paper's protocol.")
    ] = False,
    method: Annotated[MethodName | None, Option(help="[default: default; fast for video]")] = None,
    overwrite: Overwrite = False,
    device: Device = None,
    threads: Threads = None,
) -> None:
    """Change pictures and videos so that one person sees them more sharply without glasses."""
    reuse_memory(largest_mb=32, spare_mb=400)  # whole screens
    viewing = {"distance_cm": distance_cm, "ppi": ppi, "age": age, "pupil_mm": pupil_mm}
    first = {
        "sphere": sphere,
        "cylinder": cylinder,
        "axis": axis,
        "zernike_pupil_mm": zernike_pupil_mm,
    }
    other = {"sphere": other_sphere, "cylinder": other_cylinder, "axis": other_axis}
    eyes = _eyes(
        viewing, first | {"zernike": parse_zernike(zernike) if zernike else None}, other, bool(psf)
    )
    share = parse_number(contrast, "contrast") if contrast else None
    size = parse_pair(screen, "--screen") if screen else None
    from psfkit import files

    sources = files.find_shots(inputs, dumps=False, skip=files.PRECOMPENSATED)
    suffixes = [_suffix_for(source) for source in sources]
    targets = targets_for(output, sources, suffixes, tag=files.PRECOMPENSATED)
    if preview and (len(sources) > 1 or files.is_video(sources[0])):
        raise UsageError("--preview is for one picture")
    shown = preview and target_for(
        preview,
        [*sources, *targets],
        (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp"),
        overwrite,
        "preview",
    )
    if shown and shown.resolve() == targets[0].resolve():
        raise UsageError("the preview and the result need names of their own")

    @cache
    def precompensator(for_video: bool) -> psfkit.Precompensator:
        return psfkit.Precompensator(
            eyes,
            psf=psf,
            method=method or ("fast" if for_video else "default"),
            content=content,
            contrast=share,
            screen=size,
            coded=coded,
            device=device,
            threads=threads,
        )

    for line in precompensator(files.is_video(sources[0])).advice:
        say(line)
    done = 0
    for number, (source, target) in enumerate(zip(sources, targets, strict=True), 1):
        with reported(), progress_bar(f"{number}/{len(sources)} {source.name}") as progress:
            files.check_target(target, sources, overwrite)
            work = copy(precompensator(files.is_video(source)))  # a stream of its own
            if files.is_video(source):
                files.rewrite_video(source, target, work, overwrite=overwrite, progress=progress)
            else:
                photo = psfkit.read(source)
                with naming(source):
                    result = work(photo)
                psfkit.write(target, result, overwrite=overwrite)
                if shown:
                    psfkit.write(shown, work.preview(photo, result), overwrite=overwrite)
            say(f"{source} -> {target}")
            done += 1
    if done:
        say("show the result pixel for pixel: no zoom, and no scaling by the screen or the browser")
    raise Exit(0 if done == len(sources) else 1)


def _eyes(viewing: dict, first: dict, other: dict, has_psf: bool) -> list[Eye]:
    viewing, first, other = (
        {k: v for k, v in one.items() if v is not None} for one in (viewing, first, other)
    )
    if has_psf:
        if viewing or first or other:
            raise UsageError("--psf takes the place of the prescription, the distance and the ppi")
        return []
    if not (first.keys() & {"sphere", "cylinder"} and viewing.keys() >= {"distance_cm", "ppi"}):
        raise UsageError("give --sphere, --distance-cm and --ppi, or else --psf")
    if other.keys() == {"axis"}:
        raise UsageError("the other eye needs --other-sphere or --other-cylinder")
    return [Eye(**dict[str, Any](sphere=0) | one | viewing) for one in (first, other) if one]


def _suffix_for(source: Path) -> str:
    """Pictures become PNG, since a lossy format would spoil the fine ripples."""
    from psfkit.files.video import CONTAINERS, is_video

    if not is_video(source):
        return ".png"
    return source.suffix if source.suffix.lower() in CONTAINERS else ".mkv"
