import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from psfkit import Profile, PsfkitError
from psfkit.optics.kernels import centroid
from psfkit.profiles.placing import placed
from psfkit.profiles.profile import Glare, Wavefronts
from psfkit.profiles.storage import describe

FORMAT_1 = Path(__file__).with_name("format1.psf")


def kernels(shape=(2, 3, 3, 7, 7)):
    values = np.random.default_rng(0).random(shape) ** 4
    return values / values.sum((-2, -1), keepdims=True)


def full_profile():
    """A profile that uses every part of the format."""
    plain = Profile.from_kernels(kernels((1, 2, 1, 3, 3)), (300, 200), focal_mm=24, f_number=2.8)
    wide = plain.settings[0]
    field = replace(
        wide.field,
        oversampling=2.0,
        centre_px=(140.5, 99.0),
        uncertainty=torch.tensor([[0.25, 0.5]]),
    )
    wavefronts = Wavefronts(torch.arange(8.0).view(1, 2, 1, 4), (550.0,))
    return Profile(
        settings=(
            wide,
            replace(wide, field=field, focal_mm=70.0, distance_m=1.5, wavefronts=wavefronts),
        ),
        camera="Kamera ÅÖ",
        lens="<b>24-70</b>",
        colour="camera",
        origin_px=(12.0, 8.0),
        pitch_um=4.3,
        made={"method": "chart", "shots": 3},
        glare=Glare("veil", {"share": torch.tensor([0.1, 0.2, 0.3])}),
    )


def assert_same(loaded, expected):
    assert describe(loaded) == describe(expected)
    assert loaded.glare.parameters["share"].equal(expected.glare.parameters["share"])
    assert loaded.settings[1].wavefronts.waves.equal(expected.settings[1].wavefronts.waves)
    for first, second in zip(loaded.settings, expected.settings, strict=True):
        for name in ("node_x", "node_y", "kernels", "offsets_px", "uncertainty"):
            assert torch.allclose(
                getattr(first.field, name), getattr(second.field, name), atol=1e-6
            )


def test_everything_survives_the_file(tmp_path):
    full_profile().save(tmp_path / "a.psf")
    assert_same(Profile.load(tmp_path / "a.psf"), full_profile())
    with pytest.raises(PsfkitError, match="exists"):
        full_profile().save(tmp_path / "a.psf")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_path_need_not_be_utf_8(tmp_path):
    full_profile().save(tmp_path / "caf\udce9.psf")
    assert_same(Profile.load(tmp_path / "caf\udce9.psf"), full_profile())


def test_a_stored_file_of_format_1_opens_whole():
    assert_same(Profile.load(FORMAT_1), full_profile())


@pytest.mark.parametrize("channels", [1, 3])
def test_export_returns_what_was_imported(channels):
    given = kernels((2, 3, channels, 7, 7))
    assert Profile.from_kernels(5 * given, (300, 200)).kernels((2, 3), 7) == pytest.approx(
        given, abs=1e-5
    )


@pytest.mark.parametrize("size", [1, 2, 8, 600])
def test_the_centre_is_at_half_the_size_rounded_down_and_padding_is_trimmed(size):
    kernel = np.zeros((size, size), np.uint8)
    kernel[size // 2, size // 2] = 200
    field = Profile.from_kernels(kernel, (50, 50)).settings[0].field
    assert field.size_px < 20
    assert field.offsets_px.abs().max() == 0


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.full((3, 3), np.nan), "NaN"),
        (np.zeros((3, 3)), "sums to zero"),
        (np.full((3, 3), 1e308), "too large"),
        (np.array([[1.0, -1], [-1, 1]]), "sums to zero"),
        (np.ones((257, 257)), "limit is 255"),
        (np.ones((3, 4)), "shaped"),
        (np.ones((1, 1, 2, 3, 3)), "shaped"),
        (np.ones((3, 3), complex), "real numbers"),
        (np.broadcast_to(1.0, (99, 99, 3, 99, 99)), "over 256 MB"),
    ],
)
def test_bad_kernels_are_refused_with_the_cause(array, cause):
    with pytest.raises(PsfkitError, match=cause):
        Profile.from_kernels(array, (50, 50))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda document, _: document.update(format_version=2), "newer psfkit"),
        (lambda document, _: document.update(kind="refiner"), "not a psfkit profile"),
        (lambda document, _: document.update(frame_px=None), "damaged"),
        (lambda document, _: document["fields"][0].update(oversampling=0), "oversampling"),
        (lambda _, tensors: tensors.pop("fields/1/kernels"), "'kernels' is missing"),
        (lambda _, tensors: tensors["fields/0/kernels"].mul_(np.nan), "NaN"),
        (lambda _, tensors: tensors["fields/0/kernels"].zero_(), "sum to 1"),
        (lambda _, tensors: tensors["fields/0/offsets_px"].fill_(1e9), "255 px"),
        (lambda document, _: document.update(frame_px=[10**30, 9]), "out of range"),
        (lambda document, _: document["made"].update(shots=np.nan), "damaged"),
        (lambda _, tensors: tensors["fields/0/uncertainty"].fill_(1e7), "uncertainty"),
        (lambda _, tensors: tensors["fields/1/wavefronts"].resize_(1, 2, 1, 0), "wavefronts"),
        (
            lambda _, tensors: tensors["fields/0/kernels"][..., 0, ::18].add_(
                torch.tensor([9, -9])
            ),
            "centre of mass",
        ),
    ],
)
def test_a_damaged_profile_names_the_cause(tmp_path, damage, cause):
    with safe_open(FORMAT_1, "pt") as file:
        document = json.loads(file.metadata()["psfkit"])
    tensors = {name: tensor.clone() for name, tensor in load_file(FORMAT_1).items()}
    damage(document, tensors)
    save_file(tensors, tmp_path / "a.psf", {"psfkit": json.dumps(document)})
    with pytest.raises(PsfkitError, match=f"a.psf: .*{cause}"):
        Profile.load(tmp_path / "a.psf")


