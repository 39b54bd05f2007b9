"""The errors that psfkit raises for a user to read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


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
