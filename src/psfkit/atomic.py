"""Files that appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from psfkit.errors import PsfkitError, naming

EXISTS = "exists; pass --overwrite to replace it"


@contextmanager
def atomic_file(path: Path, *, overwrite: bool) -> Iterator[IO[bytes]]:
    """Yield a file that takes the name `path` once it is complete and on the disk."""
    if not overwrite and os.path.lexists(path):
        raise PsfkitError(EXISTS)
    path.parent.mkdir(parents=True, exist_ok=True)
    # Hidden, so that folder runs pass over what a kill leaves. Not from tempfile, whose files
    # only their owner may read.
    partial = path.with_name(f".psfkit-{secrets.token_hex(8)}.part")
    try:
        with partial.open("x+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if overwrite:
            partial.replace(path)
        else:
            _rename_unless_taken(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def _rename_unless_taken(partial: Path, path: Path) -> None:
    try:
        os.link(partial, path)
    except FileExistsError:
        raise PsfkitError(EXISTS) from None
    except OSError:
        # Memory cards and many network shares have no hard links: claim the name, then fill it.
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            raise PsfkitError(EXISTS) from None
        try:
            partial.replace(path)
        except BaseException:
            path.unlink()
            raise


def sweep(folder: Path, before: float) -> None:
    """Remove the unfinished files that killed runs left in a folder, last written before a time."""
    for path in folder.glob(".psfkit-*.part"):
        with suppress(OSError):
            if path.stat().st_mtime < before:
                path.unlink()


def write_bytes(path: Path, data: bytes, *, overwrite: bool) -> None:
    """Write a whole file, or raise a PsfkitError that names it and the cause."""
    with naming(path), atomic_file(path, overwrite=overwrite) as file:
        file.write(data)
