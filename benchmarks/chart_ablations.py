"""CircleFlow's four ablations, with Kee's Gaussian and the default method beside them."""

from dataclasses import replace

import numpy as np
import torch
from chart_shots import Rig, likeness, mtf_error
from torch import Tensor, nn

import psfkit
from psfkit.api.captures import capture_of
from psfkit.measure.chart.circleflow.joint import optimise
from psfkit.measure.chart.circleflow.regions import corners_at, networks_for, patches_at
from psfkit.measure.chart.default import rough_look
from psfkit.measure.chart.detection import find_discs
from psfkit.measure.chart.discs import Discs
from psfkit.optics.kernels import normalised
from psfkit.optics.otf import centred_axis
from psfkit.optics.spots import bin_rays, pupil_samples, ray_errors
from psfkit.training.charts import squares

PLACES = ((0.6, 0.42), (0.87, 0.85))  # as shares of the frame
SEIDEL_TERMS = (2, 3, 4, 5, 6, 7, 8, 11)  # Noll's: tilt, defocus, astigmatism, coma, spherical
PACE = 4.0  # lets a few parameters, in pixels, keep up with a network's at the same rate


class AffinePattern(nn.Module):
    """Equal discs on the affine lattice that best fits those found in each patch."""

    def __init__(self, discs: Discs, corners: Tensor, size: int) -> None:
        super().__init__()
        self.unused = nn.Parameter(torch.zeros(1))  # an optimiser needs one
        self.pattern = torch.stack([self._drawn(discs, corner, size) for corner in corners])[
            :, None
        ]

    @staticmethod
    def _drawn(discs: Discs, corner: Tensor, size: int) -> Tensor:
        near = discs[(discs.centres - corner - size / 2).norm(dim=1).argsort()[:16]]
        offsets = near.centres - near.centres[0]
        first = offsets[1:][offsets[1:].norm(dim=1).argmin()]
        lattice = torch.stack([first, first.flip(0) * torch.tensor([-1, 1])])
        numbers = (offsets @ lattice.inverse()).round()
        affine = torch.linalg.lstsq(
            nn.functional.pad(numbers, [0, 1], value=1), near.centres
        ).solution
        lattice, origin = affine[:2], affine[2]
        pixels = torch.cartesian_prod(*[torch.arange(size) + 0.5] * 2).flip(1) + corner - origin
        on_chart = pixels @ lattice.inverse()
        pitch = lattice.det().abs().sqrt()
        depth = near.radii.mean() - pitch * (on_chart - on_chart.round()).norm(dim=1)
        return (depth + 0.5).clamp(0, 1).view(size, size)

    def forward(self) -> Tensor:
        return self.pattern


class SeidelKernel(nn.Module):
    """The ray spot of a wavefront with the primary aberrations, for each colour."""

    def __init__(self, count: int, size: int) -> None:
        super().__init__()
        self.size, start = size, 0.01 * torch.randn(count, 3, len(SEIDEL_TERMS))
        start[..., SEIDEL_TERMS.index(4)] = 0.08
        self.terms = nn.Parameter(start)

    def forward(self) -> Tensor:
        wavefronts = self.terms.new_zeros(*self.terms.shape[:2], max(SEIDEL_TERMS))
        wavefronts[..., [term - 1 for term in SEIDEL_TERMS]] = PACE / 2 * self.terms
        return bin_rays(ray_errors(wavefronts, pupil_samples(512)), torch.ones(512), self.size, 0.3)


class GaussianKernel(nn.Module):
    """A Gaussian with a centre and a covariance for each colour, after Kee et al. (2011)."""

    def __init__(self, count: int, channels: int, size: int) -> None:
        super().__init__()
        self.axis, self.form = (
            centred_axis(size),
            nn.Parameter(torch.zeros(5, count, channels, 1, 1)),
        )

    def forward(self) -> Tensor:
        centre_x, centre_y, narrow_x, narrow_y, skew = PACE * self.form
        x, y = self.axis - centre_x, self.axis[:, None] - centre_y
        squared = (narrow_x.exp() * x + skew * y).square() + (narrow_y.exp() * y).square()
        return normalised((-squared.clamp(max=100) / 4).exp())


def _variants(rig: Rig, points: Tensor) -> dict[str, Tensor]:
    cpu, shot = torch.device("cpu"), rig.shot("RAW", 0.01)
    capture = capture_of(shot, False, cpu)
    discs, reach, _ = rough_look(capture, find_discs(capture))
    checked = replace(rig, name=f"squares-{rig.name}", scene=replace(rig.scene, pattern=squares))
    board = patches_at(capture_of(checked.shot("RAW", 0.01), False, cpu), discs, points, reach)
    patches, size = patches_at(capture, discs, points, reach), 2 * reach + 1
    affine = AffinePattern(discs, *corners_at(capture, discs, points, reach))
    torch.manual_seed(0)
    runs = {
        "CircleFlow": optimise(patches, *networks_for(patches, reach)),
        "checkerboard for discs": optimise(board, *networks_for(board, reach)),
        "affine for flow": optimise(patches, affine, networks_for(patches, reach)[1]),
        "Seidel basis for the network": optimise(
            patches, networks_for(patches, reach)[0], SeidelKernel(len(points), size)
        ),
        "not demosaicing-aware": optimise(patches, *networks_for(patches, reach), aware=False),
        "Kee's Gaussian": optimise(patches, affine, GaussianKernel(len(points), 3, size)),
    }
    default = psfkit.calibrate(shot).settings[0].field.kernels_at(points)
    return {name: kernels for name, (kernels, _) in runs.items()} | {"psfkit default": default}


def report(rigs: list[Rig]) -> None:
    rows: dict[str, list[tuple[float, ...]]] = {}
    for rig in rigs:
        points = torch.tensor(PLACES) * torch.tensor(rig.scene.frame_px)
        truth = rig.lens.kernels_at(points)
        for name, kernels in _variants(rig, points).items():
            rows.setdefault(name, []).append((*likeness(kernels, truth), mtf_error(kernels, truth)))
    print("\n| Kernels | PSNR, dB | SSIM | MTF error |\n|---|---|---|---|")
    for name, scores in rows.items():
        print("| {} | {:.1f} | {:.3f} | {:.3f} |".format(name, *np.mean(scores, 0)), flush=True)
