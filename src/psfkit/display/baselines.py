"""The classical methods of section 3.2 of the precompensation paper. They know one eye only."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.display.canvas import Canvas

# Montalto et al. (2015): the paper's theta, L and N, and when FISTA stops.
TV_WEIGHT, LIPSCHITZ, TV_STEPS = 1e-6, 0.05, 10
FISTA_GAP, MOST_FISTA_STEPS = 1e-3, 1000
# Guzel et al. (2023); the paper gives no values.
GUZEL_RATE, GUZEL_STEPS = 0.05, 150
# Ji et al. (2014)
WIENER_K, CURVE_STEP = 1e-2, 0.01
LENGTH_RATE, SLOPE_RATE, INNER_GAP, MOST_INNER_STEPS = 1e-3, 0.5, 1e-5, 50
OUTER_GAP, MOST_OUTER_STEPS = 1e-3, 100


def _next_momentum(momentum: float) -> tuple[float, float]:
    """Return Nesterov's next term, and the share of the last step that it adds."""
    following = (1 + math.sqrt(1 + 4 * momentum**2)) / 2
    return following, (momentum - 1) / following


def _slopes(picture: Tensor) -> Tensor:
    return torch.stack(
        [F.pad(picture.diff(dim=1), [0, 0, 0, 1]), F.pad(picture.diff(dim=2), [0, 1])]
    )


def tv_denoised(picture: Tensor, weight: float, steps: int = TV_STEPS) -> Tensor:
    """Return the x in 0..1 that minimises |x - picture|^2 / 2 + weight |slopes of x|_1, by Beck and
    Teboulle's fast gradient projection."""

    def primal(dual: Tensor) -> Tensor:
        divergence = dual[0] - dual[0].roll(1, 1) + dual[1] - dual[1].roll(1, 2)
        return torch.add(picture, divergence, alpha=weight).clamp_(0, 1)

    dual = ahead = picture.new_zeros(2, *picture.shape)
    momentum = 1.0
    for _ in range(steps):
        before, dual = (
            dual,
            torch.add(ahead, _slopes(primal(ahead)), alpha=1 / (8 * weight)).clamp_(-1, 1),
        )
        momentum, share = _next_momentum(momentum)
        ahead = torch.lerp(dual, before, -share)
    return primal(dual)


def montalto(target: Tensor, canvas: Canvas) -> Tensor:
    """Minimise equation 4, |h * p - t|_2 + theta |slopes of p|_1, by FISTA."""
    shown = ahead = target
    momentum, cost = 1.0, math.inf
    for _ in range(MOST_FISTA_STEPS):
        error = canvas.seen(ahead) - target
        size = float(error.norm()) + 1e-12
        step = min(1 / LIPSCHITZ, size)  # the norm's own curvature is 1 / size
        descended = torch.add(ahead, canvas.adjoint(error[None]), alpha=-step / size)
        before, shown = shown, tv_denoised(descended, step * TV_WEIGHT)
        momentum, share = _next_momentum(momentum)
        ahead = torch.lerp(shown, before, -share)
        last, cost = (
            cost,
            float((canvas.seen(shown) - target).norm() + TV_WEIGHT * _slopes(shown).norm(1)),
        )
        if abs(last - cost) < FISTA_GAP:
            break
    return shown


def guzel(target: Tensor, canvas: Canvas) -> Tensor:
    """Minimise the squared error by Adam, projecting into the screen's range after each step."""
    shown = target.clone()
    optimiser = torch.optim.Adam([shown], GUZEL_RATE, eps=1e-3)
    for _ in range(GUZEL_STEPS):
        shown.grad = canvas.adjoint((canvas.seen(shown) - target)[None]).contiguous()
        optimiser.step()
        shown.clamp_(0, 1)
    return shown


def _tone_mapped(values: Tensor, mode: float, lengths: Tensor, slope: Tensor) -> Tensor:
    """Map 0..1 through two quadratic Bezier curves that meet at (mode, mode) with this slope."""
    along = torch.cat([slope.new_ones(1), slope]) / (1 + slope.square()).sqrt()
    room = values.new_tensor([mode, 1 - mode]) / along.max()  # the curve must keep rising
    below, above = (
        mode + along * (lengths.clamp(min=0).minimum(room) * values.new_tensor([-1, 1]))[:, None]
    )
    t = torch.arange(0, 1, CURVE_STEP, device=values.device)[:, None]
    lower = 2 * t * (1 - t) * below + t.square() * mode
    upper = (1 - t).square() * mode + 2 * t * (1 - t) * above + t.square()
    x, y = torch.cat([lower, upper, t.new_ones(1, 2)]).T
    # An even table first, so that each pixel needs no search.
    even = torch.linspace(0, 1, 1024, device=values.device)
    after = torch.searchsorted(x.detach().contiguous(), even).clamp(1, len(x) - 1)
    table = torch.lerp(
        y[after - 1], y[after], (even - x[after - 1]) / (x[after] - x[after - 1] + 1e-9)
    )
    return table.gather(0, (values.flatten() * 1023).round().long()).view(values.shape).clamp(0, 1)


def _minimise(cost: Callable[[], Tensor], parameter: Tensor, rate: float, least: float) -> float:
    optimiser, last = torch.optim.Adam([parameter], rate), math.inf
    for _ in range(MOST_INNER_STEPS):
        (parameter.grad,) = torch.autograd.grad(value := cost(), parameter)
        optimiser.step()
        parameter.data.clamp_(min=least)
        if abs(last - (last := value.item())) < INNER_GAP:
            break
    return last


def ji(target: Tensor, canvas: Canvas) -> Tensor:
    """Wiener-filter the picture (equation 3), then fit a tone curve that brings it into range."""
    transfer = canvas.transfer[0]
    spectrum = (
        torch.fft.rfft2(canvas.padded(target))
        * transfer.conj()
        / (transfer.abs().square() + WIENER_K)
    )
    wide = canvas.cropped(torch.fft.irfft2(spectrum, canvas.shape))
    if wide.max() - wide.min() < 1e-4:
        return target
    values = (wide - wide.min()) / (wide.max() - wide.min())
    mode = (float(values.histc(1000, 0, 1).argmax()) + 0.5) / 1000
    lengths, slope = (
        target.new_tensor(start, requires_grad=True) for start in ([0.25, 0.25], [1.0])
    )

    def cost() -> Tensor:
        return (canvas.seen(_tone_mapped(values, mode, lengths, slope)) - target).square().mean()

    last = math.inf
    with torch.enable_grad():
        for _ in range(MOST_OUTER_STEPS):
            _minimise(cost, lengths, LENGTH_RATE, 0)
            if abs(last - (last := _minimise(cost, slope, SLOPE_RATE, 1))) < OUTER_GAP:
                break
    return _tone_mapped(values, mode, lengths, slope)
