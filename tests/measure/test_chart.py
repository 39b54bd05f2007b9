"""The parts of the chart solver, each against the long way round."""

import pytest
import torch
from skimage.filters import threshold_otsu

from psfkit.measure.capture import Capture
from psfkit.measure.chart.basis import basis_of
from psfkit.measure.chart.circleflow.proxy import otsu
from psfkit.measure.chart.discs import Discs, Drawing
from psfkit.measure.chart.normal import Phases
from psfkit.measure.chart.pooling import pooled
from psfkit.optics.kernels import centroid, nudged
from psfkit.optics.otf import gaussian_otf, otf_at

DISCS = Discs(
    torch.tensor([[17.3, 18.1], [18.6, 16.9]]),
    torch.tensor([[[7.0, 1.0], [0.5, 6.0]], [[6.2, 0.0], [0.0, 6.8]]]),
)
CORNERS = torch.zeros(2, 2)


def test_a_drawn_disc_has_the_spectrum_of_a_finely_sampled_one():
    axis = (torch.arange(36 * 24) + 0.5) / 24
    points = torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1) - DISCS.centres[0]
    fine = ((points @ DISCS.axes[0].inverse().T).norm(dim=2) < 1).float()
    frequency = torch.arange(16) / 36
    # What a pixel gathers, with the first fine sample moved to the first pixel's centre.
    pixel = frequency.sinc() * (2j * torch.pi * frequency * (0.5 - axis[0])).exp()
    wanted = torch.fft.rfft2(fine)[:16, :16] / 24**2 * pixel * pixel[:, None]
    assert (Drawing(DISCS, CORNERS, 36).spectra[0, :16, :16] - wanted).abs().max() < 0.05


@pytest.mark.parametrize("parameter", range(5))
def test_its_derivatives_are_those_of_moving_it(parameter):
    step = torch.eye(5)[parameter].expand(2, 5) * (0.05 if parameter < 2 else 0.01)
    more, less = (Drawing(DISCS.moved(sign * step), CORNERS, 36).spectra[0] for sign in (1, -1))
    parts = Drawing(DISCS, CORNERS, 36).derivatives(2, 0)
    derivative = sum(spectra[0] * factors[parameter] for spectra, factors in parts)
    assert ((more - less) / (2 * step.max()) - derivative).norm() < 0.02 * derivative.norm()


@pytest.mark.parametrize("period", [1, 2, 6])
def test_the_normal_matrix_is_that_of_the_dense_system(period):
    generator = torch.Generator().manual_seed(period)
    mosaic = torch.randperm(period**2, generator=generator).view(period, period) % 3
    capture = Capture(torch.zeros(1, 36, 36), mosaic if period > 1 else None)
    basis, spectra = (
        basis_of(5, 3, period, torch.device("cpu")),
        Drawing(DISCS, CORNERS, 36).spectra,
    )
    kernels = torch.fft.rfft2(basis.kernels(torch.eye(len(basis.kept))), (36, 36))
    images = torch.fft.irfft2(kernels[:, None] * spectra)
    dense = torch.einsum("anyx,bnyx,cyx->cab", images, images, capture.tiled_sites(36))
    for spots in (torch.ones(1, 1, 1), torch.ones(len(dense), 1, 1)):
        correlations = Phases.of(capture.sites).correlations(spectra, spots, 5)
        assert torch.allclose(basis.normal_matrix(correlations), dense, rtol=1e-4, atol=0.02)


def test_pooling_takes_noise_out_of_a_smooth_field():
    torch.manual_seed(0)
    points = torch.cartesian_prod(torch.linspace(-0.8, 0.8, 9), torch.linspace(-0.5, 0.5, 7))
    axis, variance = torch.arange(-7, 8.0), 1 + 2 * points.square().sum(1).view(-1, 1, 1, 1)
    truth = ((-(axis**2 + axis[:, None] ** 2) / (2 * variance)).exp() / variance).expand(
        -1, 3, -1, -1
    )
    noise, other = 0.02 * torch.randn(2, *truth.shape)
    kernels, _ = pooled(truth + noise, other, points[:, None]).at(points)
    assert (kernels - truth).std() < 0.2 * noise.std()


def test_nudging_moves_and_blurs_a_kernel():
    point = torch.zeros(25, 25)
    point[12, 12] = 1
    kernel = nudged(point, torch.tensor([0.5, -0.3]), 0.15)
    assert centroid(kernel).tolist() == pytest.approx([0.5, -0.3], abs=0.003)
    frequency = torch.linspace(0, 0.42, 8)
    passed = otf_at(kernel, frequency, 0 * frequency).abs()
    assert torch.allclose(passed, gaussian_otf(frequency, 0.15), atol=0.01)


def test_otsu_agrees_with_scikit_image():
    torch.manual_seed(0)
    values = torch.cat([torch.randn(3000), 3 + 1.5 * torch.randn(1500)])
    assert float(otsu(values[None])) == pytest.approx(threshold_otsu(values.numpy()), abs=0.1)
