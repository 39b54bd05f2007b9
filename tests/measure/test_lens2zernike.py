import math

import pytest
import torch

from psfkit.measure.lens2zernike.network import Lens2Zernike
from psfkit.measure.lens2zernike.optics import TERMS, TWIN, nearer_twin, phase_map, psf_of
from psfkit.optics import zernike
from psfkit.optics.kernels import centroid, radius_rms
from psfkit.profiles.library import load_library
from psfkit.training.data import Generator
from psfkit.training.recipes.lens2zernike import Lens2ZernikeRecipe
from psfkit.training.wavefronts import draw_wavefront


@pytest.fixture
def waves():
    torch.manual_seed(0)
    return torch.stack([draw_wavefront(load_library("validation")) for _ in range(24)])


def test_a_wavefront_and_its_twin_have_one_psf(waves):
    twins = waves * torch.tensor(TWIN)
    assert torch.allclose(psf_of(twins), psf_of(waves), atol=1e-5)
    assert (psf_of(-waves) - psf_of(waves)).abs().max() > 0.01
    assert torch.equal(nearer_twin(twins, waves), waves)


def test_drawn_wavefronts_are_centred_and_of_a_usual_size(waves):
    assert centroid(psf_of(waves)).abs().max() < 0.3
    assert 1.5 < radius_rms(psf_of(waves)).mean() < 4


def test_turning_the_terms_turns_the_wavefront():
    terms = torch.randn(TERMS, generator=torch.Generator().manual_seed(0))
    turned = zernike.turned(torch.cat([torch.zeros(1), terms]), torch.tensor(math.pi / 2))
    assert torch.allclose(phase_map(turned[1:]), phase_map(terms).rot90(-1), atol=1e-3)


def test_the_published_width_learns_from_every_loss(sharp):
    torch.manual_seed(0)
    recipe = Lens2ZernikeRecipe(
        Generator([torch.from_numpy(sharp).permute(2, 0, 1)] * 2), None, None
    )
    network = Lens2Zernike(**Lens2Zernike.published)
    assert sum(weights.numel() for weights in network.encoder.parameters()) == pytest.approx(
        11.17e6, rel=0.001
    )
    batch = {key: one[:2] for key, one in recipe.batch("train").items()}
    optimiser = torch.optim.Adam(network.parameters(), 1e-5)
    (before := recipe.scores(network, batch)["loss"]).backward()
    assert all(weights.grad is not None for weights in network.parameters())
    optimiser.step()
    assert recipe.scores(network, batch)["loss"] < before
