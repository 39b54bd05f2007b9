"""Correction never makes a photo worse: hard scenes, through every method, blind and not."""

from functools import partial

import numpy as np
import pytest
import torch
from scipy import ndimage

import psfkit
from psfkit.files import SRGB
from psfkit.optics.field import cell_centres, grid_points
from psfkit.optics.radial import from_centre
from psfkit.profiles.library import load_library
from psfkit.profiles.rays import RayField

HEIGHT, WIDTH = 384, 576
Y, X = torch.meshgrid(torch.arange(HEIGHT), torch.arange(WIDTH), indexing="ij")
SKY = np.s_[16:112]  # rows that lie well inside the sky of `under_sky`


WAYS = [(name, way) for name in ("default", "fast") for way in ("blind", "profile")]
WAYS += [("piabc", "profile"), ("lensbridge", "blind")]
WAYS += [
    pytest.param(way, marks=pytest.mark.slow)
    for way in (("piabc", "blind"), ("lensbridge", "profile"))
]


@pytest.fixture(params=WAYS, ids="-".join)
def way(request):
    return request.param


@pytest.fixture
def method(way):
    return way[0]


@pytest.fixture
def correct(way, camera):
    profile = camera.profile if way[1] == "profile" else None
    return partial(psfkit.correct, profile=profile, method=way[0])


@pytest.fixture
def correct_top(correct):
    """Corrects only the rows down to the end of SKY, from what the whole photo shows."""
    return partial(correct, window=(0, 0, WIDTH, SKY.stop + 1))


def psnr(result, reference):
    return psfkit.evaluate(result, reference, ["psnr"])["psnr"]


def under_sky(scene, level, rows=144):
    """The scene with its top made flat, so that the rest still shows the lens."""
    scene[:, :rows] = torch.tensor(level).view(-1, 1, 1)
    return scene


def fine_noise(codes):
    codes = codes.astype(float)
    return (codes - ndimage.gaussian_filter(codes, (4, 4, 0))).std()


def test_a_soft_photo_comes_closer_to_the_scene(correct, soft, sharp):
    assert psnr(correct(soft), sharp) > psnr(soft, sharp) + 1


@pytest.mark.parametrize("background", [0.01, 0.15])
def test_clipped_lamps_get_no_dark_ring(correct_top, camera, scene, background):
    under_sky(scene, background)
    lamps = [(50, 2, 30), (170, 5, 4), (290, 9, 20), (410, 14, 1.5), (520, 4, 60)]
    for x, radius, light in lamps:
        scene[:, torch.hypot(X - x + 0.0, Y - 64.0) < radius] = light
    photo = camera.shoot(scene, shot=1e-5)
    result = ndimage.uniform_filter(correct_top(photo).astype(float), (3, 3, 1))
    assert result[SKY].min() > np.median(photo[SKY]) - 2


