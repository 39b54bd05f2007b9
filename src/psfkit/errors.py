"""The errors that psfkit raises for a user to read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec


class PsfkitError(Exception):
    """An input that cannot be used. The message is one line that names the cause."""


class UsageError(PsfkitError):
    """Options that are wrong whatever the inputs hold."""


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn whatever goes wrong with a file into a PsfkitError that begins with its name."""
    try:
        yield
    except PsfkitError as error:
        raise type(error)(f"{path}: {error}") from None
    except OSError as error:
        raise PsfkitError(f"{path}: {(error.strerror or str(error)).lower()}") from error
    except MemoryError as error:
        raise PsfkitError(f"{path}: not enough memory") from error


def require_extra(job: str, extra: str, *modules: str) -> None:
    """Raise unless the modules of an optional extra are installed."""
    if not all(map(find_spec, modules)):
        raise PsfkitError(
            f"{job} needs the `{extra}` extra: pip install '.[{extra}]' in psfkit's folder"
        )
