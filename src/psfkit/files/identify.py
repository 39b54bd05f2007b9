"""What a file is, by its content: suffixes are often wrong."""

import re
import stat
from contextlib import suppress
from pathlib import Path

from psfkit.errors import PsfkitError
from psfkit.files import formats
from psfkit.files.formats import Format, tiff

RAW_SUFFIXES = frozenset(
    {
        *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".gpr", ".iiq"),
        *(".kdc", ".mef", ".mos", ".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2"),
        *(".rwl", ".sr2", ".srf", ".srw", ".x3f"),
    }
)
HEIC_SUFFIXES = frozenset({".heic", ".heif", ".hif"})

_HEAD_BYTES = 64
_SIGNATURES = {
    rb"\xff\xd8\xff": formats.JPEG,
    rb"\x89PNG\r\n\x1a\n": formats.PNG,
    rb"II[*+]\0|MM\0[*+]": formats.TIFF,
    rb"RIFF....WEBP": formats.WEBP,
    rb"....ftyp(....)*?avi[fs]": formats.AVIF,
    rb"....ftyp(hei[cxms]|hev[cx]|mif1|msf1)": formats.HEIC,
}
# Canon (three kinds), Olympus, Panasonic, Fujifilm, Sigma, Minolta, Phase One.
_RAW = (
    rb"II\*\0....CR\x02|....ftypcrx |II....HEAPCCDR|IIR[OS]|MMOR|IIU\0|FUJIFILM|FOVb|\0MRM"
    rb"|II\*\0....IIII"
)


def is_raw(path: Path) -> bool:
    with suppress(PsfkitError, OSError):
        return identify(path) is formats.RAW
    return False


def identify(path: Path) -> Format:
    """Return a file's format. Raises OSError, or PsfkitError with a cause but no file name."""
    mode = path.stat().st_mode
    if not stat.S_ISREG(mode):
        raise PsfkitError("is a folder" if stat.S_ISDIR(mode) else "is not a regular file")
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        if not head:
            raise PsfkitError("is empty")
        found = next((kind for mark, kind in _SIGNATURES.items() if _starts(mark, head)), None)
        if (
            _starts(_RAW, head)
            or (found in (None, formats.TIFF) and path.suffix.lower() in RAW_SUFFIXES)
            or (found is formats.TIFF and tiff.is_raw(file))
        ):
            return formats.RAW
    if not found:
        raise PsfkitError("is not a JPEG, PNG, TIFF, WebP, AVIF, HEIC or camera RAW image")
    return found


def _starts(pattern: bytes, head: bytes) -> bool:
    return re.match(pattern, head, re.DOTALL) is not None
