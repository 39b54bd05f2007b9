"""Measure the default removal of glare: `python benchmarks/glare.py DATA`."""

import argparse
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from eye_pictures import print_rows
from glare_cases import GlareCase, exposed, glare_cases
from run import print_table, psnr
from skimage.color import rgb2lab

import psfkit

PARTS = ("gain", "real", "speed")
NOISY = 20


def score(case: GlareCase, correct) -> float:
    pairs = zip(case.scored, case.sharp, strict=True)
    return float(np.mean([psnr(exposed(correct(photo), sharp), sharp) for photo, sharp in pairs]))


def gains(case: GlareCase) -> dict[str, float]:
    profile = psfkit.estimate(case.unpaired, glare=True)
    before, blur_only, both, blind, alone = (
        score(case, correct)
        for correct in (
            lambda photo: photo,
            partial(psfkit.correct, profile=profile, deglare=False),
            partial(psfkit.correct, profile=profile),
            psfkit.correct,
            partial(psfkit.correct, deglare=True),
        )
    )
    return {
        "`estimate --glare`, over the input": both - before,
        "over the same profile's blur correction": both - blur_only,
        "`--deglare`, over blind blur correction": alone - blind,
    }


def gain(cases: list[GlareCase]) -> None:
    rows, columns = {}, {"glare": {}, "glare, noisy": {"noise": NOISY}, "no glare": {"share": 0}}
    for column, changes in enumerate(columns.values()):
        for case in cases:
            for label, value in gains(replace(case, **changes)).items():
                rows.setdefault(label, [[] for _ in columns])[column].append(value)
    print_table("PSNR gain, dB: mean (worst lens)", list(columns), rows, "+.2f")


def real(data: Path) -> None:
    rows = []
    for path in sorted((data / "real" / "soft").glob("metalens_*.png")):
        photo = psfkit.read(path).colour
        ways = {"as taken": photo, "blur corrected": psfkit.correct(photo)}
        for label, codes in (ways | {"`--deglare`": psfkit.correct(photo, deglare=True)}).items():
            lightness, a, b = rgb2lab(codes, channel_axis=2).transpose(2, 0, 1)
            chart = np.percentile(lightness[100:700, 350:950], [2, 50, 98])
            figures = chart[2] - chart[0], 100 * np.mean(codes.max(2) < 2), a.mean(), b.mean()
            rows.append([f"{path.stem}, {label}", *(f"{one:.1f}" for one in figures)])
    print_rows(["", "Range of L* on the chart", "Black, %", "Mean a*", "Mean b*"], rows)


def speed(case: GlareCase) -> None:
    frame_px, learnt = (6000, 4000), psfkit.estimate(case.unpaired, glare=True)
    profile = replace(psfkit.Profile.from_kernels(learnt.kernels(), frame_px), glare=learnt.glare)
    photo = psfkit.simulate(
        np.tile(case.sharp[0], (8, 8, 1))[:4000, :6000], profile, shot_noise=1e-4
    )
    rows = []
    for method in ("default", "fast"):
        seconds = np.zeros((3, 3))
        for run, column in np.ndindex(seconds.shape):
            start = time.perf_counter()
            psfkit.correct(
                photo,
                profile,
                method=method,
                deglare=(False, None, True)[column],
                trust_profile=True,
            )
            seconds[run, column] = time.perf_counter() - start
        plain, *others = np.median(seconds, 0)
        rows.append([method, f"{plain:.2f}", *(f"{one / plain - 1:+.1%}" for one in others)])
    print_rows(["24 MP in memory", "Blur alone, s", "Profile's glare", "`--deglare`"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--split", choices=("test", "validation"), default="test")
    options = parser.parse_args()
    every = list(glare_cases(options.data, options.split))
    if "gain" in options.only:
        gain(every)
    if "real" in options.only:
        real(options.data)
    if "speed" in options.only:
        speed(every[0])
