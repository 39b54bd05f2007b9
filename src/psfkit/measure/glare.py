"""A lens's glare from ordinary photographs.

Most scenes have something nearly black in many places, and no scene has anything darker. So the
veil is raised as close under the photographs' darkest spots as it can go without passing them. One
clear photograph outweighs many misty ones, since mist only lifts its own spots.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.optics.coding import between
from psfkit.optics.field import cell_centres
from psfkit.optics.glare import MOST_SHARE, TERMS, WIDTHS, Veil, sources
from psfkit.optics.overview import FAINTEST, Overview

BLOCK_CELLS = 4  # neighbours share their shadows, so only the darkest cell of a block counts
NODES = 12  # of the result, each way
# A typical lens: how its glare divides among the terms, and by how much their logarithms vary. The
# last is loose, since it also takes up the black level of film and of matte edits.
USUAL, TERM_SPREADS = (0.08, 0.15, 0.25, 0.25, 0.2, 0.015), (0.8, 0.8, 0.8, 0.8, 0.8, 2.0)
# These two have heavy tails: a flat lens makes a near halo, of all but its design colour.
COLOUR_SPREAD, NEAR_SPREAD = 0.15, 0.5
NEAR, NEAR_STARTS = (3.0, 2.0, 0.0, -2.0, -2.0, -2.0), (0.0, 2.0)
FORM_SPREADS = (0.12, 0.35)  # over the frame, of scatter and of stray light
SOFTNESS = 0.005  # of the mean light: a spot's error, beside that of rounding
DARK = 4.0  # times that error: without its veil, a spot is as likely to be anywhere below this
# Blocks are far from independent: n photographs count as n ** POOLING, and a block as so little.
POOLING, BLOCK_WEIGHT = 0.7, 0.2
PULL, MUCH = 1.0, 0.25  # the prior on the whole share: its slope at 0, and where it steepens
MID_GREY = 0.18
UNKNOWNS = [1, 1, TERMS, 2 * 3, 2 * 5]  # amount, nearness, terms, colours, forms
START, STEPS, RATE = 0.03, 80, 0.15
# The veil over the mean light: from "the scenes' own shadows" to "glare".
EVIDENT = (0.03, 0.042)
# How far each term counts for that. Shadows among bright things are lighter in any scene, as they
# are under a near halo; a lifted black that ignores the scene is an edit, or the film's.
TELLING = (0.25, 0.5, 1.0, 1.0, 1.0, 0.0)


@dataclass(frozen=True, eq=False)
class Shadows:
    """The darkest spots of a photograph, (3, n), in units of how exactly their light is known."""

    light: Tensor
    sources: Tensor  # (TERMS, 3, n)
    places: Tensor  # (3, n, 2): x and y, from -1 to 1

    @classmethod
    def of(cls, overview: Overview) -> Self:
        spread, unit = sources(overview.mean), SOFTNESS * overview.mean.mean() + FAINTEST
        usual = torch.einsum("k,kchw->chw", spread.new_tensor(USUAL), spread)
        _, index = F.max_pool2d(
            -overview.floor / usual, BLOCK_CELLS, ceil_mode=True, return_indices=True
        )
        index, (height, width) = index.flatten(1), usual.shape[1:]
        places = torch.stack([(index % width + 0.5) / width, (index // width + 0.5) / height], 2)
        light = overview.floor.flatten(1).gather(1, index) / unit
        spread = spread.flatten(2).take_along_dim(index[None], 2) / unit
        return cls(light, spread, 2 * places - 1)


def _shapes(places: Tensor) -> Tensor:
    """Return smooth shapes (..., 5) at places (..., 2), each with a mean of 0 over the frame."""
    x, y = places.unbind(-1)
    return torch.stack([x, y, x * y, 1.5 * x * x - 0.5, 1.5 * y * y - 0.5], -1)


def _shares(unknowns: Tensor, shapes: Tensor, usual: Tensor) -> Tensor:
    """Return the terms' shares (TERMS, 3, n) where the shapes are (3, n, 5)."""
    amount, nearness, terms, colours, forms = unknowns.split(UNKNOWNS)
    group = torch.tensor([0] * len(WIDTHS) + [1, 1], device=shapes.device)  # scatter, or stray
    forms = forms.view(2, -1) * shapes.new_tensor(FORM_SPREADS)[:, None]
    tints = colours.view(2, 3, 1) - colours.view(2, 3, 1).mean(1, keepdim=True)
    mix = (usual.log() + terms + nearness * shapes.new_tensor(NEAR)).softmax(0)
    varying = (tints + torch.einsum("cns,gs->gcn", shapes, forms))[group]
    return START * mix.view(-1, 1, 1) * (amount + varying).exp()


