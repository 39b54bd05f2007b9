"""Measure calibration: `python benchmarks/chart.py DATA`.

DATA holds photos/test, real/dots and real/edges. The tables are Markdown.
"""

import argparse
import tempfile
from pathlib import Path

import chart_ablations
import chart_accuracy
import chart_real
import chart_speed
import numpy as np
from chart_shots import rigs
from standard import sharp_photos

import psfkit

PARTS = ("accuracy", "ablations", "real", "edge", "speed")


def edge(folder: Path) -> None:
    table = np.loadtxt(folder / "h_edge_sfr.csv", delimiter=",", skiprows=1)
    frequency, reference = table[table[:, 0] <= 0.5][:, [0, 4]].T
    result = psfkit.sfr(folder / "h_edge.tif", linear=True)
    gap = np.abs(np.interp(frequency, result["frequency"], result["sfr"]) - reference).max()
    below = np.argmax(reference < 0.5)
    half = np.interp(0.5, reference[[below, below - 1]], frequency[[below, below - 1]])
    print(f"\nh_edge.tif: largest gap {gap:.4f}; MTF50 {result['mtf50']:.4f} against {half:.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--split", choices=("test", "validation"), default="test")
    parser.add_argument("--cache", type=Path, help="a folder that keeps the simulated light")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        cache, split = options.cache or Path(scratch), options.split
        if "accuracy" in options.only:
            chart_accuracy.report(
                rigs(split, (3072, 2048), 64, cache), sharp_photos(options.data, split)
            )
        if "ablations" in options.only:
            chart_ablations.report(rigs(split, (1536, 1024), 48, cache)[1::2])
        if "real" in options.only:
            chart_real.report(options.data / "real" / "dots")
        if "edge" in options.only:
            edge(options.data / "real" / "edges")
        if "speed" in options.only:
            chart_speed.report(rigs(split, (6000, 4000), 100, cache)[2])
