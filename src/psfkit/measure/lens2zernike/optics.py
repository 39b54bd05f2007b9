"""The differentiable optics layer, for Noll's terms 2 to 37 in waves, (..., TERMS).

A picture does not tell its f-number or its pixels' size. So wavefronts are those of a lens whose
pixel pitch is the wavelength times the f-number, as a phone's is.
"""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.optics import zernike
from psfkit.optics.pupil import psf_from_wavefront

TERMS, KERNEL_PX, MAP_PX = 36, 33, 32
# W(x) and -W(-x) have one PSF, so the terms of even order share one unknown sign.
TWIN = tuple(1.0 if zernike.noll_orders(j)[0] % 2 else -1.0 for j in range(2, TERMS + 2))


def psf_of(waves: Tensor) -> Tensor:
    return psf_from_wavefront(
        F.pad(waves, [1, 0]), wavelength_nm=1000, f_number=1, pitch_um=1, size=KERNEL_PX
    )


@cache
@torch.inference_mode(False)
def _maps(device: torch.device) -> Tensor:
    axis = (torch.arange(MAP_PX, device=device) + 0.5) * (2 / MAP_PX) - 1
    x, y = torch.meshgrid(axis, axis, indexing="xy")
    return zernike.basis(TERMS + 1, x, y)[1:] * (torch.hypot(x, y) <= 1)


def phase_map(waves: Tensor) -> Tensor:
    """Return the wavefronts over the pupil, (..., MAP_PX, MAP_PX), with zero outside it."""
    return torch.tensordot(waves, _maps(waves.device), 1)


def turned(waves: Tensor, angle: Tensor) -> Tensor:
    """Return wavefronts turned by `angle` (...) radians, from x towards y."""
    return zernike.turned(F.pad(waves, [1, 0]), angle)[..., 1:]


def mirrored(waves: Tensor) -> Tensor:
    """Return wavefronts turned upside down."""
    return zernike.mirrored(F.pad(waves, [1, 0]))[..., 1:]


def nearer_twin(waves: Tensor, other: Tensor) -> Tensor:
    """Return each wavefront or its twin, whichever lies nearer to `other`."""
    twin = waves * waves.new_tensor(TWIN)
    return torch.where(((twin - waves) * other).sum(-1, keepdim=True) > 0, twin, waves)
