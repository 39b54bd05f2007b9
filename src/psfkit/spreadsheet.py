"""Tables that a spreadsheet only displays."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

_FORMULA = re.compile(r"(?!-[\d.]+\Z)[\s=+@-]")  # how one can begin, but for a negative number


def _inert(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def as_csv(rows: Iterable[Iterable[Any]]) -> str:
    """Return rows as CSV in which no spreadsheet takes a cell for a formula."""
    csv.writer(text := io.StringIO()).writerows(map(_inert, row) for row in rows)
    return text.getvalue()
