"""One Gauss-Newton step for one region of the chart."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from psfkit.measure.capture import Capture
from psfkit.measure.chart.basis import Basis
from psfkit.measure.chart.normal import Phases, Posterior
from psfkit.measure.chart.nuisance import Nuisance
from psfkit.measure.chart.spot import Spot
from psfkit.measure.chart.windows import Region, Windows
from psfkit.optics.otf import half_spectrum

LEAST_NOISE = 0.003  # of the white level; even a noiseless shot is not quite the model
OUTLIER = 1.6  # a disc is left out if its residual is this many times the region's median
OUTLIER_FLOOR = 0.006  # below this share of the contrast a residual does no harm
SLOWEST_RIPPLE = 0.05  # cycles per pixel; slower patterns are shading
RIPPLE_PROMINENCE = 12.0  # in power, over other waves of the same length


@dataclass(frozen=True, eq=False)
class Step:
    """A region after one step."""

    region: Region
    noise: Tensor  # a draw of the kernels' error: what every other disc says, less the rest
    used: Tensor  # (n,) bool
    misfit: Tensor  # (n,): the RMS residual before the step, as a share of the contrast
    ripple: float = 0.0  # the amplitude of a regular pattern in the residual, or 0


def _ripple(spectra: Tensor, samples: Tensor) -> float:
    """Return the amplitude of a wave that stands out of the spectra of n discs' residuals."""
    power = torch.view_as_real(spectra).square().sum((0, 3)).flatten() + 1e-12
    frequency = torch.hypot(*half_spectrum((spectra.shape[1],) * 2, power.device)).flatten()
    ring = (frequency * spectra.shape[1]).round().long()
    usual = (ring.bincount(power.log()) / ring.bincount()).exp()[ring]
    standing = (power > RIPPLE_PROMINENCE * usual) & (frequency > SLOWEST_RIPPLE)
    return float(2 * ((power * standing).max() / samples.square().sum()).sqrt())


def _weights(used: Tensor) -> Tensor:
    """Return weights (2, n) that add the discs up, and that take every other from the rest."""
    every = used.float()
    signs = every * (1 - 2 * (used.cumsum(0) % 2))
    signs -= every * signs.sum() / every.sum()
    return torch.stack([every, signs * (every.sum() / (signs.square().sum() + 1e-9)).sqrt()])


def step(capture: Capture, region: Region, basis: Basis, phases: Phases, reshape: bool) -> Step:
    """Return the region fitted better. Without `reshape` only its kernels change, but finely."""
    spot = None if reshape else Spot.of(region.kernels)
    start = spot.taken_from(region.kernels) if spot else region.kernels
    values = basis.values(start)
    seen = Windows(capture, replace(region, kernels=basis.kernels(values)), spot)
    residual = seen.residual()
    squares = torch.linalg.vector_norm(residual, dim=(2, 3)).square()
    samples = seen.mask.sum((2, 3)).expand_as(squares)
    misfit = (squares.sum(1) / samples.sum(1)).sqrt() / region.kernels.sum((1, 2)).abs().mean()
    used = misfit <= OUTLIER * misfit.median() + OUTLIER_FLOOR
    weights, count = _weights(used), int(used.sum())
    variance = (weights[0] @ squares) / (weights[0] @ samples) + LEAST_NOISE**2
    posterior = Posterior(basis, basis.envelope(start), variance)

    spectra = torch.fft.rfft2(residual)
    matched = torch.view_as_real(spectra * seen.spectra[:, None].conj())
    sums = torch.view_as_complex(torch.tensordot(weights, matched, 1)) * seen.spots.conj()
    right = basis.adjoint(seen.kernels_of(sums)).transpose(0, 1)
    right[:, 0] -= posterior.pull(values)
    correlations = phases.correlations(seen.spectra[used], seen.spots, seen.reach)
    changes = posterior.solve(correlations, right)
    changes[:, 0] += values

    if spot:
        kernels, noise = spot.put_into(basis.kernels(changes.transpose(0, 1)))
        green = spectra.shape[1] // 2
        ripple = _ripple(spectra[used, green], samples[used, green])
        return Step(replace(region, kernels=kernels), noise, used, misfit, ripple)

    nuisance = Nuisance(seen, used, phases.density)
    gradients = nuisance.gradients(residual, spectra)
    overlap = basis.adjoint(nuisance.overlap()) * count
    # The overlap knows only each colour's density, so its matrix must know no more.
    even = correlations.mean((1, 2), keepdim=True).expand_as(correlations)
    mimicry = posterior.solve(even, overlap)
    left = weights @ gradients - (right @ mimicry.mT @ nuisance.spread).sum(0)
    common = nuisance.common_steps(left / count, overlap @ mimicry.mT / count)
    changes -= common @ nuisance.spread.mT @ mimicry
    region = nuisance.moved(common[0] + nuisance.own_steps(gradients - gradients[used].mean(0)))
    kernels, noise = basis.kernels(changes.transpose(0, 1))
    return Step(replace(region, kernels=kernels), noise, used, misfit)
