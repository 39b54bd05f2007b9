"""Measure PIABC: `python benchmarks/piabc.py DATA RUNS`.

DATA holds photos/train, photos/test and real/pairs. Networks are trained into RUNS, and resumed
from there. With --div2k, DATA is the folder of DIV2K's 800 training pictures, and the paper's own
protocol is run: 400 to train and 400 to test, in groups of ten, 20,000 steps, the published size.
"""

import argparse
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import piabc_fields
import piabc_real
import torch
from eye_pictures import print_rows
from piabc_protocol import METRICS, Shot, Stage, restored, scores
from piabc_rivals import PaperRecipe, networks, result_of, trained
from run import print_table, psnr
from standard import cases, sharp_photos
from torch import nn

import psfkit
from psfkit.api.hardware import choose_device
from psfkit.files import find_photos
from psfkit.networks.weights import load_network
from psfkit.profiles.gaussian_lenses import LENSES
from psfkit.restore.piabc.assembly import LAYOUTS
from psfkit.restore.piabc.network import PIABC
from psfkit.training.data import VALIDATION_EVERY

PARTS = ("shipped", "stages", "standard", "fields", "tune", "rivals", "real")
CONSTANTS = (0.0002, 0.001, 0.003, 0.01, 0.03, 0.1)
GROUP, DEVICE = 10, choose_device(None)
TUNED_CASES = (2, 6)  # of the standard test: a camera lens and a phone's
Groups = list[tuple[list[Shot], list[Shot]]]  # for each test lens: shots to tune on, and to test


def shipped(shots: Sequence[Shot]) -> None:
    def correct(method: str, shot: Shot) -> np.ndarray:
        profile = psfkit.gaussian_profile(shot.lens, shot.field.frame_px)
        return psfkit.correct(shot.soft, profile, method=method, linear=True, trust_profile=True)

    rows = [["Input", *scores(lambda shot: shot.soft, shots)]]
    rows += [[f"`--method {m}`", *scores(partial(correct, m), shots)] for m in ("piabc", "default")]
    print_rows(["The paper's protocol", *METRICS], rows)


def stages(network: PIABC, shots: Sequence[Shot], layouts: Sequence[int]) -> None:
    def row(method, some: Sequence[Shot]) -> list[str]:
        return scores(lambda shot: restored(method, shot.soft, shot.field, DEVICE), some, False)

    rows = [
        [label] for label in ("Input", "Wiener, observed PSFs", "With interpolated PSFs", "U-Net")
    ]
    for network.step_px in layouts:
        rows[0] += scores(lambda shot: shot.soft, shots, False)
        for number in (1, 2, 3):
            rows[number] += row(Stage(network, number), shots)
    print_rows(["Stage", *(f"{name}, {px} px" for px in layouts for name in METRICS[:2])], rows)
    network.step_px, usual, rows = layouts[0], network.constant, []
    for network.constant in CONSTANTS:
        rows.append(
            [
                f"{network.constant:g}",
                *row(Stage(network, 2), shots),
                *row(Stage(network, 3), shots),
            ]
        )
    network.constant = usual
    print_rows(["K", "PSNR, Wiener", "SSIM", "PSNR, U-Net", "SSIM"], rows)


def standard(data: Path, split: str) -> None:
    rows = {"`--method piabc`, profile": [[], []], "blind": [[], []]}
    for case in cases(data, split):
        for column, photo in enumerate(map(case.photo, ("plain", "noisy+jpeg"))):
            for cells, profile in zip(rows.values(), (case.profile, None), strict=True):
                result = psfkit.correct(photo, profile, method="piabc")
                cells[column].append(psnr(result, case.sharp) - psnr(photo, case.sharp))
    print_table("PSNR gain, dB: mean (worst lens)", ["plain", "noisy+jpeg"], rows, "+.2f")


def tune(data: Path, runs: Path, split: str, methods: Sequence[str]) -> None:
    rows, chosen = [], [case for n, case in enumerate(cases(data, split)) if n in TUNED_CASES]
    for case, method in zip(chosen, methods, strict=False):
        weights = runs / f"tuned-{method}.safetensors"
        tuning = psfkit.tune(case.profile, weights, method=method, overwrite=True)
        rows.append([case.lens, method, str(tuning.steps), f"{tuning.gain_db:+.2f}"])
        for photo in map(case.photo, ("plain", "noisy+jpeg")):
            before, after = (
                psnr(psfkit.correct(photo, case.profile, method=method, weights=used), case.sharp)
                for used in (None, weights)
            )
            rows[-1].append(f"{after - before:+.2f}")
    print_rows(
        ["Five minutes' tuning, dB", "Method", "Steps", "Its own check", "plain", "noisy+jpeg"],
        rows,
    )


