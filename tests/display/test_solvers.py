import numpy as np
import pytest
import torch
from scipy import ndimage

from psfkit.display.admm import Admm
from psfkit.display.baselines import tv_denoised
from psfkit.display.canvas import Canvas
from psfkit.display.descent import Objective
from psfkit.display.networks.adaptation import combined_loss
from psfkit.display.networks.dwdn import DWDN
from psfkit.display.networks.kerunc import KerUnc
from psfkit.display.networks.usrnet import USRNet
from psfkit.display.viewer import Viewer
from psfkit.optics.kernels import normalised
from psfkit.optics.otf import convolve_periodic


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def viewer(coded, eyes=1, size=7):
    return Viewer(normalised(torch.rand(eyes, 3, size, size)), torch.ones(eyes) / eyes, coded)


@pytest.mark.parametrize("shape", [(24, 32), (23, 9), (2, 3)])
@pytest.mark.parametrize(("coded", "border"), [(True, "wrap"), (False, "reflect")])
def test_the_canvas_blurs_as_scipy_does(shape, coded, border):
    one, picture = viewer(coded), torch.rand(3, *shape)
    seen = Canvas(one, shape).seen(picture)
    for channel in range(3):
        wanted = ndimage.convolve(picture[channel], one.kernels[0, channel], mode=border)
        assert np.abs(seen[channel].numpy() - wanted).max() < 1e-5


@pytest.mark.parametrize("cell", [1, 2])
@pytest.mark.parametrize("coded", [True, False])
def test_the_adjoint_is_the_transpose(coded, cell):
    canvas = Canvas(viewer(coded, 2), (22, 30), cell)
    shown, seen = torch.randn(3, *canvas.inner), torch.randn(2, 3, *canvas.inner)
    forth, back = (
        (canvas.seen(shown, slice(None)) * seen).sum(),
        (shown * canvas.adjoint(seen)).sum(),
    )
    assert float(forth) == pytest.approx(float(back), rel=1e-3)


def test_admm_meets_the_optimality_conditions():
    two, target = viewer(True, 2), (torch.rand(3, 4, 4) > 0.5).float().kron(torch.ones(1, 8, 8))
    canvas = Canvas(two, (32, 32))
    shown = Admm(canvas, two.weights).solve(target, 600).clamp(0, 1)
    gradient = canvas.adjoint(canvas.seen(shown, slice(None)) - target)
    assert ((shown - gradient).clamp(0, 1) - shown).abs().max() < 1e-3


@pytest.mark.parametrize("coded", [True, False])
def test_the_written_gradient_is_the_losss_own(coded):
    one, target = viewer(coded), torch.rand(3, 30, 27)
    objective, codes = Objective(target, one, 1), 0.2 + 0.6 * torch.rand(3, 30, 27)
    gradient = objective.gradient(codes, one.weights)[0]
    step = 0.01 * gradient / gradient.abs().max()
    ahead, behind = (objective.judged(objective.decoded(codes + s * step))[0] for s in (1, -1))
    assert float(ahead - behind) / 2 == pytest.approx(float((gradient * step).sum()), rel=0.02)


def test_total_variation_shrinks_a_step_by_the_closed_form():
    step = torch.tensor([0.2] * 4 + [0.8] * 4).expand(1, 6, -1)
    wanted = step + 0.2 / 4 * (0.5 - step).sign()
    assert (tv_denoised(step, 0.2, 300) - wanted).abs().max() < 2e-3


@pytest.mark.slow
@pytest.mark.parametrize("kind", [USRNet, DWDN, KerUnc])
def test_a_published_size_takes_a_training_step(kind):
    network, picture = kind(**kind.published), torch.rand(1, 3, 4, 4).kron(torch.ones(1, 1, 8, 8))
    kernels, optimiser = torch.ones(1, 1, 5, 5) / 25, torch.optim.Adam(network.parameters(), 1e-5)
    assert sum(weights.numel() for weights in network.parameters()) > 5e6

    def loss():
        return combined_loss(convolve_periodic(network(picture, kernels), kernels), picture).sum()

    (before := loss()).backward()
    optimiser.step()
    with torch.no_grad():
        assert loss() < before
