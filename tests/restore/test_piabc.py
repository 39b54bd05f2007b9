import numpy as np
import pytest
import torch
from skimage.restoration import wiener

import psfkit
from psfkit.networks.interpolator import Cells, Interpolator
from psfkit.networks.weights import load_network
from psfkit.optics.coding import root_decode
from psfkit.optics.field import cell_centres, grid_points
from psfkit.optics.gaussian import GaussianField
from psfkit.optics.kernels import resized
from psfkit.optics.mtf import probe_otf
from psfkit.optics.radial import from_centre
from psfkit.profiles.gaussian_lenses import gaussian_lens
from psfkit.profiles.library import load_library
from psfkit.profiles.rays import RayField
from psfkit.restore.evidence import Evidence
from psfkit.restore.piabc.assembly import LAYOUTS, QUARTERS, assembly_weights
from psfkit.restore.piabc.network import PIABC
from psfkit.training.patches import MARGIN_PX, joint_losses, patch_of

FRAME_PX = (576, 384)
FIELD = GaussianField(gaussian_lens(45), FRAME_PX)


def psnr(result, reference):
    return psfkit.evaluate(result, reference, ["psnr"])["psnr"]


def test_the_filter_is_scikit_images_wiener_with_a_constant(scene):
    light, kernel = scene[1, :64, :64], FIELD.kernels_at(torch.tensor([[500.0, 60]]))[0, 0]
    theirs = wiener(light.numpy(), kernel.numpy(), 0.01, np.ones((1, 1)), clip=False)
    tiles = light.expand(1, 3, -1, -1), kernel.expand(1, 3, -1, -1)
    ours = PIABC().compiled(Evidence(*tiles, torch.zeros(1), torch.ones(1, 2))).filtered
    assert np.allclose(root_decode(ours)[0, 0], 1.01 * theirs.clip(-1e-3), atol=1e-4)


@pytest.mark.parametrize("step_px", LAYOUTS)
def test_each_pixel_takes_shares_that_add_to_one_and_most_from_the_nearest(step_px):
    torch.manual_seed(0)
    queries, axis = torch.tensor(LAYOUTS[step_px]), torch.linspace(-0.75, 0.75, 7)
    attention = 1 + torch.rand(2, len(queries))
    weights = assembly_weights(queries, attention, torch.full_like(attention, 0.9), axis)
    assert weights.min() >= 0 and torch.allclose(weights.sum(1), torch.ones(2, 7, 7))
    for number, (x, y) in enumerate(QUARTERS + LAYOUTS[step_px]):
        x, y = (round(3 + (8 if number < 4 else 4) * one) for one in (x, y))
        assert (weights[:, :, y, x].argmax(1) == number).all()


def test_bilinear_weights_reproduce_a_plane_and_stop_at_the_edge():
    nodes = torch.tensor([[0.1, 0.2], [0.5, 0.2], [0.1, 0.4], [0.5, 0.4]]).expand(2, 4, 2)
    weights = Cells(None, nodes, torch.tensor([[0.2, 0.35], [0.9, 0.3]])).bilinear
    assert torch.allclose(weights @ nodes[0], torch.tensor([[0.2, 0.35], [0.5, 0.3]]))


@pytest.mark.parametrize("size", [5, 33, 61])
def test_equal_kernels_are_interpolated_to_themselves(size):
    kernel = torch.rand(3, size, size, generator=torch.Generator().manual_seed(0))
    kernel /= kernel.sum((1, 2), keepdim=True)
    nodes = 0.3 + torch.tensor([QUARTERS])
    cells = Cells(kernel.expand(1, 4, -1, -1, -1), nodes, nodes.mean(1))
    assert torch.allclose(load_network(PIABC).interpolator(cells)[0], kernel, atol=1e-6)


def test_the_autoencoder_rebuilds_unseen_kernels_from_noisy_latents():
    torch.manual_seed(0)
    fields = [RayField.of(lens, 0.75, 0.9, 512).scaled(3) for lens in load_library("validation")]
    kernels = torch.cat([one.kernels(1.4 * torch.rand(3, 2) - 0.7, 33, 0.45) for one in fields])
    rebuilt, _ = load_network(PIABC).interpolator.autoencoder.denoised(kernels)
    errors = [probe_otf(one - kernels).abs().mean() for one in (rebuilt, kernels.mean(0))]
    assert rebuilt.min() >= 0 and errors[0] < 0.7 * errors[1]


