from dataclasses import replace

import numpy as np
import pytest
import torch

import psfkit
from psfkit.files import SRGB
from psfkit.files.tone import srgb_code
from psfkit.optics.glare import TERMS, Veil
from psfkit.profiles.glare import glare_of
from psfkit.profiles.profile import Glare
from psfkit.training.veils import random_veil


@pytest.fixture(scope="module")
def learnt(glaring):
    return psfkit.estimate(glaring.photos, glare=True)


@pytest.fixture
def hazy(glaring, scene):
    return glaring.shoot(scene)


def perfect(veil, frame_px=(576, 384)):
    return replace(psfkit.Profile.from_kernels(np.ones((1, 1)), frame_px), glare=glare_of(veil))


def lopsided():
    shares = torch.zeros(TERMS, 3, 4, 4)
    shares[-2] = torch.linspace(0, 0.4, 4)
    return Veil(shares)


def test_glare_learnt_from_other_photos_is_removed(learnt, glaring, hazy, sharp, tmp_path):
    learnt.save(tmp_path / "lens.psf")
    kept, gone = (psfkit.correct(hazy, tmp_path / "lens.psf", deglare=way) for way in (False, None))
    assert Veil(learnt.glare.parameters["shares"]).spread == pytest.approx(0.22, abs=0.05)
    assert glaring.psnr(gone, sharp) > glaring.psnr(kept, sharp) + 3


def test_one_photo_shows_its_own_veil(glaring, hazy, sharp):
    kept, gone = (psfkit.correct(hazy, deglare=way) for way in (None, True))
    assert glaring.psnr(gone, sharp) > glaring.psnr(kept, sharp) + 2


def test_unasked_the_tones_of_a_veiled_or_misty_photo_stay(hazy):
    # Sharpening keeps the mean of the light, and lowers the mean of the codes.
    blocks = [
        255 * srgb_code(SRGB.decode(one).reshape(3, 8, 48, 12, 48).mean((2, 4)))
        for one in (hazy, psfkit.correct(hazy))
    ]
    assert np.abs(np.subtract(*blocks)).mean() < 1


@pytest.mark.parametrize(
    "look",
    [
        lambda light, n: light,
        lambda light, n: torch.lerp(light, torch.tensor(0.5), 0.4 * (n % 3 > 0)),
        lambda light, n: 0.015 + light * 0.6 ** (n % 4),
    ],
    ids=["clear", "two in three misty", "matte"],
)
def test_a_lens_without_glare_gets_none(look, glaring, camera):
    photos = [camera.shoot(look(one, n)) for n, one in enumerate(glaring.scenes())]
    assert psfkit.estimate(photos, glare=True).glare is None


def test_a_photo_whose_black_was_set_is_not_crushed(learnt, soft):
    gone, kept = (
        psfkit.correct(soft, learnt, deglare=way, trust_profile=True) for way in (None, False)
    )
    dark = kept.max(2) < 50
    assert gone[dark].mean() > 0.85 * kept[dark].mean()


def test_clipped_white_stays_and_near_white_keeps_its_detail(learnt, glaring, scene):
    scene[:, :80, :200], scene[:, :80, 300:500] = 3, 0.9 + 0.08 * torch.arange(200).div(3).sin()
    photo = glaring.shoot(scene)
    gone, kept = (psfkit.correct(photo, learnt, deglare=way) for way in (None, False))
    assert (gone[:60, :180] == 255).all()
    assert gone[20:60, 330:470].std() > 0.8 * kept[20:60, 330:470].std()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["colour", "grey", "float"])
def test_correct_undoes_the_veil_of_simulate(seed, kind, sharp):
    torch.manual_seed(seed)
    lens, light = (
        perfect(random_veil(0.2)),
        0.7 * SRGB.decode(sharp[..., 1:2] if kind == "grey" else sharp),
    )
    picture = SRGB.encode(light, np.float32 if kind == "float" else np.uint16)
    veiled = psfkit.simulate(picture, lens)
    back = psfkit.correct(veiled, lens, trust_profile=True, method="fast")
    before, after = (psfkit.evaluate(one, picture, ["psnr"])["psnr"] for one in (veiled, back))
    assert back.dtype == picture.dtype and after > before + 10


def test_the_veil_follows_a_turn_and_a_crop():
    dots = np.zeros((384, 576, 3), np.uint8)
    dots[::2, ::2] = 200
    lens = perfect(lopsided())
    whole = psfkit.simulate(dots, lens)[1::2, 1::2].astype(int)
    turned = psfkit.simulate(np.rot90(dots, -1), lens, turn=90)
    part = psfkit.simulate(dots[:, 288:], lens, crop=(288, 0, 288, 384))
    assert whole[:, -1].mean() > whole[:, 0].mean() + 40
    assert np.abs(np.rot90(turned)[1::2, 1::2] - whole).max() <= 2
    assert np.abs(part[1::2, 1::2] - whole[:, 144:]).mean() < 1.5


def test_a_stored_profile_brings_its_glare_to_a_surer_one_without(learnt, camera, hazy):
    psfkit.store.add(learnt, lens="Old")
    psfkit.store.add(camera.profile, lens="Old")
    both = replace(camera.profile, glare=learnt.glare)
    assert (psfkit.correct(hazy, lens="Old") == psfkit.correct(hazy, both)).all()


@pytest.mark.parametrize("shape", [(1, 1), (1, 90), (5, 3), (4, 3000, 4)])
@pytest.mark.parametrize("level", [0, 120, 255])
def test_flat_and_tiny_frames_keep_their_shape_and_stay_flat(shape, level):
    result = psfkit.correct(np.full(shape, level, np.uint8), deglare=True)
    assert result.shape == shape and np.abs(result.astype(int) - level).max() <= 1


@pytest.mark.parametrize("shares", [torch.ones(3), -lopsided().shares, 3 * lopsided().shares])
def test_impossible_glare_is_not_saved(shares, tmp_path):
    with pytest.raises(psfkit.PsfkitError, match="its glare"):
        perfect(Veil(shares)).save(tmp_path / "lens.psf")


def test_glare_of_an_unknown_model_is_named_and_left(camera, hazy, caplog):
    result = psfkit.correct(hazy, replace(camera.profile, glare=Glare("later", {})))
    assert "'later'" in caplog.text and (result == psfkit.correct(hazy, camera.profile)).all()


@pytest.mark.parametrize("name", ["metalens_b.png", "metalens_w.png"])
def test_a_metalens_gains_contrast_and_keeps_its_colour_and_shadows(name, reference_data):
    photo = psfkit.read(reference_data / "real" / "soft" / name).colour
    result = psfkit.correct(photo, deglare=True)
    chart = np.s_[150:700, 350:950]
    assert result[chart].mean(2).std() > 1.03 * photo[chart].mean(2).std()
    assert np.ptp(result.mean((0, 1)) - photo.mean((0, 1))) < 3
    shadows = photo.max(2) < 6
    assert result[shadows].sum() >= (photo[shadows] - 0.25).sum()
    assert (result.max(2) == 0).mean() < (photo.max(2) == 0).mean() + 0.002
