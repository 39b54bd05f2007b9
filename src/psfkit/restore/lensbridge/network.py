"""LensBridge as a correction method."""

import math
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from psfkit.networks.precision import reduced_precision
from psfkit.optics.coding import root_decode, root_encode
from psfkit.optics.frame import Frame
from psfkit.optics.overview import Overview
from psfkit.restore.deglare import share_in_shadows
from psfkit.restore.evidence import Evidence
from psfkit.restore.lensbridge.backbones import backbone_of
from psfkit.restore.lensbridge.lora import Branch, attach, steered
from psfkit.restore.lensbridge.prior import (
    CONDITION_WIDTH,
    Attention,
    Codebook,
    Predictor,
    PSFEncoder,
)
from psfkit.restore.lensbridge.spectrum import RINGS, low_change, on_tiles, thumbnail, with_veil
from psfkit.restore.traits import Method, Traits

USUAL_VEIL = 0.04  # brings a veil to about unit size


def _critic(width: int = 32) -> nn.Module:
    """Return a patch discriminator of fine detail."""
    return nn.Sequential(
        *(nn.Conv2d(3, width, 4, 2), nn.LeakyReLU(0.2)),
        *(nn.Conv2d(width, 2 * width, 4, 2), nn.LeakyReLU(0.2)),
        nn.Conv2d(2 * width, 1, 3),
    )


class GlareEncoder(nn.Module):
    """Turns the veils (N, 3, SIDE, SIDE) of whole frames into the glare branch's condition.

    One for each tile would show the tiles' edges in smooth shadows.
    """

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.features, self.out = nn.Conv2d(3, width, 2, 2), nn.Linear(width, CONDITION_WIDTH)

    def forward(self, veils: Tensor) -> Tensor:
        with reduced_precision(veils.device):
            maps = self.features(veils / USUAL_VEIL).tanh()
        return self.out(4 * maps.float().mean((2, 3)))


class LensBridge(nn.Module):
    """Blind correction of aberration and, if it `retones`, of one lens's glare."""

    published: ClassVar[dict[str, Any]] = {"backbone": {"name": "stabilityai/sd-turbo"}}
    clear: Tensor  # the mean amplitude of clear photographs
    gain: Tensor  # the lens's amplitude gain

    def __init__(self, backbone: dict[str, Any] | None = None, retones: bool = False) -> None:
        super().__init__()
        self.backbone, self.retones = backbone_of(backbone or {}), retones
        self.encoder, self.codebook, self.predictor = PSFEncoder(), Codebook(), Predictor()
        self.attention, self.critic = Attention(), _critic()
        self.aberration = Branch(self.backbone.layers(), CONDITION_WIDTH)
        self.register_buffer("clear", torch.ones(3, RINGS))
        if retones:
            self.glare = Branch(self.backbone.layers(), CONDITION_WIDTH)
            self.glare_encoder = GlareEncoder()
            self.register_buffer("gain", torch.ones(3, RINGS))
        attach(self.backbone.layers())

    @property
    def config(self) -> dict[str, Any]:
        return {"backbone": self.backbone.config, "retones": self.retones}

    @property
    def traits(self) -> Traits:
        return Traits(on=self.on, patch_px=self.backbone.steps_px, retones=self.retones)

    def rebuilt(self, **changes: Any) -> Self:
        """Return a network of another configuration, with those of these parts that still fit."""
        other = type(self)(**self.config | changes)
        new = ("backbone", "aberration", "glare") if "backbone" in changes else ()
        kept = {k: t for k, t in self.state_dict().items() if k.split(".")[0] not in new}
        other.load_state_dict(kept, strict=False)
        return other

    def predicted(self, code: Tensor, centres: Tensor) -> Tensor:
        with reduced_precision(code.device):
            return self.predictor(code, centres)

    def restored(self, code: Tensor, prior: Tensor, veils: Tensor | None = None) -> Tensor:
        """Return tiles restored under their quantised priors, and the veils of their frames."""
        branches = [(self.aberration, self.attention(prior))]
        if veils is not None:
            branches.append((self.glare, self.glare_encoder(veils)))
        with steered(*branches), reduced_precision(code.device):
            return self.backbone(code)

    def sharpened(self, code: Tensor, centres: Tensor) -> Tensor:
        """Return tiles restored by the aberration branch alone, under the priors that they show."""
        return self.restored(code, self.codebook(self.predicted(code, centres))[0])

    def veils_of(self, thumbnails: Tensor) -> Tensor:
        """Return the glare-dominant part of frames. The rest is aberration-dominant."""
        return -low_change(thumbnails, 1 / self.gain)

    def deglared(self, code: Tensor, centres: Tensor, veils: Tensor, windows: Tensor) -> Tensor:
        """Return tiles restored by both branches, each told its own part of the picture.

        The glare branch has one condition for the frame, so the veil is first made even.
        """
        light, here = root_decode(code), on_tiles(veils, windows, code.shape[-1])
        prior, _ = self.codebook(self.predicted(root_encode(light - here), centres))
        evened = with_veil(light, veils.mean((2, 3), keepdim=True) - here)
        return self.restored(root_encode(evened), prior, veils)

    def on(self, frame: Frame) -> Method:
        """Return the method for the tiles of one frame."""
        veil = None
        if self.retones:
            overview = Overview.of(frame)
            veil = self.veils_of(thumbnail(overview.mean))
            veil = veil * share_in_shadows(veil, overview)

        def restore(evidence: Evidence, border: int) -> tuple[Tensor, Tensor]:
            assert evidence.probes
            code, centres = evidence.code(border), evidence.probes.centres
            if veil is None:
                return code, self.sharpened(code, centres)
            windows = windows_of(centres, code.shape[-1], frame.size_px)
            return code, self.deglared(code, centres, veil.expand(len(code), -1, -1, -1), windows)

        return restore


def windows_of(centres: Tensor, size_px: int, frame_px: tuple[int, int]) -> Tensor:
    """Return the windows of tiles whose centres (N, 2) are in half-diagonals."""
    spans = torch.cat([centres * math.hypot(*frame_px), torch.full_like(centres, size_px)], 1)
    return spans / centres.new_tensor(2 * frame_px)
