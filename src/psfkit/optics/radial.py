"""Quantities of a centred lens, which depend on the field height alone.

Height is the distance from the frame's centre in half-diagonals: 0 on the axis, 1 in a corner.
"""

import math

import torch
from torch import Tensor


def from_centre(points: Tensor, frame_px: tuple[int, int]) -> Tensor:
    """Return points (..., 2), given in pixels, in half-diagonals from the frame's centre."""
    return (2 * points - points.new_tensor(frame_px)) / math.hypot(*frame_px)


def at_heights(table: Tensor, heights: Tensor) -> Tensor:
    """Interpolate a table over evenly spaced heights 0..1 along its first axis."""
    position = heights.clamp(0, 1) * (len(table) - 1)
    lower = position.long().clamp(max=len(table) - 2)
    share = (position - lower).view(-1, *[1] * (table.ndim - 1))
    return torch.lerp(table[lower], table[lower + 1], share)
