"""Calibration against a closed-form lens, under every kind of shot that users bring."""

import logging
import math
from dataclasses import replace

import numpy as np
import pytest
import torch

import psfkit
from psfkit import PsfkitError
from psfkit.files import SRGB
from psfkit.optics.kernels import centroid
from psfkit.optics.mtf import mtf, otf_variance, probe_frequencies, probe_otf
from psfkit.profiles.library import load_library
from psfkit.profiles.rays import RayField
from psfkit.training.charts import ChartScene, TracedLens, discs

BAYER = [[1, 2], [0, 1]]
X_TRANS = [
    [1, 1, 0, 1, 1, 2],
    [1, 1, 2, 1, 1, 0],
    [2, 0, 1, 0, 2, 1],
    [1, 1, 2, 1, 1, 0],
    [1, 1, 0, 1, 1, 2],
    [0, 2, 1, 2, 0, 1],
]


def calibrated(charts, shot, **options):
    return psfkit.calibrate(shot, **{"grid": charts.grid} | options)


@pytest.fixture(scope="module")
def plain(charts, chart_light):
    return calibrated(charts, charts.srgb(chart_light))


def test_the_otf_and_lateral_colour_are_the_lens_own(charts, plain):
    assert charts.error(plain.kernels()) < 0.008
    assert (centroid(torch.tensor(plain.kernels())) - charts.offsets_px).abs().max() < 0.02
    assert (plain.colour, plain.frame_px) == ("rendered", charts.frame_px)


@pytest.mark.parametrize("mosaic", [BAYER, X_TRANS, None])
def test_raw_files_are_measured_on_their_samples(charts, chart_light, write_dng, tmp_path, mosaic):
    samples = charts.samples(chart_light, mosaic or [[1]])
    profile = calibrated(charts, write_dng(tmp_path / "shot.dng", samples, mosaic))
    assert profile.kernels().shape[2] == (3 if mosaic else 1)
    assert charts.error(profile.kernels()) < 0.012
    assert (profile.colour, profile.camera) == ("camera", "Maker Model 1")


@pytest.mark.parametrize(
    "scene",
    [
        pytest.param({"tilt": (0.25, 0.15)}, id="tilted"),
        pytest.param({"turn_deg": 38}, id="turned"),
        pytest.param({"turn_deg": 0, "tilt": (0, 0), "barrel": 0}, id="in step with the pixels"),
        pytest.param({"shading": 0.9}, id="unevenly lit"),
        pytest.param({"barrel": 0.3}, id="barrel"),
        pytest.param({"paper": 0.04, "ink": 0.8}, id="white on black"),
        pytest.param({"paper": 0.9, "ink": 0, "shading": 0}, id="pure black"),
        pytest.param({"paper": 0.12, "ink": 0.01}, id="dark"),
        pytest.param({"pattern": discs(jitter=0.07)}, id="off the lattice"),
        pytest.param({"pattern": discs(staggered=True)}, id="staggered"),
        pytest.param({"pattern": discs(0.39)}, id="close together"),
        pytest.param({"pattern": discs(0.13), "pitch_px": 50}, id="far apart"),
        pytest.param({"pitch_px": 20}, id="small"),
        pytest.param({"pitch_px": 115}, id="large"),
    ],
)
def test_any_regular_grid_calibrates(charts, scene):
    samples = charts.samples(charts.light(**scene), BAYER, 0.005 * max(scene.get("paper", 1), 0.2))
    profile = calibrated(charts, psfkit.RawPhoto(samples, np.array(BAYER), 256, 4095))
    assert charts.error(profile.kernels()) < 0.02
    assert profile.coverage(0).all()


def test_wide_blur_gets_wide_kernels(charts, plain):
    shot = charts.srgb(charts.light(pitch_px=130, width=6, frame_px=(900, 640)))
    kernels = calibrated(charts, shot).kernels()
    assert kernels.shape[-1] > 1.5 * plain.kernels().shape[-1]
    assert charts.error(kernels, width=6) < 0.01


