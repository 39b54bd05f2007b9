"""The discrete aberration prior: made from a PSF, or retrieved from a picture.

A tile's prior is TOKENS unit vectors, each one of a codebook's.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from psfkit.optics.local import local_mean
from psfkit.optics.mtf import PROBE_DIRECTIONS, PROBE_RINGS, probe_otf

TOKENS, TOKEN_WIDTH, CODES = 8, 8, 512
CONDITION_WIDTH = 128
COMMITMENT = 0.25
FAINTEST_DETAIL = 0.01  # RMS, in the root code: fainter tiles are not raised to full contrast


def _tokens(vectors: Tensor) -> Tensor:
    return F.normalize(vectors.float().unflatten(1, (TOKENS, TOKEN_WIDTH)), dim=2)


def distance(tokens: Tensor, others: Tensor) -> Tensor:
    return (tokens - others).square().sum(2).mean()


class PSFEncoder(nn.Sequential):
    """Turns kernels (N, 3, k, k) into tokens, by way of their OTFs."""

    def __init__(self, width: int = 128) -> None:
        samples = 2 * 3 * len(PROBE_RINGS) * PROBE_DIRECTIONS
        super().__init__(
            nn.Linear(samples, width), nn.SiLU(), nn.Linear(width, TOKENS * TOKEN_WIDTH)
        )

    def forward(self, kernels: Tensor) -> Tensor:
        transfer = probe_otf(kernels)
        parts = torch.cat([transfer.real - 0.5, 2 * transfer.imag], 1)
        return _tokens(super().forward(3 * parts.flatten(1)))


class Codebook(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.codes = nn.Parameter(torch.randn(CODES, TOKEN_WIDTH) / TOKEN_WIDTH**0.5)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Return the nearest codes, with the tokens' own gradient, and the quantisation's loss."""
        codes = F.normalize(self.codes, dim=1)
        nearest = codes[(tokens @ codes.T).argmax(2)]
        loss = distance(tokens.detach(), nearest) + COMMITMENT * distance(tokens, nearest.detach())
        return tokens + (nearest - tokens).detach(), loss


class Predictor(nn.Module):
    """Turns tiles (N, 3, H, W) in the root code, and their places in the frame, into tokens."""

    def __init__(self, widths: tuple[int, int, int] = (32, 64, 128), hidden: int = 256) -> None:
        super().__init__()
        fine, middle, coarse = widths
        self.features = nn.Sequential(
            *(nn.Conv2d(3, fine, 6, 2), nn.ReLU()),
            *(nn.Conv2d(fine, middle, 3, 2), nn.ReLU()),
            *(nn.Conv2d(middle, middle, 3), nn.ReLU()),
            *(nn.Conv2d(middle, coarse, 3, 2), nn.ReLU()),
        )
        self.place = nn.Sequential(nn.Linear(2, coarse), nn.SiLU(), nn.Linear(coarse, 2 * hidden))
        self.hidden, self.norm = nn.Linear(coarse, hidden), nn.LayerNorm(coarse)
        self.tokens = nn.Sequential(nn.SiLU(), nn.Linear(hidden, TOKENS * TOKEN_WIDTH))

    def forward(self, code: Tensor, centres: Tensor) -> Tensor:
        detail = code - local_mean(code, 3)
        detail = detail / (detail.square().mean((1, 2, 3), keepdim=True).sqrt() + FAINTEST_DETAIL)
        maps = self.features(detail.contiguous(memory_format=torch.channels_last))
        gain, offset = self.place(3 * centres).chunk(2, 1)
        seen = self.hidden(self.norm(maps.mean((2, 3)).float()))
        return _tokens(self.tokens(seen * (1 + gain) + offset))


class Attention(nn.Module):
    """Turns a prior's tokens into the condition of the aberration branch."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.embedding = nn.Linear(TOKEN_WIDTH, width)
        self.positions = nn.Parameter(0.3 * torch.randn(TOKENS, width))
        self.block = nn.TransformerEncoderLayer(
            width, 2, 2 * width, dropout=0, batch_first=True, norm_first=True
        )
        self.out = nn.Linear(TOKENS * width, CONDITION_WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        mixed = self.block(3 * self.embedding(tokens) + self.positions)
        return F.silu(self.out(mixed.flatten(1)))
