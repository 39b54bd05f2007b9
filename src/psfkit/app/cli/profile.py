"""`psfkit profile`: making, exporting and showing profiles, and the store."""

import io
import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

import psfkit
from psfkit.app.cli.console import about, plain, reported, say
from psfkit.app.cli.options import (
    FNumber,
    FocalMm,
    Json,
    Overwrite,
    ProfileFile,
    parse_pair,
    parse_sides,
)
from psfkit.app.cli.targets import target_for
from psfkit.atomic import write_bytes
from psfkit.errors import UsageError, naming

app = Typer(
    rich_markup_mode=None,
    no_args_is_help=True,
    help="Import, export, inspect and store lens profiles.",
)
Frame = Annotated[str, Option(metavar="WxH", help="The size in pixels of the frame.")]
Output = Annotated[str, Option("--output", "-o", metavar="P.psf")]


@app.command("import")
def import_profile(
    source: Annotated[Path, Argument(metavar="KERNELS.npy|LENS.zmx|LENS.json", readable=False)],
    frame: Frame,
    output: Output,
    camera: Annotated[str | None, Option(help="The camera's name.")] = None,
    lens: Annotated[str | None, Option(help="The lens's name.")] = None,
    sensor_mm: Annotated[
        str | None, Option(metavar="WxH", help="For a design: the sensor's size.")
    ] = None,
    focal_mm: Annotated[float | None, Option(help="For kernels: their focal length.")] = None,
    f_number: Annotated[
        float | None, Option(help="The aperture.  [default for a design: its widest]")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Make a profile of a lens design, or of kernels (rows, columns, 1 or 3, k, k) or (k, k)."""
    frame_px, is_design = parse_pair(frame, "--frame"), source.suffix.lower() in (".zmx", ".json")
    if is_design != bool(sensor_mm) or (is_design and focal_mm):
        raise UsageError("a .zmx or .json design needs --sensor-mm; --focal-mm is for kernels")
    target = target_for(output, [source], (".psf",), overwrite)
    if sensor_mm:
        sensor = parse_sides(sensor_mm, "--sensor-mm")
        with about(source):
            profile = psfkit.import_design(
                source, frame_px, sensor, f_number=f_number, camera=camera, lens=lens
            )
        (setting,) = profile.settings
        say(f"focal length {setting.focal_mm} mm, at f/{setting.f_number}")
    else:
        from psfkit.profiles.exchange import open_kernels

        array = open_kernels(source)
        with naming(source):
            profile = psfkit.Profile.from_kernels(
                array, frame_px, camera=camera, lens=lens, focal_mm=focal_mm, f_number=f_number
            )
    profile.save(target, overwrite=overwrite)
    say(f"{source} -> {target}")


@app.command()
def gaussian(
    number: Annotated[int, Argument(min=1, max=80, help="PIABC was trained on 1 to 40.")],
    frame: Frame,
    output: Output,
    overwrite: Overwrite = False,
) -> None:
    """Make a profile of one of PIABC's 80 Gaussian lenses."""
    frame_px = parse_pair(frame, "--frame")
    target = target_for(output, [], (".psf",), overwrite, f"gaussian-{number}")
    psfkit.gaussian_profile(number, frame_px).save(target, overwrite=overwrite)
    say(f"Gaussian lens {number} -> {target}")


@app.command()
def densify(
    profile: ProfileFile,
    output: Output,
    grid: Annotated[
        str | None, Option(metavar="ROWSxCOLS", help="[default: at least 15 along the longer side]")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Fill in a profile that is known at few points, by PIABC's learned interpolation."""
    shape = parse_pair(grid, "--grid") if grid else None
    target = target_for(output, [profile], (".psf",), overwrite)
    loaded = psfkit.Profile.load(profile)
    with naming(profile), about(profile):
        dense = psfkit.densify(loaded, shape)
    dense.save(target, overwrite=overwrite)
    say(f"{profile} -> {target}")


@app.command()
def export(
    profile: ProfileFile,
    output: Annotated[str, Option("--output", "-o", metavar="KERNELS.npy")],
    grid: Annotated[
        str | None, Option(metavar="ROWSxCOLS", help="[default: the profile's own]")
    ] = None,
    size: Annotated[
        int | None, Option(min=1, help="A kernel's side in pixels.  [default: whole]")
    ] = None,
    focal_mm: FocalMm = None,
    f_number: FNumber = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a profile's kernels, at pixel pitch, for other tools."""
    import numpy as np

    shape = parse_pair(grid, "--grid") if grid else None
    target = target_for(output, [profile], (".npy",), overwrite)
    loaded, file = psfkit.Profile.load(profile), io.BytesIO()
    with naming(profile):
        np.save(file, loaded.kernels(shape, size, focal_mm=focal_mm, f_number=f_number))
    write_bytes(target, file.getvalue(), overwrite=overwrite)
    say(f"{profile} -> {target}")


@app.command()
def show(profile: ProfileFile, as_json: Json = False) -> None:
    """Print what a profile is for, and how blurred the lens is from the centre to the corners."""
    from psfkit.profiles.summary import summarise

    summary = summarise(psfkit.Profile.load(profile))
    if as_json:
        print(json.dumps(summary, indent=2))
        return
    print("frame   {}x{} px, {} colour".format(*summary["frame_px"], summary["colour"]))
    for label, value in (
        ("camera", summary["camera"]),
        ("lens", summary["lens"]),
        ("made by", summary["made"].get("method")),
    ):
        print(f"{label:8}{plain(value or 'not known')}")
    for field in summary["fields"]:
        forms = {"focal_mm": "{:g} mm", "f_number": "f/{:g}", "distance_m": "focused at {:g} m"}
        setting = [form.format(field[key]) for key, form in forms.items() if field[key]]
        print("\n" + ", ".join([*setting, "{}x{} nodes".format(*field["grid"])]))
        print("height  RMS radius px  MTF50 cycles/px  lateral colour px")
        for row in field["heights"]:
            mtf50 = f"{row['mtf50']:.3f}" if row["mtf50"] else "over 0.5"
            height, radius, colour = row["height"], row["rms_px"], row["lateral_colour_px"]
            print(f"{height:6.2f}  {radius:13.2f}  {mtf50:>15}  {colour:17.2f}")


@app.command()
def add(
    profiles: Annotated[list[Path], Argument(metavar="P.psf...", readable=False)],
    camera: Annotated[str | None, Option(help="The camera's name, as EXIF has it.")] = None,
    lens: Annotated[str | None, Option(help="The lens's name, as EXIF or --lens has it.")] = None,
) -> None:
    """Keep copies of profiles in your store, where `correct` finds them."""
    done = 0
    for path in profiles:
        with reported():
            profile = psfkit.Profile.load(path)
            with naming(path):
                say(f"{path} -> {psfkit.store.add(profile, camera=camera, lens=lens)}")
            done += 1
    raise Exit(0 if done == len(profiles) else 1)


@app.command("list")
def list_stored(as_json: Json = False) -> None:
    """Print the stored profiles."""
    with about(psfkit.store.folder()):
        entries = psfkit.store.entries()
    if as_json:
        rows = [{"name": one.name, "title": one.title, **vars(one)} for one in entries]
        print(json.dumps(rows, indent=2, default=str))
        return
    for one in entries:
        settings = (
            " ".join(
                form % value for form, value in zip(("%g mm", "f/%g"), pair, strict=True) if value
            )
            for pair in one.settings
        )
        facts = [one.title, "{}x{}".format(*one.frame_px), *filter(None, settings)]
        print(plain(f"{one.name}  {', '.join(facts)}"))
    say(f"{len(entries)} in {psfkit.store.folder()}")


@app.command()
def remove(name: Annotated[str, Argument(help="As `list` prints it, or the lens's name.")]) -> None:
    """Take a profile out of your store."""
    say(f"moved to {psfkit.store.remove(name)}")
