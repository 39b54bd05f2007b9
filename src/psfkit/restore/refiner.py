"""The default method's network: it chooses between two deconvolutions and mends what is left."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from psfkit.networks.integers import SIGNED, STEP, UNSIGNED, as_if_bytes
from psfkit.networks.precision import convolution_dtype, reduced_precision
from psfkit.networks.shuffles import enlarged, pixels
from psfkit.optics.mtf import probe_otf
from psfkit.restore.evidence import Evidence
from psfkit.restore.traits import Method

SCENE_GRADIENTS = (0.07, 0.2)  # a cautious deconvolution and a bold one
DIFFERENCE_GAIN = 8.0  # brings what a deconvolution changes to about unit size
INPUT_GAINS = (2.0, DIFFERENCE_GAIN, DIFFERENCE_GAIN)
INPUT_STEP = 1 / 256  # of a bounded network's inputs, in the root code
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

    def __init__(self, width: int, hidden: int, facts: int, bounded: bool) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, hidden, 3, padding=1, bias=False)
        self.second = nn.Conv2d(hidden, width, 3, padding=1, bias=False)
        self.threshold = nn.Linear(facts, hidden)
        self.gain = nn.Linear(facts, hidden, bias=False)
        self.bounded = bounded
        nn.init.zeros_(self.gain.weight)
        with torch.no_grad():
            self.second.weight.mul_(0.5)
            self.threshold.weight.mul_(0.2)

    def settings(self, facts: Tensor) -> tuple[Tensor, Tensor]:
        """Return the thresholds and the gains, (N, hidden)."""
        gain = 1 + self.gain(facts)
        return self.threshold(facts), gain.relu() if self.bounded else gain

    def forward(self, maps: Tensor, facts: Tensor) -> Tensor:
        threshold, gain = (one[..., None, None] for one in self.settings(facts))
        hidden = self.first(maps).add_(threshold)
        if self.bounded:
            return self.second(as_if_bytes(hidden * gain, UNSIGNED, self.training)).add_(maps)
        return self.second(hidden.relu_() * gain).add_(maps)


class Up(nn.Conv2d):
    """Adds a coarse map to the next finer one."""

    def __init__(self, coarse: int, fine: int) -> None:
        super().__init__(coarse, 4 * fine, 1)

    def forward(self, maps: Tensor, skip: Tensor) -> Tensor:  # type: ignore[override]
        return enlarged(super().forward(maps), skip)


def through_levels(
    layers: Any, inputs: Tensor, facts: Tensor, kept: Callable[[Tensor], Tensor]
) -> Tensor:
    """Return the output of a `Refiner`'s layers, or their twins'. Maps are stored as `kept`."""

    def block(number: int, maps: Tensor) -> Tensor:
        return kept(layers.blocks[number](kept(maps), facts))

    fine = block(0, layers.stem(inputs))
    middle = block(1, layers.down[0](fine))
    coarse = block(2, layers.down[1](middle))
    middle = block(3, layers.up[0](coarse, middle))
    return layers.head(block(4, layers.up[1](middle, fine)))


class Refiner(nn.Module):
    """A residual U-Net at a half, a quarter and an eighth of the resolution.

    `hidden` is the width within each block. A `bounded` network keeps its maps within what bytes
    hold, and rounds them as it trains, so it can run in integers.
    """

    def __init__(
        self,
        widths: tuple[int, int, int] = (32, 64, 96),
        facts: int = 48,
        hidden: Sequence[int] | None = None,
        bounded: bool = False,
    ) -> None:
        super().__init__()
        fine, middle, coarse = widths
        levels = fine, middle, coarse, middle, fine
        hidden = list(hidden or levels)
        self.config = {"widths": list(widths), "facts": facts, "hidden": hidden, "bounded": bounded}
        self.bounded = bounded
        self.facts = nn.Sequential(
            nn.Linear(FACTS, facts), nn.SiLU(), nn.Linear(facts, facts), nn.SiLU()
        )
        self.stem = nn.Conv2d(9, fine, 4, 2, 1)
        self.down = nn.ModuleList([nn.Conv2d(fine, middle, 2, 2), nn.Conv2d(middle, coarse, 2, 2)])
        self.up = nn.ModuleList([Up(coarse, middle), Up(middle, fine)])
        self.blocks = nn.ModuleList(
            Block(width, within, facts, bounded)
            for width, within in zip(levels, hidden, strict=True)
        )
        # For each pixel of a 2x2 cell: three residuals, and the share of the bold deconvolution.
        self.head = nn.Conv2d(fine, 16, 3, padding=1, bias=False)
        nn.init.zeros_(self.head.weight)
        self.twin: Callable[[list[Tensor], Tensor], Tensor] | None = None  # runs in its place

    def forward(self, evidence: Evidence, border: int = 0) -> tuple[Tensor, Tensor]:
        """Return the root code of the tiles and of the result, less `border` on every side.

        What is left must be a multiple of 8 pixels wide.
        """
        code, cautious, bold = evidence.deconvolved(SCENE_GRADIENTS, border)
        return code, self.refine(code, cautious, bold, facts_of(evidence))

    def refine(self, code: Tensor, cautious: Tensor, bold: Tensor, facts: Tensor) -> Tensor:
        """Return the result for tiles and two deconvolutions of them; `bold` is overwritten."""
        inputs = [code - 0.5, cautious - code, bold.sub_(cautious)]
        output = (self.twin or self._in_floats)(inputs, self.facts(facts))
        residual, share = pixels(output).split([3, 1], 1)
        return torch.add(cautious, residual, alpha=1 / DIFFERENCE_GAIN).addcmul_(bold, share)

    def _in_floats(self, inputs: list[Tensor], facts: Tensor) -> Tensor:
        def kept(maps: Tensor, step: float = STEP) -> Tensor:
            return as_if_bytes(maps, SIGNED, self.training, step) if self.bounded else maps

        dtype = convolution_dtype(facts.device)
        parts = zip(INPUT_GAINS, inputs, strict=True)
        maps = torch.cat([gain * kept(part, INPUT_STEP).to(dtype) for gain, part in parts], 1)
        with reduced_precision(facts.device):
            maps = maps.contiguous(memory_format=torch.channels_last)
            return through_levels(self, maps, facts, kept).float()


class Bayer(Refiner):
    """The refiner for demosaiced RGGB tiles. It knows which of their values were measured."""

    def for_red_at(self, x: int, y: int) -> Method:
        """Return the method for another mosaic, which a mirror turns into RGGB."""
        axes = [-1] * x + [-2] * y

        def restore(evidence: Evidence, border: int) -> tuple[Tensor, Tensor]:
            light, kernels = evidence.light.flip(axes), evidence.kernels.flip(axes)
            code, result = self(replace(evidence, light=light, kernels=kernels), border)
            return code.flip(axes), result.flip(axes)

        return restore if axes else self