@pytest.mark.parametrize("step_px", LAYOUTS)
def test_a_small_network_of_the_papers_form_learns_from_every_loss(scene, step_px):
    torch.manual_seed(0)
    small = Interpolator.published | {"width": 48, "layers": (1, 1), "dropout": 0.0}
    network, size = PIABC(small, informed=False, step_px=step_px), step_px + 2 * MARGIN_PX
    batch = patch_of(scene[:, :size, :size], FIELD, FRAME_PX, torch.zeros(2))
    optimiser, losses = torch.optim.Adam(network.parameters(), 3e-4), []
    for _ in range(4):
        torch.manual_seed(0)
        losses.append(joint_losses(network, batch))
        optimiser.zero_grad()
        sum(losses[-1].values()).backward()
        optimiser.step()
    assert all(losses[-1][name] < losses[0][name] for name in ("psf", "image", "masked", "latent"))


@pytest.mark.slow
def test_the_published_size_takes_a_step(scene):
    torch.manual_seed(0)
    network, size = PIABC(**PIABC.published), 128 + 2 * MARGIN_PX
    coder = network.interpolator
    assert (coder.head.in_features, len(coder.encoder), len(coder.decoder)) == (768, 12, 6)
    batch = patch_of(scene[:, :size, :size], FIELD, FRAME_PX, torch.zeros(2))
    sum(joint_losses(network, batch).values()).backward()
    assert all(weights.grad.isfinite().all() for weights in network.parameters())
    before = coder.encoder[0].linear1.weight.clone()
    torch.optim.SGD(network.parameters(), 1.0).step()
    assert not coder.encoder[0].linear1.weight.equal(before)


def test_the_shipped_network_undoes_an_unseen_gaussian_lens(sharp):
    profile = psfkit.gaussian_profile(45, FRAME_PX)
    soft = psfkit.simulate(sharp, profile, linear=True)
    result = psfkit.correct(soft, profile, method="piabc", linear=True, trust_profile=True)
    assert psnr(result, sharp) > psnr(soft, sharp) + 5


@pytest.mark.parametrize("shape", [(1, 1, 3), (1, 300), (37, 53, 4)])
def test_any_picture_and_one_grey_kernel_will_do(shape):
    picture = np.full(shape, 120, np.uint8)
    profile = psfkit.Profile.from_kernels(np.ones((3, 3)), shape[1::-1])
    result = psfkit.correct(picture, profile, method="piabc", trust_profile=True)
    assert np.abs(result.astype(int) - 120).max() <= 1


def test_learned_interpolation_beats_the_fields_own_on_unseen_designs():
    def at(rays, rows, columns):
        nodes = grid_points(cell_centres(columns, FRAME_PX[0]), cell_centres(rows, FRAME_PX[1]))
        return rays.kernels(from_centre(nodes, FRAME_PX), 33, 0.42).unflatten(0, (rows, columns))

    errors = torch.zeros(2)
    for lens in load_library("validation")[::3]:
        rays = RayField.of(lens, 0.75, 0.9, 512).scaled(3.5)
        sparse = psfkit.Profile.from_kernels(at(rays, 3, 5).numpy(), FRAME_PX)
        nodes = grid_points(cell_centres(9, FRAME_PX[0]), cell_centres(6, FRAME_PX[1]))
        own = sparse.settings[0].field.kernels_at(nodes).unflatten(0, (6, 9))
        for n, found in enumerate((torch.from_numpy(sparse.kernels((6, 9))), own)):
            errors[n] += probe_otf(resized(found, 33) - at(rays, 6, 9)).abs().square().mean().sqrt()
        assert np.allclose(sparse.kernels((3, 5), 33), at(rays, 3, 5), atol=2e-4)
    assert errors[0] < 0.9 * errors[1]
