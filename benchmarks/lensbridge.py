"""Measure LensBridge: `python benchmarks/lensbridge.py DATA RUNS`.

DATA holds photos/train and photos/test. Adapters are trained into RUNS, and resumed from there.
LPIPS and NIQE are added where `lpips` and `deepinv` are installed.
"""

import argparse
import time
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from eye_pictures import print_rows
from glare import score
from glare_cases import GlareCase, exposed, glare_cases
from lensbridge_variants import VARIANTS, RefinerAdaptation, single_gains
from piabc_protocol import METRICS, scores, values
from piabc_rivals import trained
from run import print_table, psnr
from standard import cases

import psfkit
from psfkit.files import SRGB
from psfkit.networks.weights import load_network
from psfkit.optics.frame import Frame
from psfkit.optics.overview import Overview
from psfkit.restore.lensbridge.network import LensBridge
from psfkit.restore.methods import METHODS
from psfkit.training.adaptation import Adaptation, allowed_gain, target_gain
from psfkit.training.tuning import Practice

PARTS = ("standard", "adapt", "ablation", "completion", "few")
ADAPTED, ABLATED = 4, 0  # how many of the lenses, and which
SHOTS, PRISTINE = (1, 5, 10, 50), 60
HAS_NIQE = bool(find_spec("deepinv"))
stage_one = partial(psfkit.correct, method="lensbridge")


def standard(data: Path, split: str) -> None:
    gains = [[], []]
    for case in cases(data, split):
        for cells, photo in zip(gains, map(case.photo, ("plain", "noisy+jpeg")), strict=True):
            cells.append(psnr(stage_one(photo), case.sharp) - psnr(photo, case.sharp))
    print_table(
        "PSNR gain, dB: mean (worst lens)", ["plain", "noisy+jpeg"], {"Stage I": gains}, "+.2f"
    )


def adapt(every: list[GlareCase], runs: Path) -> None:
    rows = []
    for case in every[:ADAPTED]:
        weights, start = runs / f"adapter-{case.number}.safetensors", time.monotonic()
        psfkit.adapt(case.unpaired, weights, overwrite=True)
        minutes = (time.monotonic() - start) / 60
        ways = lambda photo: photo, stage_one, partial(stage_one, weights=weights)
        figures = [score(case, way) for way in ways]
        rows.append(
            [
                f"{case.share:.0%}",
                *(f"{one:.2f}" for one in figures),
                f"{figures[2] - figures[1]:+.2f}",
                f"{minutes:.1f}",
            ]
        )
    print_rows(["Scattered", "Input, dB", "Stage I", "Adapted", "Added", "Minutes"], rows)


class Experiments:
    """Shorter adaptations to one lens."""

    def __init__(self, options: argparse.Namespace, case: GlareCase) -> None:
        self.options, self.case, self.clear = options, case, load_network(LensBridge).clear
        self.photos = overviews(case.unpaired)
        self.gain = allowed_gain(self.photos, self.clear)
        torch.manual_seed(0)
        self.data = Practice([])

    def row(self, label: str, correct: Callable) -> list[str]:
        pairs = zip(self.case.scored, self.case.sharp, strict=True)
        shots = [argparse.Namespace(sharp=b, result=exposed(correct(a), b)) for a, b in pairs]
        cells = [label, *scores(lambda shot: shot.result, shots)]
        if HAS_NIQE:
            pictures = (255 * values(shot.result)[None] for shot in shots)
            cells.append(
                f"{np.mean([float(niqe(self.options.data)(one)) for one in pictures]):.2f}"
            )
        return cells

    def run(self, label: str, name: str, recipe, length: int = 1) -> list[str]:
        network = trained(recipe, length * self.options.steps, self.options.runs / name)
        METHODS[name] = network
        return self.row(label, partial(psfkit.correct, method=name))

    def bridged(self, kind: type[Adaptation], gain: torch.Tensor) -> Adaptation:
        torch.manual_seed(0)
        network = load_network(LensBridge).rebuilt(retones=True)
        network.gain = gain
        return kind(network, self.data)

    def show(self, title: str, rows: list[list[str]]) -> None:
        print_rows([title, *METRICS, *["NIQE"] * HAS_NIQE], rows)

    def ablation(self) -> None:
        rows = [self.row("Input", lambda photo: photo), self.row("(a) Stage I", stage_one)]
        for label, (kind, length) in VARIANTS.items():
            rows.append(self.run(label, label[1], self.bridged(kind, self.gain), length))
        profile = psfkit.estimate(self.case.unpaired, glare=True)
        rows.append(
            self.row("Default, `estimate --glare`", partial(psfkit.correct, profile=profile))
        )
        self.show("Components", rows)

    def completion(self) -> None:
        ratio, singles = target_gain(self.photos, self.clear), single_gains(self.photos)
        transfer = self.bridged(Adaptation, ratio)
        transfer.gain_for = singles
        rows = [
            self.run("LensBridge, one photo's amplitude", "single", transfer),
            self.run("the mean's ratio", "ratio", self.bridged(Adaptation, ratio)),
            self.run("the ratio, bounded by the shadows", "f", self.bridged(Adaptation, self.gain)),
            self.row("Default refiner, blind", psfkit.correct),
        ]
        for name, label, gain in (
            ("single", "one photo's amplitude", singles),
            ("bounded", "the bounded ratio", lambda _: self.gain),
        ):
            rows.append(self.run(label, f"refiner-{name}", RefinerAdaptation(self.data, gain)))
        self.show("Completion", rows)

    def few(self) -> None:
        scenes = [
            one for case in glare_cases(self.options.data, "validation") for one in case.others
        ]
        photos, rows = overviews(self.case.shots(scenes[: max(SHOTS)])), []
        for count in SHOTS:
            recipe = self.bridged(Adaptation, allowed_gain(photos[:count], self.clear))
            rows.append(self.run(str(count), f"few-{count}", recipe))
        self.show("Photos", rows)


def overviews(photos: list[np.ndarray]) -> list[Overview]:
    return [Overview.of(Frame.of(torch.from_numpy(SRGB.decode(photo)))) for photo in photos]


@cache
def niqe(data: Path) -> Callable:
    """Return deepinv's NIQE, with its model of pristine pictures fitted to training photographs."""
    from deepinv.loss.metric import NIQE

    metric, paths = NIQE(weights_path=None), psfkit.files.find_photos(data / "photos" / "train")
    metric.create_weights([255 * values(psfkit.read(path).colour) for path in paths[:PRISTINE]])
    return metric


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("runs", type=Path)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--split", choices=("test", "validation"), default="test")
    parser.add_argument("--steps", type=int, default=300, help="of each experiment's adaptation")
    options = parser.parse_args()
    every = list(glare_cases(options.data, options.split))
    if "standard" in options.only:
        standard(options.data, options.split)
    if "adapt" in options.only:
        adapt(every, options.runs)
    if parts := [part for part in PARTS[2:] if part in options.only]:
        experiments = Experiments(options, every[ABLATED])
        for part in parts:
            getattr(experiments, part)()
