"""The default method's network: it chooses between two deconvolutions and mends what is left."""

from collections.abc import Callable
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from psfkit.networks.precision import convolution_dtype, reduced_precision
from psfkit.networks.shuffles import enlarged, pixels
from psfkit.optics.mtf import probe_otf
from psfkit.restore.evidence import Evidence

SCENE_GRADIENTS = (0.07, 0.2)  # a cautious deconvolution and a bold one
DIFFERENCE_GAIN = 8.0  # brings what a deconvolution changes to about unit size
FACTS = 2 + 2 + 3 * 4


def facts_of(evidence: Evidence) -> Tensor:
    """Return the noise, how sure the PSF is, and each colour's MTF in four bands, (N, FACTS)."""
    transfer = probe_otf(evidence.kernels).abs()
    uncertainty = evidence.uncertainty[:, None]
    parts = (
        evidence.noise.log() + 5,
        10 * uncertainty,
        (uncertainty + 0.01).log() + 3,
        3 * transfer.unflatten(2, (4, -1)).mean(3).flatten(1) - 1.5,
    )
    return torch.cat(parts, 1)


class Block(nn.Module):
    """Two convolutions beside a skip. The facts set the threshold and gain of the ReLU between."""

    def __init__(self, width: int, facts: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.second = nn.Conv2d(width, width, 3, padding=1, bias=False)
        self.threshold = nn.Linear(facts, width)
        self.gain = nn.Linear(facts, width, bias=False)
        nn.init.zeros_(self.gain.weight)
        with torch.no_grad():
            self.second.weight.mul_(0.5)
            self.threshold.weight.mul_(0.2)

    def forward(self, maps: Tensor, facts: Tensor) -> Tensor:
        threshold, gain = self.threshold(facts), 1 + self.gain(facts)[..., None, None]
        if len(maps) == 1:  # the convolutions can take on both, which saves two passes
            hidden = F.conv2d(maps, self.first.weight, threshold[0], padding=1).relu_()
            return F.conv2d(hidden, self.second.weight * gain, padding=1).add_(maps)
        hidden = self.first(maps).add_(threshold[..., None, None]).relu_()
        return self.second(hidden * gain).add_(maps)


class Refiner(nn.Module):
    """A residual U-Net at a half, a quarter and an eighth of the resolution."""

    def __init__(self, widths: tuple[int, int, int] = (32, 64, 96), facts: int = 48) -> None:
        super().__init__()
        self.config = {"widths": list(widths), "facts": facts}
        fine, middle, coarse = widths
        self.facts = nn.Sequential(
            nn.Linear(FACTS, facts), nn.SiLU(), nn.Linear(facts, facts), nn.SiLU()
        )
        self.stem = nn.Conv2d(9, fine, 4, 2, 1)
        self.down = nn.ModuleList([nn.Conv2d(fine, middle, 2, 2), nn.Conv2d(middle, coarse, 2, 2)])
        self.up = nn.ModuleList([nn.Conv2d(coarse, 4 * middle, 1), nn.Conv2d(middle, 4 * fine, 1)])
        self.blocks = nn.ModuleList(Block(w, facts) for w in (fine, middle, coarse, middle, fine))
        # For each pixel of a 2x2 cell: three residuals, and the share of the bold deconvolution.
        self.head = nn.Conv2d(fine, 16, 3, padding=1, bias=False)
        nn.init.zeros_(self.head.weight)

    def forward(self, evidence: Evidence, border: int = 0) -> tuple[Tensor, Tensor]:
        """Return the root code of the tiles and of the result, less `border` on every side.

        What is left must be a multiple of 8 pixels wide.
        """
        code, cautious, bold = evidence.deconvolved(SCENE_GRADIENTS, border)
        return code, self.refine(code, cautious, bold, facts_of(evidence))

    def refine(self, code: Tensor, cautious: Tensor, bold: Tensor, facts: Tensor) -> Tensor:
        """Return the result for tiles and two deconvolutions of them; `bold` is overwritten."""
        steps = cautious - code, bold.sub_(cautious)
        facts = self.facts(facts)
        dtype = convolution_dtype(code.device)
        inputs = torch.cat([part.to(dtype) for part in (code - 0.5, *steps)], 1)
        inputs[:, :3] *= 2
        inputs[:, 3:] *= DIFFERENCE_GAIN
        with reduced_precision(code.device):
            maps = self.stem(inputs.contiguous(memory_format=torch.channels_last))
            fine = self.blocks[0](maps, facts)
            middle = self.blocks[1](self.down[0](fine), facts)
            coarse = self.blocks[2](self.down[1](middle), facts)
            middle = self.blocks[3](enlarged(self.up[0](coarse), middle), facts)
            fine = self.blocks[4](enlarged(self.up[1](middle), fine), facts)
            output = self.head(fine)
        residual, share = pixels(output.float()).split([3, 1], 1)
        result = torch.add(cautious, residual, alpha=1 / DIFFERENCE_GAIN)
        return result.addcmul(steps[1], share)


class Bayer(Refiner):
    """The refiner for demosaiced RGGB tiles. It knows which of their values were measured."""

    def for_red_at(self, x: int, y: int) -> Callable[[Evidence, int], tuple[Tensor, Tensor]]:
        """Return the method for another mosaic, which a mirror turns into RGGB."""
        axes = [-1] * x + [-2] * y

        def restore(evidence: Evidence, border: int) -> tuple[Tensor, Tensor]:
            light, kernels = evidence.light.flip(axes), evidence.kernels.flip(axes)
            code, result = self(replace(evidence, light=light, kernels=kernels), border)
            return code.flip(axes), result.flip(axes)

        return restore if axes else self
