"""Failures as one line with the file and the cause."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyvips

from psfkit.errors import PsfkitError
from psfkit.files import vips


@contextmanager
def naming(path: Path, codec_failure: str = "is damaged or cut short") -> Iterator[None]:
    """Turn whatever goes wrong with a file into a PsfkitError that begins with its name."""
    try:
        yield
    except PsfkitError as error:
        raise type(error)(f"{path}: {error}") from None
    except OSError as error:
        raise PsfkitError(f"{path}: {(error.strerror or str(error)).lower()}") from error
    except pyvips.Error as error:
        raise PsfkitError(f"{path}: {codec_failure} ({vips.cause(error)})") from error
    except MemoryError as error:
        raise PsfkitError(f"{path}: not enough memory") from error
