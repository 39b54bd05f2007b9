import pytest
import torch
from scipy import ndimage

from psfkit.optics.local import ever_less, local_greatest, local_least, local_mean


@pytest.mark.parametrize("reach", [0, 1, 2, 5, 12])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_neighbourhoods_are_scipys(reach, layout):
    tiles = torch.rand(2, 3, 9, 14, generator=torch.Generator().manual_seed(reach))
    pairs = (
        (local_least, ndimage.minimum_filter),
        (local_greatest, ndimage.maximum_filter),
        (local_mean, ndimage.uniform_filter),
    )
    for ours, theirs in pairs:
        expected = theirs(tiles.numpy(), 2 * reach + 1, mode="nearest", axes=(2, 3))
        assert ours(tiles.contiguous(memory_format=layout), reach) == pytest.approx(expected, 1e-5)


def test_each_of_rising_reaches_gives_what_it_gives_alone():
    tiles = torch.rand(2, 3, 9, 14, generator=torch.Generator().manual_seed(0))
    for reach, least in zip((1, 2, 4, 11), ever_less(tiles, (1, 2, 4, 11)), strict=True):
        assert torch.equal(least, local_least(tiles, reach))
