import os
import subprocess
import sys

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import psfkit
from psfkit.networks import integers
from psfkit.networks.integers import SIGNED, STEP, IntegerConv, as_if_bytes, bytes_of
from psfkit.networks.weights import weights_bytes
from psfkit.restore import methods
from psfkit.restore.refiner import Refiner

CPU = torch.device("cpu")
pytestmark = pytest.mark.skipif(not integers.has_integers(CPU), reason="needs an x86 processor")


def test_pictures_become_their_rounded_and_clipped_bytes():
    pictures = list(torch.randn(2, 2, 3, 5, 7, generator=torch.Generator().manual_seed(0)))
    packed = bytes_of(pictures, STEP).unflatten(1, (2, 4))[:, :, :3].transpose(0, 1)
    assert torch.equal(
        STEP * (packed.float() - SIGNED), as_if_bytes(torch.stack(pictures), SIGNED, True)
    )


def test_a_convolution_in_integers_is_the_rounded_one_in_floats():
    torch.manual_seed(0)
    layer = torch.nn.Conv2d(8, 16, 3, padding=1).requires_grad_(False)
    maps, other = (torch.randint(256, (2, n, 9, 11), dtype=torch.uint8) for n in (8, 16))
    exact = layer(STEP * (maps.float() - SIGNED))
    assert (IntegerConv(layer, target=None)(maps) - exact).std() < 0.015 * exact.std()
    total = (exact / STEP + other).clamp(0, 255)
    added = IntegerConv(layer).onto(maps, other.contiguous(memory_format=torch.channels_last))
    assert F.l1_loss(added.float(), total) < 0.7


def test_the_largest_products_do_not_overflow_without_vnni():
    code = """import torch
from psfkit.networks.integers import IntegerConv
layer = torch.nn.Conv2d(32, 16, 3, bias=False).requires_grad_(False)
layer.weight.fill_(1)
print(float(IntegerConv(layer, target=None)(torch.full((1, 32, 8, 8), 255).byte()).min()))"""
    capped = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    answer = subprocess.check_output([sys.executable, "-c", code], env=capped)
    assert float(answer) == pytest.approx(32 * 9 * 127 * STEP)


def test_integers_correct_as_well_as_floats(soft, sharp, camera, monkeypatch):
    whole = psfkit.correct(soft, camera.profile)
    monkeypatch.setattr(methods, "has_integers", lambda _: False)
    floats = psfkit.correct(soft, camera.profile)
    scores = [psfkit.evaluate(one, sharp, ["psnr"])["psnr"] for one in (whole, floats)]
    assert psfkit.evaluate(whole, floats, ["psnr"])["psnr"] > 48
    assert not np.array_equal(whole, floats) and abs(scores[0] - scores[1]) < 0.15


@pytest.mark.parametrize("dtype, most", [(np.uint8, 0.25), (np.uint16, 0.1)])
def test_a_clean_ramp_stays_as_smooth_as_its_depth_allows(camera, dtype, most):
    ramp, white = np.tile(np.linspace(0.4, 0.5, 576), (384, 1)), np.iinfo(dtype).max
    photo = np.dstack(3 * [(white * ramp).round().astype(dtype)])
    result = psfkit.correct(photo, camera.profile, trust_profile=True, window=(128, 128, 320, 128))
    assert 255 * (result[..., 1] / white).std(0).mean() < most  # in 8-bit levels, down the columns


def test_weights_that_state_no_bounds_run_unbounded_in_floats(tmp_path):
    network = Refiner()
    network.config = {"widths": [32, 64, 96], "facts": 48}
    (tmp_path / "tuned").write_bytes(weights_bytes(network, 1))
    loaded = methods.load_method("default", tmp_path / "tuned", CPU)
    assert not loaded.bounded and loaded.twin is None
