"""The three stages of PIABC on the tiles of a frame, each tile being one of the paper's patches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from psfkit.networks.interpolator import Cells, Interpolator
from psfkit.optics.coding import root_encode
from psfkit.optics.otf import centred_axis, otf
from psfkit.optics.wiener import wiener_spectra
from psfkit.restore.evidence import Evidence, Probes
from psfkit.restore.piabc.assembly import LAYOUTS, QUARTERS, assembly_weights
from psfkit.restore.refiner import Refiner, facts_of
from psfkit.restore.traits import Traits

NOISE_TO_SIGNAL = 0.01  # the paper's K
SCENE_GRADIENT = 0.16  # of the second filter, which follows the photograph's noise


@dataclass(frozen=True, eq=False)
class Compiled:
    """What the U-Net is given, in the root code."""

    photo: Tensor
    filtered: Tensor  # with the paper's filter
    adapted: Tensor  # with the second filter; the same where the network has none
    between: Tensor | None  # (N, m, 3, k, k): the kernels at the queries
    queried: Tensor  # (N, 1, H, W): the share of their results


def flat_gain(transfer: Tensor, constant: float) -> Tensor:
    """Return the filter of equation 23 over the OTF's conjugate, scaled to leave flat areas."""
    return (1 + constant) / (transfer.real.square() + transfer.imag.square() + constant)


class PIABC(nn.Module):
    """With `informed`, the U-Net also sees the photograph, its noise, and a second filter."""

    published: ClassVar[dict[str, Any]] = {
        "interpolator": Interpolator.published,
        "widths": (128, 256, 512),
        "informed": False,
    }

    def __init__(
        self,
        interpolator: dict[str, Any] | None = None,
        widths: tuple[int, int, int] = (32, 64, 96),
        informed: bool = True,
        step_px: int = 128,
        constant: float = NOISE_TO_SIGNAL,
        hidden: Sequence[int] | None = None,
        bounded: bool = False,
    ) -> None:
        super().__init__()
        if step_px not in LAYOUTS or not 0 < constant <= 1:
            raise ValueError(f"it has no form for patches of {step_px} px and a K of {constant}")
        self.interpolator = Interpolator(**interpolator or {})
        self.unet = Refiner(widths, hidden=hidden, bounded=bounded)
        self.informed, self.step_px, self.constant = informed, step_px, constant
        self.assembly = nn.Linear(self.interpolator.head.in_features, 2)  # attention and fusion
        nn.init.zeros_(self.assembly.weight)

    @property
    def config(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("informed", "step_px", "constant")}
        unet = {name: self.unet.config[name] for name in ("widths", "hidden", "bounded")}
        return own | unet | {"interpolator": self.interpolator.config}

    @property
    def traits(self) -> Traits:
        """If informed, its patch is halved where the PSF changes fast."""
        return Traits(probes=QUARTERS, patch_px=(self.step_px // (1 + self.informed), self.step_px))

    def forward(self, evidence: Evidence, border: int = 0) -> tuple[Tensor, Tensor]:
        """Return the root code of the tiles and of the result, less `border` on every side."""
        compiled = self.compiled(evidence, border)
        return compiled.photo, self.refined(compiled, evidence)

    def refined(self, compiled: Compiled, evidence: Evidence) -> Tensor:
        """Return the U-Net's result (section 3.4.3)."""
        first = compiled.photo if self.informed else compiled.filtered
        facts = facts_of(evidence) * self.informed
        return self.unet.refine(first, compiled.filtered, compiled.adapted.clone(), facts)

    def compiled(self, evidence: Evidence, border: int = 0, queried: bool = True) -> Compiled:
        """Return the tiles filtered with the observed kernels and, if `queried`, the interpolated.

        Tiles without probes have one kernel all over.
        """
        size, probes = evidence.light.shape[-1], evidence.probes
        inner = (..., span := slice(border, size - border), span)
        kernels, weights = evidence.kernels[:, None], evidence.light.new_ones(1, 1, 1, 1)
        between = None
        if probes:
            queries = evidence.light.new_tensor(LAYOUTS[self.step_px])
            between, output = self.interpolated(probes)
            attention, fusion = self.assembly(output).unbind(2)
            axis = (centred_axis(size, kernels.device) + 0.5)[span] / probes.step_px
            weights = assembly_weights(
                queries, F.softplus(attention), fusion.sigmoid() * queried, axis
            )
            kernels = torch.cat([probes.kernels, between], 1)
        filtered = adapted = evidence.light.new_zeros(())
        shape, spectrum = (size, size), torch.fft.rfft2(evidence.light, norm="forward")
        priors, doubt = evidence.weights([SCENE_GRADIENT]), evidence.uncertainty
        for kernel, weight in zip(kernels.unbind(1), weights[:, :, None].unbind(1), strict=True):
            transfer = otf(kernel, shape)
            matched = spectrum * transfer.conj()
            light = torch.fft.irfft2(
                matched * flat_gain(transfer, self.constant), shape, norm="forward"
            )
            filtered = torch.addcmul(filtered, weight, light[inner])
            if self.informed:
                (result,) = wiener_spectra(
                    matched.detach(), transfer.detach(), shape, priors, doubt
                )
                light = torch.fft.irfft2(result, shape, norm="forward")
                adapted = torch.addcmul(adapted, weight, light[inner])
        parts = evidence.light[inner], filtered, adapted if self.informed else filtered
        photo, filtered, adapted = map(root_encode, parts)
        return Compiled(photo, filtered, adapted, between, weights[:, 4:].sum(1, keepdim=True))

    def interpolated(self, probes: Probes) -> tuple[Tensor, Tensor]:
        """Return the kernels (N, m, 3, k, k) at the queries, and the decoder's outputs there."""
        kernels, output = self.interpolator(self.cells(probes))
        tiles = len(probes.kernels), -1
        return kernels.unflatten(0, tiles), output.unflatten(0, tiles)

    def cells(self, probes: Probes) -> Cells:
        """Return a cell for each query of each tile."""
        layout = LAYOUTS[self.step_px]
        return Cells(
            probes.kernels.repeat_interleave(len(layout), 0),
            probes.places(QUARTERS).repeat_interleave(len(layout), 0),
            probes.places(layout).flatten(0, 1),
        )
