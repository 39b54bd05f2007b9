"""`psfkit report`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import psfkit
from psfkit.app.cli.console import say
from psfkit.app.cli.options import Json, Overwrite
from psfkit.app.cli.targets import target_for
from psfkit.errors import PsfkitError


def report(
    profiles: Annotated[
        list[Path], Argument(metavar="P.psf|DIR...", readable=False, show_default=False)
    ],
    output: Annotated[
        str | None,
        Option(
            "--output",
            "-o",
            metavar="REPORT.html|.csv",
            help="[default: a page beside the first profile, unless --json]",
        ),
    ] = None,
    as_json: Json = False,
    limits: Annotated[
        Path | None,
        Option(metavar="FILE", readable=False, help="TOML lines such as min_mtf50_corner = 0.15."),
    ] = None,
    pitch_um: Annotated[
        float | None, Option(help="The pixel pitch, to give line pairs per mm.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Show a lens's PSFs, MTF, astigmatism, colour and decentring. Exits 3 if outside --limits."""
    profiles = [path for given in profiles for path in _profiles_in(given)]
    if not output and not as_json:
        output = str(profiles[0].with_suffix(".html"))
    sources = [*profiles, limits] if limits else profiles
    target = target_for(output, sources, (".html", ".csv"), overwrite) if output else None
    entries = psfkit.report(profiles, target, limits=limits, pitch_um=pitch_um, overwrite=overwrite)
    if as_json:
        print(json.dumps(entries))
    for entry in entries:
        if entry["result"] in ("error", "fail"):
            say(entry.get("error") or f"{entry['profile']}: {'; '.join(entry['failed'])}")
    if target:
        say(f"report: {target}")
    results = {entry["result"] for entry in entries}
    raise Exit(1 if "error" in results else 3 if "fail" in results else 0)


def _profiles_in(given: Path) -> list[Path]:
    if not given.is_dir():
        return [given]
    if found := sorted(path for path in given.glob("[!.]*") if path.suffix.lower() == ".psf"):
        return found
    raise PsfkitError(f"{given}: has no .psf files")
