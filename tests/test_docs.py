"""The manual's commands run, page by page, among small stand-ins for the files that they name."""

import re
import runpy
import shlex
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from typer.main import get_command

import psfkit
from psfkit.app.cli import app, main
from psfkit.training import tuning
from psfkit.training.charts import edge

ROOT = Path(__file__).parents[1]
# These are only parsed. Each needs a person, a download or much time, and has a test of its own.
PARSED = r"serve|^export|--ray|sd-turbo|30000|--start runs/|\.zmx|\.mp4|mipi|analyse|remove"
SHORTER = {
    "train": "--steps 1",
    "tune": "--steps 2",
    "adapt": "--steps 1",
    "study": "--participants 1 --pairs 1",
    "precompensate": "--screen 128x96",
}


def commands(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)
    lines = "".join(blocks).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("psfkit ")]


@pytest.fixture
def stand_in(soft, sharp, camera, charts, chart_light, write_dng):
    bayer = [[0, 1], [1, 2]]
    samples = charts.samples(chart_light[:, :400], bayer)

    def make(path):
        if path.suffix in (".dng", ".nef"):
            write_dng(path, samples, bayer)
        elif path.suffix == ".raw":
            samples.tofile(path)
        elif path.suffix == ".psf":
            psfkit.Profile.from_kernels(camera.profile.kernels(), (576, 384), lens=path.stem).save(
                path
            )
        elif path.suffix == ".npy":
            np.save(path, camera.profile.kernels())
        elif path.suffix == ".toml":
            path.write_text("min_mtf50_corner = 0.01")
        elif path.stem == "edge":
            psfkit.write(path, charts.srgb(charts.light(frame_px=(120, 160), pattern=edge)))
        elif path.suffix:
            psfkit.write(path, sharp if path.stem == "sharp" else soft)
        elif path.name in ("f4", "f8", "units"):
            path.mkdir()
            make(path / "shot.dng")
        else:
            for name in "ab":
                psfkit.write(path / f"{name}.jpg", soft)

    return make


@pytest.mark.parametrize("page", sorted((ROOT / "docs").glob("*.md")), ids=lambda page: page.stem)
def test_a_pages_links_hold_and_its_commands_run(page, stand_in, tmp_path, monkeypatch):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / (target or page.name)
        titles = re.findall(r"(?m)^#+ (.*)", linked.read_text()) if anchor else []
        assert linked.exists()
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in titles
        ]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("psfkit.api.tuning.CHECKS", 1)
    monkeypatch.setattr(tuning, "CAMERAS", 2)
    monkeypatch.setattr("psfkit.training.recipes.estimator.SHARD_CAMERAS", 4)
    monkeypatch.setattr(tuning, "PICTURES_WANTED", {"train": 3, "validation": 2})
    for words in commands(page):
        if re.search(PARSED, " ".join(words)):
            command, rest = get_command(app), list(words)
            while hasattr(command, "commands"):
                command = command.commands[rest.pop(0)]
            assert command.make_context("psfkit", rest)
            continue
        for before, word in pairwise(words):
            names_input = re.fullmatch(r"[\w/]+(/|\.[a-z]{3,4})", word) and before not in (
                "-o",
                "--preview",
            )
            if names_input and not Path(word).exists():
                stand_in(Path(word))
        output = Path(words[words.index("-o") + 1]) if "-o" in words else Path("photo_psfkit.jpg")
        if output.is_file():
            output.unlink()
        words = [
            name
            for word in words
            for name in (map(str, Path().glob(word)) if "*" in word else [word])
        ]
        words += SHORTER.get(words[0], "").split() + ["--lens", "A lens"] * (words[0] == "estimate")
        with pytest.raises(SystemExit) as stop:
            main(words)
        assert stop.value.code == 0, words


@pytest.mark.slow
@pytest.mark.parametrize("name", ["layer", "with_deepinv"])
def test_an_example_sharpens_the_photo(name, capsys):
    if name == "with_deepinv":
        pytest.importorskip("deepinv")
    runpy.run_path(str(ROOT / "examples" / f"{name}.py"))
    before, after, _ = capsys.readouterr().out.split()
    assert float(after) > float(before) + 1
