import numpy as np
import pytest
import torch

import psfkit
from psfkit.api import tuning
from psfkit.api.real_pairs import pair_of
from psfkit.networks.weights import load_network
from psfkit.restore.refiner import Refiner
from psfkit.training import loop
from psfkit.training import tuning as recipes


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(tuning, "CHECKS", 3)
    monkeypatch.setattr(recipes, "CAMERAS", 4)
    monkeypatch.setattr(recipes, "PICTURES_WANTED", {"train": 3, "validation": 2})


def write_pairs(folder, soft, sharp):
    for name, picture in (("soft", soft), ("sharp", sharp)):
        for number, rows in enumerate(np.split(picture, 3)):
            psfkit.write(folder / name / f"{number}.png", rows)
    return folder


def test_a_partner_that_was_turned_upright_is_turned_back(soft, sharp):
    partner = psfkit.Photo(np.rot90(sharp[:128, :192], -1))
    pair = pair_of(psfkit.Photo(soft[:128, :192], orientation=6), partner, None)
    assert pair.sharp.size_px == (192, 128)


@pytest.fixture
def blurs():
    """A profile that understates the blur of the pairs, and that blur."""
    spot = np.exp(-(np.arange(-6, 7) ** 2) / np.array([[1.0], [3.0]]))
    return [psfkit.Profile.from_kernels(np.outer(one, one), (576, 128)) for one in spot]


@pytest.mark.parametrize("method", ["default", pytest.param("piabc", marks=pytest.mark.slow)])
def test_pairs_teach_what_the_profile_missed(method, blurs, sharp, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "WARM_UP_STEPS", 1)
    told, true = blurs
    soft = np.vstack([psfkit.simulate(rows, true, shot_noise=5e-5) for rows in np.split(sharp, 3)])
    pairs, weights = write_pairs(tmp_path, soft, sharp), tmp_path / "lens.safetensors"
    result = psfkit.tune(told, weights, method=method, pairs=pairs, steps=15)
    before, after = (
        psfkit.evaluate(psfkit.correct(soft[:128], told, method=method, weights=used), sharp[:128])
        for used in (None, weights)
    )
    assert result.kept and after["psnr"] > before["psnr"] + 0.2


def test_weights_that_lose_are_not_kept(camera, tmp_path, monkeypatch):
    monkeypatch.setattr(recipes.ProfileTuning, "rate", 2.0)
    with torch.inference_mode():
        result = psfkit.tune(camera.profile, tmp_path / "lens.safetensors", steps=4)
    assert result.gain_db < 0 and not result.kept
    written, shipped = (
        load_network(Refiner, path) for path in (tmp_path / "lens.safetensors", None)
    )
    assert all(map(torch.equal, written.parameters(), shipped.parameters(), strict=True))
    with pytest.raises(psfkit.PsfkitError, match="exists"):
        psfkit.tune(camera.profile, tmp_path / "lens.safetensors", steps=2)


def test_a_run_that_diverges_leaves_its_last_good_weights(camera, tmp_path, monkeypatch):
    monkeypatch.setattr(tuning, "TRIAL_STEPS", 1)
    monkeypatch.setattr(loop.Schedule, "rate_share", lambda _, step: np.inf if step else 1)
    with pytest.raises(psfkit.PsfkitError, match=r"step 2; .*lens_unfinished"):
        psfkit.tune(camera.profile, tmp_path / "lens.safetensors", steps=4)
    (kept,) = tmp_path.iterdir()
    assert all(weight.isfinite().all() for weight in load_network(Refiner, kept).parameters())


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda one: np.roll(one, 4, 1), "does not line up"),
        (lambda one: 0 * one, "is no softer"),
        (lambda one: one[:, 8:], "partner is 568x128"),
    ],
)
def test_pairs_that_do_not_match_are_refused(spoil, cause, blurs, soft, sharp, tmp_path):
    with pytest.raises(psfkit.PsfkitError, match=cause):
        psfkit.tune(
            blurs[0], tmp_path / "a.safetensors", pairs=write_pairs(tmp_path, soft, spoil(sharp))
        )
    assert not (tmp_path / "a.safetensors").exists()


def test_blur_too_wide_to_simulate_is_refused(tmp_path):
    profile = psfkit.Profile.from_kernels(np.ones((45, 45)), (600, 400))
    with pytest.raises(psfkit.PsfkitError, match="give --pairs"):
        psfkit.tune(profile, tmp_path / "lens.safetensors")
