"""Random wavefronts of the library's designs, in the terms and the units of Lens2Zernike."""

import math
from functools import cache

import torch
from torch import Tensor

from psfkit.measure.lens2zernike.optics import TERMS, turned
from psfkit.optics import zernike
from psfkit.optics.radial import at_heights
from psfkit.optics.spots import pupil_samples
from psfkit.profiles import library
from psfkit.profiles.library import PUPIL_RAYS, Lens
from psfkit.training.draws import choice, uniform

STOPS = (0.875, 0.75, 0.75, 0.625, 0.5)
WORST_RMS_PX = (1.5, 4.5)
FOCUS_WAVES = 0.03  # RMS; no camera focuses exactly
LEAST_PASSED = 0.9  # where less of the pupil passes, the design's wavefront is not known
DEFOCUS, GREEN = 2, slice(2, 4)  # among the terms from 2 up, and among the library's wavelengths


@cache
def _stopped(stop: float) -> Tensor:
    """Return the matrix from the library's terms to those over a smaller pupil."""
    pupil = pupil_samples(PUPIL_RAYS)
    whole = zernike.basis(library.TERMS, *(stop * pupil))
    return (
        torch.linalg.lstsq(zernike.basis(library.TERMS, *pupil).T, whole.T)
        .solution[1 : TERMS + 1]
        .T
    )


@cache
def _rays() -> Tensor:
    """Return where each term sends the rays, in pixels for a wave, (TERMS, 2, rays)."""
    return 2 * zernike.slopes(TERMS + 1, *pupil_samples(256))[1:]


def _centred(waves: Tensor) -> Tensor:
    """Return wavefronts tilted to put their centroid at zero; no picture shows another tilt."""
    shifts = waves @ _rays().mean(2)
    return torch.cat([waves[..., :2] - shifts / _rays()[0, 0].mean(), waves[..., 2:]], -1)


def draw_wavefront(lens: Lens) -> Tensor:
    """Return the terms (TERMS,) at a random point of a lens that is focused on its axis."""
    stop = choice(STOPS)
    passed = lens.passes[:, pupil_samples(PUPIL_RAYS).norm(dim=0) < stop].float().mean(1)
    known = max(int((passed > LEAST_PASSED).cumprod(0).sum()), 2)
    table = lens.wavefronts_um[:known, GREEN].mean(1) @ _stopped(stop)
    table[:, DEFOCUS] -= table[0, DEFOCUS].clone()
    table = _centred(table)
    worst = torch.tensordot(table, _rays(), 1).square().sum(1).mean(1).sqrt().max()
    waves = at_heights(table, torch.rand(1).sqrt())[0] * (uniform(*WORST_RMS_PX) / worst)
    waves[DEFOCUS] += FOCUS_WAVES * torch.randn(())
    return turned(waves, torch.tensor(uniform(0, 2 * math.pi)))
