"""Finding the photographs in a folder."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from psfkit.errors import PsfkitError
from psfkit.files import formats, xmp
from psfkit.files.formats import Format
from psfkit.files.identify import HEIC_SUFFIXES, RAW_SUFFIXES, identify
from psfkit.files.problems import naming
from psfkit.files.raw import header_of

_PHOTO_SUFFIXES = formats.BY_SUFFIX.keys() | RAW_SUFFIXES | HEIC_SUFFIXES
_DUMP_SUFFIXES = (".raw", ".bin")
# Pictures by content, but copies of another: cameras' thumbnails, backups, unfinished downloads.
_SIDECAR_ENDINGS = (".thm", "_original", ".bak", "~", ".part", ".crdownload", ".tmp")
# Hidden in all but name: Synology's thumbnails, the debris of a Mac's archives, Windows's bin.
_SYSTEM_FOLDERS = ("@eaDir", "__MACOSX", "$RECYCLE.BIN", "System Volume Information")


def identity(path: Path) -> tuple[int, int] | Path:
    """Return what is equal for all names of one file."""
    try:
        status = path.stat()
    except OSError:
        return path.absolute()
    # Some network file systems number every file 0.
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()


def find_photos(folder: str | Path, skip: str | None = None) -> list[Path]:
    """Return the photos in a folder and below it, each once, in order of name.

    Hidden files, sidecars, a RAW or HEIC with a JPEG twin and results tagged `skip` are passed
    over. A photo that `read` will refuse is listed, so that it is not lost without a word.
    """
    photos, problems = walk(Path(folder), skip)
    if problems:
        raise PsfkitError(next(iter(problems.values())))
    return photos


def dumps_in(folder: Path, pattern: str = "*") -> list[Path]:
    """Return a folder's headerless dumps, which nothing marks but their names."""
    named = (path for path in folder.glob(pattern) if path.suffix.lower() in _DUMP_SUFFIXES)
    return sorted(
        path for path in named if all(map(_is_visible, map(Path, path.relative_to(folder).parts)))
    )


def find_shots(inputs: Sequence[Path], dumps: bool, skip: str | None = None) -> list[Path]:
    """Return the files among `inputs`, and the photos or else the `dumps` in its folders."""
    shots: dict[object, Path] = {}
    for given in inputs:
        found = [given]
        if os.path.isdir(given):  # noqa: PTH112 (never raises)
            found = dumps_in(given) if dumps else find_photos(given, skip)
            if not found:
                raise PsfkitError(
                    f"{given}: has no {' or '.join(_DUMP_SUFFIXES) if dumps else 'photos'}"
                )
        for path in found:
            shots.setdefault(identity(path), path)
    return list(shots.values())


def walk(root: Path, skip: str | None, twins: bool = False) -> tuple[list[Path], dict[Path, str]]:
    """Return a tree's photos but for results tagged `skip`, and a message for each bad folder.

    With `twins`, a RAW file counts beside the JPEG of its name.
    """
    photos: list[Path] = []
    problems = {}
    seen = set()
    folders = deque([root])
    while folders:
        folder = folders.popleft()
        if identity(folder) in seen:
            continue
        seen.add(identity(folder))
        try:
            with naming(folder):
                entries = sorted(filter(_is_visible, folder.iterdir()))
                inner = {entry for entry in entries if entry.is_dir()}
        except PsfkitError as error:
            problems[folder] = str(error)
            continue
        # Links come last, here and below, so that a photo goes by its real name if it can.
        folders.extendleft(entry for entry in sorted(inner) if not entry.is_symlink())
        folders.extend(entry for entry in sorted(inner) if entry.is_symlink())
        photos += _photos_among([entry for entry in entries if entry not in inner], skip, twins)
    unique: dict[object, Path] = {}
    for photo in sorted(photos, key=Path.is_symlink):
        unique.setdefault(identity(photo), photo)
    return sorted(unique.values()), problems


def _is_visible(path: Path) -> bool:
    return not path.name.startswith(".") and path.name not in _SYSTEM_FOLDERS


def mark_of(path: Path, kind: Format | None = None) -> bytes:
    """Return a photo's XMP, from its header alone. psfkit writes no HEIC, so that has none."""
    kind = kind or identify(path)
    if kind is formats.HEIC:
        return b""
    return (kind.open or header_of)(path)[1].xmp


def _photos_among(files: list[Path], skip: str | None, twins: bool) -> Iterator[Path]:
    undeveloped = []
    jpeg_stems = set()
    for path in files:
        if path.name.lower().endswith(_SIDECAR_ENDINGS):
            continue
        kind = None
        try:
            with naming(path):
                if skip and path.stem.endswith(f"_{skip}") and not path.stat().st_size:
                    continue  # a result's name, claimed an instant before a kill
                kind = identify(path)
                if skip and xmp.tag_of(mark_of(path, kind)) == skip:
                    continue
        except PsfkitError:
            if kind or path.suffix.lower() in _PHOTO_SUFFIXES:
                yield path
            continue
        if kind is formats.JPEG:
            jpeg_stems.add(path.stem.casefold())
        if kind is formats.HEIC or (kind is formats.RAW and not twins):
            undeveloped.append(path)
        else:
            yield path
    yield from (path for path in undeveloped if path.stem.casefold() not in jpeg_stems)
