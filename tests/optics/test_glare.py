import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy import ndimage

from psfkit.optics.frame import Frame
from psfkit.optics.glare import TERMS, WIDTHS, Veil, sources
from psfkit.optics.overview import Overview, Spanning
from psfkit.training.veils import random_veil


def only(term, share):
    return Veil(share * F.one_hot(torch.tensor(term), TERMS).view(-1, 1, 1, 1).expand(-1, 3, 2, 2))


def test_scatter_is_scipys_gaussian_away_from_the_edges():
    picture = torch.rand(3, 48, 64, generator=torch.Generator().manual_seed(0))
    theirs = ndimage.gaussian_filter(picture.numpy(), WIDTHS[1] * math.hypot(48, 64), axes=(1, 2))
    inner = np.s_[:, 12:-12, 12:-12]
    assert np.allclose(sources(picture)[1][inner], theirs[inner], atol=1e-4)


def test_an_even_veil_lifts_black_by_its_share_of_the_mean():
    picture = torch.zeros(3, 8, 8)
    picture[:, :2] = 0.8
    transmission, veil = only(len(WIDTHS), 0.25).over(picture)
    assert np.allclose(transmission, 0.75) and np.allclose(veil, 0.25 * 0.2)


@pytest.mark.parametrize("term", range(TERMS - 1))
def test_scatter_neither_makes_nor_loses_light(term, scene):
    picture = Overview.of(Frame.of(scene)).mean
    transmission, veil = only(term, 0.25).over(picture)
    assert (transmission * picture + veil).mean() == pytest.approx(picture.mean().item(), rel=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_a_photo_gives_back_the_veil_that_made_it(seed):
    torch.manual_seed(seed)
    lens, picture = random_veil(0.2), torch.rand(3, 20, 30) ** 3
    transmission, veil = lens.over(picture)
    assert lens.on(transmission * picture + veil)[1].allclose(veil, atol=1e-6)
    turned = lens.turned(1).over(picture.rot90(-1, (1, 2)))[1]
    assert turned.allclose(veil.rot90(-1, (1, 2)), atol=1e-6)


def test_maps_are_read_as_torch_enlarges_them():
    maps = torch.rand(3, 5, 7)
    whole = F.interpolate(maps[None], (53, 71), mode="bilinear")[0]
    assert Spanning(maps, (71, 53)).rows(17, 30).allclose(whole[:, 17:47], atol=1e-5)
