"""Matching results with their references."""

import re
from collections import defaultdict
from pathlib import Path

from psfkit.errors import PsfkitError
from psfkit.files.folders import find_photos
from psfkit.files.xmp import CORRECTED, PRECOMPENSATED, SIMULATED

_TAGS = re.compile(f"(_{CORRECTED}|_{SIMULATED}|_{PRECOMPENSATED})+$")


def pair_up(result: Path, reference: Path) -> dict[Path, list[Path]]:
    """Return, for each result, the references that have its name, suffix and psfkit's tags aside.

    Either may be a file or a folder. A reference without a tag is preferred.
    """

    def names(root: Path) -> dict[Path, Path]:
        paths, base = (find_photos(root), root) if root.is_dir() else ([root], root.parent)
        return {path: path.parent.relative_to(base) / _TAGS.sub("", path.stem) for path in paths}

    results = names(result)
    if not results:
        raise PsfkitError(f"{result}: has no photos")
    if not reference.is_dir():
        return {path: [reference] for path in results}
    references = defaultdict(list)
    for path, name in names(reference).items():
        references[name].append(path)
    originals = {
        name: [p for p in paths if p.stem == name.name] for name, paths in references.items()
    }
    return {path: originals.get(name) or references[name] for path, name in results.items()}
