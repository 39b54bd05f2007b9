"""The fast method: a few ADMM steps on cells, each frame starting from the last."""

from collections.abc import Sequence

import torch
from torch import Tensor

from psfkit.display.admm import Admm
from psfkit.display.canvas import LEAST_RADIUS, Canvas, cell_for
from psfkit.display.viewer import Viewer

FIRST_STEPS, CUT_STEPS, WARM_STEPS = 12, 4, 1
LARGE_PX, LARGE_RADIUS = 500_000, 0.75  # a large frame gives up a little for cells of two pixels
WIDE_RADIUS = 3.0  # in cells; cells of four pixels need this much blur to go unnoticed
FARTHEST_PAN = 24  # in cells, from one frame to the next
CHANGED = 0.15  # a cell that has changed by this much starts afresh
LEAST_KEPT = 0.6  # a frame that keeps less of the last is a cut


def _pan(profile: Tensor, before: Tensor) -> int:
    """Return by how many cells a picture's mean rows or columns have moved."""
    reach = min(FARTHEST_PAN, len(profile) // 4)
    if not reach:
        return 0
    now, then = profile.diff(), before.diff()
    misfit = (now.unfold(0, len(now) - 2 * reach, 1) - then[reach:-reach]).abs().sum(1)
    return int(misfit.argmin()) - reach if misfit.min() < misfit[reach] else 0


class Stream:
    """Precompensates frames of one shape. A frame that repeats gives the very same result."""

    def __init__(self, viewer: Viewer, shape: Sequence[int], penalty: float) -> None:
        least = LARGE_RADIUS if shape[0] * shape[1] > LARGE_PX else LEAST_RADIUS
        cell = max(cell_for(viewer, shape, least, 2), cell_for(viewer, shape, WIDE_RADIUS, 4))
        self.canvas = Canvas(viewer, shape, cell)
        self.admm = Admm(self.canvas, viewer.weights, penalty)
        self.last: tuple[Tensor, Tensor] | None = None  # the target and the solver's state

    def __call__(self, cells: Tensor) -> Tensor:
        """Return the cells (C, h, w) to show, for those of the target."""
        target = self.canvas.padded(cells)
        if self.last is None:
            state = self.admm.solve(target, FIRST_STEPS)
        elif torch.equal(target, self.last[0]):
            state = self.last[1]
        else:
            start = self._carried(target, *self.last)
            state = self.admm.solve(target, CUT_STEPS if start is None else WARM_STEPS, start)
        self.last = target, state
        return self.canvas.cropped(state).clamp(0, 1)

    def _carried(self, target: Tensor, before: Tensor, state: Tensor) -> Tensor | None:
        """Return the last state, moved with the picture and kept where that is unchanged."""
        now, then = (self.canvas.cropped(one[len(one) // 2]) for one in (target, before))
        pan = _pan(now.mean(1), then.mean(1)), _pan(now.mean(0), then.mean(0))
        change = target[len(target) // 2] - before[len(target) // 2].roll(pan, (0, 1))
        kept = change.abs_().div_(-CHANGED).add_(1).clamp_(min=0)
        if kept.mean() < LEAST_KEPT:
            return None
        return torch.addcmul(target, state.sub_(before).roll(pan, (1, 2)), kept)
