"""The user's own profiles: a folder of `.psf` files.

A file is named after its content and never changed, so writers need no lock and lose nothing.
"""

import hashlib
import logging
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from platformdirs import user_data_path

from psfkit.atomic import write_bytes
from psfkit.errors import PsfkitError, naming
from psfkit.profiles.profile import Profile, Setting, title_of
from psfkit.profiles.storage import Label, load_label, load_profile, profile_bytes

log = logging.getLogger("psfkit")


def folder() -> Path:
    return Path(os.environ.get("PSFKIT_STORE") or user_data_path("psfkit", False) / "profiles")


def same_name(first: str | None, second: str | None) -> bool:
    """Return whether two names differ at most in spaces, letter case and the slash in f/2."""
    one, other = (re.sub(r"[\s/]", "", name or "").casefold() for name in (first, second))
    return one == other


@dataclass(frozen=True)
class Entry(Label):
    """A stored profile, as far as its header tells."""

    path: Path

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def title(self) -> str:
        return title_of(self.lens, self.camera)


def _unless_damaged[Loaded](load: Callable[[Path], Loaded], path: Path) -> Loaded | None:
    try:
        return load(path)
    except PsfkitError as error:
        log.warning(f"a stored profile is passed over: {error}")
        return None


@lru_cache(maxsize=4096)
def _entry(path: Path, _changed_ns: int) -> Entry | None:
    label = _unless_damaged(load_label, path)
    return Entry(**vars(label), path=path) if label else None


def entries() -> list[Entry]:
    """Return the stored profiles, the newest first."""
    with naming(folder()):
        times = {path: path.lstat().st_mtime_ns for path in folder().glob("[!.]*.psf")}
    found = (_entry(path, times[path]) for path in sorted(times, key=lambda path: -times[path]))
    return [entry for entry in found if entry]


def add(profile: Profile, *, camera: str | None = None, lens: str | None = None) -> str:
    """Store a copy of a profile, under other names if given, and return its name in the store."""
    profile = replace(profile, camera=camera or profile.camera, lens=lens or profile.lens)
    if not (profile.lens or (profile.camera and all(one.f_number for one in profile.settings))):
        raise PsfkitError("names no lens, so no photo could find it: give --lens")
    data = profile_bytes(profile)
    words = re.sub(r"[^a-z0-9]+", "-", (profile.lens or profile.title).lower())[:60].strip("-")
    name = f"{words or 'lens'}-{hashlib.sha256(data).hexdigest()[:8]}"
    write_bytes(folder() / f"{name}.psf", data, overwrite=True)
    return name


def remove(name: str) -> Path:
    """Take out the one profile of this name or lens; return where its file has been moved."""
    found = [path for path in folder().glob("*.psf") if name in (path.stem, path.name)]
    found = found or [
        entry.path for entry in entries() if entry.lens and same_name(entry.lens, name)
    ]
    if len(found) != 1:
        many = f"{name!r} has several profiles; name one of " + ", ".join(p.stem for p in found)
        raise PsfkitError(many if found else f"no stored profile is called {name!r}")
    removed = folder() / "removed" / found[0].name
    with naming(found[0]):
        removed.parent.mkdir(exist_ok=True)
        return found[0].replace(removed)


@lru_cache(maxsize=4)
def together(alike: Sequence[Entry]) -> Profile | None:
    """Return one profile with the settings of entries of one frame; of twins, the surer."""
    profiles = [one for entry in alike if (one := _unless_damaged(load_profile, entry.path))]
    if not profiles:
        return None
    best: dict[tuple[float | None, float | None], Setting] = {}
    settings = (setting for profile in profiles for setting in profile.settings)
    for setting in sorted(settings, key=lambda one: round(float(one.field.uncertainty.mean()), 2)):
        best.setdefault((setting.focal_mm, setting.f_number), setting)
    glare = next((one.glare for one in profiles if one.glare), None)
    return replace(profiles[0], settings=tuple(best.values()), made={}, glare=glare)
