import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import psfkit
from psfkit import PsfkitError, store

TAGS = {"camera": "Maker M1", "lens": "50mm F/1.8", "focal_mm": 50, "f_number": 2}


def named(camera, f_number=2, **names):
    setting = replace(camera.profile.settings[0], focal_mm=50, f_number=f_number)
    return replace(
        camera.profile, settings=(setting,), **{"camera": "Maker M1", "lens": "50mm f1.8"} | names
    )


@pytest.fixture
def corrected(soft, caplog):
    """Correct the soft photo with some EXIF; return its pixels and what was said."""

    def corrected(tags, pixels=soft, **options):
        caplog.clear()
        with caplog.at_level(logging.INFO, "psfkit"):
            result = psfkit.correct(psfkit.Photo(pixels, **tags), method="fast", **options)
        return result.pixels, caplog.text

    return corrected


def test_a_stored_profile_is_found_by_exif(camera, soft, corrected):
    store.add(named(camera))
    pixels, said = corrected(TAGS)
    assert np.array_equal(pixels, psfkit.correct(soft, camera.profile, method="fast"))
    assert "found the stored profile of 50mm f1.8 on Maker M1" in said
    assert np.array_equal(corrected(TAGS, blind=True)[0], corrected({})[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"lens": "85mm F1.8"}, ""),
        ({"lens": None}, ""),
        ({"camera": "Maker M2"}, ""),
        ({"f_number": 8}, "is for f/2, but the photo was taken at f/8"),
    ],
)
def test_where_none_fits_the_lens_is_estimated(camera, corrected, change, message):
    store.add(named(camera))
    pixels, said = corrected(TAGS | change)
    assert np.array_equal(pixels, corrected({})[0]) and message in said and "found" not in said


def test_a_crop_goes_blind_unless_it_is_placed(camera, soft, corrected):
    store.add(named(camera))
    assert "--crop" in corrected(TAGS, soft[:, :384])[1]
    assert "found" in corrected(TAGS, soft[:, :384], crop=(0, 0, 384, 384))[1]


def test_a_manual_lens_goes_by_its_name_and_a_built_in_one_by_its_camera(camera, corrected):
    store.add(camera.profile, lens="Helios 44")
    store.add(named(camera, lens=None))
    manual = {"camera": "Maker M1", "focal_mm": 50}
    assert "found" not in corrected(manual)[1]
    assert "profile of Helios 44" in corrected(manual, lens="helios44")[1]
    assert "none is for 'Helios 40'" in corrected(manual, lens="Helios 40")[1]
    assert "an unnamed lens on Maker M1" in corrected(TAGS | {"lens": None})[1]
    with pytest.raises(PsfkitError, match="give --lens"):
        store.add(camera.profile)


def test_separate_files_are_interpolated_and_the_surer_twin_wins(camera, soft, corrected):
    perfect = psfkit.Profile.from_kernels(np.ones((1, 1)), (576, 384), **TAGS | {"f_number": 8})
    (setting,) = perfect.settings
    unsure = replace(setting.field, uncertainty=setting.field.uncertainty + 0.1)
    store.add(named(camera))
    store.add(perfect)
    store.add(replace(perfect, settings=(replace(setting, field=unsure, f_number=2),)))
    both = replace(perfect, settings=(named(camera).settings[0], setting))
    wanted = psfkit.correct(soft, both, f_number=2.8, method="fast")
    assert np.array_equal(corrected(TAGS | {"f_number": 2.8})[0], wanted)


def test_an_export_that_was_sharpened_or_defringed_is_not_given_the_profile(
    camera, scene, corrected
):
    def lens(shift):
        kernels = np.zeros((1, 2, 3, 9, 9))
        kernels[..., 3:6, 3:6] = np.outer([1, 2, 1], [1, 2, 1])
        for side, channel in np.ndindex(2, 3):
            moved = shift * (2 * side - 1) * (channel - 1)
            kernels[0, side, channel] = np.roll(kernels[0, side, channel], moved, 1)
        return replace(camera, profile=psfkit.Profile.from_kernels(kernels, (576, 384), **TAGS))

    store.add(lens(1).profile)
    assert "was not used" not in corrected(TAGS, lens(1).shoot(scene))[1]
    assert "lacks its fringes" in corrected(TAGS, lens(0).shoot(scene))[1]


def test_writers_at_once_lose_nothing_and_a_damaged_file_stops_nothing(camera, caplog):
    with ThreadPoolExecutor(4) as pool:
        names = set(pool.map(store.add, [named(camera, 2 + n % 4) for n in range(8)]))
    (store.folder() / "bad.psf").write_text("no")
    assert {entry.name for entry in store.entries()} == names and len(names) == 4
    assert "bad.psf" in caplog.text
    with pytest.raises(PsfkitError, match="several profiles"):
        store.remove("50mm F1.8")
    moved = store.remove(names.pop())
    assert {entry.name for entry in store.entries()} == names and psfkit.Profile.load(moved).lens
    with pytest.raises(PsfkitError, match="no stored profile"):
        store.remove("../store/*")


def test_a_profile_of_one_sharp_photo_does_not_switch_correction_off(camera, sharp, corrected):
    store.add(psfkit.estimate(psfkit.Photo(sharp, **TAGS)))
    assert np.array_equal(corrected(TAGS)[0], corrected({})[0])
    store.add(named(camera))
    assert "far more" not in corrected(TAGS)[1]


def test_sparse_settings_give_the_one_that_fits_or_none(camera, corrected):
    (setting,) = named(camera).settings
    pairs = (24, 2.8), (35, 11), (200, 2.8)
    settings = tuple(replace(setting, focal_mm=focal, f_number=stop) for focal, stop in pairs)
    store.add(replace(named(camera), settings=settings))
    assert "found" in corrected(TAGS | {"focal_mm": 28, "f_number": 2.8})[1]
    assert "is for 200 mm" in corrected(TAGS | {"focal_mm": 90, "f_number": 2.8})[1]


def test_the_store_is_listed_by_headers_and_damaged_kernels_are_passed_over(camera, corrected):
    path = store.folder() / f"{store.add(named(camera))}.psf"
    path.write_bytes(path.read_bytes()[:-9])
    assert [entry.title for entry in store.entries()] == ["50mm f1.8 on Maker M1"]
    _, said = corrected(TAGS, strength=0)
    assert "passed over" in said and "found" not in said