def test_uncertainty_follows_the_error(charts, chart_light):
    fx, fy = probe_frequencies(torch.zeros(()))
    for sigma in (0.02, 0.1):
        profile = calibrated(charts, charts.srgb(chart_light, sigma))
        error = otf_variance(probe_otf(torch.tensor(profile.kernels())) - charts.otf(fx, fy))
        assert 0.5 < error.mean().sqrt() / profile.settings[0].field.uncertainty.mean() < 2
    assert charts.error(profile.kernels()) < 0.035


def test_a_traced_lens_is_measured_well_enough_to_correct_with(charts, sharp):
    frame_px = sharp.shape[1::-1]
    lens = TracedLens(
        RayField.of(load_library("validation")[2], 0.75, 0.9, 256).scaled(2), frame_px, 21
    )
    measured = psfkit.calibrate(charts.srgb(lens.image(ChartScene(frame_px, 30))))
    true = psfkit.Profile.from_kernels(lens.kernels((8, 12)).numpy(), frame_px)
    photo = psfkit.simulate(sharp, true, shot_noise=1e-4)
    scores = [psfkit.evaluate(psfkit.correct(photo, p), sharp)["psnr"] for p in (true, measured)]
    # The gap is 0.5 dB on this small frame; the benchmarks measure it at full size.
    assert scores[1] > scores[0] - 0.75 > psfkit.evaluate(photo, sharp)["psnr"] + 2


def test_what_the_chart_does_not_cover_is_filled_and_marked(charts):
    shot = charts.srgb(charts.light(pitch_px=28, extent=(0.35, 0.3)))
    profile = calibrated(charts, shot, grid=(5, 7))
    covered, doubt = profile.coverage(0), profile.settings[0].field.uncertainty
    assert covered[2, 3] and not covered[:, [0, -1]].any()
    assert doubt[~covered].min() > 2 * doubt[covered].max()
    assert charts.error(profile.kernels()) < 0.02


def test_dust_and_a_reflection_are_rejected(charts, chart_light):
    light, generator = chart_light.clone(), torch.Generator().manual_seed(1)
    for y, x in (torch.rand(14, 2, generator=generator) * torch.tensor([410, 590])).int().tolist():
        light[:, y : y + 7, x : x + 9] = 0.1
    y, x = torch.arange(420.0)[:, None], torch.arange(600.0)
    light += 0.15 * (torch.hypot(x - 450, y - 130) < 70) * (1 + (x / 3).sin()) / 2
    assert charts.error(calibrated(charts, charts.srgb(light)).kernels()) < 0.012


def test_sharpening_in_the_camera_shows_as_an_mtf_over_one(charts):
    light = charts.light(width=0.6)
    soft = torch.nn.functional.avg_pool2d(light, 3, 1, 1, count_include_pad=False)
    shot = charts.noisy(0.1 + 0.7 * (light + 2 * (light - soft))).permute(1, 2, 0).numpy()
    kernels = torch.tensor(calibrated(charts, shot, linear=True).kernels())
    frequency = torch.tensor([0.15])
    wanted = charts.otf(frequency, 0 * frequency, 0.6).abs()
    wanted *= 3 - 2 * (1 + 2 * math.cos(2 * math.pi * 0.15)) / 3
    assert wanted[1] > 1.05
    assert (mtf(kernels, frequency) - wanted).abs().max() < 0.02


