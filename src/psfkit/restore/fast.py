"""The fast method: one deconvolution, applied only where the photograph has detail to restore."""

import torch.nn.functional as F
from torch import Tensor

from psfkit.optics.local import halved, local_mean, paired, spread
from psfkit.optics.mtf import otf_variance, probe_otf
from psfkit.restore.evidence import Evidence
from psfkit.restore.traits import Traits

SCENE_GRADIENT = 0.16
NOISE_MARGIN = 3.0  # slopes count as detail past this many times the energy of the noise's
LARGEST_CHANGE = 0.9  # the RMS change is at most this much of the slope round it
LARGEST_PEAK = 2.0  # and no single pixel's is over this much
UNSURE, LEAST_TRUST = 0.45, 0.4  # an uncertainty of this share of the blur leaves the least trust
TINY = 1e-20  # the square root of 0 is slow


def _mean_square(tiles: Tensor) -> Tensor:
    red, green, blue = tiles.split(1, 1)
    return (red * red).addcmul_(green, green).addcmul_(blue, blue).mul_(1 / 3)


def _trust(evidence: Evidence) -> Tensor | float:
    """Return the share (N, 1, 1, 1) of each tile's change that the kernel's uncertainty allows."""
    if not evidence.uncertainty.any():
        return 1.0
    blur = otf_variance(probe_otf(evidence.kernels) - 1).sqrt()
    doubt = evidence.uncertainty / (UNSURE * blur + 1e-6)
    return (1 - doubt.square()).clamp(min=LEAST_TRUST).view(-1, 1, 1, 1)


def restore_fast(evidence: Evidence, border: int) -> tuple[Tensor, Tensor]:
    """Return the root code of the tiles and of the result, less `border` on every side.

    A change that is large beside the slopes round it is ringing or noise, and is held back.
    """
    code, sharp = evidence.deconvolved([SCENE_GRADIENT], border)
    change, coarse = sharp.sub_(code), halved(code)
    down, across = (_mean_square(coarse.diff(dim=axis)) for axis in (2, 3))
    slopes = local_mean(F.pad(down, [0, 0, 0, 1]) + F.pad(across, [0, 1]), 1)
    # White noise gives these slopes its own variance: one part luminance, two parts colour.
    noise = evidence.noise.square() @ code.new_tensor([1 / 3, 2 / 3])
    detail = slopes.sub_(NOISE_MARGIN * noise.view(-1, 1, 1, 1))
    energy = local_mean(halved(_mean_square(change)), 2).add_(1e-12)
    share = local_mean(detail, 1).mul_(LARGEST_CHANGE**2).div_(energy).clamp_(TINY, 1).sqrt_()
    limit = spread(detail.clamp_(min=TINY).sqrt_().mul_(LARGEST_PEAK))
    rows, own = paired(change), paired(code)
    rows.mul_(spread(share.mul_(_trust(evidence)))).clamp_(-limit, limit).add_(own)
    return code, change


restore_fast.traits = Traits(longest_step_px=400, undershoots=True)  # type: ignore[attr-defined]
