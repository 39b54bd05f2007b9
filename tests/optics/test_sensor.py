import pytest
import torch

from psfkit.optics.coding import root_decode, root_encode, srgb_decode, srgb_encode
from psfkit.optics.sensor import Sensor, demosaic, mosaic


@pytest.mark.parametrize("level", [0.0, 0.1, 0.8])
def test_noise_variance_is_shot_times_light_plus_read(level):
    noise = Sensor(1e-3, 2e-5).noise(
        torch.full((300, 300), level), torch.Generator().manual_seed(0)
    )
    assert float(noise.var()) == pytest.approx(1e-3 * level + 2e-5, rel=0.02)


def test_demosaicing_is_exact_on_a_plane_of_each_colour():
    x, y = torch.arange(16.0), torch.arange(16.0)[:, None]
    light = torch.stack([x + 2 * y, 5 - x + y, 3 * x - y])[None] / 50
    assert torch.allclose(
        demosaic(mosaic(light))[..., 2:-2, 2:-2], light[..., 2:-2, 2:-2], atol=1e-5
    )


def test_codings_invert_and_middle_grey_is_where_the_standard_has_it():
    light = torch.linspace(0, 1, 1000) ** 3
    assert torch.allclose(srgb_decode(srgb_encode(light)), light, atol=1e-6)
    assert torch.allclose(root_decode(root_encode(light)), light, atol=1e-6)
    assert float(srgb_encode(torch.tensor(0.18))) == pytest.approx(0.46136, abs=1e-5)
