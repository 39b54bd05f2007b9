"""EXIF blocks. One is carried byte for byte unless it has to change.

libvips would rebuild it on saving, which drops unknown tags and moves the maker note.
"""

import io
import math

from psfkit.errors import PsfkitError
from psfkit.files import directories
from psfkit.files.directories import EXIF_IFD, GPS_IFD, Tags

#: What precedes the block in a JPEG, and in other formats where it was copied from one.
PREFIX = b"Exif\0\0"

_MAKE, _MODEL, _ORIENTATION = 271, 272, 274
_X_RESOLUTION, _Y_RESOLUTION, _RESOLUTION_UNIT = 282, 283, 296
_F_NUMBER, _FOCAL_LENGTH, _LENS_MODEL = 33437, 37386, 42036
_INCH = 2
# The tags of a first directory that are about the photograph, not about how it is stored.
_DESCRIPTIVE = {
    *(_MAKE, _MODEL, _ORIENTATION, _X_RESOLUTION, _Y_RESOLUTION, _RESOLUTION_UNIT),
    *(EXIF_IFD, GPS_IFD),
    *(269, 270, 285, 305, 306, 315, 316, 33432),  # names, description, software, date, rights
    *(318, 319),  # white point, primaries
    *(18246, 18249, 40091, 40092, 40093, 40094, 40095),  # Windows: rating, title, keywords, ...
    *(_F_NUMBER, _FOCAL_LENGTH, 33434, 34855, 36867),  # exposure, where TIFF/EP puts it
}


def parse(block: bytes) -> Tags:
    """Return a block's first directory. A damaged block has no tags, and spoils no photo."""
    try:
        return directories.read(io.BytesIO(block))[0]["tags"]
    except PsfkitError:
        return {}


def order_of(block: bytes) -> str:
    """Return a block's byte order, as `struct` writes it."""
    return ">" if block.startswith(b"MM") else "<"


def descriptive(tags: Tags) -> Tags:
    """Return the tags that hold for the same photograph in another file."""
    kept = {tag: tags[tag] for tag in tags.keys() & _DESCRIPTIVE}
    if directories.integer(tags, _ORIENTATION) != orientation(tags):
        kept.pop(_ORIENTATION, None)  # some phones write 0, for which libtiff refuses a file
    return directories.portable(kept)


def build(tags: Tags, order: str = "<") -> bytes:
    """Return a block of the descriptive tags."""
    block = io.BytesIO()
    directories.write(block, {"tags": descriptive(tags)}, order=order)
    return block.getvalue()


def stating(lens: str, exposure: dict[int, float]) -> Tags:
    """Return a first directory with a lens's name and those of the EXIF numbers that are known."""
    inner = {
        tag: directories.fractions("RATIONAL", [one])
        for tag, one in exposure.items()
        if 0 < one < 1e4
    }
    inner |= {_LENS_MODEL: directories.entry("ASCII", lens)} if lens else {}
    return {EXIF_IFD: {**directories.entry("LONG", [0]), "ifds": [[{"tags": inner}]]}}


def updated(block: bytes, turn: int, dpi: tuple[float, float] | None) -> bytes:
    """Return a block that states the orientation `turn`, and a resolution if there is one."""
    tags = parse(block)
    changes = {}
    if orientation(tags) != turn:
        changes[_ORIENTATION] = directories.entry("SHORT", [turn])
    if dpi and _X_RESOLUTION not in tags:
        for tag, value in zip((_X_RESOLUTION, _Y_RESOLUTION), dpi, strict=True):
            changes[tag] = directories.entry("RATIONAL", [round(value * 100), 100])
        changes[_RESOLUTION_UNIT] = directories.entry("SHORT", [_INCH])
    return build(tags | changes, order_of(block)) if changes else block


def without_maker_note(block: bytes) -> bytes:
    """Return a block without the maker note, if it has one."""
    tags = parse(block)
    if directories.child(tags, EXIF_IFD).pop(directories.MAKER_NOTE, None):
        return build(tags, order_of(block))
    return block


def orientation(tags: Tags) -> int:
    value = directories.integer(tags, _ORIENTATION)
    return value if 1 <= value <= 8 else 1


def camera(tags: Tags) -> str | None:
    """Return the make and model, without the make where the model begins with it."""
    make, model = _text(tags, _MAKE), _text(tags, _MODEL)
    if make and model.casefold().startswith(make.split()[0].casefold()):
        return model
    return f"{make} {model}".strip() or None


def lens(tags: Tags) -> str | None:
    # A lens without contacts is recorded as dashes, or as "0.0 mm f/0.0".
    name = _text(directories.child(tags, EXIF_IFD), _LENS_MODEL)
    return name if name.strip("-0. mf/") else None


def focal_mm(tags: Tags) -> float | None:
    return _positive(tags, _FOCAL_LENGTH)


def f_number(tags: Tags) -> float | None:
    return _positive(tags, _F_NUMBER)


def _text(tags: Tags, tag: int) -> str:
    data = tags.get(tag, {}).get("data")
    if isinstance(data, bytes):
        data = data.decode("latin-1")
    return " ".join(data.partition("\0")[0].split()) if isinstance(data, str) else ""


def _positive(tags: Tags, tag: int) -> float | None:
    """Return a number, unless it is the zero that cameras write for one they do not know."""
    values = directories.numbers(tags | directories.child(tags, EXIF_IFD), tag)
    return values[0] if values and 0 < values[0] < math.inf else None
