import math

import pytest
import torch

import psfkit
from psfkit.measure.lens2zernike.field import PatchWaves, fitted_waves
from psfkit.measure.lens2zernike.network import Lens2Zernike
from psfkit.measure.lens2zernike.optics import (
    TERMS,
    TWIN,
    mirrored,
    nearer_twin,
    phase_map,
    psf_of,
    turned,
)
from psfkit.measure.lens2zernike.views import DIRECTIONS, ODD_MAPS, spectral_maps, turned_maps
from psfkit.networks.weights import load_network
from psfkit.optics import zernike
from psfkit.optics.kernels import centroid, radius_rms
from psfkit.optics.mtf import otf_variance, probe_otf
from psfkit.optics.otf import convolve_periodic
from psfkit.profiles.library import load_library
from psfkit.training.data import Generator
from psfkit.training.loop import Schedule
from psfkit.training.recipes.lens2zernike import Lens2ZernikeRecipe, patches
from psfkit.training.scenes import Scenes
from psfkit.training.wavefronts import draw_wavefront

DEFOCUS, ASTIGMATISM, COMA = 2, 4, 6


@pytest.fixture
def waves():
    torch.manual_seed(0)
    return torch.stack([draw_wavefront(lens) for lens in 2 * load_library("validation")])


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


def test_the_published_width_learns_from_every_loss(sharp, tmp_path):
    torch.manual_seed(0)
    recipe = Lens2ZernikeRecipe(
        Generator([torch.from_numpy(sharp).permute(2, 0, 1)] * 2), Schedule(1), tmp_path
    )
    network = recipe.network = Lens2Zernike(**Lens2Zernike.published)
    assert sum(weights.numel() for weights in network.encoder.parameters()) == pytest.approx(
        11.17e6, rel=0.001
    )
    batch = {key: one[:2] for key, one in recipe.batch("train").items()}
    optimiser = torch.optim.Adam(network.parameters(), 1e-5)
    (before := recipe.scores(network, batch)["loss"]).backward()
    assert all(weights.grad is not None for weights in network.parameters())
    optimiser.step()
    assert recipe.scores(network, batch)["loss"] < before


def test_maps_and_terms_turn_and_mirror_as_the_patch_does(scene, waves):
    patch = scene[None, 1:2, :256, :256]
    maps, psf = spectral_maps(patch), psf_of(waves)
    quarter = torch.tensor(math.pi / 2)
    assert torch.allclose(
        spectral_maps(patch.rot90(-1, (2, 3))), turned_maps(maps, DIRECTIONS // 2), atol=1e-3
    )
    assert torch.allclose(psf.rot90(-1, (1, 2)), psf_of(turned(waves, quarter)), atol=1e-5)
    assert torch.allclose(spectral_maps(patch.flip(2)), maps.flip(2), atol=1e-3)
    assert torch.allclose(psf.flip(1), psf_of(mirrored(waves)), atol=1e-5)


def test_only_the_sketches_tell_which_way_coma_points(scene):
    coma = 0.15 * torch.eye(TERMS)[COMA] * torch.tensor([[1], [-1]])
    blurred = convolve_periodic(scene[None, 1:2], psf_of(coma)[:, None])[..., 64:320, 200:456]
    difference = spectral_maps(blurred).diff(dim=0)[0, :, 12:20, 4:14].mean((1, 2)).abs()
    assert difference[-ODD_MAPS:].min() > 3 * difference[:3].max()


def test_the_shipped_network_beats_a_constant_on_unseen_designs(sharp):
    torch.manual_seed(0)
    scenes, network = Scenes([torch.from_numpy(sharp).permute(2, 0, 1)]), load_network(Lens2Zernike)
    errors = torch.zeros(2)
    for batch in (patches(scenes, load_library("validation")) for _ in range(4)):
        answers = network(network.view(batch["light"]))[0], 0.09 * torch.eye(TERMS)[DEFOCUS]
        errors += torch.stack(
            [(a - nearer_twin(batch["waves"], a)).square().mean() for a in answers]
        )
    assert errors[0] < 0.6 * errors[1]


def test_a_field_is_fitted_to_patches_of_either_twin():
    def lens(points):
        height, waves = points.norm(dim=1), torch.zeros(len(points), TERMS)
        waves[:, DEFOCUS] = 0.05 + 0.2 * height**2 + 0.05 * points[:, 0]
        waves[:, ASTIGMATISM], waves[:, COMA] = -0.25 * height**2, 0.1 * height
        return turned(waves, torch.atan2(points[:, 1], points[:, 0]))[:, None].expand(-1, 3, -1)

    torch.manual_seed(0)
    points, at = (1.4 * torch.rand(count, 2) - 0.7 for count in (300, 20))
    read = torch.where(torch.rand(300, 3, 1) < 0.5, lens(points), lens(points) * torch.tensor(TWIN))
    read += 0.01 * torch.randn_like(read)
    read[:15] = 0.3 * torch.randn(15, 3, TERMS)
    found = fitted_waves([PatchWaves(read, points, torch.ones(300))], at)
    assert (found - lens(at)).norm(dim=2).max() < 0.04


@pytest.mark.parametrize("turn", [None, 90])
def test_a_profile_holds_the_wavefronts_of_its_kernels_and_reports_them(
    turn, camera, scene, soft, sharp, tmp_path
):
    photos = [soft, camera.shoot(scene.flip(1, 2))]
    psfkit.estimate(photos, method="lens2zernike", turn=turn).save(tmp_path / "lens.psf")
    (setting,) = psfkit.Profile.load(tmp_path / "lens.psf").settings
    implied, held = psf_of(setting.wavefronts.waves[..., 1:]), setting.field.kernels
    assert otf_variance(probe_otf(implied).abs() - probe_otf(held).abs() + 0j).max() < 0.02**2
    result = psfkit.correct(soft, tmp_path / "lens.psf", turn=turn)
    assert psfkit.evaluate(result, sharp)["psnr"] > psfkit.evaluate(soft, sharp)["psnr"] + 1
    (figures,) = psfkit.report(tmp_path / "lens.psf", tmp_path / "lens.html")
    *named, total = (zones["corner"] for zones in figures["aberrations"].values())
    assert math.hypot(*named) == pytest.approx(total, abs=1e-3)
    assert total > 0.03 and "Astigmatism<td>" in (tmp_path / "lens.html").read_text()
