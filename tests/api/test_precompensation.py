import logging
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.signal import fftconvolve

import psfkit
from psfkit import Eye, Precompensator, PsfkitError, UsageError, precompensate
from psfkit.display.methods import METHODS
from psfkit.files import SRGB
from psfkit.optics.ellipse import ellipse_psf
from psfkit.optics.eye import eye_psf
from psfkit.training.screens import page

SCREEN = {"distance_cm": 50, "ppi": 125}
EYE = Eye(sphere=-3.5, **SCREEN)


@pytest.fixture(scope="module")
def picture(sharp):
    return sharp[200:360, 300:492].copy()


def blurred(planes, kernels, border):
    reach = [(kernels.shape[-1] // 2,) * 2] * 2
    return fftconvolve(np.pad(planes, [(0, 0), *reach], border), kernels, "valid", (1, 2))


def seen(shown, eye=EYE):
    return SRGB.encode(blurred(SRGB.decode(shown), eye_psf(eye).numpy(), "symmetric"), np.uint8)


def score(result, reference):
    return psfkit.evaluate(result, reference, ["ms_ssim"])["ms_ssim"]


def gain(shown, picture, eye=EYE):
    return score(seen(shown, eye), picture) - score(seen(picture, eye), picture)


def test_the_methods_rank_as_they_should_in_the_papers_protocol(picture):
    picture, kernel = picture[:96, :128], ellipse_psf(-1.2, -0.5, 30).numpy()

    def coded_score(shown):
        codes = blurred(np.moveaxis(shown, 2, 0) / 255, kernel[None], "wrap")
        return score(np.moveaxis(codes, 0, 2), picture)

    gains = {
        name: coded_score(precompensate(picture, psf=kernel, coded=True, method=name))
        - coded_score(picture)
        for name in METHODS
    }
    assert gains.pop("ji") > -0.3  # it gives up contrast, as in the paper
    assert min(gains.values()) > 0.03
    assert max(gains, key=gains.get) == "default"


def test_the_default_helps_the_eye_and_harms_none_near_it(picture):
    shown = precompensate(picture, EYE)
    assert gain(shown, picture) > 0.06
    for change in ({"sphere": -3}, {"sphere": -4}, {"pupil_mm": 2.5}, {"pupil_mm": 4.5}):
        assert gain(shown, picture, replace(EYE, **change)) > -0.005
    exact = precompensate(picture, psf=eye_psf(EYE).numpy())
    assert gain(exact, picture) > gain(shown, picture)


@pytest.mark.parametrize("method", ["default", "fast"])
def test_pure_astigmatism_and_two_eyes_gain(picture, method):
    astigmat = Eye(sphere="plano", cylinder=-2, axis=20, **SCREEN)
    assert gain(precompensate(picture, astigmat, method=method), picture, astigmat) > 0.01
    pair = EYE, Eye(sphere=-3.25, cylinder=-0.75, axis=90, **SCREEN)
    shown = precompensate(picture, pair, method=method)
    assert min(gain(shown, picture, eye) for eye in pair) > 0.01


def test_text_comes_closer_to_its_shape():
    torch.manual_seed(0)
    text = page(30)[0].permute(1, 2, 0).numpy()[:200, :200]
    shown = precompensate(text, EYE, content="text")
    before, after = (psfkit.evaluate(seen(one), text, ["corr"])["corr"] for one in (text, shown))
    assert after > before + 0.05


def test_an_eye_that_sees_sharply_gets_the_same_picture_and_is_told_why(picture, caplog):
    with caplog.at_level(logging.INFO, "psfkit"):
        assert np.array_equal(precompensate(picture, sphere="plano", **SCREEN), picture)
    assert "sees sharply from 20 cm on" in caplog.text and "already sharp" in caplog.text


def test_blur_past_helping_says_what_would_help():
    lines = Precompensator(Eye(sphere=-8, age=30, **SCREEN)).advice
    assert "from 6 cm to 12 cm" in lines[0] and "hold the screen closer" in lines[1]
    with pytest.raises(PsfkitError, match=r"past helping.*closer"):
        Precompensator(Eye(sphere=-20, distance_cm=70, ppi=400))
    with pytest.raises(PsfkitError, match=r"degrees wide.*past helping"):  # 5 m, as cm
        Precompensator(Eye(sphere=2, distance_cm=5, ppi=30, age=70, pupil_mm=6))


@pytest.mark.parametrize("method", ["default", "fast"])
def test_nothing_wraps_round_the_border(method):
    halves = np.full((96, 256, 3), 60, np.uint8)
    halves[:, 128:] = 200
    retinal = seen(precompensate(halves, EYE, method=method)).astype(int)
    assert np.abs(retinal - halves)[:, [0, 1, 2, -3, -2, -1]].max() <= 3


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("shape", "dtype"), [((1, 1, 3), np.uint8), ((1, 37), np.uint16), ((21, 19, 4), np.float32)]
)
def test_any_size_and_depth_works_and_flat_stays_flat(method, shape, dtype):
    white = 1 if dtype == np.float32 else np.iinfo(dtype).max
    flat = np.full(shape, 0.5 * white, dtype)
    viewer = Precompensator(EYE, method=method)
    shown = viewer.still(flat)
    assert (shown.shape, shown.dtype) == (shape, dtype)
    assert np.ptp(np.atleast_3d(viewer.preview(flat, shown))[:, shape[1] :, 0]) < 0.15 * white


@pytest.mark.parametrize("level", [0, 17, 128, 255])
@pytest.mark.parametrize("method", ["default", "fast"])
def test_a_flat_picture_is_unchanged(method, level):
    flat = np.full((80, 90, 3), level, np.uint8)
    assert np.abs(precompensate(flat, EYE, method=method).astype(int) - level).max() <= 1


def test_a_turned_photo_is_treated_as_it_is_shown(picture):
    eye = Eye(sphere=-2, cylinder=-2, axis=30, **SCREEN)
    on_its_side = psfkit.Photo(np.rot90(picture), orientation=6)
    shown = precompensate(on_its_side, eye, method="fast")
    assert shown.orientation == 1
    assert np.array_equal(shown.pixels, precompensate(picture, eye, method="fast"))


def test_the_picture_is_laid_out_for_the_screen_and_previewed(picture):
    viewer = Precompensator(EYE, screen=(200, 80))
    shown = viewer(picture)
    assert shown.shape == (80, 200, 3) and np.ptp(shown[:, :20], (0, 1)).max() < 20
    assert np.abs(viewer.preview(picture, shown)[:, 200:] - seen(shown).astype(int)).max() <= 1


def test_a_stream_keeps_up_with_pans_and_cuts_and_does_not_flicker(sharp):
    frames = [sharp[100:340, x : x + 400] for x in (0, 8, 16, 24)] + [sharp[::-1][:240, :400]] * 2
    stream = Precompensator(EYE)
    shown = [stream(frame) for frame in frames]
    for result, frame in zip(shown, frames, strict=True):
        assert gain(result, frame) > gain(stream.still(frame), frame) - 0.015
    settled = [stream(frames[-1]) for _ in range(10)]
    assert np.array_equal(settled[-1], settled[-2])
    moved = seen(shown[3])[:, 40:-48].astype(int) - seen(shown[2])[:, 48:-40]
    assert np.abs(moved).mean() < 0.5
    assert stream(sharp[:33, :51]).shape == (33, 51, 3)


def test_a_subtitle_leaves_no_ghost_and_a_moving_thing_leaves_the_rest_still(sharp):
    dark, stream = sharp[:240, :400] // 4, Precompensator(EYE)
    titled = dark.copy()
    titled[200:220, 50:350:7] = 255
    first = stream(titled)
    for step in range(3):
        frame = dark.copy()
        frame[150:190, 9 * step : 9 * step + 60] = 230
        shown = stream(frame)
        assert np.abs(seen(shown).astype(int) - seen(stream.still(frame)))[205:, 130:].max() <= 8
        assert np.abs(seen(shown).astype(int) - seen(first))[:90].max() <= 2


@pytest.mark.parametrize("sphere", [-2.8, -4])
def test_lights_on_black_gain_too(sphere):
    stars, eye = np.full((128, 128, 3), 10, np.uint8), Eye(sphere=sphere, **SCREEN)
    for y, x in np.random.default_rng(0).integers(0, 126, (30, 2)):
        stars[y : y + 2, x : x + 2] = 255
    assert gain(precompensate(stars, eye, method="fast"), stars, eye) > 0


def test_a_white_page_takes_no_tint():
    torch.manual_seed(0)
    text, eye = page(20)[0].permute(1, 2, 0).numpy()[:160, :160], Eye(sphere=1, age=60, **SCREEN)
    assert np.ptp(seen(precompensate(text, eye), eye).mean((0, 1))) < 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "one eye, two eyes, or a PSF"),
        ({"eye": EYE, "psf": np.ones((3, 3))}, "one eye, two eyes, or a PSF"),
        ({"eye": EYE, "method": "best"}, "no method"),
        ({"eye": EYE, "contrast": 0}, "contrast"),
        ({"eye": EYE, "screen": (90_000, 90_000)}, "screen"),
    ],
)
def test_wrong_usage_is_named(picture, options, message):
    with pytest.raises(UsageError, match=message):
        precompensate(picture, **options)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_the_gpu_agrees(picture):
    on_cpu, on_gpu = (precompensate(picture, EYE, device=name) for name in ("cpu", "cuda"))
    assert gain(on_gpu, picture) == pytest.approx(gain(on_cpu, picture), abs=0.003)