def globally_trained(options, shots: Sequence[Shot], step_px: int) -> dict[str, nn.Module]:
    made = {}
    for name, kind in networks(options.div2k, step_px).items():
        torch.manual_seed(0)
        recipe = PaperRecipe(kind(), shots, step_px, options.div2k, tuning=False)
        made[name] = trained(recipe, options.steps, options.runs / f"{name} {step_px}")
    return made


def rivals(options, made: dict[str, nn.Module], groups: Groups, step_px: int) -> None:
    tests = [shot for _, shots in groups for shot in shots]
    rows = [["Input", *scores(lambda shot: shot.soft, tests), *[""] * len(METRICS)]]
    for name, network in made.items():
        results = {}
        for fit, shots in groups:
            recipe = PaperRecipe(network, fit, step_px, options.div2k, tuning=True)
            with TemporaryDirectory() as folder:
                tuned = trained(recipe, options.tuning_steps, Path(folder))
            results |= {one: result_of(tuned, one.soft, one.field, DEVICE) for one in shots}
        before = scores(lambda one, net=network: result_of(net, one.soft, one.field, DEVICE), tests)
        rows.append([name, *before, *scores(results.get, tests)])
    print_rows([f"{step_px} px patches", *METRICS, *(f"{name}, tuned" for name in METRICS)], rows)


def in_groups(photos: Sequence[np.ndarray], split: str) -> list[list[Shot]]:
    """Return ten photographs for each lens."""
    return [
        [Shot(photos[(GROUP * n + k) % len(photos)], lens) for k in range(GROUP)]
        for n, lens in enumerate(LENSES[split])
    ]


def paper(options) -> None:
    photos = [psfkit.read(path).colour for path in find_photos(options.data)]
    half = len(photos) // 2
    train = [shot for group in in_groups(photos[:half], "train") for shot in group]
    groups = [(one[: GROUP // 2], one[GROUP // 2 :]) for one in in_groups(photos[half:], "test")]
    for step_px in LAYOUTS:
        made = globally_trained(options, train, step_px)
        rivals(options, made, groups[: options.groups], step_px)
        stages(made["PIABC"], [shots[0] for _, shots in groups[: options.groups]], [step_px])


def compact(options) -> None:
    data, parts, photos = options.data, options.only, sharp_photos(options.data, options.split)
    lenses = LENSES["test" if options.split == "test" else "train"]
    shots = [Shot(photos[n % len(photos)], lens) for n, lens in enumerate(lenses)]
    if "shipped" in parts:
        shipped(shots)
    if "stages" in parts:
        stages(load_network(PIABC).to(DEVICE), shots[::5], list(LAYOUTS))
    if "standard" in parts:
        standard(data, options.split)
    if "fields" in parts:
        piabc_fields.report(options.split)
    if "tune" in parts:
        tune(data, options.runs, options.split, ("default", "piabc"))
    if not {"rivals", "real"} & set(parts):
        return
    paths = [
        path
        for n, path in enumerate(find_photos(data / "photos" / "train"))
        if n % VALIDATION_EVERY
    ]
    seen, step_px = [psfkit.read(path).colour for path in paths], min(LAYOUTS)
    made = globally_trained(
        options, [shot for one in in_groups(seen, "train") for shot in one], step_px
    )
    if "rivals" in parts:
        # No test photograph is trained on: each lens is tuned on training photographs.
        fits, tests = (in_groups(one, "test")[: options.groups] for one in (seen, photos))
        groups = [(a[: GROUP // 2], b[: GROUP // 2]) for a, b in zip(fits, tests, strict=True)]
        rivals(options, made, groups, step_px)
    if "real" in parts:
        three = {name: one for name, one in made.items() if "," not in name}
        piabc_real.report(data, options.runs, three, 2 * options.tuning_steps)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--split", choices=("test", "validation"), default="test")
    parser.add_argument("--div2k", action="store_true", help="run the paper's own protocol")
    parser.add_argument("--steps", type=int, help="[1,000; with --div2k, 20,000]")
    parser.add_argument("--tuning-steps", type=int, help="[100; with --div2k, 300]")
    parser.add_argument("--groups", type=int, help="test lenses to tune to [2; with --div2k, 40]")
    options = parser.parse_args()
    usual = {"steps": (1000, 20_000), "tuning_steps": (100, 300), "groups": (2, 40)}
    for name, values in usual.items():
        setattr(options, name, getattr(options, name) or values[options.div2k])
    (paper if options.div2k else compact)(options)
