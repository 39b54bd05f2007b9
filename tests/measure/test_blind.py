import numpy as np
import pytest
import torch

import psfkit
from psfkit.files import SRGB
from psfkit.measure.blind.estimate import estimate_field
from psfkit.measure.blind.network import Estimator
from psfkit.measure.blind.patches import choose_patches
from psfkit.networks.weights import load_network
from psfkit.optics.field import cell_centres, grid_points
from psfkit.optics.frame import Frame
from psfkit.optics.kernels import centroid
from psfkit.optics.mtf import otf_variance, probe_otf

POINTS = grid_points(cell_centres(6, 576), cell_centres(4, 384))


def estimate(codes):
    frame = Frame.of(torch.from_numpy(SRGB.decode(codes)))
    return estimate_field(load_network(Estimator), choose_patches(frame), frame.size_px)


def distance(first, second):
    otfs = [probe_otf(field.kernels_at(POINTS)) for field in (first, second)]
    return float(otf_variance(otfs[0] - otfs[1]).mean().sqrt())


def test_the_estimate_is_about_as_far_from_the_lens_as_it_says(soft, camera):
    field = estimate(soft)
    assert distance(field, camera.profile.settings[0].field) < min(
        2 * field.uncertainty_at(POINTS).mean(), 0.17
    )


@pytest.mark.parametrize("corner_px", [1.5, -1.5])
def test_lateral_colour_is_found_with_its_sign(sharp, corner_px):
    shifts = corner_px * (POINTS - torch.tensor([288, 192])) / 346
    offsets = (shifts[:, None] * torch.tensor([[0.6], [0], [-1]])).numpy()[..., None, None]
    y, x = np.mgrid[-6:7, -6:7]
    kernels = np.exp(-((x - offsets[:, :, 0]) ** 2 + (y - offsets[:, :, 1]) ** 2) / 1.5)
    photo = psfkit.simulate(
        sharp,
        psfkit.Profile.from_kernels(kernels.reshape(4, 6, 3, 13, 13), (576, 384)),
        shot_noise=1e-4,
    )
    assert (
        np.abs(centroid(estimate(photo).kernels_at(POINTS)).numpy() - offsets[..., 0, 0]).max()
        < 0.4
    )


def test_noise_and_hot_pixels_are_measured_and_hardly_move_the_estimate(scene, camera, soft):
    noisy = camera.shoot(scene, shot=1.6e-3)
    # Shot noise is even in the root code, at half the root of its coefficient.
    assert estimate(noisy).reading.noise.tolist() == pytest.approx([0.02, 0.02], rel=0.3)
    assert distance(estimate(noisy), estimate(soft)) < 0.08
    hot = soft.copy()
    hot[np.random.default_rng(0).random(hot.shape[:2]) < 1e-4] = 255
    assert distance(estimate(hot), estimate(soft)) < 0.04
