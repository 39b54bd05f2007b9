import math

import numpy as np
import pytest
import torch
from scipy import ndimage

from psfkit.optics.blur import blur, blur_adjoint
from psfkit.optics.field import PSFField, cell_centres, grid_points
from psfkit.optics.kernels import centroid, normalised, radius_rms, resized
from psfkit.optics.mtf import mtf

AXIS = torch.arange(25.0) - 12


def gaussian(x=0.0, y=0.0, length=1.0, width=1.0, angle=0.0):
    dx, dy = AXIS - x, AXIS[:, None] - y
    along, across = (
        dx * math.cos(angle) + dy * math.sin(angle),
        dy * math.cos(angle) - dx * math.sin(angle),
    )
    return normalised((-((along / length) ** 2 + (across / width) ** 2) / 2).exp())


def field_of(kernel_at, rows, columns, frame=(300, 200)):
    nodes = grid_points(cell_centres(columns, frame[0]), cell_centres(rows, frame[1]))
    kernels = torch.stack([kernel_at(*node) for node in nodes.tolist()])
    return PSFField.from_kernels(kernels.view(rows, columns, -1, *kernels.shape[-2:]), frame)


def at(field, x, y):
    return resized(field.kernels_at(torch.tensor([[x, y]])), 25)[0, 0]


def error(kernel, expected):
    return float((kernel - expected).abs().sum())


def random_field(seed, frame):
    torch.manual_seed(seed)
    return field_of(lambda x, y: normalised(torch.rand(3, 7, 7) ** 4), 2, 3, frame)


def test_nodes_give_back_their_kernels_and_are_stored_centred():
    kernels = torch.stack([gaussian(0.5, -1.3, 0.5, 0.5), gaussian(3, 0, 2, 1, 0.4)]).view(
        1, 2, 1, 25, 25
    )
    field = PSFField.from_kernels(kernels, (200, 100))
    assert field.offsets_px[0, 1, 0].tolist() == pytest.approx([3, 0], abs=1e-3)
    assert centroid(field.kernels[0, 1]).abs().max() < 1e-3
    assert error(at(field, 50.0, 50.0), kernels[0, 0, 0]) < 1e-4


def test_a_moving_psf_moves_and_goes_on_to_the_corner():
    field = field_of(lambda x, y: gaussian((x - 150) / 20, (y - 100) / 50), 2, 2)
    assert error(at(field, 150.0, 100.0), gaussian()) < 0.05
    assert error(at(field, 300.0, 200.0), gaussian(7.5, 2)) < 0.05


def test_a_psf_that_points_along_the_radius_turns():
    def radial(x, y):
        return gaussian(length=3.5, width=0.8, angle=math.atan2(y - 100, x - 150))

    faded = (radial(225, 50) + radial(225, 150)) / 2
    assert error(faded, radial(225, 100)) > 0.5
    assert error(at(field_of(radial, 2, 2), 225.0, 100.0), radial(225, 100)) < 0.12


def test_a_psf_that_turns_in_any_other_way_does_not_become_a_cross():
    field = field_of(
        lambda x, y: gaussian(length=3.5, width=0.8, angle=math.radians(30 if x < 150 else -30)),
        1,
        2,
    )
    column = at(field, 150.0, 100.0)[:, 17]
    assert column.argmax() == 12


def test_a_psf_that_is_the_same_everywhere_stays_so():
    kernel = gaussian(1, 0, 3, 0.8, 0.5)
    assert error(at(field_of(lambda x, y: kernel, 3, 4), 171.0, 13.0), kernel) < 1e-3


def test_a_growing_psf_grows():
    field = field_of(
        lambda x, y: gaussian(length=1 if x < 150 else 3, width=1 if x < 150 else 3), 1, 2
    )
    kernel = at(field, 150.0, 100.0)
    sigma = float(radius_rms(kernel)) / math.sqrt(2)
    assert 1.6 < sigma < 2
    assert error(kernel, gaussian(length=sigma, width=sigma)) < 0.12


def test_interpolation_makes_no_negative_light():
    assert random_field(0, (90, 60)).kernels_at(torch.rand(20, 2) * 60).min() >= 0


def test_half_a_pixel_of_offset_does_not_blur():
    field = PSFField(
        (9, 9),
        (4.5, 4.5),
        *torch.ones(2, 1),
        torch.ones(1, 1, 1, 1, 1),
        torch.full((1, 1, 1, 2), 0.5),
        torch.zeros(1, 1),
    )
    assert mtf(at(field, 1.0, 1.0), torch.linspace(0, 0.25, 20)).min() > 0.95  # two taps give 0.71


def test_a_resized_frame_has_the_same_blur_in_its_own_pixels():
    field = field_of(lambda x, y: gaussian(2, 0, 3, 2), 1, 1).rescaled((150, 100))
    assert error(at(field, 10.0, 10.0), gaussian(1, 0, 1.5, 1)) < 0.02


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_turned_field_is_the_field_of_the_turned_frame(quarters):
    field, width, height = random_field(1, (90, 60)), 90, 60
    x, y = 31.0, 12.0
    kernel = field.kernels_at(torch.tensor([[x, y]])).rot90(-quarters, (2, 3))
    for _ in range(quarters):
        x, y, width, height = height - y, x, height, width
    assert torch.allclose(
        field.turned(quarters).kernels_at(torch.tensor([[x, y]])), kernel, atol=1e-4
    )


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (37, 61), (130, 90)])
def test_blur_by_one_kernel_is_scipys_convolution(shape):
    torch.manual_seed(2)
    kernel, light = normalised(torch.rand(7, 7)), torch.rand(1, *shape)
    mirrored = np.pad(light[0].numpy(), 3, "symmetric")
    expected = ndimage.convolve(mirrored, kernel.numpy())[3:-3, 3:-3]
    result = blur(light, field_of(lambda x, y: kernel, 1, 1, shape[::-1]))
    assert result[0].numpy() == pytest.approx(expected, abs=1e-4)


def test_a_point_spreads_by_its_own_kernel_and_keeps_its_light():
    field = field_of(lambda x, y: gaussian(x / 100, 0, 1 + y / 200, 1), 4, 6)
    light = torch.zeros(1, 200, 300)
    light[0, 140, 220] = 1
    image = blur(light, field)[0]
    assert float(image.sum()) == pytest.approx(1, abs=1e-4)
    assert error(image[128:153, 208:233], gaussian(2.205, 0, 1.7025, 1)) < 0.04


@pytest.mark.parametrize("seed", range(4))
def test_the_adjoint_is_the_transpose(seed):
    height, width = 5 + 23 * seed, 70 - 9 * seed
    field = random_field(seed, (width, height))
    x, y = torch.randn(2, 2, 3, height, width)
    assert float((blur(x, field) * y).sum()) == pytest.approx(
        float((x * blur_adjoint(y, field)).sum()), abs=2e-3
    )


def test_a_steep_shift_still_has_kernels_in_the_corners():
    kernels = torch.zeros(2, 2, 1, 41, 41)
    kernels[..., 19:22, 19:22] = 1
    field = PSFField.from_kernels(kernels, (100, 100))
    field.offsets_px[:, :, 0, 0] = torch.tensor([-20.0, 20])
    corners = field.kernels_at(torch.tensor([[0.0, 0], [100, 100]]))
    assert corners.sum((1, 2, 3)) == pytest.approx([1, 1])
    assert centroid(corners)[0, 0, 0] < -20 < 20 < centroid(corners)[1, 0, 0]
