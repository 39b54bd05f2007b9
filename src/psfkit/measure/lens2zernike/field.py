"""A lens's wavefronts over the frame, from those that the network reads in many patches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.measure.blind.patches import choose_patches
from psfkit.measure.capture import Cutout
from psfkit.measure.lens2zernike.network import Lens2Zernike
from psfkit.measure.lens2zernike.optics import TERMS, TWIN, nearer_twin, psf_of, turned
from psfkit.measure.lens2zernike.views import PATCH_PX, clarity
from psfkit.optics.field import PSFField, grid_points
from psfkit.optics.frame import Frame
from psfkit.optics.kernels import resized
from psfkit.optics.mtf import otf_variance, probe_otf
from psfkit.optics.radial import from_centre
from psfkit.optics.zernike import noll_orders
from psfkit.profiles.profile import Wavefronts

CELLS = 35
AT_ONCE = 12  # patches of one colour; more would not stay in the cache
WAVELENGTHS_NM = (615.0, 540.0, 460.0)
DEFOCUS = 2  # among the terms from 2 up
RIDGE, DECENTRING_RIDGE = 0.02, 8.0  # in clear patches: what it takes to be believed
OUTLIER_WAVES = 0.15  # RMS from the fit; such a patch counts half
ROUNDS = 8


@dataclass(frozen=True, eq=False)
class PatchWaves:
    """What the network read in the patches of one photograph."""

    waves: Tensor  # (n, 3, TERMS)
    points: Tensor  # (n, 2), in half-diagonals from the centre
    weights: Tensor  # (n,): 1 for a patch that is full of detail

    @classmethod
    def of(cls, network: Lens2Zernike, frame: Frame, cutout: Cutout) -> Self:
        patches = choose_patches(frame, PATCH_PX, CELLS)
        parts = patches.light.flatten(0, 1)[:, None].split(AT_ONCE)
        waves = torch.cat([network(network.view(part))[0] for part in parts])
        weights = torch.stack([clarity(light[1]).mean() for light in patches.light])
        points = from_centre(cutout.in_frame(patches.points), cutout.frame_px)
        return cls(waves.unflatten(0, (-1, 3)), points, weights)


def _shapes(points: Tensor) -> Tensor:
    """Return the wavefronts (n, TERMS, shapes) that a lens can have at points (n, 2).

    A centred lens's term of azimuthal order m faces the axis and grows as the height to the power
    m, m + 2 and so on. The last two shapes are a tilted sensor's.
    """
    height, angle = points.norm(dim=1, keepdim=True), torch.atan2(points[:, 1:], points[:, :1])
    orders = points.new_tensor([noll_orders(j)[1] for j in range(2, TERMS + 2)])
    terms = torch.eye(TERMS, device=points.device)
    facing = turned(terms[orders >= 0], angle)
    centred = [facing * (height ** (orders[orders >= 0] + n))[..., None] for n in (0, 2, 4)]
    return torch.cat([*centred, points[..., None] * terms[DEFOCUS]], 1).mT


def fitted_waves(read: Sequence[PatchWaves], at: Tensor) -> Tensor:
    """Return the wavefronts (m, 3, TERMS) at points (m, 2) of the field that fits the patches.

    Each patch may show either twin, so fitting alternates with choosing. The field's own sign is
    the one that makes its mean defocus positive.
    """
    waves, points, weights = (
        torch.cat([getattr(one, part) for one in read]) for part in ("waves", "points", "weights")
    )
    shapes, trust = _shapes(points), weights
    ridge = F.pad(points.new_full([shapes.shape[2] - 2], RIDGE), [0, 2], value=DECENTRING_RIDGE)
    waves = nearer_twin(waves, waves.new_tensor(range(TERMS)).eq(DEFOCUS).float())
    for _ in range(ROUNDS):
        weighted = (shapes * trust[:, None, None]).flatten(0, 1).T
        normal = weighted @ shapes.flatten(0, 1) + ridge.diag()
        amounts = torch.linalg.solve(normal, weighted @ waves.mT.flatten(0, 1))
        fit = (shapes @ amounts).mT
        waves = nearer_twin(waves, fit)
        trust = weights / (1 + (waves - fit).square().sum(2).mean(1) / OUTLIER_WAVES**2)
    result = (_shapes(at) @ amounts).mT
    return result if result[..., DEFOCUS].sum() >= 0 else result * result.new_tensor(TWIN)


def wavefront_field(
    read: Sequence[PatchWaves], pooled: PSFField, share: float
) -> tuple[PSFField, Wavefronts]:
    """Return the field of the patches' wavefronts, holding a `share` of their blur.

    One colour does not show tilt, so the nodes and the lateral colour are those of `pooled`, the
    default method's field. What the two differ by adds to the uncertainty.
    """
    nodes, grid = grid_points(pooled.node_x, pooled.node_y), pooled.uncertainty.shape
    waves = fitted_waves(read, from_centre(nodes, pooled.frame_px)).unflatten(0, grid)
    kernels = torch.stack([psf_of(row) for row in waves])
    kernels = torch.lerp(resized(nodes.new_ones(1, 1), kernels.shape[-1]), kernels, share)
    field = PSFField.from_kernels(kernels, pooled.frame_px)
    apart = otf_variance(probe_otf(field.kernels) - probe_otf(pooled.kernels))
    uncertainty = (pooled.uncertainty.square() + apart / 2).sqrt()
    field = replace(field, offsets_px=pooled.offsets_px, uncertainty=uncertainty)
    return field, Wavefronts(F.pad(share * waves.cpu(), [1, 0]), WAVELENGTHS_NM)
