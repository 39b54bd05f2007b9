"""The network that pools patches of one photograph into a radial PSF field."""

import math
from dataclasses import dataclass, replace
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from psfkit.measure.blind import features
from psfkit.networks.precision import reduced_precision
from psfkit.optics.coding import root_encode
from psfkit.optics.otf import half_spectrum, kernels_from_otf, unsharp_otf
from psfkit.optics.radial import at_heights

LOBES = 4  # pairs of Gaussians in one kernel
LOBE_VALUES = 5  # weight; position and width, each along and across the radius
HEIGHT_WAVES = 6
# How fast each attention head stops listening to patches at other heights.
HEAD_FALLOFF = (0.0, 2.0, 5.0, 12.0)
EDGE_MAPS, FACTS = 96, 4
PARTS = (2 * EDGE_MAPS, FACTS, features.SPECTRAL_FEATURES, features.SKETCH_FEATURES)
MOST_PATCHES, MOST_PHOTOS = 96, 16  # as in training; more do not make the estimator bolder
AT_ONCE = 32  # patches; more would not stay in the cache
TYPICAL_NOISE = 0.006  # in the root code


@dataclass(frozen=True, eq=False)
class Reading:
    """What the estimator makes of a photograph, at the heights asked for.

    `lobes` is (..., heights, 3, LOBES, LOBE_VALUES). `sharpening` (..., 2) is the amount and width
    of the camera's unsharp mask. `uncertainty` (..., heights) is the expected RMS error of the OTF.
    `noise` (..., 2) is the RMS error of luminance and of colour in the root code, compression and
    demosaicing included.
    """

    lobes: Tensor
    sharpening: Tensor
    uncertainty: Tensor
    noise: Tensor

    def first(self) -> Self:
        """Return the reading of the first photograph of a batch."""
        return type(self)(self.lobes[0], self.sharpening[0], self.uncertainty[0], self.noise[0])

    def at(self, heights: Tensor) -> Self:
        """Return one photograph's reading, made at evenly spaced heights 0..1, at other heights."""
        lobes, uncertainty = (
            at_heights(table, heights) for table in (self.lobes, self.uncertainty)
        )
        return replace(self, lobes=lobes, uncertainty=uncertainty)

    def enlarged(self, scale: float) -> Self:
        """Return the reading of the same photograph with so many times the pixels each way."""
        lobes = self.lobes * self.lobes.new_tensor([1] + [scale] * (LOBE_VALUES - 1))
        return replace(self, lobes=lobes, sharpening=self.sharpening * lobes.new_tensor([1, scale]))

    def otfs(self, along: Tensor, across: Tensor) -> Tensor:
        """Return the OTF (..., heights, 3, n) at frequencies ([..., heights,] n).

        The frequencies are measured along the radius, outwards, and across it.
        """
        weight, shift, split, length, width = self.lobes[..., None].unbind(-2)
        mask = unsharp_otf(
            torch.hypot(along, across)[..., None, :],
            *self.sharpening[..., None, None, None].unbind(-4),
        )
        along, across = (2 * math.pi * f[..., None, None, :] for f in (along, across))
        spread = ((length * along).square() + (width * across).square()).clamp(max=60)
        size = weight * (-spread / 2).exp() * (split * across).cos()
        # Green's centroid is zero by convention.
        centroid = (weight * shift).sum(-2, keepdim=True)[..., 1:2, :, :]
        phase = (centroid - shift) * along
        real, imaginary = ((size * part).sum(-2) * mask for part in (phase.cos(), phase.sin()))
        # Sharpening beyond an MTF of 1 is the picture's look, and is not undone.
        excess = (real.square() + imaginary.square())[..., 1:2, :].clamp(min=1).sqrt()
        return torch.complex(real / excess, imaginary / excess)

    def kernels(self, angles: Tensor, size: int) -> Tensor:
        """Return kernels (..., heights, 3, size, size) whose radii run at `angles`."""
        fx, fy = (
            f.flatten()
            for f in torch.broadcast_tensors(*half_spectrum((size, size), angles.device))
        )
        cosine, sine = angles.cos()[..., None], angles.sin()[..., None]
        otfs = self.otfs(fx * cosine + fy * sine, fy * cosine - fx * sine)
        return kernels_from_otf(otfs.unflatten(-1, (size, -1)), size)


