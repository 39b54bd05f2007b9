"""The fast method: a few ADMM steps on cells, each frame starting from the last."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.display.admm import RELAXATION, Admm
from psfkit.display.canvas import LEAST_RADIUS, Canvas, cell_for
from psfkit.display.viewer import Viewer
from psfkit.optics.coding import between
from psfkit.optics.local import local_greatest, local_mean

FIRST_STEPS, CUT_STEPS = 12, 4
# A large frame gives up a little for larger cells: their sides, and the blur that each needs.
LARGE_PX, LARGE_RADII = 500_000, {2: 0.75, 4: 3.0}
BRIGHTEST = 1.5  # a cell's target, over the mean within the blur's RMS radius
FARTHEST_PAN = 24  # in cells, from one frame to the next
BLOCK = 4  # change is judged on squares of this many cells
CHANGE = (0.03, 0.08)  # in codes: from "the same" to "starts afresh"
LEAST_KEPT = 0.25  # a frame that keeps less of the last is a cut


def dimmed(light: Tensor, radius: float) -> Tensor:
    """Return a target (C, h, w) whose small highlights are no brighter than an eye can be shown.

    Least squares in light would add to them, and so to their glow on the dark ground.
    """
    return local_mean(light[None], max(round(radius), 1))[0].mul_(BRIGHTEST).clamp_(max=light)


def _shift(profile: Tensor, before: Tensor) -> int:
    """Return by how many cells a picture's mean rows or columns have moved."""
    reach = min(FARTHEST_PAN, len(profile) // 4)
    if not reach:
        return 0
    now, then = profile.diff(), before.diff()
    misfit = (now.unfold(0, len(now) - 2 * reach, 1) - then[reach:-reach]).abs().sum(1)
    return int(misfit.argmin()) - reach if misfit.min() < misfit[reach] else 0


def _pan(now: Tensor, then: Tensor) -> tuple[int, int]:
    """Return how far down and across a plane has moved, if most of it has."""
    pan = _shift(now.mean(1), then.mean(1)), _shift(now.mean(0), then.mean(0))
    moved, still = (
        (now[::BLOCK, ::BLOCK] - one[::BLOCK, ::BLOCK]).abs_().clamp_(max=CHANGE[0]).sum()
        for one in (then.roll(pan, (0, 1)), then)
    )
    return pan if moved < still else (0, 0)


class Stream:
    """Precompensates frames of one shape. A frame that repeats settles, and then stays the same."""

    def __init__(self, viewer: Viewer, shape: Sequence[int], penalty: float) -> None:
        cell = cell_for(viewer, shape, LEAST_RADIUS, 2)
        if shape[0] * shape[1] > LARGE_PX:
            cell = max(
                cell_for(viewer, shape, radius, side) for side, radius in LARGE_RADII.items()
            )
        self.canvas, self.coded = Canvas(viewer, shape, cell), viewer.coded
        self.admm = Admm(self.canvas, viewer.weights, penalty)
        self.radius = viewer.radius_px / cell
        self.reach = math.ceil(3 * self.radius / BLOCK)  # of a change, in blocks
        self.last: tuple[Tensor, Tensor] | None = None  # the target and the solver's state
        self.owed = 0  # the steps that a repeated frame has still to take

    def __call__(self, cells: Tensor) -> Tensor:
        """Return the cells (C, h, w) to show, for those of the target."""
        target = self.canvas.padded(cells if self.coded else dimmed(cells, self.radius))
        if self.last is None:
            state = self.admm.solve(target, FIRST_STEPS)
        elif torch.equal(target, self.last[0]):
            state = self.last[1]
            if self.owed:
                state, self.owed = self.admm.solve(target, 1, state), self.owed - 1
        else:
            state, self.owed = self._carried(target, *self.last), FIRST_STEPS - CUT_STEPS
        self.last = target, state
        return self.canvas.cropped(state).clamp(0, 1)

    def _carried(self, target: Tensor, before: Tensor, state: Tensor) -> Tensor:
        """Return a step from the last state, moved with the picture and kept where unchanged."""
        pan = _pan(*(self.canvas.cropped(one[len(one) // 2]) for one in (target, before)))
        parts = before.roll(pan, (1, 2)).sub_(target).abs_().amax(0), target[len(target) // 2]
        change, level = (F.avg_pool2d(one[None, None], BLOCK, ceil_mode=True) for one in parts)
        codes = change if self.coded else (level + change).sqrt_() - level.sqrt_()
        worst = local_greatest(codes, self.reach)
        kept = between(worst, CHANGE[::-1])
        if kept.mean() < LEAST_KEPT:
            return self.admm.solve(target, CUT_STEPS)
        kept = F.interpolate(kept, target.shape[1:], mode="bilinear")[0]
        start = torch.addcmul(target, state.sub_(before).roll(pan, (1, 2)), kept)
        # A first step that is over-relaxed would overshoot.
        return self.admm.solve(target, 1, start, kept.mul_(RELAXATION - 1).add_(1))
