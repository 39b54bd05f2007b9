from collections import defaultdict

import pytest
import torch

from psfkit.optics.kernels import centroid, radius_rms
from psfkit.profiles.library import load_library
from psfkit.profiles.rays import RayField
from psfkit.training.build_library import family_of, split_of


def test_no_family_is_in_two_splits_and_each_split_has_every_kind():
    splits, kinds = defaultdict(set), defaultdict(set)
    for lens in load_library():
        assert (lens.family, lens.split) == (family_of(lens.name), split_of(lens.family, lens.kind))
        splits[lens.family].add(lens.split)
        kinds[lens.split].add(lens.kind)
    assert all(len(one) == 1 for one in splits.values())
    assert family_of("lenslibrary_6744570a") == family_of("lenslibrary_6744570c")
    assert kinds == {
        split: {"camera", "phone", "simple"} for split in ("train", "validation", "test")
    }


def test_every_lens_mounts_at_the_size_asked_for():
    points = torch.linspace(0, 1, 11)[:, None] * torch.tensor([0.6, -0.8])
    for lens in load_library():
        kernels = RayField.of(lens, 0.75, 0.9, 128).scaled(1).kernels(points, 33, 0.3)
        smoothing = 2 * (0.3**2 + 1 / 12)
        worst = (radius_rms(kernels).square().mean(1).max() - smoothing).sqrt()
        assert float(worst) == pytest.approx(1, abs=0.15), lens.name
        assert centroid(kernels[:, 1]).abs().max() < 0.05, lens.name


def test_a_singlet_has_the_axial_colour_of_its_glass():
    lens = next(lens for lens in load_library() if lens.name == "optiland_SingletStopSurf2")
    defocus_um = lens.wavefronts_um[0, :, 3] * 2 * 3**0.5  # at the pupil's rim
    shift_mm = 8 * lens.f_number**2 * (defocus_um[0] - defocus_um[4]) / 1e3  # 640 to 480 nm
    # A thin lens's focus moves by f / V from the C line to the F line; the glass is LAC9.
    assert float(shift_mm) == pytest.approx(lens.focal_mm / 53.3, rel=0.15)