def screen(light):
    x = torch.arange(light.shape[2])
    return light * (
        0.8 + 0.15 * (2 * math.pi * (x / 5.3 + torch.arange(3)[:, None, None] / 3)).cos()
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda c: c.light(paper=1.25), "clipped.*expose"),
        (lambda c: c.light(paper=1.1, shading=0), "clipped.*expose"),
        (lambda c: c.light(streak_px=7), "shaken by about [78] px.*tripod"),
        (lambda c: c.light(pitch_px=70, streak_px=16), "shaken.*tripod"),
        (lambda c: c.light(pitch_px=9), "too small.*closer"),
        (lambda c: c.light(pitch_px=16, extent=(0.1, 0.08)), "too small.*closer"),
        (lambda c: screen(c.light()), "sub-pixels.*step back"),
        (lambda c: c.light(pitch_px=30, width=7), "blurred.*focus"),
        (lambda c: torch.full((3, 300, 400), 0.5), "no grid of discs"),
        (lambda c: torch.zeros(3, 300, 400) - 1, "no grid of discs"),
        (lambda c: torch.ones(3, 1, 1), "no grid of discs"),
        (lambda c: torch.rand(3, 1, 500), "no grid of discs"),
    ],
)
def test_a_spoilt_shot_says_what_to_do(charts, make, message):
    with pytest.raises(PsfkitError, match=message):
        psfkit.calibrate(charts.srgb(make(charts)))


def test_clipping_below_the_stated_white_is_noticed(charts):
    light = charts.light(paper=1.25)
    raw = psfkit.RawPhoto(charts.samples(light, BAYER), np.array(BAYER), 256, 16383)
    for shot in (raw, charts.srgb(1.2 * light).clip(max=235)):
        with pytest.raises(PsfkitError, match=r"clipped.*expose"):
            psfkit.calibrate(shot)


def test_a_colour_without_light_is_refused(charts, chart_light):
    with pytest.raises(PsfkitError, match="does not show in blue"):
        psfkit.calibrate(charts.srgb(chart_light * torch.tensor([1, 1, 0])[:, None, None]))


def test_a_coarse_grid_reports_no_corner(plain):
    summary = psfkit.report(plain)[0]["summary"]
    assert summary["mtf50_centre"] and summary["mtf50_corner"] is None and summary["coverage"] < 1


def test_shots_that_do_not_overlap_say_so(charts, caplog):
    left, right = (charts.light(pitch_px=24) for _ in range(2))
    left[..., 190:], right[..., :410] = 0.7, 0.7
    with caplog.at_level(logging.WARNING, "psfkit"):
        calibrated(charts, [charts.srgb(left), charts.srgb(right)], grid=(4, 6))
    assert "do not overlap" in caplog.text


def test_an_ordinary_photo_is_no_chart(sharp):
    with pytest.raises(PsfkitError, match="no grid of discs"):
        psfkit.calibrate(sharp)


def test_a_few_clipped_discs_are_left_out(charts, chart_light, caplog):
    y, x = torch.arange(420.0)[:, None], torch.arange(600.0)
    light = chart_light * (1 + 0.55 * (-(torch.hypot(x - 300, y - 200) / 130).square()).exp())
    with caplog.at_level(logging.WARNING, "psfkit"):
        profile = calibrated(charts, charts.srgb(light))
    assert "clipped" in caplog.text and charts.error(profile.kernels()) < 0.015


def test_shots_are_averaged(charts, chart_light):
    shots = [charts.srgb(chart_light, 0.04, seed) for seed in range(3)]
    one, all_three = calibrated(charts, shots[0]), calibrated(charts, shots)
    assert charts.error(all_three.kernels()) < 0.85 * charts.error(one.kernels())
    assert all_three.made["shots"] == [3]


def test_shots_that_disagree_are_not_merged(charts, chart_light):
    shots = [charts.srgb(light) for light in (chart_light, charts.light(width=1.3))]
    with pytest.raises(PsfkitError, match=r"shot 1 and shot 2 disagree.*--each"):
        calibrated(charts, shots)
    with pytest.raises(PsfkitError, match=r"shot 2: its frame is \(500, 420\)"):
        calibrated(charts, [shots[0], shots[0][:, :500]])