@pytest.mark.parametrize(
    ("size", "cause"), [(0, "damaged"), (900, "cut short"), (300 << 20, "limit is 256 MB")]
)
def test_a_file_cut_short_or_too_large_is_refused(tmp_path, size, cause):
    with (tmp_path / "a.psf").open("wb") as file:
        file.write(FORMAT_1.read_bytes())
        file.truncate(size)
    with pytest.raises(PsfkitError, match=cause):
        Profile.load(tmp_path / "a.psf")


def test_between_settings_a_fringe_moves_and_is_not_split():
    def setting(focal_mm, f_number, shift):
        spot = np.zeros((1, 1, 3, 9, 9))
        spot[..., 3:6, 3:6] = np.outer([1, 2, 1], [1, 2, 1])
        spot[:, :, 0] = np.roll(spot[:, :, 0], shift, -1)
        return Profile.from_kernels(spot, (30, 20), focal_mm=focal_mm, f_number=f_number).settings[
            0
        ]

    profile = Profile((setting(20, 2, -3), setting(20, 8, -1), setting(80, 4, 2)))
    for wanted, shift in {(20, 4): -2, (40, 4): 0, (40, 16): 0.5, (200, 2): 2}.items():
        red = profile.kernels(focal_mm=wanted[0], f_number=wanted[1])[0, 0, 0]
        assert red.sum(0) @ (np.arange(len(red)) - len(red) // 2) == pytest.approx(shift, abs=0.01)
        assert red.max() > 0.2
    assert profile.setting_for(40, 4).field.uncertainty.min() > 0.05
    assert profile.setting_for(20, 8) is profile.settings[1]


def test_a_choice_of_setting_is_never_guessed():
    with pytest.raises(PsfkitError, match="--focal-mm"):
        full_profile().setting_for(None, 4)


def test_another_shape_needs_a_crop_and_gets_that_part_of_the_field():
    field = Profile.from_kernels(kernels(), (300, 200)).settings[0].field
    with pytest.raises(PsfkitError, match="--crop"):
        placed(field, (100, 100), None, None)
    with pytest.raises(PsfkitError, match="does not lie within"):
        placed(field, (100, 100), (250, 0, 100, 100), None)
    part = placed(field, (100, 100), (200, 100, 100, 100), None)
    assert torch.allclose(
        part.kernels_at(torch.tensor([[50.0, 50]])),
        field.kernels_at(torch.tensor([[250.0, 150]])),
        atol=1e-5,
    )


def test_a_resized_copy_is_rescaled_despite_rounding():
    field = Profile.from_kernels(np.pad([[1.0]], ((4, 4), (8, 0))), (6000, 4000)).settings[0].field
    kernel = placed(field, (1501, 1000), None, None).kernels_at(torch.zeros(1, 2))
    assert centroid(kernel).flatten().tolist() == pytest.approx([1, 0], abs=0.01)


def test_an_upright_copy_needs_its_turn_unless_the_lens_is_symmetric(camera):
    lopsided = Profile.from_kernels(kernels(), (300, 200)).settings[0].field
    with pytest.raises(PsfkitError, match="--turn"):
        placed(lopsided, (200, 300), None, None)
    assert placed(lopsided, (200, 300), None, 270).frame_px == (200, 300)
    assert placed(camera.profile.settings[0].field, (384, 576), None, None).frame_px == (384, 576)
