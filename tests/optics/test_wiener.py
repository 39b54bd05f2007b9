import pytest
import torch

from psfkit.optics.kernels import normalised
from psfkit.optics.otf import convolve_periodic, otf
from psfkit.optics.wiener import wiener


@pytest.mark.parametrize("seed", range(3))
def test_the_result_minimises_the_stated_cost(seed):
    torch.manual_seed(seed)
    light, kernels = torch.rand(1, 3, 16, 20), normalised(torch.rand(1, 3, 5, 5))
    luminance, colour = 0.01, 0.2
    (result,) = wiener(
        light, otf(kernels, (16, 20)), torch.tensor([[[luminance, colour]]]), torch.zeros(1)
    )

    def roughness(values):
        return sum((values - values.roll(1, axis)).square().sum() for axis in (2, 3))

    x = result.clone().requires_grad_()
    mean = x.mean(1, keepdim=True).expand_as(x)
    misfit = (convolve_periodic(x, kernels) - light).square().sum()
    (misfit + luminance * roughness(mean) + colour * roughness(x - mean)).backward()
    assert x.grad.abs().max() < 1e-4


def test_doubt_limits_the_gain_but_does_not_touch_a_sharp_picture():
    torch.manual_seed(0)
    light, weights = torch.rand(2, 3, 32, 32), torch.full((1, 2, 2), 1e-7)
    kernels = torch.zeros(2, 3, 3, 3)
    kernels[0, :, 1, 1], kernels[1] = 1, 1 / 9
    (result,) = wiener(light, otf(kernels, (32, 32)), weights, torch.full((2,), 0.25))
    assert torch.allclose(result[0], light[0], atol=1e-4)
    assert result[1].std() < 2.5 * light[1].std()
