"""Where a result that is not a photo goes, settled before any work is done."""

import os
from collections.abc import Sequence
from pathlib import Path

from psfkit.errors import UsageError


def is_folder(output: str) -> bool:
    return output.endswith(("/", os.sep)) or os.path.isdir(output)  # noqa: PTH112 (never raises)


def target_for(
    output: str, sources: Sequence[Path], suffixes: Sequence[str], overwrite: bool, stem: str = ""
) -> Path:
    """Return the file to write. In a folder it is named `stem`, or after the first source."""
    from psfkit.files import check_target

    target = Path(output)
    if is_folder(output):
        target /= (stem or sources[0].stem) + suffixes[0]
    if target.suffix.lower() not in suffixes:
        raise UsageError(f"{target}: the output's name must end in {' or '.join(suffixes)}")
    check_target(target, sources, overwrite)
    return target


def targets_for(
    output: str | None, sources: Sequence[Path], suffixes: Sequence[str], tag: str = ""
) -> list[Path]:
    """Return a file of its own for each source and suffix: in the `output` folder, or else beside
    the source, with any `tag` after its name."""
    from psfkit.files import Job, distinct

    if output and not is_folder(output):
        if len(sources) > 1:
            raise UsageError(f"{output}: end the output in a slash to name a folder for results")
        return [Path(output)]
    ending = f"_{tag}" if tag and not output else ""
    jobs = [
        Job(one, Path(output or one.parent) / (one.stem + ending + suffix))
        for one, suffix in zip(sources, suffixes, strict=True)
    ]
    return [job.target for job in distinct(jobs) if job.target]
