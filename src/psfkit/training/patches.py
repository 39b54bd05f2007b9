"""PIABC's patches, over which the blur varies, and its joint loss (equations 33 to 35)."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.networks.interpolator import Interpolator
from psfkit.optics.blur import blur
from psfkit.optics.coding import root_decode
from psfkit.optics.field import Field
from psfkit.optics.radial import from_centre
from psfkit.optics.tiling import SEAM_PX, periodic
from psfkit.restore.alignment import aligned, large_shifts
from psfkit.restore.evidence import Evidence, Probes
from psfkit.restore.piabc.assembly import LAYOUTS, QUARTERS
from psfkit.restore.piabc.network import PIABC
from psfkit.training.loop import Batch

BORDER_PX = 16
MARGIN_PX = BORDER_PX + SEAM_PX // 2  # of a scene round its patch
ROUNDING_NOISE = 1e-3  # of 8-bit values that are taken for light, in the root code
AUTOENCODER_WEIGHT, KL_WEIGHT = 0.1, 0.01  # the noise in the latents keeps their losses large


@dataclass(frozen=True, eq=False)
class _Part:
    """The field of a part of the frame."""

    field: Field
    corner: Tensor

    def kernels_at(self, points: Tensor) -> Tensor:
        return self.field.kernels_at(points + self.corner)

    def uncertainty_at(self, points: Tensor) -> Tensor:
        return self.field.uncertainty_at(points + self.corner)


def rounded(codes: Tensor) -> Tensor:
    return (255 * codes.clamp(0, 1)).round() / 255


def patch_of(
    scene: Tensor, field: Field, frame_px: tuple[int, int], corner: Tensor, align: bool = True
) -> Batch:
    """Return a batch of one patch of a scene (3, S, S) whose top left corner lies at `corner`.

    It is blurred and rounded to 8 bits. With `align` its large shifts are undone, as a tile's are.
    """
    step_px, centre = scene.shape[1] - 2 * MARGIN_PX, corner + scene.shape[1] / 2
    light = periodic(rounded(blur(scene, _Part(field, corner))))[None]
    kernels = field.kernels_at(centre + step_px * torch.tensor(LAYOUTS[step_px] + QUARTERS))[None]
    light, kernels = (
        aligned(light, kernels, large_shifts(kernels[:, 0]), 1) if align else (light, kernels)
    )
    sample = {
        "light": light[0],
        "target": scene[:, MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX],
        "observed": kernels[0, -4:],
        "truth": kernels[0, :-4],
        "centre": from_centre(centre, frame_px),
        "step": torch.tensor(2 * step_px / math.hypot(*frame_px)),
        "noise": torch.full((2,), ROUNDING_NOISE),
    }
    return {key: one[None] for key, one in sample.items()}


def evidence_of(batch: Batch) -> Evidence:
    """Return patches as a method takes them."""
    light, step = batch["light"], batch["step"].view(-1, 1, 1)
    probes = Probes(batch["observed"], batch["centre"], step, batch["target"].shape[-1])
    return Evidence(
        light, batch["truth"][:, 0], light.new_zeros(len(light)), batch["noise"], probes
    )


def cross_entropy(kernels: Tensor, truth: Tensor) -> Tensor:
    """Return equation 34 for each colour's kernel, less its least value."""
    truth = truth.clamp(0, 1)
    excess = (
        F.binary_cross_entropy(one, truth, reduction="sum")
        for one in (kernels.clamp(1e-6, 1 - 1e-6), truth)
    )
    return torch.sub(*excess) / truth[..., 0, 0].numel()


def autoencoder_loss(network: Interpolator, kernels: Tensor) -> Tensor:
    """Return the error of denoised kernels, plus how far their latents are from unit normal."""
    rebuilt, latents = network.autoencoder.denoised(kernels)
    variance, mean = torch.var_mean(latents, -1)
    divergence = (variance + mean.square() - 1 - variance.log()).mean() / 2
    return AUTOENCODER_WEIGHT * cross_entropy(rebuilt, kernels) + KL_WEIGHT * divergence


def joint_losses(network: PIABC, batch: Batch) -> dict[str, Tensor]:
    """Return the paper's two losses and the auxiliary ones of its Table 2, which weigh the same."""
    evidence, target = evidence_of(batch), batch["target"]
    compiled = network.compiled(evidence, BORDER_PX)
    assert compiled.between is not None
    error, mask = (root_decode(compiled.filtered) - target).abs(), compiled.queried.detach()
    return {
        "psf": cross_entropy(compiled.between, batch["truth"]),
        "image": (root_decode(network.refined(compiled, evidence)) - target).abs().mean(),
        "masked": (error * mask).mean() / (mask.mean() + 1e-6),
        "latent": autoencoder_loss(network.interpolator, batch["observed"]),
    }
