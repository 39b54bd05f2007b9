"""TIFF directories, the structure of both TIFF files and EXIF blocks, through tifftools."""

import io
import struct
from collections.abc import Iterable
from typing import IO, Any

import tifftools
from tifftools.tifftools import write_ifd

from psfkit.errors import PsfkitError

#: A directory's entries by tag number, in tifftools's form.
Tags = dict[int, dict[str, Any]]

SUBFILE_TYPE, SUB_IFDS, XMP = 254, 330, 700
EXIF_IFD = 34665
GPS_IFD = 34853
_INTEROPERABILITY_IFD = 40965
MAKER_NOTE = 37500
_RATIONAL_TYPES, _PARTS = (5, 10), 100_000
# tifftools follows a loop of directories for ever. A photo takes a few hundred seeks.
_MOST_SEEKS = 20_000
# A maker note further into its file than an EXIF block is long cannot keep its place.
_FURTHEST_NOTE = 1 << 16


class _Bounded:
    """A file that gives up after `_MOST_SEEKS` seeks."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._seeks = 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._seeks += 1
        if self._seeks > _MOST_SEEKS:
            raise PsfkitError("has very many pages, or its TIFF directories form a loop")
        return self._file.seek(offset, whence)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)


def read(file: IO[bytes]) -> list[dict[str, Any]]:
    """Return a structure's top-level directories, of which there is at least one."""
    try:
        directories = tifftools.read_tiff(_Bounded(file))["ifds"]
    except tifftools.TifftoolsError, struct.error, RecursionError, KeyError, TypeError:
        directories = []
    if not directories:
        raise PsfkitError("is damaged or cut short: its TIFF directory cannot be read")
    return [{**directory, "path_or_fobj": file} for directory in directories]


def entry(datatype: str, data: Any) -> dict[str, Any]:
    """Return an entry of the named TIFF type."""
    return {"datatype": tifftools.Datatype[datatype].value, "data": data}


def children(tags: Tags, tag: int) -> list[Tags]:
    """Return the directories that an entry points to."""
    return [chain[0]["tags"] for chain in tags.get(tag, {}).get("ifds", []) if chain]


def child(tags: Tags, tag: int) -> Tags:
    """Return the directory that an entry points to, empty if there is none."""
    return next(iter(children(tags, tag)), {})


def integer(tags: Tags, tag: int, default: int = 0) -> int:
    """Return an entry's first value, if it is an integer."""
    data = tags.get(tag, {}).get("data")
    return data[0] if isinstance(data, list) and data and isinstance(data[0], int) else default


def numbers(tags: Tags, tag: int) -> list[float]:
    """Return an entry's values, if they are numbers. A fraction over 0 is 0."""
    item = tags.get(tag, {})
    if not isinstance(data := item.get("data"), list):
        return []
    if item["datatype"] not in _RATIONAL_TYPES:
        return data
    return [
        top / bottom if bottom else 0 for top, bottom in zip(data[::2], data[1::2], strict=True)
    ]


def octets(tags: Tags, tag: int) -> bytes:
    """Return the value of an entry of the undefined type."""
    data = tags.get(tag, {}).get("data")
    return data if isinstance(data, bytes) else b""


def fractions(datatype: str, values: Iterable[float]) -> dict[str, Any]:
    """Return an entry of one of the two rational types."""
    return entry(datatype, [part for one in values for part in (round(one * _PARTS), _PARTS)])


def blob(file: IO[bytes], tags: Tags, tag: int) -> bytes:
    """Return an entry as the file holds it: writers declare these blocks with any type."""
    item = tags.get(tag, {})
    if "offset" not in item or "data" not in item:
        return b""
    file.seek(item["offset"])
    return file.read(item["count"] * tifftools.Datatype[item["datatype"]].size)


def portable(tags: Tags) -> Tags:
    """Return the entries that were read whole and point to nothing that is left behind."""
    kept = {}
    for tag, item in tags.items():
        if tag in (EXIF_IFD, GPS_IFD, _INTEROPERABILITY_IFD):
            if inner := portable(child(tags, tag)):
                kept[tag] = {**item, "ifds": [[{"tags": inner}]]}
        elif "data" in item and "ifds" not in item:
            kept[tag] = item
    return kept


def write(
    file: IO[bytes], directory: dict[str, Any], *, order: str = "<", big: bool = False
) -> None:
    """Write one directory, with the pixels it points to, into an empty, readable file.

    Canon's, Sony's and other maker notes hold offsets from the start of the file, and are
    ruined by a move. So the note is put where it was, and all else after it.
    """
    file.write(b"II" if order == "<" else b"MM")
    file.write(
        struct.pack(order + "HHHQ", 43, 8, 0, 0) if big else struct.pack(order + "HL", 42, 0)
    )
    pointer = 8 if big else 4
    tags = directory["tags"]
    exif = child(tags, EXIF_IFD)
    note = exif.get(MAKER_NOTE, {})
    offset = note.get("offset", 0)
    pinned = not big and file.tell() <= offset < _FURTHEST_NOTE and isinstance(note["data"], bytes)
    if pinned:
        file.write(bytes(offset - file.tell()) + note["data"])
        # tifftools cannot point to data that is there already: it writes a stub, mended below.
        exif = {**exif, MAKER_NOTE: entry("LONG", [offset])}
        tags = {**tags, EXIF_IFD: {**tags[EXIF_IFD], "ifds": [[{"tags": exif}]]}}
    write_ifd(file, file, order, big, {**directory, "tags": tags}, pointer)
    if pinned:
        stub = child(read(file)[0]["tags"], EXIF_IFD)[MAKER_NOTE]
        type_and_count = struct.pack(order + "HL", note["datatype"], len(note["data"]))
        file.seek(stub["datapos"] - len(type_and_count))
        file.write(type_and_count)
