from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import torch

import psfkit
from psfkit.files import SRGB
from psfkit.networks.weights import SHIPPED

METHODS = ["default", "fast"]
GAUSSIAN = np.exp(-(np.hypot(*np.mgrid[-5:6, -5:6]) ** 2) / 4)


def psnr(result, reference):
    return psfkit.evaluate(result, reference, ["psnr"])["psnr"]


@pytest.fixture(scope="module")
def corrected(soft, camera):
    return psfkit.correct(soft, camera.profile)


@pytest.fixture(scope="module")
def in_floats(soft, camera):
    """What `corrected` is without integers, which deeper photos never run in."""
    with mock.patch("psfkit.restore.methods.has_integers", return_value=False):
        return psfkit.correct(soft, camera.profile)


def test_the_refiner_beats_the_fast_method_which_beats_the_photo(soft, sharp, camera, corrected):
    fast = psfkit.correct(soft, camera.profile, method="fast")
    assert psnr(corrected, sharp) - 1 > psnr(fast, sharp) > psnr(soft, sharp) + 3


def test_strength_scales_the_change(soft, camera, corrected):
    before = soft.copy()
    assert np.array_equal(psfkit.correct(soft, camera.profile, strength=0), before)
    half = psfkit.correct(soft, camera.profile, strength=0.5)
    assert psnr(half, (soft / 255 + corrected / 255) / 2) > 43
    assert np.array_equal(soft, before)


@pytest.mark.parametrize(("dtype", "white"), [(np.uint16, 65535), (np.float32, 1), (np.float64, 1)])
def test_depth_is_kept_and_does_not_change_the_result(soft, camera, in_floats, dtype, white):
    result = psfkit.correct((soft / 255 * white).astype(dtype), camera.profile)
    assert result.dtype == dtype
    assert psnr(result, in_floats) > 52


def test_linear_light_gives_the_same_picture(soft, camera, in_floats):
    result = psfkit.correct(np.moveaxis(SRGB.decode(soft), 0, 2), camera.profile, linear=True)
    assert psnr(SRGB.encode(np.moveaxis(result, 2, 0), np.uint8), in_floats) > 52


def test_high_dynamic_range_is_corrected_and_not_clipped(soft, sharp, camera):
    photo, scene = (20 * np.moveaxis(SRGB.decode(codes), 0, 2) for codes in (soft, sharp))
    result = psfkit.correct(photo, camera.profile, linear=True)
    assert result.max() > 15
    assert psnr(result, scene) > psnr(photo, scene) + 3


def test_alpha_and_orientation_are_carried(soft, camera, corrected):
    alpha = np.random.default_rng(0).integers(1, 256, soft.shape[:2], np.uint8)
    photo = replace(psfkit.Photo.of(np.dstack([soft, alpha])), orientation=6)
    result = psfkit.correct(photo, camera.profile)
    assert result.orientation == 6
    assert np.array_equal(result.pixels, np.dstack([corrected, alpha]))


@pytest.mark.parametrize("blind", [False, True])
def test_a_grey_photo_stays_grey_in_one_channel_or_three(soft, camera, blind):
    profile, grey = None if blind else camera.profile, soft[..., 1]
    one, three = psfkit.correct(grey, profile), psfkit.correct(np.dstack([grey] * 3), profile)
    assert one.shape == grey.shape
    assert np.ptp(three, axis=2).max() == 0
    assert psnr(one, three) > 50


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 300), (300, 1), (3, 5), (63, 65), (129, 67), (40, 3000)]
)
def test_any_size_works(sharp, method, shape):
    scene = np.tile(sharp, (1, 6, 1))[: shape[0], : shape[1]] / 255
    lens = psfkit.Profile.from_kernels(GAUSSIAN, shape[::-1])
    photo = psfkit.simulate(scene, lens)
    for profile in (None, lens):
        result = psfkit.correct(photo, profile, method=method)
        assert result.shape == photo.shape
        assert (result - scene).std() < (photo - scene).std() + 1e-3


def test_threads_do_not_change_the_result_and_progress_ends_at_one(soft, camera, corrected):
    shares = []
    result = psfkit.correct(soft, camera.profile, threads=3, progress=shares.append)
    assert psnr(result, corrected) > 55
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_a_cropped_and_turned_photo_is_corrected_as_in_the_frame(soft, sharp, camera):
    photo, ideal = (np.rot90(codes[:256, 256:], -1) for codes in (soft, sharp))
    result = psfkit.correct(photo, camera.profile, crop=(256, 0, 320, 256), turn=90)
    assert psnr(result, ideal) > psnr(photo, ideal) + 4


def test_a_profile_that_the_photo_contradicts_is_used_only_if_trusted(sharp, camera, caplog):
    assert np.array_equal(psfkit.correct(sharp, camera.profile), psfkit.correct(sharp))
    assert "sharper than the profile" in caplog.text
    assert psnr(psfkit.correct(sharp, camera.profile, trust_profile=True), sharp) < 35


def test_simulate_blurs_light_not_codes():
    stripes = np.tile(np.uint8([0, 255]), (32, 16))
    result = psfkit.simulate(stripes, psfkit.Profile.from_kernels(GAUSSIAN, (32, 32)))
    assert result[:, 8:24] == pytest.approx(188, abs=1)  # half of white's light


