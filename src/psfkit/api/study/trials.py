"""Randomised pairs of retinal images for a two-alternative test (section 3.8)."""

import os
import random
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from psfkit import files
from psfkit.api.precompensation import Precompensator
from psfkit.atomic import write_bytes
from psfkit.display.methods import METHODS
from psfkit.errors import PsfkitError, UsageError, naming
from psfkit.optics.ellipse import draw_prescription, ellipse_psf
from psfkit.spreadsheet import as_csv

SIDE_PX, GAP_PX = 512, 32
UNTREATED, SHEET = "none", "answers.csv"
COLUMNS = (
    "participant",
    "picture",
    "choice",
    "image",
    "category",
    "sphere",
    "cylinder",
    "axis",
    "left",
    "right",
)
SCREEN_FOLDERS = ("text", "texts", "icon", "icons")


def _retinal(photo: files.Photo, kernel: np.ndarray, method: str) -> np.ndarray:
    viewer = Precompensator(
        psf=kernel, coded=True, method=method.replace(UNTREATED, "fast"), screen=(SIDE_PX, SIDE_PX)
    )
    both = viewer.preview(photo, viewer.still(photo)).colour
    return both[:, :SIDE_PX] if method == UNTREATED else both[:, SIDE_PX:]


def _side_by_side(source: Path, prescription: list[float], methods: list[str]) -> files.Photo:
    photo, kernel = files.developed(files.read(source)), ellipse_psf(*prescription).numpy()
    left, right = (_retinal(photo, kernel, method) for method in methods)
    return files.Photo(np.hstack([left, np.zeros_like(left[:, :GAP_PX]), right]), photo.tone)


def draw(
    images: Sequence[str | os.PathLike[str]],
    output: str | os.PathLike[str],
    *,
    methods: Sequence[str] = ("default", "guzel"),
    participants: int = 1,
    pairs: int = 25,
    seed: int = 123,
    progress: Callable[[float], None] = lambda _: None,
) -> Path:
    """Write each trial's picture into a new folder, and return the CSV that takes the answers.

    A trial has a random image, eye and pair of `methods`, on random sides. Images in a folder named
    text or icons count as screen content.
    """
    if len(set(methods)) < 2 or not set(methods) <= {*METHODS, UNTREATED}:
        raise UsageError(f"a study needs two or more of {', '.join([*METHODS, UNTREATED])}")
    if min(participants, pairs) < 1:
        raise UsageError("a study needs a participant and a pair")
    sources, folder = files.find_shots([Path(one) for one in images], dumps=False), Path(output)
    with naming(folder):
        if any(folder.glob("[!.]*")):
            raise PsfkitError("is not empty; a study needs a folder of its own")
        folder.mkdir(parents=True, exist_ok=True)
        # Hidden until all are drawn, so that a run that fails can simply be repeated.
        hidden = TemporaryDirectory(prefix=".psfkit-", dir=folder)
    chance, generator, rows = random.Random(seed), torch.Generator().manual_seed(seed % 2**64), []
    with hidden as unfinished:
        for participant, trial in np.ndindex(participants, pairs):
            source, sides = chance.choice(sources), chance.sample(sorted(set(methods)), 2)
            prescription = [round(value, 2) for value in draw_prescription(generator)]
            name = f"{participant + 1:03}-{trial + 1:03}.png"
            files.write(Path(unfinished, name), _side_by_side(source, prescription, sides))
            category = "screen" if source.parent.name.lower() in SCREEN_FOLDERS else "photo"
            rows.append([participant + 1, name, "", str(source), category, *prescription, *sides])
            progress(len(rows) / (participants * pairs))
        sheet = as_csv([COLUMNS, *rows]).encode(errors="replace")
        write_bytes(Path(unfinished, SHEET), sheet, overwrite=False)
        with naming(folder):
            for path in sorted(Path(unfinished).iterdir()):
                path.rename(folder / path.name)
    return folder / SHEET
