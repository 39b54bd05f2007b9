"""How large a picture may be."""

from psfkit.errors import PsfkitError

# More than any camera gives, and a header that claims it is more likely wrong than right.
_MOST_MEGAPIXELS = 500


def check_size(width: int, height: int) -> None:
    if width * height > _MOST_MEGAPIXELS * 1e6:
        raise PsfkitError(f"is {width}x{height}, over the limit of {_MOST_MEGAPIXELS} megapixels")
