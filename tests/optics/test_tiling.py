from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from psfkit.optics.frame import Frame
from psfkit.optics.threads import in_parallel, own_threads
from psfkit.optics.tiling import SEAM_PX, Tiling, periodic


@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 100), (100, 1), (32, 32), (33, 65), (95, 31), (70, 200)]
)
def test_tiles_add_up_to_the_frame(shape):
    light = torch.rand(3, *shape, generator=torch.Generator().manual_seed(0))
    tiling = Tiling(*shape, step=32, blend=12, context=5)

    rows = [tiling.cut(Frame.of(light), row, range(tiling.columns)) for row in range(tiling.rows)]
    tops, bands = zip(*tiling.joined(iter(torch.cat(rows)[..., 5:-5, 5:-5])), strict=True)
    assert torch.allclose(torch.cat(bands, 1), light)
    assert list(tops) == [sum(band.shape[1] for band in bands[:n]) for n in range(len(bands))]


def test_a_periodic_tile_has_no_jump_and_keeps_its_inside():
    slope = torch.linspace(0, 1, 76).repeat(1, 76, 1)
    tile = periodic(slope.clone())
    assert (tile - tile.roll(1, 2)).abs().max() < 0.12
    assert torch.allclose(tile[0, 9, 6:-6], slope[0, 0, SEAM_PX:-SEAM_PX])


def test_workers_stay_only_a_little_ahead_and_give_the_threads_back():
    threads, started = torch.get_num_threads(), []
    for index, _ in enumerate(in_parallel(started.append, range(20), 2)):
        assert len(started) <= index + 3
    assert torch.get_num_threads() == threads


def test_a_thread_limit_is_the_callers_alone():
    def in_a_new_thread():
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(torch.get_num_threads).result()

    usual = in_a_new_thread()
    with own_threads(usual + 2):
        assert (torch.get_num_threads(), in_a_new_thread()) == (usual + 2, usual)
        assert set(in_parallel(lambda _: torch.get_num_threads(), range(6), 2)) == {1}
    assert in_a_new_thread() == usual


def test_work_that_is_abandoned_leaves_the_threads_as_they_were():
    usual = torch.get_num_threads()
    with own_threads(usual + 2):
        next(abandoned := in_parallel(abs, range(9), 2))
    abandoned.close()
    assert torch.get_num_threads() == usual
