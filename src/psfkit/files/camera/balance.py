"""The codes of a demosaiced RAW picture: the sensor's own scale, in 16 bits."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import DTypeLike

from psfkit.files.tone import ToneCurve

BLACK, WHITE = 2048, 65535  # black has room under it, or clipped noise would lift the shadows
LEAST_CEILING = 0.75  # LibRaw takes a brightest sample over this for white, and exposes by it


@dataclass(frozen=True, eq=False)
class Balance(ToneCurve):
    """Codes to white-balanced light. The first colour clips at 1, and the others above."""

    gains: np.ndarray = field(repr=False)  # (1 or 3, 1, 1), float32

    @classmethod
    def of(cls, neutral: np.ndarray) -> Balance:
        return cls(
            "camera", (), (1 / neutral / (WHITE - BLACK)).astype(np.float32).reshape(-1, 1, 1)
        )

    def decode(self, codes: np.ndarray) -> np.ndarray:
        light = np.subtract(codes.transpose(2, 0, 1), BLACK, dtype=np.float32, order="C")
        light *= self.gains
        return light

    def encode(self, light: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        codes = np.empty((*light.shape[1:], len(light)), dtype)
        for channel, (plane, gain) in enumerate(zip(light, self.gains, strict=True)):
            codes[..., channel] = (plane / gain + (BLACK + 0.5)).clip(0, WHITE)
        return codes


def ceiling_of(codes: np.ndarray) -> int:
    """Return the code that a result may not pass, and keeps wherever the photo has it.

    Developers know clipped highlights by that code.
    """
    return max(int(codes.max()), int(BLACK + LEAST_CEILING * (WHITE - BLACK)) - 1)