def test_branches_against_a_blown_sky_get_no_second_line_or_colour(correct_top, camera, scene):
    under_sky(scene, 4.0)
    branches = (X + Y // 3) % 72 < 26
    scene[:, branches & (Y < 144)] = 0.03
    photo = camera.shoot(scene, shot=1e-5)
    result = correct_top(photo)
    far = ndimage.distance_transform_edt(~branches.numpy())[SKY] > 3
    assert result[SKY][far].min() >= 253
    assert ndimage.uniform_filter(result.astype(float), (3, 3, 1))[SKY].min() > 48 - 2  # 0.03 is 48
    assert np.ptp(result[SKY], axis=2).mean() < np.ptp(photo[SKY], axis=2).mean() + 0.5


@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (118, 118, 118), (40, 90, 200)])
def test_a_flat_frame_stays_flat(correct, colour):
    photo = np.full((HEIGHT // 2, WIDTH // 2, 3), colour, np.uint16) * 257
    assert np.abs(correct(photo).astype(int) - photo).max() <= 1


def test_a_half_blown_frame_keeps_both_halves(correct, camera):
    photo = camera.shoot(torch.where(X < 288, 8.0, 0.1).expand(3, -1, -1), shot=0) / np.float32(255)
    result = correct(photo)
    assert np.abs(result - photo)[:, np.r_[:284, 310:WIDTH]].max() <= 2 / 255


@pytest.mark.parametrize(("shot", "quality"), [(1e-4, None), (3e-3, None), (1e-3, 90)])
def test_a_noisy_sky_gets_no_noisier_and_shows_no_tiles(
    correct_top, method, camera, scene, shot, quality
):
    photo = camera.shoot(under_sky(scene, (0.2, 0.3, 0.5)), shot, quality)
    result = correct_top(photo)
    assert fine_noise(result[SKY]) <= fine_noise(photo[SKY]) * (1.3 if method == "fast" else 1)
    change = result[SKY].astype(float) - photo[SKY]
    assert np.abs(ndimage.uniform_filter1d(change.mean((0, 2)), 8)).max() < 0.75


def test_hot_pixels_get_no_dark_ring(correct_top, camera, scene):
    photo = camera.shoot(under_sky(scene, 0.05), shot=1e-5)
    photo[40:100:24, 20::31] = 230
    assert correct_top(photo)[SKY].min() >= photo[SKY].min() - 6


@pytest.mark.parametrize("colour", [(1, 0, 0), (0, 1, 0), (0, 0, 1), (0.5, 0, 1)])
def test_thin_coloured_lines_keep_their_saturation(correct_top, camera, scene, colour):
    under_sky(scene, 0.2)
    lines = ((X % 48 == 24) | (X % 96 == 25)) & (Y < 144)
    scene[:, lines] = 0.02 + 0.6 * torch.tensor(colour).view(3, 1)
    photo = camera.shoot(scene)

    def saturation(codes):
        along = np.ptp(codes[SKY].mean(0), axis=1)
        return along.reshape(-1, 48).max(1)

    assert (saturation(correct_top(photo)) >= 0.9 * saturation(photo)).all()


def test_the_border_gets_no_band(correct, method, soft, sharp, request):
    reason = "LensBridge spreads a thin line that lies one pixel from the edge onto the edge"
    request.applymarker(pytest.mark.xfail(method == "lensbridge", reason=reason))
    before, after = (codes.astype(float) - sharp for codes in (soft, correct(soft)))
    for side in (np.s_[0], np.s_[-1], np.s_[:, 0], np.s_[:, -1]):
        assert np.abs(after[side].mean(0)).max() < np.abs(before[side].mean(0)).max() + 1.5
        assert after[side].std() < 1.1 * before[side].std()


def detail(codes):
    return np.diff(ndimage.gaussian_filter(codes.mean(2), 1), axis=1).std()


def test_an_out_of_focus_background_stays_soft(correct, camera, scene):
    disc = np.hypot(*np.mgrid[-6:7, -6:7]) <= 6
    bokeh = torch.from_numpy(ndimage.convolve(scene.numpy(), disc[None] / disc.sum()))
    scene = torch.where((X - 288).abs() < 130, scene, bokeh)
    result, ideal = correct(camera.shoot(scene)), SRGB.encode(scene.numpy(), np.uint8)
    background = np.r_[:140, 436:WIDTH]
    for side in np.split(background, 2):
        assert detail(result[:, side]) < 1.15 * detail(ideal[:, side])


def test_motion_blur_stays(correct, camera, scene):
    scene = torch.from_numpy(ndimage.uniform_filter1d(scene.numpy(), 15, axis=2))
    photo, ideal = camera.shoot(scene), SRGB.encode(scene.numpy(), np.uint8)
    result = correct(photo)
    assert detail(result) < 1.15 * detail(ideal)
    assert psnr(result, ideal) > psnr(photo, ideal)


def test_stars_are_neither_lost_nor_invented(correct, camera):
    stars = (X % 40 == 20) & (Y % 40 == 20)
    brightness = 0.3 * 10 ** torch.rand(HEIGHT, WIDTH, generator=torch.Generator().manual_seed(1))
    photo = camera.shoot((0.01 + stars * brightness).expand(3, -1, -1))
    before, after = photo.mean(2), correct(photo).mean(2)
    assert (ndimage.maximum_filter(after, 5)[stars] >= 0.95 * before[stars]).all()
    empty = ndimage.distance_transform_edt(~stars.numpy()) > 9
    assert after[empty].max() <= before[empty].max() + 2 + 1e-9


def test_film_grain_is_not_wiped_out(correct_top, camera, scene):
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(HEIGHT, WIDTH)), 0.6)
    photo = camera.shoot(under_sky(scene, 0.3), shot=1e-5) + 4 * (grain / grain.std())[..., None]
    photo = photo.clip(0, 255).round().astype(np.uint8)
    assert 0.55 < fine_noise(correct_top(photo)[SKY]) / fine_noise(photo[SKY]) < 1.3


def test_moire_is_not_made_stronger_than_the_scene(correct_top, camera, scene):
    scene[:, :144] = 0.3 + 0.15 * (X[:144] ** 2 / 150).cos()  # passes the Nyquist frequency
    photo, ideal = camera.shoot(scene), SRGB.encode(scene.numpy(), np.uint8)
    assert psnr(correct_top(photo)[SKY], ideal[SKY]) > psnr(photo[SKY], ideal[SKY]) - 0.1


def test_a_panoramas_black_border_stays_clean(correct, soft, sharp):
    outside = (40 + 20 * (X / 60).sin() > Y).numpy()
    photo, ideal = (np.where(outside[..., None], 0, codes) for codes in (soft, sharp))
    result, near = correct(photo), ndimage.distance_transform_edt(~outside) < 8
    assert result[ndimage.binary_erosion(outside, iterations=3, border_value=1)].max() <= 2
    assert (
        psnr(result[near][None], ideal[near][None])
        > psnr(photo[near][None], ideal[near][None]) - 0.5
    )


