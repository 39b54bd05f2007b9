"""A report as CSV, with a row for each entry."""

from collections.abc import Sequence

from psfkit.app.report.entries import Entry
from psfkit.app.report.limits import FIGURES
from psfkit.spreadsheet import as_csv

ABOUT = ("profile", "camera", "lens", "focal_mm", "f_number")


def table(entries: Sequence[Entry]) -> str:
    rows = []
    for figures in (entry.figures for entry in entries):
        reasons = "; ".join(figures.get("failed", [figures.get("error")]))
        rows.append(figures | figures.get("summary", {}) | {"reasons": reasons})
    present = [name for name in FIGURES if any(name in row for row in rows)]
    columns = [*ABOUT, *present, "result", "reasons"]
    return as_csv([columns, *(map(row.get, columns) for row in rows)])
