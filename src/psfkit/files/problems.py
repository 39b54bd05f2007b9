"""Failures as one line with the file and the cause."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyvips

from psfkit import errors
from psfkit.files import vips


@contextmanager
def naming(path: Path, codec_failure: str = "is damaged or cut short") -> Iterator[None]:
    """Name the file in any error, those of the image library included."""
    with errors.naming(path):
        try:
            yield
        except pyvips.Error as error:
            raise errors.PsfkitError(f"{codec_failure} ({vips.cause(error)})") from error
