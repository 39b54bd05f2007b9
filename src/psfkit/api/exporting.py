"""`export`: the networks as ONNX graphs, for phones and headsets."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from psfkit import files
from psfkit.atomic import write_bytes
from psfkit.display.networks.dwdn import DWDN
from psfkit.display.networks.kerunc import KerUnc
from psfkit.display.networks.usrnet import USRNet
from psfkit.errors import PsfkitError, UsageError
from psfkit.measure.blind import features
from psfkit.measure.blind.estimate import HEIGHTS, KERNEL_PX
from psfkit.measure.blind.network import Estimator
from psfkit.measure.lens2zernike import views
from psfkit.measure.lens2zernike.network import Lens2Zernike
from psfkit.networks.onnx import onnx_bytes
from psfkit.networks.weights import load_network, name_of
from psfkit.optics.coding import root_decode, root_encode
from psfkit.optics.gaussian import GaussianField
from psfkit.optics.kernels import resized
from psfkit.optics.otf import convolve_periodic
from psfkit.profiles.gaussian_lenses import gaussian_lens
from psfkit.restore.evidence import Evidence, Probes
from psfkit.restore.lensbridge.network import LensBridge
from psfkit.restore.piabc.network import PIABC
from psfkit.restore.refiner import Bayer, Refiner
from psfkit.training.tuning import PICTURES

SIZES_PX, SIZE_STEP_PX, PATCHES = (64, 2048), 8, 32
KERNELS_PX = (3, 255)


def _refiner(network: Refiner, *evidence: Tensor) -> tuple[Tensor]:
    return (root_decode(network(Evidence(*evidence))[1]),)  # type: ignore[arg-type]


def _piabc(
    network: PIABC,
    light: Tensor,
    kernels: Tensor,
    doubt: Tensor,
    noise: Tensor,
    centre: Tensor,
    step: Tensor,
) -> tuple[Tensor]:
    probes = Probes(kernels, centre, step, network.step_px)
    return (root_decode(network(Evidence(light, kernels[:, 0], doubt, noise, probes))[1]),)


def _lensbridge(network: LensBridge, light: Tensor, centre: Tensor) -> tuple[Tensor]:
    return (root_decode(network.sharpened(root_encode(light), centre)),)


def _estimator(network: Estimator, patches: Tensor, points: Tensor) -> tuple[Tensor, ...]:
    heights = torch.linspace(0, 1, HEIGHTS)
    reading = network.pool(
        network.read(patches, points)[None], points[None], heights[None], 1
    ).first()
    return reading.kernels(0 * heights, KERNEL_PX), reading.uncertainty, reading.noise


def _lens2zernike(network: Lens2Zernike, patch: Tensor) -> tuple[Tensor]:
    return (network(network.view(patch))[0],)


def _eye(network: nn.Module, picture: Tensor, kernel: Tensor) -> tuple[Tensor]:
    return (network(picture, kernel),)


@dataclass(frozen=True)
class _Signature:
    kind: type[nn.Module]
    run: Callable[..., tuple[Tensor, ...]]
    inputs: tuple[str, ...]
    outputs: tuple[str, ...] = ("result",)


SIGNATURES = {
    name_of(one.kind): one
    for one in (
        *(
            _Signature(kind, _refiner, ("light", "kernel", "uncertainty", "noise"))
            for kind in (Refiner, Bayer)
        ),
        _Signature(PIABC, _piabc, ("light", "kernels", "uncertainty", "noise", "centre", "step")),
        _Signature(LensBridge, _lensbridge, ("light", "centre")),
        _Signature(
            Estimator, _estimator, ("patches", "points"), ("kernels", "uncertainty", "noise")
        ),
        _Signature(Lens2Zernike, _lens2zernike, ("patch",), ("waves",)),
        *(_Signature(kind, _eye, ("picture", "kernel")) for kind in (USRNet, DWDN, KerUnc)),
    )
}


def _examples(size_px: int, kernel_px: int) -> dict[str, Tensor]:
    """Return an input of each name: a photograph through a lens, to trace and to check with."""
    photo = files.read(PICTURES / "astronaut.webp")
    points = torch.tensor([[700.0, 200], [760, 200], [700, 260], [760, 260]])
    kernels = resized(GaussianField(gaussian_lens(1), (900, 600)).kernels_at(points), kernel_px)
    soft = convolve_periodic(torch.from_numpy(photo.tone.decode(photo.colour)), kernels[0]).clamp(
        0, 1
    )[None]
    tile, side = F.interpolate(soft, size_px, mode="bilinear"), features.PATCH_PX
    patches = soft[0].unfold(1, side, side).unfold(2, side, side).flatten(1, 2).transpose(0, 1)
    turns = 2.4 * torch.arange(PATCHES)
    return {
        "light": tile,
        "picture": tile,
        "kernel": kernels[:1],
        "kernels": kernels[None],
        "uncertainty": torch.tensor([0.02]),
        "noise": torch.tensor([[0.005, 0.004]]),
        "centre": torch.tensor([[0.5, -0.1]]),
        "step": torch.tensor(0.2),
        "patches": patches[:PATCHES].contiguous(),
        "points": torch.stack([turns.cos(), turns.sin()], 1)
        * torch.linspace(0.1, 1, PATCHES)[:, None],
        "patch": soft[:, 1:2, : views.PATCH_PX, : views.PATCH_PX].contiguous(),
    }


def export(
    network: str,
    output: str | os.PathLike[str],
    *,
    size_px: int = 256,
    kernel_px: int = KERNEL_PX,
    weights: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> float:
    """Write a shipped network, or the one in `weights`, as an ONNX graph for tiles of `size_px`.

    Returns the largest gap between ONNX Runtime and torch, as a share of the output.
    """
    if network not in SIGNATURES:
        raise UsageError(f"there is no network {network!r}; choose from {', '.join(SIGNATURES)}")
    if size_px % SIZE_STEP_PX or not SIZES_PX[0] <= size_px <= SIZES_PX[1]:
        raise UsageError(
            "the size must be a multiple of {} from {} to {}".format(SIZE_STEP_PX, *SIZES_PX)
        )
    if kernel_px % 2 == 0 or not KERNELS_PX[0] <= kernel_px <= KERNELS_PX[1]:
        raise UsageError("the kernel's size must be odd, and from {} to {}".format(*KERNELS_PX))
    files.check_target(Path(output), [Path(weights)] if weights else [], overwrite)
    signature, examples = SIGNATURES[network], _examples(size_px, kernel_px)
    loaded: Any = load_network(signature.kind, weights)
    if network == "lensbridge" and (loaded.retones or loaded.backbone.pretrained):
        raise PsfkitError(f"{weights}: only stage I on the compact backbone can be exported")
    inputs = {name: examples[name] for name in signature.inputs}
    data, error = onnx_bytes(loaded, signature.run, inputs, signature.outputs)
    write_bytes(Path(output), data, overwrite=overwrite)
    return error