def _improbability(unknowns: Tensor, shares: Tensor) -> Tensor:
    """Return the negative log prior."""
    _, nearness, terms, colours, forms = unknowns.split(UNKNOWNS)
    normal = (terms / terms.new_tensor(TERM_SPREADS)).square().sum() + forms.square().sum()
    tints = (colours.view(2, 3) / COLOUR_SPREAD).square().sum(1)
    heavy = torch.cat([tints, (nearness / NEAR_SPREAD).square()]).log1p().sum()
    total = shares[:-1].sum(0) + shares[-1] / MID_GREY
    return normal / 2 + heavy + (PULL * total + (total / MUCH) ** 4).mean()


def _descended(loss: Callable[[Tensor], Tensor], start: Tensor) -> Tensor:
    """Return where Adam ends. torch's own optimisers take over a second to import."""
    place, mean, square = start, torch.zeros_like(start), torch.zeros_like(start)
    for step in range(STEPS):
        (slope,) = torch.autograd.grad(loss(place.requires_grad_()), place)
        mean, square = mean.lerp(slope, 0.2), square.lerp(slope.square(), max(0.1, 1 / (step + 1)))
        rate = RATE * min(1.5 * (1 - step / STEPS), 1)
        place = place.detach() - rate * mean / (square.sqrt() + 1e-8)
    return place


@torch.inference_mode(False)
@torch.enable_grad()
def fitted_veil(photos: Sequence[Shadows]) -> Veil:
    """Return the likeliest veil, given the shadows of photographs from one lens."""
    light = torch.cat([one.light for one in photos], 1)
    spread = torch.cat([one.sources for one in photos], 2)
    shapes = _shapes(torch.cat([one.places for one in photos], 1))
    weight = BLOCK_WEIGHT * len(photos) ** (POOLING - 1)
    usual = light.new_tensor(USUAL)
    usual[-1] *= len(photos) > 1  # only unlike exposures show light that ignores the scene

    def loss(unknowns: Tensor) -> Tensor:
        shares = _shares(unknowns, shapes, usual)
        left = light - (shares * spread).sum(0)  # is about log-uniform above 0
        spots = (F.softplus(left) + DARK).log() + F.softplus(-left)
        return weight * spots.mean(0).sum() + _improbability(unknowns, shares)

    starts = (F.pad(light.new_tensor([0, near]), (0, sum(UNKNOWNS) - 2)) for near in NEAR_STARTS)
    best = min((_descended(loss, start) for start in starts), key=lambda end: float(loss(end)))
    axis = 2 * cell_centres(NODES, 1.0).to(light) - 1
    grid = _shapes(torch.cartesian_prod(axis, axis).flip(1)).expand(3, -1, -1)
    shares = _shares(best, grid, usual).unflatten(2, (NODES, NODES))
    return Veil(shares * (MOST_SHARE / shares.sum(0)).clamp(max=1))


def lens_veil(photos: Sequence[Shadows]) -> Veil | None:
    """Return the veil that photographs share, as far as it is surely the lens's."""
    veil = fitted_veil(photos)
    share = float(between(veil.shares.mean((1, 2, 3)) @ veil.shares.new_tensor(TELLING), EVIDENT))
    return Veil(share * veil.shares) if share else None
