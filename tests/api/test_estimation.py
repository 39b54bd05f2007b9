import logging
from dataclasses import replace

import numpy as np
import pytest
import torch

import psfkit
from psfkit import PsfkitError
from psfkit.files import SRGB
from psfkit.measure.blind import pooling
from psfkit.optics.mtf import otf_variance, probe_otf
from psfkit.optics.otf import centred_axis, convolve_periodic
from psfkit.training.scenes import shake


def psnr(result, reference):
    return psfkit.evaluate(result, reference, ["psnr"])["psnr"]


@pytest.fixture(scope="module")
def scenes(sharp):
    """Eight arrangements of the picture, none of them the picture itself."""
    light = torch.from_numpy(SRGB.decode(sharp))
    return [
        light.flip([(1,), (2,), (1, 2)][n % 3]).roll((47 * n, 131 * n), (1, 2)) for n in range(8)
    ]


@pytest.fixture(scope="module")
def photos(camera, scenes):
    return [camera.shoot(scene) for scene in scenes]


@pytest.fixture(scope="module")
def learned(photos):
    return psfkit.estimate(photos)


def error(profile, camera):
    found, true = (
        probe_otf(torch.tensor(one.kernels((4, 6)))) for one in (profile, camera.profile)
    )
    return float(otf_variance(found - true).mean().sqrt())


def test_many_photos_give_a_profile_that_beats_blind_correction(learned, camera, soft, sharp):
    assert psnr(psfkit.correct(soft, learned), sharp) > psnr(psfkit.correct(soft), sharp)
    assert 0.5 < error(learned, camera) / learned.settings[0].field.uncertainty.mean() < 2
    assert learned.made == {"method": "photos", "photos": [8]}


def test_crops_off_the_centre_give_the_whole_frames_profile(learned, camera, photos):
    halves = [photo[:, 288:] for photo in photos[:3]]
    profile = psfkit.estimate(halves, crop=(288, 0, 288, 384), frame_px=(576, 384))
    assert profile.frame_px == (576, 384)
    assert error(profile, camera) < error(learned, camera) + 0.015


def test_shaken_photos_do_not_count(learned, camera, photos, scenes):
    torch.manual_seed(0)
    shaken = [camera.shoot(shake(scene[None])[0]) for scene in scenes[:4]]
    assert error(psfkit.estimate(shaken + photos[4:]), camera) < error(learned, camera) + 0.015


def test_sharp_photos_give_a_profile_that_does_no_harm(scenes, sharp):
    profile = psfkit.estimate([SRGB.encode(scene.numpy(), np.uint8) for scene in scenes[:3]])
    assert psnr(psfkit.correct(sharp, profile), sharp) > 40


def test_a_tilted_lens_is_softer_on_its_soft_side(camera, scenes, learned):
    spot = (-(centred_axis(9).square() + centred_axis(9).square()[:, None]) / 4).exp()
    share = torch.linspace(-0.3, 1.3, scenes[0].shape[2]).clamp(0, 1)
    tilted = [torch.lerp(one, convolve_periodic(one, spot / spot.sum()), share) for one in scenes]
    profile = psfkit.estimate([camera.shoot(scene) for scene in tilted])
    left, right = probe_otf(torch.tensor(profile.kernels((1, 2))))[0].abs().mean((1, 2))
    assert left > right + 0.02
    assert psfkit.report(learned)[0]["summary"]["decentring"] < 0.05


def test_photos_are_grouped_by_exif(photos):
    tags = [("A", 24, 2.8), ("A", 24.5, 2.8), ("A", 70, 2.8), ("A", 70, 8), ("B", None, None)]
    tagged = [
        psfkit.Photo(pixels, camera="C", lens=lens, focal_mm=focal, f_number=stop)
        for pixels, (lens, focal, stop) in zip(photos, tags, strict=False)
    ]
    zoom, other = psfkit.estimate_each(tagged)
    assert [(one.focal_mm, one.f_number) for one in zoom.settings] == [
        (24, 2.8),
        (70, 2.8),
        (70, 8),
    ]
    assert (zoom.title, other.title, zoom.made["photos"]) == ("A on C", "B on C", [2, 1, 1])
    with pytest.raises(PsfkitError, match="from A on C; B on C"):
        psfkit.estimate(tagged)


def test_two_lenses_without_exif_are_noticed(photos, scenes):
    sharp = [SRGB.encode(scene.numpy(), np.uint8) for scene in scenes[:3]]
    with pytest.raises(PsfkitError, match=r"photo \d and photo \d cannot be from one lens"):
        psfkit.estimate(photos[3:] + sharp)


def test_crops_results_and_bad_files_are_passed_over(photos, tmp_path, caplog):
    for name, pixels in {"a": photos[0], "b": photos[1], "crop": photos[2][:300, :300]}.items():
        psfkit.write(tmp_path / f"{name}.png", pixels)
    psfkit.write(tmp_path / "done.png", psfkit.correct(psfkit.Photo(photos[3]), strength=0))
    (tmp_path / "empty.jpg").touch()
    failures = []
    with caplog.at_level(logging.WARNING, "psfkit"):
        profile = psfkit.estimate(tmp_path, failed=failures.append)
    assert profile.made["photos"] == [2] and "left out 1 that are not 576x384" in caplog.text
    assert len(failures) == 1 and "empty.jpg" in str(failures[0])
    with pytest.raises(PsfkitError, match="too small"):
        psfkit.estimate(photos[0][:100])


def test_memory_holds_an_even_sample_of_any_number():
    sample = pooling.Sample()
    for number in range(5000):
        sample.add(number)
    assert len(sample.kept) == pooling.MOST_PHOTOS and 2000 < np.mean(sample.kept) < 3000


def test_a_turn_gives_the_sensors_frame(photos, learned, camera):
    turned = psfkit.estimate([np.rot90(photo, -1) for photo in photos], turn=90)
    assert error(turned, replace(camera, profile=learned)) < 0.04


def witness(name, level, doubt, crispness=0.1):
    otfs = torch.full((5, 3, 8), level + 0j)
    return pooling.Witness(name, None, None, None, crispness, otfs, doubt, 1)


@pytest.mark.parametrize(("crispness", "is_lens"), [(0.03, False), (0.3, True)])
def test_photos_that_show_no_lens_are_of_a_sharper_one_only_if_crisper(crispness, is_lens):
    usual, others = [witness("usual", 0.6, 0.07)] * 5, [witness("other", 1, 0.02, crispness)] * 3
    agreeing, rival = pooling.consensus(usual + others)
    assert {one.name for one in agreeing} == {"usual"} and (rival is not None) == is_lens


def test_one_very_sure_photo_does_not_outvote_the_rest():
    usual = [witness("usual", 0.4 + 0.015 * n, 0.09) for n in range(6)]
    agreeing, rival = pooling.consensus([witness("odd", 0.7, 0.02), *usual])
    assert {one.name for one in agreeing} == {"usual"} and len(agreeing) == 6 and rival is None
