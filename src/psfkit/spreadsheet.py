"""Cells that a spreadsheet only displays."""

from typing import Any


def inert(value: Any) -> Any:
    """Return a cell that no spreadsheet takes for a formula."""
    if isinstance(value, str) and (value[:1].isspace() or value.startswith(tuple("=+-@"))):
        return f"'{value}"
    return value
