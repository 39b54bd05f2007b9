import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest
import pyvips
import torch
from PIL import Image, ImageOps

import psfkit
from psfkit.app.cli import eye, main, measuring
from psfkit.app.cli.photos import MethodName
from psfkit.app.cli.train import RecipeName
from psfkit.display import methods as eye_methods
from psfkit.measure.chart import methods as chart_methods
from psfkit.restore.methods import METHODS
from psfkit.training.charts import edge
from psfkit.training.recipes import RECIPES

ROOT = Path(__file__).parents[2]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in a folder that holds the examples; return its status, stdout and stderr."""
    shutil.copytree(
        ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("*_psfkit*")
    )
    monkeypatch.chdir(tmp_path)

    def run(command, *more):
        with pytest.raises(SystemExit) as stop:
            main([*command.split(), *more])
        return stop.value.code, *capsys.readouterr()

    return run


def test_the_readmes_commands_work_and_leave_the_original_alone(run):
    original = Path("examples/photo.jpg").read_bytes()
    lines = (ROOT / "README.md").read_text().splitlines()
    commands = [
        line.split("#")[0].removeprefix("psfkit")
        for line in lines
        if line.startswith("psfkit ") and "examples/" in line
    ]
    assert len(commands) >= 3
    for command in commands:
        assert run(command)[0] == 0, command
    before, after = (
        json.loads(run(f"evaluate examples/{name}.jpg examples/sharp.webp --json")[1])["psnr"]
        for name in ("photo", "photo_psfkit")
    )
    assert after > before + 1
    assert Path("examples/photo.jpg").read_bytes() == original


def test_a_result_is_replaced_only_when_asked_and_an_input_never(run):
    Path("out.png").write_text("mine")
    command = "correct examples/photo.jpg --strength 0 -o"
    assert run(command, "out.png")[0] == 1
    assert Path("out.png").read_text() == "mine"
    assert run(command, "out.png", "--overwrite")[0] == 0
    assert np.array_equal(psfkit.read("out.png").pixels, psfkit.read("examples/photo.jpg").pixels)
    assert run(command, "examples/photo.jpg", "--overwrite")[0] == 1


def test_a_bad_file_in_a_folder_fails_alone_in_one_line(run, soft):
    Path("in/deep").mkdir(parents=True)
    Image.fromarray(soft[:80, :80]).save("in/deep/[bold]снимок 1.PNG")
    Path("in/cut\x1b[2J.jpg").write_bytes(
        Path("examples/photo.jpg").read_bytes()[:20_000].replace(b"psfkit", b"camera")
    )
    status, out, err = run("correct in missing.jpg --method fast -o out/")
    assert (status, out) == (1, "")
    assert [path.name for path in Path("out").rglob("*.*")] == ["[bold]снимок 1.PNG"]
    assert len(err.splitlines()) == 4
    assert "cut\\x1b[2J.jpg: is damaged or cut short" in err
    assert "1 done, 2 failed" in err


@pytest.mark.parametrize(
    "command",
    [
        "correct",
        "correct examples/photo.jpg --strength -1",
        "correct examples/photo.jpg --method magic",
        "correct examples/photo.jpg --device abacus",
        "correct examples/photo.jpg -o a.xyz",
        "correct examples/photo.jpg --profile examples/lens.psf --crop 10x10",
        "correct examples/photo.jpg --profile examples/lens.psf --turn 45",
        "profile import k.npy --frame 0x5 -o a.psf",
        "estimate examples/photo.jpg --method magic -o a.psf",
        "tune examples/lens.psf -o a.safetensors --minutes 0",
        "tune examples/lens.psf -o a.psf",
        "estimate examples/photo.jpg -o a.psf --frame 900x600",
        "estimate examples/photo.jpg -o a.psf --crop 600x400+0+0 --glare",
        "calibrate examples/photo.jpg --crop 600x400+400+0 --frame 900x600",
    ],
)
def test_wrong_usage_exits_with_2(run, command):
    assert run(command)[0] == 2


def test_a_gaussian_lens_is_made_densified_and_undone_by_piabc(run):
    assert run("profile gaussian 41 --frame 600x400 -o g.psf")[0] == 0
    assert run("profile densify g.psf --grid 4x6 -o d.psf")[0] == 0
    assert psfkit.Profile.load("d.psf").kernels().shape[:2] == (4, 6)
    assert run("simulate examples/sharp.webp --profile g.psf -o soft.png")[0] == 0
    assert run("correct soft.png --profile g.psf --method piabc --trust-profile -o out.png")[0] == 0
    before, after = (
        json.loads(run(f"evaluate {name}.png examples/sharp.webp --metrics psnr --json")[1])["psnr"]
        for name in ("soft", "out")
    )
    assert after > before + 3


def test_kernels_go_out_and_in_again_and_blur_alike(run):
    assert run("profile export examples/lens.psf --grid 6x9 --size 21 -o k.npy")[0] == 0
    assert np.load("k.npy").shape == (6, 9, 3, 21, 21)
    assert (
        run("profile import k.npy --frame 600X400 --lens", "<i>50\x1b</i>", "-o", "again.psf")[0]
        == 0
    )
    assert "lens    <i>50\\x1b</i>" in run("profile show again.psf")[1]
    for profile, folder in (("again.psf", "a/"), ("examples/lens.psf", "b/")):
        assert run(f"simulate examples/sharp.webp --profile {profile} -o {folder}")[0] == 0
    assert json.loads(run("evaluate a b --json")[1])["ssim"] > 0.9999


def test_show_gives_the_size_of_a_gaussian(run):
    np.save("k.npy", np.exp(-(np.hypot(*np.mgrid[-10:11, -10:11]) ** 2) / 8))
    run("profile import k.npy --frame 60x40 -o k.psf")
    corner = json.loads(run("profile show k.psf --json")[1])["fields"][0]["heights"][-1]
    assert corner["rms_px"] == pytest.approx(2 * 2**0.5, abs=0.01)
    assert corner["mtf50"] == pytest.approx(0.0927, abs=0.001)


@pytest.mark.parametrize(
    "write",
    [
        lambda p: p.write_bytes(b""),
        lambda p: p.write_bytes(b"\x93NUMPY\1\0\2\0{("),
        lambda p: np.save(p, np.array([{}])),
        lambda p: np.save(p, np.ones((2, 5))),
        lambda p: None,
    ],
)
def test_a_file_that_is_not_kernels_is_refused_and_never_unpickled(run, write):
    write(Path("k.npy"))
    for command in ("profile import k.npy --frame 6x4", "precompensate a.png --psf k.npy"):
        status, _, err = run(f"{command} -o out/")
        assert status == 1 and err.startswith("k.npy: ") and not Path("out").exists()


@pytest.mark.parametrize(
    "command",
    [
        "simulate examples/photo.jpg --profile",
        "correct examples/photo.jpg --profile",
        "adapt examples/photo.jpg -o a.safetensors --start",
        "export dwdn -o a.onnx --weights",
    ],
)
def test_an_option_whose_file_cannot_be_read_is_no_wrong_usage(run, command, monkeypatch):
    monkeypatch.setattr(os, "access", lambda _, mode: mode != os.R_OK)  # root may read any file
    status, _, said = run(command, "examples/layer.py")
    assert status == 1 and said.startswith("examples/layer.py: ")


def test_export_names_its_gap_to_torch(run):
    status, _, said = run("export dwdn -o nets/ --size 64")
    assert status == 0 and "dwdn -> nets/dwdn.onnx, within" in said
    assert run("export dwdn -o a.onnx --size 65")[0] == 2


def test_the_choices_are_the_tables():
    assert set(MethodName) == set(METHODS)
    assert set(RecipeName) == set(RECIPES)


@pytest.mark.parametrize(
    "arguments", [["--help"], ["correct", "--help"], ["correct", "a.jpg", "--crop", "x"]]
)
def test_help_and_usage_errors_do_not_import_torch(arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "psfkit", *arguments],
        capture_output=True,
        text=True,
    )
    assert "psfkit.app.cli" in done.stderr
    assert "torch" not in done.stderr


def test_a_folder_goes_through_simulate_correct_and_evaluate_each_once(run, sharp):
    psfkit.write("a/cup.png", sharp[:160, :240])
    for command in (
        "simulate a --profile examples/lens.psf -o b/",
        "correct b",
        "correct b --overwrite",
    ):
        assert run(command)[0] == 0
    scores = {
        Path(row["file"]).name: row["psnr"]
        for row in json.loads(run("evaluate b a --json")[1])["files"]
    }
    assert list(scores) == ["cup.png", "cup_psfkit.png"]
    assert run("evaluate b/cup_psfkit.png b")[0] == 0


def test_evaluate_compares_light_across_tone_curves(run, scene):
    psfkit.write("linear.tif", psfkit.Photo.of(scene.permute(1, 2, 0).numpy(), linear=True))
    assert run("correct linear.tif --strength 0 -o coded.png")[0] == 0
    assert json.loads(run("evaluate coded.png linear.tif --json")[1])["ssim"] > 0.9999


@pytest.mark.parametrize(("stored", "other"), [(6, 1), (1, 8), (3, 1), (5, 6), (7, 2)])
def test_evaluate_compares_pictures_as_they_are_shown(sharp, stored, other):
    def shown(turn, pixels=sharp[:16, :16]):
        image = Image.fromarray(pixels)
        image.getexif()[274] = turn
        return np.array(ImageOps.exif_transpose(image))

    (twin,) = (
        shown(n) for n in range(1, 9) if np.array_equal(shown(other, shown(n)), shown(stored))
    )
    pair = psfkit.Photo(shown(1), orientation=stored), psfkit.Photo(twin, orientation=other)
    assert psfkit.evaluate(*pair, ["nrmse"]) == {"nrmse": 0}


def test_evaluate_takes_a_result_that_only_lost_its_orientation(sharp):
    pair = psfkit.Photo(sharp[:8, :16]), psfkit.Photo(sharp[:8, :16], orientation=6)
    assert psfkit.evaluate(*pair, ["nrmse"]) == {"nrmse": 0}


def test_evaluate_refuses_values_that_would_score_nan():
    with pytest.raises(psfkit.PsfkitError, match="cannot be scored"):
        psfkit.evaluate(*np.full((2, 4, 4), 1e30))


def test_dumps_are_simulated_and_learnt_from(run, soft):
    Path("in").mkdir()
    soft[:256, :256, 1].tofile("in/a.raw")
    assert run("estimate in --raw 256x256,mono,8 -o a.psf")[0] == 0
    assert run("simulate in --raw 256x256,mono,8 --profile a.psf -o out/")[0] == 0
    assert psfkit.read("out/a.dng").pixels.shape[:2] == (256, 256)


def test_running_out_of_memory_fails_one_photo_in_one_line(run, monkeypatch):
    monkeypatch.setattr(
        "psfkit.api.correction.choose_patches", lambda _: torch.empty(1 << 60, dtype=torch.uint8)
    )
    assert run("correct examples/photo.jpg") == (1, "", "examples/photo.jpg: not enough memory\n")


def test_a_production_line_from_dumps_to_pass_or_fail(run, charts, chart_light):
    Path("line").mkdir()
    for name, light in (("good", chart_light), ("soft", charts.light(width=1.7))):
        charts.samples(light, [[0, 1], [1, 2]]).astype("<u2").tofile(f"line/{name}.raw")
    Path("line/short.raw").write_bytes(b"\0" * 100)
    layout = "--raw 600x420,rggb,12,black=256 --grid 2x3"
    status, _, said = run(f"calibrate line --each -o lenses/ {layout}")
    assert status == 1 and "short.raw: has 100 bytes" in said and "2 done, 1 failed" in said
    assert charts.error(psfkit.Profile.load("lenses/good.psf").kernels()) < 0.012

    status, _, said = run(f"calibrate line/good.raw line/soft.raw -o both.psf {layout}")
    assert status == 1 and "disagree" in said and not Path("both.psf").exists()
    status, _, said = run(f"calibrate line/good.raw -o lenses/good.psf {layout}")
    assert status == 1 and "--overwrite" in said

    Path("limits.toml").write_text("\ufeffmin_mtf50_center\xa0= 0.15\r\n", "utf-8")
    status, printed, _ = run("report lenses -o line.csv --json --limits limits.toml")
    assert status == 3 and [entry["result"] for entry in json.loads(printed)] == ["pass", "fail"]
    assert [row["result"] for row in csv.DictReader(Path("line.csv").read_text().splitlines())] == [
        "pass",
        "fail",
    ]
    assert run("report lenses/good.psf --limits limits.toml")[0] == 0
    assert "Within the limits" in Path("lenses/good.html").read_text()
    status, _, said = run("report lenses/good.psf missing.psf -o two.html")
    assert status == 1 and "missing.psf" in said and Path("two.html").exists()


def test_sfr_prints_json_or_a_table(run, charts):
    psfkit.write("edge.png", charts.srgb(charts.light(frame_px=(120, 160), pattern=edge)))
    status, printed, _ = run("sfr edge.png --json")
    result = json.loads(printed)
    assert status == 0 and len(result["frequency"]) == len(result["sfr"])
    assert f"MTF50  {result['mtf50']:.4f}" in run("sfr edge.png")[1]


def test_charts_have_their_size_and_the_guide(run):
    status, _, said = run("chart -o a.pdf --paper A3")
    assert status == 0 and "tripod" in said
    assert Path("a.pdf").read_bytes().count(b"/MediaBox [ 0 0 1190.551 841.8898 ]") == 2
    assert (
        run("chart -o a.svg --screen 1280x720")[0]
        == run("chart -o a.png --screen 1280x720")[0]
        == 0
    )
    drawn, picture = pyvips.Image.new_from_file("a.svg").numpy(), psfkit.read("a.png").pixels
    assert (
        picture.shape == (720, 1280) and np.abs(drawn[..., 0] / 255 - picture / 255).mean() < 0.02
    )
    assert run("chart -o a.pdf")[0] == 1
    for wrong in ("-o a.jpg", "-o b.pdf --paper b9", "-o b.pdf --discs 2", "-o b.png --screen 9x9"):
        assert run(f"chart {wrong}")[0] == 2


def test_the_calibration_methods_on_offer_exist():
    assert set(measuring.MethodName) == set(chart_methods.METHODS)


EYE = "--sphere -3,5 --distance-cm 50 --ppi 125"


def test_a_picture_is_precompensated_once_with_a_preview_and_advice(run, sharp):
    assert set(eye.MethodName) == set(eye_methods.METHODS)
    assert set(eye.ContentName) == set(eye_methods.CONTENTS)
    psfkit.write("in/a.png", psfkit.Photo(sharp[:96, :128]))
    status, _, said = run(f"precompensate in/a.png {EYE} --preview seen.png")
    assert status == 0 and "sees sharply from 12 cm to 29 cm" in said and "pixel for pixel" in said
    wanted = psfkit.precompensate(sharp[:96, :128], sphere=-3.5, distance_cm=50, ppi=125)
    assert np.array_equal(psfkit.read("in/a_precompensated.png").pixels, wanted)
    assert psfkit.read("seen.png").pixels.shape == (96, 256, 3)
    assert run(f"precompensate in {EYE} --method fast -o out/")[0] == 0
    assert [path.name for path in Path("out").iterdir()] == ["a.png"]


def test_a_video_file_keeps_the_gain(run, sharp):
    picture = sharp[200:360, 300:492].copy()
    with av.open("a.mp4", "w") as file:
        stream = file.add_stream("libx264", 25, {"crf": "5"}, width=192, height=160)
        file.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")) + stream.encode())
    assert run(f"precompensate a.mp4 {EYE}")[0] == 0
    with av.open("a_precompensated.mp4") as file:
        shown = next(file.decode()).to_ndarray(format="rgb24")
    viewer = psfkit.Precompensator(psfkit.Eye(sphere=-3.5, distance_cm=50, ppi=125))
    retinal = [viewer.preview(picture, one)[:, 192:] for one in (picture, shown, viewer(picture))]
    before, after, best = (psfkit.evaluate(one, picture)["ms_ssim"] for one in retinal)
    assert after > best - 0.005 > before + 0.02


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--sphere -2", "--distance-cm and --ppi"),
        (f"{EYE} --psf k.npy", "takes the place of"),
        (f"{EYE} --cylinder -1", "needs its axis"),
        (f"{EYE} --screen big", "--screen"),
    ],
)
def test_wrong_usage_of_precompensate_is_named(run, options, message):
    status, _, said = run(f"precompensate examples/photo.jpg {options}")
    assert status == 2 and message in said


def test_from_a_folder_of_photos_to_a_stored_profile_and_back(run):
    status, _, said = run("estimate examples/photo.jpg -o lenses/ --lens", "Old <b>/1.4")
    assert status == 0 and "from 1 of the photos -> lenses/Old-b-1.4.psf" in said
    assert run("profile add lenses/Old-b-1.4.psf")[0] == 0
    (entry,) = json.loads(run("profile list --json")[1])
    assert entry["lens"] == "Old <b>/1.4" and entry["name"] in run("profile list")[1]
    assert "found the stored" in run("correct examples/photo.jpg --lens", "Old <b>/1.4")[2]
    assert run("profile remove", entry["name"])[0] == 0 and run("profile list")[1] == ""
    assert run("estimate missing.jpg -o a.psf")[0] == 1 and not Path("a.psf").exists()
