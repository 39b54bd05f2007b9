"""What the strongest edges of a patch tell of its blur.

A power spectrum has no phase, so it cannot show coma. But a scene's slopes are sparse, and blur
makes them less so. Keeping only the strongest slopes gives a sketch that is nearer to the scene
than the patch is, and the patch's spectrum against the sketch's leans as the kernel does.
"""

import math
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from psfkit.optics.otf import half_spectrum

PATCH_PX = 64
# Each sketch is of the slopes filtered by f ** power * exp(-(f / cut) ** 2), f in cycles per pixel.
SKETCHES = ((0, 0.3), (1, 0.25), (0.5, 0.12))
STRONG = 3.0  # a slope of this many times the mean energy keeps a quarter of its size
TAPER_PX = 10


@cache
@torch.inference_mode(False)
def _filters(device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the window of a patch's slopes, and the filter of each sketch."""
    steps = torch.arange(PATCH_PX - 1, device=device)
    edge = ((torch.minimum(steps, steps.flip(0)) + 0.5) / TAPER_PX).clamp(max=1)
    taper = (math.pi / 2 * edge).sin().square()
    frequency = torch.hypot(*half_spectrum((PATCH_PX, PATCH_PX), device))
    bands = [frequency**power * (-(frequency / cut).square()).exp() for power, cut in SKETCHES]
    return taper * taper[:, None], torch.stack(bands).to(torch.complex64)


def edge_spectra(light: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return half spectra of patches of one colour (n, PATCH_PX, PATCH_PX), at unit strength.

    They are the power of the slopes (n, 1, ...), that of each sketch (n, sketches, ...), and the
    cross spectrum of the slopes with each sketch.
    """
    taper, bands = _filters(light.device)
    # Both diagonals' slopes lie at a cell's centre, so a mirrored patch gives mirrored spectra.
    falling, rising = light[:, 1:, 1:] - light[:, :-1, :-1], light[:, 1:, :-1] - light[:, :-1, 1:]
    slopes = F.pad(torch.stack([falling, rising], 1).mul_(taper), [0, 1, 0, 1])
    slopes /= slopes.square().mean((1, 2, 3), keepdim=True).sqrt() + 1e-7
    spectra = torch.fft.rfft2(slopes, norm="ortho")[:, None]
    filtered = torch.fft.irfft2(spectra * bands[:, None], norm="ortho")
    energy = filtered.square().sum(2, keepdim=True)
    typical = energy.mean((3, 4), keepdim=True) + 1e-12
    kept = energy.div_(energy + STRONG * typical).square_().mul_(typical.rsqrt())
    sketches = torch.fft.rfft2(filtered.mul_(kept), norm="ortho")

    def product(first: Tensor, second: Tensor) -> Tensor:
        return torch.add(*(first * second.conj()).unbind(2))

    return (
        product(spectra, spectra).real,
        product(sketches, sketches).real,
        product(spectra, sketches),
    )


def coherences(power: Tensor, sketched: Tensor, real: Tensor, imaginary: Tensor) -> Tensor:
    """Return three maps for each sketch, of about unit size, from averages of `edge_spectra`.

    All are (n, maps, bins). The last third are odd in the frequency.
    """
    power, sketched = power + 1e-6, sketched + 1e-7
    scale = (power * sketched).rsqrt()
    ratio = (sketched / power).log()
    return torch.cat([(ratio + 3) / 3, 3 * real * scale - 1, 6 * imaginary * scale], 1)
