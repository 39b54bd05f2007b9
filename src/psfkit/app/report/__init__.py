"""`report`: what profiles say of their lenses, as figures, a page or a table."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from psfkit.app.report.entries import entries_of
from psfkit.app.report.limits import checked_limits, read_limits
from psfkit.app.report.page import page
from psfkit.app.report.table import table
from psfkit.atomic import write_bytes
from psfkit.errors import PsfkitError, UsageError
from psfkit.profiles.profile import Profile, require_positive

PathLike = str | os.PathLike[str]
WRITERS = {".html": page, ".csv": table}


def report(
    profiles: Profile | PathLike | Sequence[Profile | PathLike],
    output: PathLike | None = None,
    *,
    limits: Mapping[str, float] | PathLike | None = None,
    pitch_um: float | None = None,
    overwrite: bool = False,
) -> list[dict[str, Any]]:
    """Return the figures of each setting of each profile, and write them to a .html or .csv file.

    `limits` is a TOML file or a mapping, with keys such as `min_mtf50_corner`. Of several files,
    one that cannot be read gives an entry with its `error`.
    """
    write = WRITERS.get(Path(output).suffix.lower()) if output else None
    if output and not write:
        raise UsageError(f"{output}: a report's name must end in {' or '.join(WRITERS)}")
    require_positive("the pixel pitch", pitch_um)
    if limits is not None:
        limits = (
            checked_limits(limits) if isinstance(limits, Mapping) else read_limits(Path(limits))
        )
    profiles = [profiles] if isinstance(profiles, Profile | str | os.PathLike) else profiles
    entries = [entry for profile in profiles for entry in entries_of(profile, limits, pitch_um)]
    if all(entry.field is None for entry in entries):
        raise PsfkitError("; ".join(entry.figures["error"] for entry in entries) or "no profiles")
    if output and write:
        write_bytes(Path(output), write(entries).encode(errors="replace"), overwrite=overwrite)
    return [entry.figures for entry in entries]
