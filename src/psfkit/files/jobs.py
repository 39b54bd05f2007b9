"""Which files a run reads and writes, settled before any work is done."""

import itertools
import os
import unicodedata
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from psfkit.atomic import EXISTS
from psfkit.errors import PsfkitError, UsageError
from psfkit.files import formats
from psfkit.files.folders import dumps_in, identity, walk
from psfkit.files.identify import HEIC_SUFFIXES, RAW_SUFFIXES, identify
from psfkit.files.problems import naming
from psfkit.files.xmp import CORRECTED


@dataclass(frozen=True)
class Job:
    """A photo and where its result goes, or else one line, with the file's name, on why not."""

    source: Path
    target: Path | None
    problem: str | None = None


def plan(
    inputs: Sequence[str | Path],
    output: str | os.PathLike[str] | None,
    *,
    overwrite: bool,
    tag: str = CORRECTED,
    format: str | None = None,
    dumps: bool = False,
) -> list[Job]:
    """Return a job for each photo among the input files and folders. Nothing is written.

    `output` is a folder if it is one or is a string that ends in a slash, and else a file.
    Without it, a result is `<stem>_<tag><suffix>` beside its source. Results of that kind are
    passed over in folders. A `format` is a suffix in place of the sources' own.
    `dumps` are headerless.
    """
    target = None if output is None else Path(output)
    to_folder = target is not None and (
        str(output).endswith(("/", os.sep)) or os.path.isdir(target)  # noqa: PTH112 (never raises)
    )
    if target and not to_folder:
        formats.for_output(target)
    suffix = format and "." + format.lower().lstrip(".")
    if suffix and suffix not in formats.BY_SUFFIX:
        raise UsageError(f"the format must be jpg, png, tif, webp, avif or dng, not {format!r}")
    if suffix and target and not to_folder:
        raise UsageError("the output's name gives its format, so give no other")
    found: dict[object, Job] = {}
    for given in map(Path, inputs):
        for job in _jobs(given, target if to_folder else None, tag, suffix, dumps):
            found.setdefault(identity(job.source), job)
    jobs = list(found.values())
    if target and not to_folder:
        if len(jobs) > 1:
            raise UsageError(
                f"{target}: {len(jobs)} inputs cannot go to one file; "
                "end the output in a slash to name a folder"
            )
        jobs = [job if job.problem else replace(job, target=target) for job in jobs]
    # Of twins that go to one format, the one that is in it already keeps its name.
    named = {job.source: job for job in distinct(sorted(jobs, key=_changes_suffix))}
    return [_checked(named[job.source], found, overwrite) for job in jobs]


def _changes_suffix(job: Job) -> bool:
    return job.target is not None and job.target.suffix.lower() != job.source.suffix.lower()


def _jobs(
    given: Path, folder: Path | None, tag: str, wanted: str | None, dumps: bool
) -> Iterator[Job]:
    photos, root = [given], given.parent
    if os.path.isdir(given):  # noqa: PTH112 (never raises)
        (photos, problems), root = (
            (dumps_in(given, "**/*"), {}) if dumps else walk(given, tag, twins=True),
            given,
        )
        yield from (Job(path, None, problem) for path, problem in problems.items())
        if not photos and not problems:
            yield Job(given, None, f"{given}: has no photos, other than psfkit's own results")
    for source in photos:
        try:
            stem, suffix = (source.stem, formats.RAW.suffixes[0]) if dumps else _name(source)
        except PsfkitError as error:
            yield Job(source, None, str(error))
            continue
        suffix = wanted or suffix
        if folder:
            yield Job(source, folder / source.parent.relative_to(root) / (stem + suffix))
        else:
            yield Job(source, source.with_name(f"{stem}_{tag}{suffix}"))


def _name(source: Path) -> tuple[str, str]:
    """Return a photo's stem, and a suffix that is true to its format."""
    with naming(source):
        kind = identify(source)
    suffix = source.suffix.lower()
    if suffix in kind.suffixes:
        return source.stem, source.suffix
    # What follows the dot in "scan.001" is part of the name.
    is_suffix = suffix in formats.BY_SUFFIX.keys() | RAW_SUFFIXES | HEIC_SUFFIXES
    return source.stem if is_suffix else source.name, kind.suffixes[0]


def _spelling(path: Path) -> str:
    """Return what is equal for paths that any common file system takes for one."""
    return unicodedata.normalize(
        "NFC", os.path.realpath(path.parent) + os.sep + path.name
    ).casefold()


def distinct(jobs: list[Job]) -> Iterator[Job]:
    """Number each target that an earlier job has, without taking a later job's name."""
    wanted = {_spelling(job.target) for job in jobs if job.target}
    given = set()
    for job in jobs:
        if target := job.target:
            if _spelling(target) in given:
                numbered = (target.with_stem(f"{target.stem}_{n}") for n in itertools.count(2))
                target = next(name for name in numbered if _spelling(name) not in wanted)
                wanted.add(_spelling(target))
            given.add(_spelling(target))
        yield replace(job, target=target)


def _checked(job: Job, inputs: dict[object, Job], overwrite: bool) -> Job:
    if job.target is None:
        return job
    try:
        with naming(job.target):
            _check_target(job.target, inputs, overwrite)
    except PsfkitError as error:
        return replace(job, problem=str(error))
    return job


def check_target(target: Path, sources: Sequence[Path], overwrite: bool) -> None:
    """Raise PsfkitError unless `target` can be written without loss."""
    with naming(target):
        _check_target(target, {identity(source) for source in sources}, overwrite)


def _check_target(target: Path, inputs: Container[object], overwrite: bool) -> None:
    if identity(target) in inputs:
        raise PsfkitError("is an input, which is never replaced; choose another output")
    if target.is_dir():
        raise PsfkitError("is a folder")
    if os.path.lexists(target) and not overwrite:
        raise PsfkitError(EXISTS)
    folder = next(parent for parent in target.absolute().parents if os.path.lexists(parent))
    if not folder.is_dir():
        raise PsfkitError(f"{folder} is not a folder")
    if not os.access(folder, os.W_OK):
        raise PsfkitError(f"no permission to write in {folder}")
