"""The even tones beside a slanted edge, which show its shading and its noise."""

import torch
from torch import Tensor

from psfkit.errors import PsfkitError

LEAST_RISES = 2.5  # shading is judged only this far from the edge, in rise distances
WORST_UNEVENNESS = 0.1  # of the step


def without_shading(profiles: Tensor, distance: Tensor, room: float, rise: float) -> Tensor:
    """Return edge profiles (C, n) as even light would give them.

    `distance` (n,) is from the edge, and both sides have samples up to `room`. The lens's own
    flare slopes both sides alike and stays; shading slopes each by its level.
    """
    if room / 2 < LEAST_RISES * rise:
        return profiles
    middles = distance.new_tensor([-7, -5, 5, 7]) * room / 8
    zones = ((distance - middles[:, None]).abs() < room / 8).to(profiles)
    far_left, left, right, far_right = zones @ profiles[0] / zones.sum(1)
    step = (far_right + right - left - far_left) / 2
    rises = torch.stack([left - far_left, far_right - right]) / step
    if not rises.abs().max() < WORST_UNEVENNESS:
        raise PsfkitError("the tone beside the edge is not even: light it evenly, or give --crop")
    slope = (rises[1] - rises[0]) / (room / 4)
    # The step that was measured is itself shaded, by the mean level times the slope.
    shaded = slope * 1.5 * room * (far_left + left + right + far_right) / 4 / step
    return profiles / (1 + slope / (1 - shaded).clamp(min=0.5) * distance).clamp(min=0.2)


def noise_of(profile: Tensor, distance: Tensor, room: float) -> float:
    """Return the RMS noise of one sample of an edge profile (n,), as a share of its step."""
    sides = [profile[(side * distance > room / 2) & (side * distance < room)] for side in (-1, 1)]
    jumps = torch.cat([one.diff() for one in sides])
    return float(jumps.square().mean().div(2).sqrt() / (sides[1].mean() - sides[0].mean()).abs())
