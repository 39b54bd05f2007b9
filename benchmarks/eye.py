"""Measure precompensation: `python benchmarks/eye.py DATA`.

DATA holds photos/test. The tables are Markdown. olimp and tesseract are used where installed.
"""

import argparse
from pathlib import Path

import eye_paper
import eye_physical
import eye_reading
import eye_stream
import torch
from eye_pictures import categories
from standard import sharp_photos

PARTS = ("paper", "times", "loss", "physical", "reading", "stream")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--split", choices=("test", "validation"), default="test")
    parser.add_argument("--methods", nargs="+", default=eye_paper.METHODS)
    options = parser.parse_args()
    # Training seeds each step with a hash, so neither seed's pages or eyes were trained on.
    seed = ("validation", "test").index(options.split) + 1000
    photos = sharp_photos(options.data, options.split)
    pictures = categories(photos, seed)
    parts = {
        "paper": lambda: eye_paper.quality(pictures, options.methods),
        "times": lambda: eye_paper.times(pictures, options.methods),
        "loss": lambda: eye_paper.losses(pictures),
        "physical": lambda: eye_physical.report([picture for picture, _ in pictures["photos"]]),
        "reading": lambda: eye_reading.report(seed),
        "stream": lambda: eye_stream.report(photos),
    }
    for part in options.only:
        torch.manual_seed(seed)
        parts[part]()