def test_a_sharp_photo_is_left_nearly_as_it_is(correct, sharp):
    assert psnr(correct(sharp), sharp) >= 40


def test_a_photo_sharpened_in_the_camera_is_left_nearly_as_it_is(correct, sharp):
    sharpened = 1.8 * sharp - 0.8 * ndimage.gaussian_filter(sharp.astype(float), (1, 1, 0))
    photo = sharpened.clip(0, 255).round().astype(np.uint8)
    assert psnr(correct(photo), photo) >= 40


def test_a_second_correction_changes_little(correct, method, soft, sharp):
    once = correct(soft)
    twice = correct(once)
    # The fast method leaves some blur, and a second pass finds it.
    assert psnr(twice, once) >= (33 if method == "fast" else 36)
    assert psnr(twice, sharp) > psnr(once, sharp) - 0.5


def purple(codes):
    return (codes[..., ::2].min(-1).astype(int) - codes[..., 1]).clip(0)


@pytest.mark.parametrize("halo", [0, 0.06])
@pytest.mark.parametrize("method", ["default", "fast", "piabc", "lensbridge"])
def test_a_purple_fringe_goes_and_purple_things_stay(method, scene, halo):
    violet = torch.tensor([0.25, 0.06, 0.45]).view(3, 1)
    under_sky(scene, 0.03, rows=HEIGHT - 100)
    ball, line = (
        torch.hypot(X - 300.0, Y - 200.0) < 55,
        (X % 190 // 3 == 32) & (Y > 160) & (Y < 260),
    )
    scene[:, ball | line] = violet
    lamps = (torch.hypot(X % 96 - 48.0, Y - 64.0) < 9) | (torch.hypot(X - 300.0, Y - 200.0) < 5)
    scene[:, lamps] = 30
    for channel, share in ((0, 0.6 * halo), (1, 0.25 * halo), (2, halo)):
        scene[channel].lerp_(torch.tensor(ndimage.gaussian_filter(scene[channel], 4)), share)
    sigmas = (1.0, 0.6, 1.3) if halo else (0.6, 0.6, 0.6)
    photo = SRGB.encode(
        np.stack(list(map(ndimage.gaussian_filter, scene, sigmas, strict=True))), np.uint8
    )
    before, after = purple(photo), purple(psfkit.correct(photo, method=method))
    assert after[SKY].sum() <= 0.25 * before[SKY].sum() + 2000
    assert bool(halo) == (before[SKY].sum() > 50_000)
    for part in (ball & (torch.hypot(X - 300.0, Y - 200.0) > 20), line & ~ball):
        assert after[part].mean() > 0.9 * before[part].mean()


@pytest.mark.parametrize("sigmas", [(0.7, 0.7, 0.7), (1.0, 0.6, 1.3)])
def test_violet_lamps_and_lettering_stay_violet(scene, sigmas):
    under_sky(scene, 0.01)
    scene += (
        torch.tensor([0.55, 0.1, 1])[:, None, None]
        * 40
        / (1 + ((X % 96 - 48) ** 2 + (Y - 64) ** 2) / 9) ** 2
    )
    scene[:, 200:260, 100:400] = 1.2
    scene[:, 215:245, 110:390][..., X[0, :280] % 12 < 4] = torch.tensor([0.22, 0.03, 0.5])[
        :, None, None
    ]
    photo = SRGB.encode(
        np.stack(list(map(ndimage.gaussian_filter, scene, sigmas, strict=True))), np.uint8
    )
    assert (
        np.abs(psfkit.correct(photo).astype(int) - psfkit.correct(photo, keep_purple=True)).mean()
        < 0.05
    )


def test_very_wide_blur_is_corrected_too(sharp):
    scene = np.pad(sharp, [(0, 256), (0, 384), (0, 0)], "symmetric")
    rays = RayField.of(load_library("validation")[2], 0.75, 0.9, 1024).scaled(12)
    nodes = from_centre(grid_points(cell_centres(9, 960), cell_centres(6, 640)), (960, 640))
    kernels = rays.kernels(nodes, 65, 0.6).unflatten(0, (6, 9))
    profile = psfkit.Profile.from_kernels(kernels.numpy(), (960, 640))
    photo = psfkit.simulate(scene, profile, shot_noise=1e-4)
    lenses = profile, None, psfkit.estimate(photo)
    known, blind, learned = (psnr(psfkit.correct(photo, one), scene) for one in lenses)
    assert known > psnr(photo, scene) + 3 and min(blind, learned) > psnr(photo, scene) + 1.5