def test_simulate_adds_the_noise_asked_for():
    flat, profile = np.full((300, 300), 0.25), psfkit.Profile.from_kernels(GAUSSIAN, (300, 300))
    result = psfkit.simulate(flat, profile, shot_noise=1e-3, read_noise=1e-4, linear=True)
    assert result.var() == pytest.approx(3.5e-4, rel=0.03)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "magic"}, "default, fast"),
        ({"strength": np.nan}, "strength"),
        ({"device": "abacus"}, "no device"),
        ({"threads": 0}, "threads"),
        ({"turn": 90}, "needs a profile"),
        ({"weights": SHIPPED / "estimator.safetensors"}, "not a psfkit refiner"),
    ],
)
def test_bad_options_name_the_cause(soft, options, cause):
    with pytest.raises(psfkit.PsfkitError, match=cause):
        psfkit.correct(soft, **options)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_cuda_agrees_with_the_cpu(soft, camera):
    results = [psfkit.correct(soft, camera.profile, device=device) for device in ("cpu", "cuda")]
    assert psnr(*results) > 48


def test_real_wide_captures_come_no_farther_from_their_telephoto_twins(reference_data):
    gains = []
    for path in (reference_data / "real" / "pairs").glob("*_wide.webp"):
        wide = psfkit.read(path).pixels
        tele = psfkit.read(str(path).replace("_wide", "_tele")).pixels
        truth = tele.reshape(128, 4, 128, 4, 3).mean((1, 3)) / 255
        gains.append(psnr(psfkit.correct(wide), truth) - psnr(wide, truth))
    assert np.mean(gains) >= 0


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("scale", "lamp"), [(1, 1e4), (1e-3, 0), (1e3, 0)])
def test_floats_are_corrected_on_any_scale_and_beside_any_lamp(scene, method, scale, lamp):
    light, profile = (
        scene[:, :160, :160].permute(1, 2, 0).numpy(),
        psfkit.Profile.from_kernels(GAUSSIAN, (160, 160)),
    )
    light[79:82, 79:82] += lamp
    photo = psfkit.simulate(light, profile, shot_noise=1e-5, linear=True)
    result = psfkit.correct(photo * scale, profile, method=method, linear=True) / scale
    distance = np.hypot(*np.mgrid[-80:80, -80:80])
    ring = (distance > 15) & (distance < 50)
    before, after, ideal = (np.sqrt(one[ring].clip(0, 1))[None] for one in (photo, result, light))
    assert psnr(after, ideal) > psnr(before, ideal) + 1.5


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shifts", [(4, 4, 4), (4, 0, -4)])
def test_kernels_off_centre_correct_as_well_as_centred_ones(sharp, method, shifts):
    def score(shifts):
        kernels = np.stack([np.roll(np.pad(GAUSSIAN, 4), shift, 1) for shift in shifts])
        profile, scene = (
            psfkit.Profile.from_kernels(kernels[None, None], (192, 128)),
            sharp[:128, :192],
        )
        result = psfkit.correct(
            psfkit.simulate(scene, profile, shot_noise=1e-4), profile, method=method
        )
        return psnr(result[:, 16:-16], scene[:, 16:-16])

    assert score(shifts) > score((0, 0, 0)) - 1


@pytest.mark.parametrize("hidden", [0, 255])
def test_colour_under_transparent_pixels_does_not_reach_visible_ones(soft, camera, hidden):
    photo = np.dstack([soft, np.full(soft.shape[:2], 255, np.uint8)])
    photo[:130, :200] = (hidden, hidden, hidden, 0)
    edge = np.s_[:134, :204]
    assert np.array_equal(psfkit.correct(photo, camera.profile)[edge], photo[edge])
    photo[photo[..., 3] > 0] = (200, 200, 200, 255)
    assert np.array_equal(psfkit.simulate(photo, camera.profile), photo)


def test_a_profile_for_another_setting_is_remarked_on(caplog):
    profile = psfkit.Profile.from_kernels(GAUSSIAN, (8, 8), focal_mm=35)
    psfkit.simulate(np.zeros((8, 8)), profile, focal_mm=200)
    assert "is for 35 mm, but the photo was taken at 200 mm" in caplog.text


def test_an_enlarged_sharp_profile_does_not_ring():
    step = np.repeat([[0.2, 0.8]], 32, 1).repeat(8, 0)
    result = psfkit.simulate(
        step, psfkit.Profile.from_kernels(np.ones((1, 1)), (32, 4)), linear=True
    )
    assert np.abs(result - step)[:, np.r_[:26, 38:64]].max() < 0.005


@pytest.mark.parametrize("window", [(0, 0, 576, 384), (130, 190, 200, 70), (575, 383, 1, 1)])
@pytest.mark.parametrize("deglare", [None, True])
def test_a_window_is_that_part_of_the_whole_result(window, deglare, glaring, scene, camera):
    (left, top, width, height), photo = window, glaring.shoot(scene)
    whole, part = (
        psfkit.correct(photo, camera.profile, method="fast", deglare=deglare, window=one)
        for one in (None, window)
    )
    assert np.array_equal(part, whole[top : top + height, left : left + width])
