import math

import pytest
import torch

import psfkit
from psfkit.optics.gaussian import GaussianField, GaussianLens
from psfkit.optics.kernels import centroid
from psfkit.optics.mtf import otf_variance, probe_otf
from psfkit.optics.otf import otf_at
from psfkit.profiles.gaussian_lenses import LENSES, gaussian_lens


def test_the_kernel_has_the_closed_forms_shift_and_covariance():
    lens = GaussianLens((1, 1.5, 2), (1, 1.2, 1.4), (2, 0, -3), 2, 1.5, 0.8, (10, 0))
    # Half way to the corner, down and to the right along (0.8, 0.6).
    kernels = GaussianField(lens, (800, 600)).kernels_at(torch.tensor([[610.0, 450]]))[0]
    radius, shift = torch.tensor([0.8, 0.6]), 0.25 * torch.tensor([2, 0, -3])
    assert torch.allclose(centroid(kernels), shift[:, None] * radius, atol=1e-3)
    variance = torch.tensor([1, 1.8, 2.8]) * (1 + 0.8 * 0.25)
    for direction, stretch in ((radius, 1.5), (torch.tensor([-0.6, 0.8]), 1 / 1.5)):
        passed = otf_at(kernels, *(0.1 * direction[:, None])).abs()[:, 0]
        assert torch.allclose(
            passed, (-2 * math.pi**2 * 0.01 * variance * stretch).exp(), atol=1e-3
        )


def test_the_eighty_lenses_differ_and_keep_to_the_papers_ranges():
    lenses = [gaussian_lens(number) for numbers in LENSES.values() for number in numbers]
    assert len(set(lenses)) == 80
    for lens in lenses:
        assert 1 <= min(lens.outer_px) <= max(lens.outer_px) <= 2.5
        assert 0.8 <= min(lens.inner_px) <= max(lens.inner_px) <= 2
        assert sorted(lens.outer_px)[1] == lens.outer_px[1]
    with pytest.raises(psfkit.UsageError, match="1 to 80"):
        gaussian_lens(81)


def test_a_gaussian_profile_holds_its_lens():
    points = torch.rand(30, 2, generator=torch.Generator().manual_seed(0)) * torch.tensor(
        [600, 400]
    )
    fields = (
        psfkit.gaussian_profile(41, (600, 400)).settings[0].field,
        GaussianField(gaussian_lens(41), (600, 400)),
    )
    held, true = (probe_otf(field.kernels_at(points)) for field in fields)
    assert otf_variance(held - true).mean() < 0.01**2
