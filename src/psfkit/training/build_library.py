"""Rebuild the shipped lens library: `python -m psfkit.training.build_library DESIGNS`.

DESIGNS is a folder of optiland JSON files with a SOURCES.csv that gives each one's `kind`.
"""

import csv
import re
import sys
import zlib
from pathlib import Path

from psfkit.profiles.designs.wavefronts import trace_design
from psfkit.profiles.library import save_library

# Textbook forms that several sources give in near copies.
CLASSICS = {"cooke": "cooke", "tessar": "tessar", "gauss": "double-gauss"}
# Phone and simple lenses are too few to leave to chance: each split needs some of both.
CHOSEN_SPLITS = {
    "6744570": "test",
    "cementedachromat": "test",
    "cell_phone_camera": "validation",
    "singletstopsurf2": "validation",
}
SPLITS = ("test", "validation", *["train"] * 8)


def family_of(name: str) -> str:
    """Return the patent of a design, or where that is not known, its maker and focal length."""
    source, design = name.lower().split("_", 1)
    if source == "lenslibrary":
        return design.rstrip("abc")
    if focal := re.search(r"(\d+)(\.\d+)?mm", design):
        return f"{design.split('_')[0]}-{focal[1]}mm"
    return next((form for word, form in CLASSICS.items() if word in design), design)


def split_of(family: str, kind: str) -> str:
    if kind != "camera":
        return CHOSEN_SPLITS.get(family, "train")
    return SPLITS[zlib.crc32(family.encode()) % len(SPLITS)]


def build(folder: Path) -> None:
    with (folder / "SOURCES.csv").open(encoding="utf-8") as file:
        kinds = {folder / row["file"]: row["kind"] for row in csv.DictReader(file)}
    lenses = []
    for path in sorted(folder.glob("*.json")):
        family = family_of(path.stem)
        lenses.append(trace_design(path, kinds[path], family, split_of(family, kinds[path])))
    save_library(lenses)


if __name__ == "__main__":
    build(Path(sys.argv[1]))