def test_shots_are_filed_under_their_exif_values(charts, chart_light):
    wide_open = psfkit.Photo(
        charts.srgb(charts.light(width=1.5)), lens="A", focal_mm=35, f_number=2
    )
    stopped = replace(wide_open, pixels=charts.srgb(chart_light), f_number=8)
    profile = calibrated(charts, [stopped, wide_open])
    assert [setting.f_number for setting in profile.settings] == [2, 8]
    assert charts.error(profile.kernels(f_number=2), width=1.5) < 0.01
    assert charts.error(profile.kernels(f_number=8)) < 0.01
    with pytest.raises(PsfkitError, match="its lens is B"):
        calibrated(charts, [stopped, replace(wide_open, lens="B")])


def test_a_turned_shot_gives_the_sensor_own_field(charts, chart_light):
    shot = np.rot90(charts.srgb(chart_light), -1)
    profile = calibrated(charts, shot, turn=90, grid=(3, 2))
    assert profile.frame_px == charts.frame_px and profile.coverage(0).shape == (2, 3)
    assert charts.error(profile.kernels()) < 0.008


def test_a_raw_profile_fits_the_camera_jpeg_with_its_smaller_frame(plain):
    profile = replace(plain, colour="camera")
    photo = np.random.default_rng(0).integers(0, 256, (412, 592, 3), np.uint8)
    placed = psfkit.simulate(photo, profile, crop=(4, 4, 592, 412))
    assert np.array_equal(psfkit.simulate(photo, profile), placed)


def test_the_drawn_chart_calibrates_to_a_perfect_lens(tmp_path):
    psfkit.chart(tmp_path / "chart.png", screen=(1920, 1200), discs=12)
    light = torch.from_numpy(SRGB.decode(psfkit.read(tmp_path / "chart.png").colour))
    shot = SRGB.encode(0.8 * torch.nn.functional.avg_pool2d(light, 3).numpy(), np.uint16)
    kernel = torch.tensor(psfkit.calibrate(shot, grid=(1, 1)).kernels())
    assert otf_variance(probe_otf(kernel) - 1).sqrt() < 0.02


def test_circleflow_finds_the_kernel(charts, chart_light):
    raw = psfkit.RawPhoto(charts.samples(chart_light, BAYER), np.array(BAYER), 256, 4095)
    kernels = psfkit.calibrate(raw, method="circleflow", grid=(1, 1)).kernels()
    assert charts.error(kernels) < 0.05


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_the_gpu_agrees(charts, chart_light):
    shot = charts.srgb(chart_light)
    on_cpu, on_gpu = (calibrated(charts, shot, device=device) for device in ("cpu", "cuda"))
    assert np.abs(on_cpu.kernels(size=15) - on_gpu.kernels(size=15)).max() < 1e-3


def test_real_dots_give_a_smooth_field(reference_data):
    photo = psfkit.read(reference_data / "real" / "dots" / "dot_pattern_06.jpg")
    kernels = torch.tensor(
        psfkit.calibrate(photo.pixels[700:1700, 1100:2100], grid=(3, 3)).kernels()
    )
    speckle = mtf(kernels, torch.linspace(0.35, 0.5, 4), 30)
    assert speckle.max() < 0.05 and kernels.min() > -0.05 * kernels.max()


def test_a_turned_crop_measures_its_own_part_of_the_frame(charts, chart_light):
    shot = np.rot90(charts.srgb(chart_light)[:200, :300], -1)
    options = {"crop": (300, 0, 300, 200), "frame_px": (600, 400), "turn": 90, "grid": (4, 2)}
    profile = psfkit.calibrate(shot, **options)
    assert profile.frame_px == (600, 400)
    assert profile.coverage(0).tolist() == [[False, False, True, True], [False] * 4]
    assert charts.error(profile.kernels()[0, 2:]) < 0.015
    with pytest.raises(PsfkitError, match="is 200x300, but the crop gives 300x200"):
        psfkit.calibrate(shot, crop=options["crop"])
