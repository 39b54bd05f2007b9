"""A report as CSV, with a row for each entry."""

import csv
import io
from collections.abc import Sequence
from typing import Any

from psfkit.app.report.entries import Entry
from psfkit.app.report.limits import FIGURES

ABOUT = ("profile", "camera", "lens", "focal_mm", "f_number")


def _inert(value: Any) -> Any:
    """Return a cell that no spreadsheet takes for a formula."""
    is_formula = isinstance(value, str) and (
        value.lstrip()[:1] in tuple("=+-@") or value[:1].isspace()
    )
    return f"'{value}" if is_formula else value


def table(entries: Sequence[Entry]) -> str:
    rows = []
    for figures in (entry.figures for entry in entries):
        reasons = "; ".join(figures.get("failed", [figures.get("error")]))
        rows.append(figures | figures.get("summary", {}) | {"reasons": reasons})
    present = [name for name in FIGURES if any(name in row for row in rows)]
    columns, text = [*ABOUT, *present, "result", "reasons"], io.StringIO()
    csv.writer(text).writerows([columns, *([_inert(row.get(c)) for c in columns] for row in rows)])
    return text.getvalue()
