"""One entry of a report for each setting of a profile."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from psfkit.app.report.limits import failures
from psfkit.errors import PsfkitError
from psfkit.optics.field import PSFField
from psfkit.profiles.aberrations import aberrations_of
from psfkit.profiles.figures import figures_of
from psfkit.profiles.profile import Profile, Wavefronts


@dataclass(frozen=True, eq=False)
class Entry:
    """What `--json` prints, and the field behind it; a profile that cannot be read has none."""

    figures: dict[str, Any]
    field: PSFField | None = None
    wavefronts: Wavefronts | None = None


def entries_of(
    profile: Profile | str | os.PathLike[str],
    limits: Mapping[str, float] | None,
    pitch_um: float | None,
) -> Iterator[Entry]:
    name = None if isinstance(profile, Profile) else str(profile)
    try:
        profile = profile if isinstance(profile, Profile) else Profile.load(profile)
    except PsfkitError as error:
        yield Entry({"profile": name, "result": "error", "error": str(error)})
        return
    pitch_um = pitch_um or profile.pitch_um
    for number, setting in enumerate(profile.settings):
        figures = figures_of(setting.field, profile.coverage(number))
        summary = figures["summary"]
        if pitch_um:
            for key in [key for key in summary if key.startswith("mtf50")]:
                summary[f"{key}_lpmm"] = summary[key] and round(summary[key] * 1000 / pitch_um, 2)
        failed = failures(summary, limits or {})
        about = {
            "profile": name,
            "camera": profile.camera,
            "lens": profile.lens,
            "focal_mm": setting.focal_mm,
            "f_number": setting.f_number,
            "frame_px": list(profile.frame_px),
            "pitch_um": pitch_um,
            "result": limits and ("fail" if failed else "pass"),
            "failed": failed,
        }
        if setting.wavefronts:
            figures["aberrations"] = aberrations_of(setting.wavefronts, setting.field)
        yield Entry(about | figures, setting.field, setting.wavefronts)
