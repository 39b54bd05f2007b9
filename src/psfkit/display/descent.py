"""The default method: ADMM for a start, then projected Adam on the paper's loss, over all eyes."""

import math

import torch
from torch import Tensor

from psfkit.display.admm import Admm
from psfkit.display.canvas import LEAST_RADIUS, Canvas, cell_for
from psfkit.display.likeness import Likeness
from psfkit.display.viewer import Viewer
from psfkit.optics.coding import between, srgb_decode, srgb_encode, srgb_slope
from psfkit.optics.local import local_greatest, local_least

START_STEPS = 6
STEPS = {1: 14, 2: 36}  # by the cells' side
RATE = 0.1  # in codes; it falls to none
MOMENTS = (0.8, 0.9)
NEAR, FULL_RANGE = 6, 0.1  # where the codes within so many RMS radii span less, the rate is lower
FAINT = 0.05  # a gradient this small, times the number of samples, takes half a step
ERROR_SHARE = 0.15  # of NRMSE in the loss, beside MS-SSIM; it keeps the colours
OTHERS_SHARE = 0.45  # of their weights, that the less likely eyes keep while they gain
EAGERNESS, LARGEST_SHORTFALL = 2.0, 0.02  # an eye's weight grows by its shortfall times the first


class Objective:
    """Each eye's loss for pictures in cells of one size. Pictures are in codes."""

    def __init__(self, target: Tensor, viewer: Viewer, cell: int) -> None:
        self.canvas, self.viewer = Canvas(viewer, target.shape[1:], cell), viewer
        self.target = self.canvas.cells(target)
        self.likeness = Likeness(
            self.encoded(self.target), cell.bit_length() - 1, ERROR_SHARE, tones=not viewer.coded
        )
        self.untreated = self.judged(self.target)[0] if len(viewer.weights) > 1 else None
        likeliest = viewer.weights == viewer.weights.max()
        self.least_weights = torch.lerp(likeliest / likeliest.sum(), viewer.weights, OTHERS_SHARE)

    def encoded(self, shown: Tensor) -> Tensor:
        return shown if self.viewer.coded else srgb_encode(shown)

    def decoded(self, codes: Tensor) -> Tensor:
        return codes if self.viewer.coded else srgb_decode(codes)

    def judged(self, shown: Tensor) -> tuple[Tensor, Tensor]:
        """Return each eye's loss, and its gradient by what that eye sees."""
        seen = self.canvas.seen(shown, slice(None))
        losses, gradients = self.likeness(codes := self.encoded(seen))
        return losses, gradients if self.viewer.coded else gradients.mul_(srgb_slope(seen, codes))

    def gradient(self, codes: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Return the gradient of the weighted losses, and the weights (E,) that were used.

        Those of eyes that would see worse than untreated are raised first.
        """
        losses, gradients = self.judged(shown := self.decoded(codes))
        if self.untreated is not None:
            shortfall = (losses - self.untreated).clamp(max=LARGEST_SHORTFALL)
            weights = torch.maximum(weights + EAGERNESS * shortfall, self.least_weights)
            gradients *= (weights / weights.sum())[:, None, None, None]
        gradient = self.canvas.adjoint(gradients)
        return gradient if self.viewer.coded else gradient.div_(srgb_slope(shown, codes)), weights


def descend(target: Tensor, viewer: Viewer) -> Tensor:
    """Return the picture (C, H, W) to show. It and the target are light, or codes if so viewed."""
    objective = Objective(target, viewer, cell_for(viewer, target.shape[1:], LEAST_RADIUS, 2))
    canvas, weights = objective.canvas, viewer.weights
    start = Admm(canvas, weights).solve(canvas.padded(objective.target), START_STEPS)
    codes, steps = objective.encoded(canvas.cropped(start).clamp(0, 1)), STEPS[canvas.cell]
    mean, square = torch.zeros_like(codes), torch.zeros_like(codes)
    wanted = objective.likeness.target[None]
    reach = math.ceil(NEAR * viewer.radius_px / canvas.cell)
    # Adam never rests, so it would put noise where the picture is flat.
    pace = between(local_greatest(wanted, reach) - local_least(wanted, reach), (0, FULL_RANGE))[0]
    for step in range(1, steps + 1):
        gradient, weights = objective.gradient(codes, weights)
        mean.lerp_(gradient, 1 - MOMENTS[0])
        square.mul_(MOMENTS[1]).addcmul_(gradient, gradient, value=1 - MOMENTS[1])
        unbiased = (1 - MOMENTS[1] ** step) ** 0.5 / (1 - MOMENTS[0] ** step)
        rate = RATE * min(1, 1.5 * (1 - step / (steps + 1))) * unbiased
        codes.addcdiv_(mean * pace, square.sqrt().add_(FAINT / codes.numel()), value=-rate).clamp_(
            0, 1
        )
    return canvas.enlarged(objective.decoded(codes))
