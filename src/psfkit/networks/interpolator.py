"""PIABC's interpolation of PSFs in a latent space (its section 3.3).

Four observed kernels are embedded and confer in a transformer's encoder. A query at the wanted
position attends to them in its decoder, and their weighted sum is decoded into a kernel.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from psfkit.networks.precision import reduced_precision
from psfkit.optics.kernels import normalised, radius_rms, turn_matrix, warped

KERNEL_PX = 33
VALUES = 3 * KERNEL_PX**2
WIDEST_PX = 5.5  # RMS radius; a wider kernel is reduced to fit
LEAST_NOISE = 0.05  # that the autoencoder learns to take out of its latents


@dataclass(frozen=True, eq=False)
class Cells:
    """N wanted kernels, each with the four that are observed round it.

    Positions are in half-diagonals from the optical axis. The nodes are a rectangle's corners.
    """

    observed: Tensor  # (N, 4, 3, k, k)
    nodes: Tensor  # (N, 4, 2)
    queries: Tensor  # (N, 2)
    guess: Tensor | None = None  # (N, 3, k, k); without one, the bilinear mean

    @property
    def offsets(self) -> Tensor:
        """Where the nodes lie from the query, in the rectangle's own sides, (N, 4, 2)."""
        sides = self.nodes.amax(1, keepdim=True) - self.nodes.amin(1, keepdim=True)
        return (self.nodes - self.queries[:, None]) / sides.clamp(min=1e-6) * (sides > 0)

    @property
    def bilinear(self) -> Tensor:
        """The nodes' weights (N, 4) of equation 21; past the rectangle, those of its edge."""
        offsets = self.offsets
        beyond = offsets.amin(1, True).clamp(min=0) + offsets.amax(1, True).clamp(max=0)
        weights = (1 - (offsets - beyond).abs()).clamp(min=0).prod(2)
        return weights / weights.sum(1, keepdim=True)

    def mixed(self, weights: Tensor) -> Tensor:
        return torch.einsum("nj,njcyx->ncyx", weights, self.observed)


