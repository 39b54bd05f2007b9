"""Import Zemax designs: `python benchmarks/designs.py DATA`.

DATA holds lenses/zemax, and lenses/SOURCES.csv with each design's focal length, aperture and field.
"""

import csv
import math
import sys
import time
from pathlib import Path

import psfkit

FRAME_PX = (6000, 4000)

if __name__ == "__main__":
    folder = Path(sys.argv[1]) / "lenses"
    with (folder / "SOURCES.csv").open(encoding="utf-8") as file:
        sources = {Path(row["file"]).stem: row for row in csv.DictReader(file)}
    print("| Design | Focal length, mm | Stated | MTF50, centre | Corner | Seconds |")
    print("|---" * 6 + "|")
    for path in sorted((folder / "zemax").glob("*.zmx")):
        focal, field = (float(sources[path.stem][key]) for key in ("efl_mm", "half_fov_deg"))
        pitch = 2 * focal * math.tan(math.radians(field)) / math.hypot(*FRAME_PX)
        started = time.perf_counter()
        try:
            profile = psfkit.import_design(path, FRAME_PX, tuple(pitch * n for n in FRAME_PX))
        except psfkit.PsfkitError as error:
            print(f"| {path.stem} | refused: {str(error).partition(': ')[2]} |", flush=True)
            continue
        seconds, summary = time.perf_counter() - started, psfkit.report(profile)[0]["summary"]
        cells = (
            profile.settings[0].focal_mm,
            focal,
            summary["mtf50_centre"],
            summary["mtf50_corner"],
        )
        print("| {} | {} | {} | {} | {} | {:.1f} |".format(path.stem, *cells, seconds), flush=True)
