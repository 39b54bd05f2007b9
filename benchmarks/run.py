"""Measure psfkit beside its peers: `python benchmarks/run.py DATA`.

DATA holds photos/test (the Kodak set) and real/pairs (RealSR crops). The tables are Markdown.
"""

import argparse
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import peers
import speed
from estimate_sets import other_photos
from standard import CONDITIONS, Case, cases, sharp_photos

import psfkit

PARTS = ("quality", "harm", "estimate", "wide", "speed")
METHODS = ("default", "fast")
BLIND = {f"psfkit {method}, blind": partial(psfkit.correct, method=method) for method in METHODS}
if shutil.which(peers.RAWTHERAPEE):
    BLIND["RawTherapee"] = peers.rawtherapee
BLIND["scikit-image"] = peers.scikit_image


def psnr(result: np.ndarray, reference: np.ndarray) -> float:
    return psfkit.evaluate(result, reference, ["psnr"])["psnr"]


def print_table(
    title: str, columns: list[str], rows: dict[str, list[list[float]]], form: str
) -> None:
    print(f"\n| {' | '.join([title, *columns])} |\n|{'---|' * (len(columns) + 1)}")
    for label, cells in rows.items():
        texts = (f"{np.mean(cell):{form}} ({np.min(cell):{form}})" for cell in cells)
        print(f"| {' | '.join([label, *texts])} |", flush=True)


def quality(all_cases: list[Case]) -> None:
    rows = {}
    for column, condition in enumerate(CONDITIONS):
        for case in all_cases:
            known = {
                f"psfkit {m}, profile": partial(psfkit.correct, profile=case.profile, method=m)
                for m in METHODS
            }
            photo = case.photo(condition)
            before = psnr(photo, case.sharp)
            for label, correct in (known | BLIND).items():
                cells = rows.setdefault(label, [[] for _ in CONDITIONS])
                cells[column].append(psnr(correct(photo), case.sharp) - before)
    print_table("PSNR gain, dB: mean (worst lens)", list(CONDITIONS), rows, "+.2f")


def estimated(all_cases: list[Case], photos: list[np.ndarray]) -> None:
    rows = {"8 other photos": [[]], "half of them shaken or defocused": [[]]}
    rows["8 other photos, lens2zernike"] = [[]]
    for number, case in enumerate(all_cases):
        photo = case.photo("plain")
        clean, mixed = other_photos(photos, number, case)
        sets = (clean, "default"), (mixed, "default"), (clean, "lens2zernike")
        for (gains,), (others, method) in zip(rows.values(), sets, strict=True):
            result = psfkit.correct(photo, psfkit.estimate(others, method=method))
            gains.append(psnr(result, case.sharp) - psnr(photo, case.sharp))
    print_table("PSNR gain, dB: mean (worst lens)", ["plain"], rows, "+.2f")


def wide(all_cases: list[Case]) -> None:
    rows = {}
    for case in all_cases:
        photo = case.photo("plain")
        for label, profile in (("psfkit default, profile", case.profile), ("blind", None)):
            gain = psnr(psfkit.correct(photo, profile), case.sharp) - psnr(photo, case.sharp)
            rows.setdefault(label, [[]])[0].append(gain)
    print_table("PSNR gain, dB: mean (worst lens)", ["wide blur"], rows, "+.2f")


def harm(data: Path, split: str) -> None:
    pairs = []
    for path in sorted((data / "real" / "pairs").glob("*_wide.webp")):
        wide, tele = (
            psfkit.read(str(path).replace("_wide.", f"_{kind}.")).pixels
            for kind in ("wide", "tele")
        )
        pairs.append((wide, tele.reshape(len(wide), 4, -1, 4, 3).mean((1, 3)) / 255))
    gains = {
        label: [[psnr(correct(w), t) - psnr(w, t) for w, t in pairs]]
        for label, correct in BLIND.items()
    }
    print_table("PSNR gain, dB: mean (worst)", ["real pairs"], gains, "+.2f")
    print("\n| Sharp photos against themselves | Least PSNR, dB | Unchanged |\n|---|---|---|")
    for label, correct in BLIND.items():
        scores = [psnr(correct(photo), photo) for photo in sharp_photos(data, split)]
        print(
            f"| {label} | {min(scores):.1f} | {np.isinf(scores).sum()} of {len(scores)} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--split", choices=("test", "validation"), default="test")
    options = parser.parse_args()
    if "RawTherapee" not in BLIND:
        print(f"{peers.RAWTHERAPEE} is not installed, so RawTherapee is left out.")
    if "quality" in options.only:
        quality(list(cases(options.data, options.split)))
    if "harm" in options.only:
        harm(options.data, options.split)
    if "estimate" in options.only:
        photos = sharp_photos(options.data, options.split)
        estimated(list(cases(options.data, options.split)), photos)
    if "wide" in options.only:
        wide(list(cases(options.data, options.split, wide=True)))
    if "speed" in options.only:
        speed.report(
            next(case for n, case in enumerate(cases(options.data, options.split)) if n == 2)
        )