class Attention(nn.Module):
    """A transformer layer whose heads favour patches at about the height of the query."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))
        self.key_value = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width))
        self.merge = nn.Linear(width, width)
        self.mix = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, queries: Tensor, patches: Tensor, distance: Tensor) -> Tensor:
        parts = self.query(queries), *self.key_value(patches).chunk(2, -1)
        query, key, value = (p.unflatten(2, (len(HEAD_FALLOFF), -1)).transpose(1, 2) for p in parts)
        bias = -distance.new_tensor(HEAD_FALLOFF).view(-1, 1, 1) * distance[:, None]
        heard = F.scaled_dot_product_attention(query, key, value, bias)
        queries = queries + self.merge(heard.transpose(1, 2).flatten(2))
        return queries + self.mix(queries)


class Estimator(nn.Module):
    """Reads each patch's edges and spectrum, lets the patches confer, and answers by height."""

    def __init__(self, width: int = 192, layers: int = 3) -> None:
        super().__init__()
        self.config = {"width": width, "layers": layers}
        self.edges = nn.Sequential(
            nn.Conv2d(3, 32, 4, 2),
            nn.ReLU(),
            nn.Conv2d(32, 48, 3, 2),
            nn.ReLU(),
            nn.Conv2d(48, 48, 3),
            nn.ReLU(),
            nn.Conv2d(48, EDGE_MAPS, 3, 2),
            nn.ReLU(),
        )
        self.spectrum = nn.Sequential(nn.Linear(features.SPECTRAL_FEATURES, 2 * width), nn.GELU())
        self.sketch = nn.Sequential(nn.Linear(features.SKETCH_FEATURES, width), nn.GELU())
        self.patch = nn.Sequential(
            nn.Linear(2 * EDGE_MAPS + FACTS + 3 * width, 2 * width),
            nn.GELU(),
            nn.Linear(2 * width, width),
        )
        self.place = nn.Linear(HEIGHT_WAVES + 2, width)
        self.confer = nn.ModuleList(Attention(width) for _ in range(layers))
        self.answer = Attention(width)
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, 3 * LOBES * LOBE_VALUES + 2 + 5)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(
        self, described: Tensor, points: Tensor, heights: Tensor, photos: Tensor | int = 1
    ) -> Reading:
        """Answer at heights (B, m) from what `describe` made of patches at points (B, n, 2).

        Points and heights are in half-diagonals from the frame's centre. `photos` (B, 1) is how
        many photographs the patches are from: one scene misleads more than several do.
        """
        return self.pool(self._digest(described), points, heights, photos)

    def read(self, light: Tensor, points: Tensor) -> Tensor:
        """Return what `pool` needs of each patch, (n, width)."""
        parts = map(self.describe, light.split(AT_ONCE), points.split(AT_ONCE), strict=True)
        return self._digest(torch.cat(list(parts)))

    def _digest(self, described: Tensor) -> Tensor:
        maps, facts, spectrum, sketch = described.float().split(PARTS, -1)
        with reduced_precision(described.device, self.training):
            parts = maps, self.spectrum(spectrum), facts, self.sketch(sketch)
            return self.patch(torch.cat(parts, -1))

    def pool(
        self, patches: Tensor, points: Tensor, heights: Tensor, photos: Tensor | int
    ) -> Reading:
        """Answer as `forward` does, from what `read` made of the patches."""
        count, own = min(points.shape[1], MOST_PATCHES), points.norm(dim=-1)
        variety = 1 - torch.as_tensor(photos).to(points).clamp(max=MOST_PHOTOS).rsqrt()

        def place(at: Tensor) -> Tensor:
            orders = torch.arange(1, HEIGHT_WAVES + 1, device=at.device)
            waves = F.pad((math.pi / 2 * at[..., None] * orders).cos(), (0, 1), value=count**-0.5)
            return self.place(torch.cat([waves, variety.expand_as(at)[..., None]], -1)).float()

        with reduced_precision(points.device, self.training):
            patches = patches + place(own)
            for layer in self.confer:
                patches = layer(patches, patches, (own[:, :, None] - own[:, None]).abs())
            queries = place(heights) + patches.mean(1, keepdim=True)
            queries = self.answer(queries, patches, (heights[:, :, None] - own[:, None]).abs())
        values = self.head(self.norm(queries))
        blur, doubt, noise, mask = values.split([values.shape[-1] - 5, 1, 2, 2], -1)
        amount, width = mask.mean(1).unbind(-1)
        return Reading(
            lobes=_lobes(blur),
            sharpening=torch.stack([F.softplus(2 * amount - 1), 0.5 + width.sigmoid()], -1),
            uncertainty=0.005 + 0.1 * doubt[..., 0].exp(),
            noise=TYPICAL_NOISE * noise.mean(1).exp(),
        )

    def describe(self, light: Tensor, points: Tensor) -> Tensor:
        """Return what each patch (n, 3, 64, 64) at points (n, 2) shows by itself, (n, features)."""
        light, angles = features.mirror_to_octant(light, points)
        codes = root_encode(light)
        level = codes.mean((1, 2, 3), keepdim=True)
        detail = codes - codes.mean((2, 3), keepdim=True)
        contrast = detail.diff(dim=2).square().mean((1, 2, 3), keepdim=True).sqrt() + 2e-3
        with reduced_precision(codes.device):
            maps = self.edges(
                (detail / (2 * contrast)).contiguous(memory_format=torch.channels_last)
            )
        maps = maps.float().flatten(2)
        clipped = (codes > 0.995).float().mean((1, 2, 3)).sqrt()
        facts = [3 * angles, 2 * level.flatten(), contrast.log().flatten() + 4, clipped]
        parts = (
            maps.mean(2),
            maps.amax(2),
            torch.stack(facts, 1),
            features.spectral_features(codes, angles),
            features.sketch_features(light, angles),
        )
        return torch.cat(parts, 1)


def _lobes(values: Tensor) -> Tensor:
    """Return each colour's lobes: green's, plus a difference and a lateral shift for the others."""
    green, others = values[..., :-2].unflatten(-1, (3, LOBES, LOBE_VALUES)).split([1, 2], -3)
    red, blue = (green + 0.5 * others).split(1, -3)
    weight, shift, split, length, width = torch.cat([red, green, blue], -3).unbind(-1)
    lateral = torch.stack([values[..., -2], torch.zeros_like(values[..., 0]), values[..., -1]], -1)
    scale_px = values.new_tensor([0.5, 0.9, 1.5, 3.0])
    return torch.stack(
        [
            weight.softmax(-1),
            shift * scale_px + lateral[..., None],
            (split + 0.3) * scale_px,
            (length + 1) * scale_px,
            (width + 1) * scale_px,
        ],
        -1,
    )
