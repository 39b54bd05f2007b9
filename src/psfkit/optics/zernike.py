"""Zernike polynomials in Noll's order, with unit RMS over the unit disc.

The pupil's x runs right and its y down, like the image's. Term j = 1 is piston.
"""

import math
from functools import cache

import torch
from torch import Tensor


@cache
def noll_orders(j: int) -> tuple[int, int]:
    """Return the radial and azimuthal order (n, m) of term j; m < 0 is a sine term."""
    if j < 1:
        raise ValueError(f"Noll indices start at 1, not {j}")
    n = (math.isqrt(8 * j - 7) - 1) // 2
    rank = j - n * (n + 1) // 2 - 1
    m = rank + (rank + n) % 2
    return n, m if j % 2 == 0 else -m


def zernike(j: int, x: Tensor, y: Tensor) -> Tensor:
    """Return term j at pupil positions (x, y). It is a polynomial, so smooth at the origin."""
    n, m = noll_orders(j)
    order, squared = abs(m), x.square() + y.square()
    steps = (n - order) // 2
    radial = torch.zeros_like(squared)
    for k in range(steps + 1):
        factor = (-1) ** k * math.comb(n - k, k) * math.comb(n - 2 * k, steps - k)
        radial = radial * squared + factor
    cosine, sine = torch.ones_like(squared), torch.zeros_like(squared)
    for _ in range(order):
        cosine, sine = cosine * x - sine * y, cosine * y + sine * x
    return math.sqrt((n + 1) * (2 if m else 1)) * radial * (sine if m < 0 else cosine)


def basis(terms: int, x: Tensor, y: Tensor) -> Tensor:
    """Return terms 1 to `terms` at (x, y), shaped (terms, ...)."""
    return torch.stack([zernike(j, x, y) for j in range(1, terms + 1)])


def slopes(terms: int, x: Tensor, y: Tensor) -> Tensor:
    """Return the derivatives along x and y of terms 1 to `terms`, shaped (terms, 2, ...)."""
    with torch.enable_grad():
        x, y = x.clone().requires_grad_(), y.clone().requires_grad_()
        values = (zernike(j, x, y).sum() for j in range(1, terms + 1))
        return torch.stack([torch.stack(torch.autograd.grad(value, (x, y))) for value in values])


def mirrored(waves: Tensor) -> Tensor:
    """Return wavefronts (..., terms) turned upside down."""
    return waves * waves.new_tensor(
        [1 - 2 * (noll_orders(j + 1)[1] < 0) for j in range(waves.shape[-1])]
    )


def turned(waves: Tensor, angle: Tensor) -> Tensor:
    """Return wavefronts (..., terms) turned by `angle` (...) radians, from x towards y.

    A term whose partner lies past the last one is left as it is.
    """
    orders = [noll_orders(j + 1) for j in range(waves.shape[-1])]
    partners = [
        orders.index((n, -m)) if (n, -m) in orders else j for j, (n, m) in enumerate(orders)
    ]
    turns = [
        m * (partner != j) for j, ((_, m), partner) in enumerate(zip(orders, partners, strict=True))
    ]
    phase = angle[..., None] * waves.new_tensor(turns)
    return waves * phase.cos() - waves[..., partners] * phase.sin()
