"""Real dot grids: kernels fitted on half of the discs, judged on the other half."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from scipy.optimize import least_squares
from torch import Tensor

import psfkit
from psfkit.api.captures import capture_of
from psfkit.measure.capture import Capture
from psfkit.measure.chart.basis import basis_of
from psfkit.measure.chart.default import KNOTS, LAST_KNOTS, rough_look
from psfkit.measure.chart.detection import find_discs
from psfkit.measure.chart.fit import Fit
from psfkit.measure.chart.layout import grid_for
from psfkit.measure.chart.normal import Phases
from psfkit.measure.chart.nuisance import Nuisance
from psfkit.measure.chart.region import step
from psfkit.measure.chart.windows import Region, Windows
from psfkit.optics.kernels import normalised, radius_rms
from psfkit.optics.otf import centred_axis

REGIONS, DISCS_IN_REGION = 12, 24


def _half(region: Region, chosen: Tensor) -> Region:
    """Return the region with only the chosen discs measured, and the rest as their neighbours."""
    beside = None if region.beside is None else region.beside + region.discs[~chosen]
    parts = {
        name: getattr(region, name)[chosen] for name in ("discs", "margins", "levels", "slopes")
    }
    return replace(region, beside=beside, **parts)


def _placed(capture: Capture, region: Region) -> Region:
    """Return the region with each disc's place, shape and level fitted to its kernels."""
    for _ in range(5):
        seen = Windows(capture, region)
        residual = seen.residual()
        nuisance = Nuisance(seen, region.margins > 0, Phases.of(capture.sites).density)
        region = nuisance.moved(
            nuisance.own_steps(nuisance.gradients(residual, torch.fft.rfft2(residual)))
        )
    return region


def _misfit(capture: Capture, region: Region) -> Tensor:
    """Return each disc's RMS residual, in the light's own units."""
    seen = Windows(capture, _placed(capture, region))
    residual = seen.residual() * seen.gain()
    return (residual.square().sum((1, 2, 3)) / seen.mask.expand_as(residual).sum((1, 2, 3))).sqrt()


def _ours(capture: Capture, region: Region) -> Region:
    phases, reach = Phases.of(capture.sites), region.kernels.shape[-1] // 2
    for knots in (*KNOTS, LAST_KNOTS):
        basis = basis_of(reach, knots, 1, region.kernels.device)
        region = step(capture, region, basis, phases, knots != LAST_KNOTS).region
    return region


def _gaussian(capture: Capture, region: Region) -> Region:
    """Return the region with the best Gaussians, fitted along with the discs' common shape."""
    axis = centred_axis(region.kernels.shape[-1])

    def with_parameters(base: Region, vector: np.ndarray) -> Region:
        strain, colours = torch.tensor(vector).float().split([3, len(vector) - 3])
        centre_x, centre_y, a, b, c, contrast, ground = colours.view(7, -1, 1, 1)
        x, y = axis - centre_x, axis[:, None] - centre_y
        kernels = contrast * normalised(
            (-((a * x + b * y).square() + (c * y).square())).exp() + 1e-30
        )
        discs = base.discs.moved(torch.cat([torch.zeros(2), strain]).expand(len(base.discs), -1))
        return replace(base, discs=discs, kernels=kernels, ground=ground.flatten())

    narrow = 1 / radius_rms(region.kernels)
    none = 0 * narrow
    start = [none, none, narrow, none, narrow, region.kernels.sum((1, 2)), region.ground]
    vector = torch.cat([torch.zeros(3), *start]).double().numpy()
    for _ in range(3):

        def residual(shifted: np.ndarray, base: Region = region) -> np.ndarray:
            return Windows(capture, with_parameters(base, shifted - 1)).residual().flatten().numpy()

        # With 1 added, every parameter gets a step that float32 can see.
        vector = least_squares(residual, vector + 1, diff_step=2e-3, max_nfev=8).x - 1
        region = _placed(capture, with_parameters(region, vector))
        vector[:3] = 0
    return region


@torch.inference_mode()
def report(folder: Path) -> None:
    print(
        "\n| RMS residual on unseen discs, % of white | psfkit | Best Gaussian | "
        "Discs where psfkit wins |\n|---|---|---|---|"
    )
    for path in sorted(folder.glob("*.jpg")):
        capture = capture_of(psfkit.read(path), False, torch.device("cpu"))
        discs, reach, blur_px = rough_look(capture, find_discs(capture))
        grid = grid_for(discs, capture.frame_px, DISCS_IN_REGION, 1000)
        fit, misfits = Fit.start(capture, discs, grid, reach, blur_px), []
        full = [n for n, own in enumerate(fit.layout.members) if len(own) >= DISCS_IN_REGION / 2]
        for number in np.random.default_rng(0).choice(full, REGIONS, replace=False):
            region = fit.region(number)
            even = torch.arange(len(region.discs)) % 2 == 0
            fitted = (method(capture, _half(region, even)) for method in (_ours, _gaussian))
            unseen = _half(region, ~even)
            judged = (replace(unseen, kernels=one.kernels, ground=one.ground) for one in fitted)
            misfits.append(
                torch.stack([_misfit(capture, one) for one in judged]) / unseen.levels.mean(1)
            )
        ours, gaussian = 100 * torch.cat(misfits, 1)
        wins = f"{int((ours < gaussian).sum())} of {len(ours)}"
        print(f"| {path.name} | {ours.mean():.2f} | {gaussian.mean():.2f} | {wins} |", flush=True)
