import numpy as np
import onnxruntime
import pytest
import torch

import psfkit
from psfkit.api.exporting import SIGNATURES
from psfkit.app.cli.export import NetworkName
from psfkit.networks import onnx
from psfkit.networks.weights import SHIPPED
from psfkit.optics.otf import convolve_periodic


def test_every_shipped_network_is_on_offer():
    assert (
        set(NetworkName) == set(SIGNATURES) == {one.stem for one in SHIPPED.glob("*.safetensors")}
    )


# With the refiner below, these use every rewritten operation; the others take a minute more.
@pytest.mark.parametrize(
    "name",
    [
        "kerunc",
        *(
            pytest.param(one, marks=pytest.mark.slow)
            for one in ("estimator", "lensbridge", "piabc")
        ),
    ],
)
def test_a_graph_gives_what_torch_gives(name, tmp_path):
    assert psfkit.export(name, tmp_path / "a.onnx", size_px=64) < 1e-3
    assert str(SHIPPED.parent).encode() not in (tmp_path / "a.onnx").read_bytes()


def test_the_refiners_graph_corrects_a_tile_that_it_was_not_traced_on(scene, camera, tmp_path):
    psfkit.export("refiner", tmp_path / "a.onnx", size_px=96, kernel_px=25)
    kernel, tile = (
        torch.tensor(camera.profile.kernels(size=25)[0, :1]),
        scene[None, :, 100:196, 200:296],
    )
    inputs = {
        "light": convolve_periodic(tile, kernel),
        "kernel": kernel,
        "uncertainty": torch.zeros(1),
        "noise": torch.full((1, 2), 0.003),
    }
    (result,) = onnxruntime.InferenceSession(tmp_path / "a.onnx").run(
        None, {name: one.numpy() for name, one in inputs.items()}
    )
    assert np.std(result - tile.numpy()) < 0.5 * (inputs["light"] - tile).std()


def test_a_graph_that_differs_is_refused():
    factors = iter([1, 2])
    with pytest.raises(psfkit.PsfkitError, match="differs from torch"):
        onnx.onnx_bytes(
            torch.nn.Identity(), lambda _, x: (x * next(factors),), {"x": torch.ones(2)}, ["y"]
        )


def test_the_layer_is_simulates_blur_and_its_gradient_is_its_adjoint(camera, scene):
    layer, light, weights = (
        psfkit.Blur(camera.profile),
        scene[None].requires_grad_(),
        torch.rand(1, *scene.shape),
    )
    blurred = layer(light)
    expected = psfkit.simulate(scene.permute(1, 2, 0).numpy(), camera.profile, linear=True)
    assert np.allclose(blurred[0].detach().permute(1, 2, 0), expected, atol=1e-5)
    assert torch.autograd.grad(blurred, light, weights)[0].allclose(
        layer.adjoint(weights), atol=1e-5
    )
    assert layer(torch.ones(2, 1, 96, 144)).shape == (2, 1, 96, 144)