class Autoencoder(nn.Module):
    """Section 3.3.2. It reads the roots of a kernel's samples, so that the faint ones count."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.embedding = nn.Linear(VALUES, width)
        self.decoder = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, 2 * width), nn.ReLU()
        )
        self.head = nn.Linear(2 * width, VALUES)
        with torch.no_grad():  # it starts from a round spot
            axis = torch.linspace(-1, 1, KERNEL_PX)
            self.head.bias.copy_((-14 * torch.hypot(axis, axis[:, None])).repeat(3, 1).flatten())

    def embed(self, kernels: Tensor) -> Tensor:
        with reduced_precision(kernels.device, self.training):
            return self.embedding(16 * _roots(kernels)).float()

    def decode(self, latents: Tensor) -> Tensor:
        values = self.head(self.decoder(latents))
        return normalised(F.softplus(values.clamp(min=-25)).unflatten(-1, (3, KERNEL_PX, -1)))

    def denoised(self, kernels: Tensor) -> tuple[Tensor, Tensor]:
        """Return kernels (..., 3, 33, 33) rebuilt from their latents and noise, and the latents."""
        latents = self.embed(kernels)
        noise = latents.detach().std(-1, keepdim=True).clamp(min=LEAST_NOISE)
        return self.decode(latents + noise * torch.randn_like(latents)), latents


def _roots(kernels: Tensor) -> Tensor:
    return (kernels / (kernels.abs() + 1e-4).sqrt()).flatten(-3)


def _position(inputs: int, width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width))


class Interpolator(nn.Module):
    """With `guided`, it corrects a first guess, and sees each kernel turned to face the axis."""

    published: ClassVar[dict[str, Any]] = {
        "width": 768,
        "layers": (12, 6),
        "heads": 12,
        "dropout": 0.1,
        "guided": False,
    }

    def __init__(
        self,
        width: int = 160,
        layers: tuple[int, int] = (2, 2),
        heads: int = 4,
        dropout: float = 0.0,
        guided: bool = True,
    ) -> None:
        super().__init__()
        self.config = {"width": width, "layers": list(layers), "heads": heads, "dropout": dropout}
        self.config["guided"], self.guided, self.heads = guided, guided, heads
        self.autoencoder = Autoencoder(width)
        self.local, self.overall = _position(3, width), _position(3, width)
        self.place, self.query = nn.Linear(width, width), nn.Linear(2, width)
        sizes, options = (width, heads, 2 * width, dropout), {"batch_first", "norm_first"}
        encoder, decoder = (
            nn.ModuleList(kind(*sizes, **dict.fromkeys(options, True)) for _ in range(count))
            for kind, count in zip(LAYERS, layers, strict=True)
        )
        self.encoder, self.decoder, self.norm = encoder, decoder, nn.LayerNorm(width)
        self.asking, self.key = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        self.nearness = nn.Parameter(torch.zeros(()))  # mu of equation 36, before its softplus
        self.head = nn.Linear(width, width)
        if guided:
            nn.init.zeros_(self.head.weight)
            nn.init.zeros_(self.head.bias)

    def forward(self, cells: Cells) -> tuple[Tensor, Tensor]:
        """Return the kernels (N, 3, k, k) at the queries, and the decoder's output (N, width)."""
        size, coder = cells.observed.shape[-1], self.autoencoder
        guess = cells.mixed(cells.bilinear) if cells.guess is None else cells.guess
        scale = (radius_rms(cells.observed).amax((1, 2)) / WIDEST_PX).clamp(min=1)[:, None]
        points = torch.cat([cells.nodes, cells.queries[:, None]], 1)
        angles = torch.atan2(points[..., 1], points[..., 0]) * self.guided
        views = turn_matrix(angles) * scale[..., None, None]
        seen = torch.cat([cells.observed, guess[:, None]], 1)
        seen = warped(seen, views, points.new_zeros(2), KERNEL_PX)
        latents, first = coder.embed(seen).split([4, 1], 1)
        change, output = self._transform(cells, latents, first, turn_matrix(angles[:, 4]))
        if not self.guided:
            return _restored(coder.decode(change), views[:, 4], size), output
        # Kernels that are alike, turned or not, leave nothing to correct.
        spread = torch.minimum(_spread(seen[:, :4]), _spread(cells.observed))
        before, after = coder.decode(torch.cat([first, first + change[:, None]], 1)).unbind(1)
        correction = _restored(torch.stack([after, before], 1), views[:, 4], size).diff(dim=1)
        return guess - spread.view(-1, 1, 1, 1) * correction[:, 0], output

    def _transform(
        self, cells: Cells, latents: Tensor, first: Tensor, turn: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return the interpolated latent and the decoder's output; equations 15 to 22 and 36."""
        offsets, centre = cells.offsets, cells.nodes.mean(1, keepdim=True)
        height, query = cells.queries.norm(dim=1).view(-1, 1, 1), -offsets.mean(1, keepdim=True)
        rise = 4 * (cells.nodes.norm(dim=2, keepdim=True) - height)
        overall = self.overall(2 * torch.cat([centre @ turn, height], 2))
        tokens = latents + self.place(
            self.local(torch.cat([(offsets + query) @ turn, rise], 2)) + overall
        )
        asked = self.query(query @ turn) + overall + first * self.guided
        distance = offsets.norm(dim=2)[:, None]
        bias = -F.softplus(self.nearness) * distance
        with reduced_precision(tokens.device, self.training):
            for layer in self.encoder:
                tokens = layer(tokens)
            for layer in self.decoder:
                asked = layer(asked, tokens, memory_mask=bias.repeat_interleave(self.heads, 0))
        tokens, asked = self.norm(tokens), self.norm(asked)
        attention = self.asking(asked) @ self.key(tokens).mT / math.sqrt(tokens.shape[2]) + bias
        # The product of attention, position similarity and bilinear weight, brought to a sum of 1.
        weights = (attention - distance.square() + (cells.bilinear[:, None] + 1e-4).log()).softmax(
            2
        )
        return self.head(weights @ tokens + asked * self.guided)[:, 0], asked[:, 0]


LAYERS: tuple[Any, ...] = (nn.TransformerEncoderLayer, nn.TransformerDecoderLayer)


def _spread(kernels: Tensor) -> Tensor:
    """Return how unlike each four kernels are, from 0 to about 1."""
    roots = _roots(kernels)
    return 2 * (roots - roots.mean(1, keepdim=True)).norm(dim=2).mean(1)


def _restored(kernels: Tensor, views: Tensor, size: int) -> Tensor:
    """Return kernels that were seen through the matrices `views` as they lie on the frame."""
    return warped(kernels, torch.linalg.inv_ex(views).inverse, views.new_zeros(2), size)
