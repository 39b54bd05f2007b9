"""A quick stand-in for the paper's loss (MS-SSIM and NRMSE), with its gradient written out.

SSIM's Gaussian window is replaced by a 2x2 mean and a 1-2-1 filter, which has the same variance,
and is read at every other pixel. The 2x2 means are also the next scale.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.metrics.structure import FLOORS, SCALE_WEIGHTS
from psfkit.optics.local import doubled, halved

LEAST_SIDE = 6
# MS-SSIM hardly sees a wrong tone or tint, so their squared errors over wide squares count extra.
TONE_CELLS, TONE_WEIGHT, TINT_WEIGHT = 16, 3.0, 60.0


def _smoothed(maps: Tensor) -> Tensor:
    """Return 16 times the 1-2-1 filter of maps, two smaller each way."""
    for axis in (-2, -2, -1, -1):
        length = maps.shape[axis] - 1
        maps = maps.narrow(axis, 0, length) + maps.narrow(axis, 1, length)
    return maps


def _even(maps: Tensor) -> Tensor:
    return maps[..., : maps.shape[-2] // 2 * 2, : maps.shape[-1] // 2 * 2]


def _wrong_tones(error: Tensor) -> Tensor:
    """Return the weighted means of errors (e, C, h, w) over wide squares, at each cell."""
    tones = F.avg_pool2d(error, TONE_CELLS, ceil_mode=True)
    tones = torch.lerp(tones.mean(1, keepdim=True), tones, TINT_WEIGHT / TONE_WEIGHT)
    tones = F.interpolate(TONE_WEIGHT * tones, scale_factor=float(TONE_CELLS))
    return tones[..., : error.shape[2], : error.shape[3]]


class Likeness:
    """Scores pictures (e, C, h, w) against a target (C, h, w) in cells of 2 ** `skipped` pixels."""

    def __init__(self, target: Tensor, skipped: int, error_share: float, tones: bool) -> None:
        self.tones = tones
        self.target, self.error_share, self.scales = target, error_share, []
        self.size = torch.linalg.vector_norm(target) + 1e-6
        for _ in SCALE_WEIGHTS[skipped:]:
            if min(target.shape[-2:]) < LEAST_SIDE:
                break
            fine, target = _even(target), halved(_even(target))
            mean = _smoothed(target) / 16
            floor = _smoothed(halved(fine.square())) / 16 - mean.square() + FLOORS[1]
            self.scales.append((fine, mean, floor))
        self.weights = list(SCALE_WEIGHTS[skipped:][: len(self.scales)])
        if skipped and self.weights:  # the finer scales rise and fall with the first that is here
            self.weights[0] += sum(SCALE_WEIGHTS[:skipped])

    def __call__(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """Return the losses (e,), and their gradients."""
        structure, parts, picture = pictures.new_ones(*pictures.shape[:2], 1, 1), [], pictures
        for weight, (target, target_mean, floor) in zip(self.weights, self.scales, strict=True):
            shape, fine = picture.shape, _even(picture)
            picture = halved(fine)
            mean = _smoothed(picture).div_(16)
            inverse = torch.add(floor, _smoothed(halved(fine.square())), alpha=1 / 16)
            inverse.addcmul_(mean, mean, value=-1).reciprocal_()
            alike = _smoothed(halved(fine * target)).div_(8).addcmul_(mean, target_mean, value=-2)
            alike.add_(FLOORS[1]).mul_(inverse)
            score = alike.mean((2, 3), keepdim=True).clamp_(min=1e-3)
            structure = structure * score**weight
            # The derivatives of the scale's log score by its windows' x t, -x x and x.
            by_product = inverse.mul_(weight / score / (32 * alike[0, 0].numel()))
            by_square = alike.mul_(by_product)
            by_mean = (mean * by_square).addcmul_(target_mean, by_product, value=-1)
            parts.append((shape, fine, target, torch.stack([by_product, by_square, by_mean])))
        gradient = None
        for shape, fine, target, by in reversed(parts):
            by = _smoothed(F.pad(by, [2] * 4))
            if gradient is not None:
                by[2].add_(gradient, alpha=1 / 4)
            by_product, by_square, by_mean = doubled(by.flatten(0, 1)).view(3, *fine.shape)
            gradient = by_mean.addcmul_(by_product, target).addcmul_(by_square, fine, value=-1)
            if fine.shape != shape:
                gradient = F.pad(gradient, [0, shape[3] % 2, 0, shape[2] % 2])
        error = pictures - self.target
        plain, error = error, error + _wrong_tones(error) if self.tones else error
        size = torch.linalg.vecdot(plain.flatten(1), error.flatten(1)).view(-1, 1, 1, 1)
        size = size.clamp(min=0).sqrt() + 1e-6
        share = 1 - self.error_share
        losses = self.error_share * size.flatten() / self.size + share * (
            1 - structure.mean((1, 2, 3))
        )
        error *= self.error_share / (size * self.size)
        if gradient is not None:
            error.addcmul_(gradient, structure, value=-share / pictures.shape[1])
        return losses, error
