import math

import numpy as np
import pytest
import torch
from prysm import coordinates, geometry, polynomials, propagation
from scipy.special import j1

from psfkit.optics import zernike
from psfkit.optics.kernels import centroid, radius_rms
from psfkit.optics.mtf import mtf, mtf50, pixel_mtf
from psfkit.optics.pupil import intensity, polychromatic_psf, psf_from_wavefront
from psfkit.optics.spots import bin_rays, pupil_samples, ray_errors

GREEN_F4 = {"wavelength_nm": 500, "f_number": 4}  # one diffraction unit is 2 um


def waves(terms):
    coefficients = torch.zeros(max(terms))
    for j, value in terms.items():
        coefficients[j - 1] = value
    return coefficients


@pytest.mark.parametrize("j", range(1, 67))
def test_terms_are_prysms(j):
    x, y = pupil_samples(50).double()
    radius, angle = coordinates.cart_to_polar(x.numpy(), y.numpy(), vec_to_grid=False)
    assert zernike.noll_orders(j) == polynomials.noll_to_nm(j)
    expected = polynomials.zernike_nm(*polynomials.noll_to_nm(j), radius, angle, norm=True)
    assert zernike.zernike(j, x, y).numpy() == pytest.approx(expected, abs=1e-9)


def test_terms_are_orthonormal():
    terms = zernike.basis(37, *pupil_samples(50_000))
    assert torch.allclose(terms @ terms.T / 50_000, torch.eye(37), atol=5e-3)


def test_a_perfect_pupil_gives_airys_pattern():
    position = torch.linspace(-4, 4, 80)
    argument = math.pi * torch.hypot(position, position[:, None]).numpy()
    assert intensity(torch.zeros(1), position).numpy() == pytest.approx(
        (2 * j1(argument) / argument) ** 2, abs=3e-4
    )


def test_strehl_ratio_of_a_small_error_is_marechals():
    strehl = intensity(waves({11: 0.03}), torch.zeros(1))
    assert float(strehl) == pytest.approx(math.exp(-((2 * math.pi * 0.03) ** 2)), abs=1e-3)


@pytest.mark.parametrize("pitch_um", [0.8, 3.0])
def test_a_perfect_pupils_mtf_is_the_closed_form_at_any_pitch(pitch_um):
    kernel = psf_from_wavefront(torch.zeros(1), **GREEN_F4, pitch_um=pitch_um, size=65)
    frequency = torch.arange(1, 32) / 65
    share = (frequency / pitch_um * 2).clamp(max=1)
    expected = 2 / math.pi * (share.acos() - share * (1 - share**2).sqrt())
    assert torch.allclose(mtf(kernel, frequency), expected, atol=0.015)


@pytest.mark.parametrize(("term", "direction"), [(2, (1, 0)), (3, (0, 1))])
def test_positive_tilt_moves_the_spot_right_or_down(term, direction):
    kernel = psf_from_wavefront(waves({term: 0.5}), **GREEN_F4, pitch_um=1, size=65)
    row, column = divmod(int(kernel.argmax()), 65)
    # The slope of the term is 2, and a ray moves 2 units for each wave of slope.
    assert (column - 32, row - 32) == (4 * direction[0], 4 * direction[1])


def test_an_aberrated_psf_is_prysms():
    terms = {4: 0.15, 5: -0.1, 7: 0.12, 8: 0.2, 11: 0.05}
    x, y = coordinates.make_xy_grid(256, diameter=10)
    radius, angle = coordinates.cart_to_polar(x, y)
    path_nm = 500 * sum(
        c * polynomials.zernike_nm(*polynomials.noll_to_nm(j), radius / 5, angle)
        for j, c in terms.items()
    )
    pupil = propagation.Wavefront.from_amp_and_phase(
        geometry.circle(5, radius), path_nm, 0.5, 10 / 256
    )
    expected = pupil.focus_fixed_sampling(efl=40, dx=0.8, samples=41).intensity.data
    kernel = psf_from_wavefront(waves(terms), **GREEN_F4, pitch_um=0.8, size=41).numpy()
    assert np.abs(kernel - expected / expected.sum()).max() < 0.01 * kernel.max()


def test_rays_and_waves_agree_on_a_large_aberration():
    coefficients = waves({4: 1.2, 6: 0.5, 8: 0.3})
    rays = 2 * ray_errors(coefficients, pupil_samples(20_000))  # in diffraction units
    geometric = bin_rays(rays, torch.ones(1), 97, 0.3)
    diffracted = psf_from_wavefront(coefficients, **GREEN_F4, pitch_um=2, size=97)
    assert torch.allclose(centroid(geometric), centroid(diffracted), atol=0.1)
    assert float(radius_rms(geometric)) == pytest.approx(float(radius_rms(diffracted)), rel=0.03)


def test_each_colour_sums_the_wavelengths_that_it_sees():
    paths_um = torch.tensor([[0, 0.25], [0, 0.0], [0, -0.25]])
    sensitivity = torch.tensor([[1.0, 0, 0], [1, 0, 3]])
    kernels = polychromatic_psf(
        paths_um, (650, 550, 450), sensitivity, f_number=4, pitch_um=1, size=65
    )
    # A tilt of 0.25 um moves any wavelength by 4 um.
    assert centroid(kernels)[:, 0].tolist() == pytest.approx([4, -2], abs=0.1)


def test_mtf50_of_a_gaussian_and_the_mtf_of_a_pixel():
    kernel = bin_rays(torch.zeros(1, 2, 1), torch.ones(1), 25, 1.5)[0]
    frequency = torch.linspace(0, 0.5, 200)
    gaussian = (-2 * (math.pi * 1.5 * frequency) ** 2).exp()
    assert torch.allclose(
        mtf(kernel, frequency, 30), gaussian * pixel_mtf(frequency, 30), atol=5e-3
    )
    assert float(mtf50(frequency, gaussian)) == pytest.approx(
        math.sqrt(math.log(2) / 2) / math.pi / 1.5, rel=1e-3
    )
    assert mtf50(frequency, pixel_mtf(frequency)).isnan()
