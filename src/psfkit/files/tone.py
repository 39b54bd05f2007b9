"""Tone curves: between the codes that a file holds and linear light."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from psfkit.files.piecewise import KNOTS, Piecewise

# Pixels a step: its temporaries stay in the cache, and each NumPy call is long enough that worker
# threads seldom wait for the GIL.
_CHUNK_PIXELS = 1 << 18


def _chunks(height: int, width: int) -> Iterator[slice]:
    rows = max(1, _CHUNK_PIXELS // max(1, width))
    return (slice(top, top + rows) for top in range(0, height, rows))


class ChannelCurve:
    """One channel's curve, given as the code (white is 1) of the light at each of `KNOTS`.

    The tables for decoding are the inverse of that very function, which is what makes a round
    trip exact whatever the curve's shape.
    """

    def __init__(self, codes: np.ndarray) -> None:
        self._to_code = Piecewise(codes)
        self._is_linear = np.array_equal(codes, KNOTS)

    def decode(self, codes: np.ndarray, out: np.ndarray) -> None:
        if codes.dtype.kind == "f":
            out[...] = codes if self._is_linear else self._to_light(codes.astype(np.float32))
        else:
            table = self._light_8 if codes.dtype.itemsize == 1 else self._light_16
            # No code is out of range; "wrap" is the mode that checks the least.
            table.take(codes, out=out, mode="wrap")

    def encode(self, light: np.ndarray, out: np.ndarray) -> None:
        if out.dtype.kind == "f":
            out[...] = light if self._is_linear else self._to_code(light)
        elif out.dtype.itemsize == 1:
            out[...] = self._to_code.to_uint8(light)
        else:
            out[...] = np.rint(self._to_code(light.clip(0, 1)) * np.float32(65535))

    @cached_property
    def _light_16(self) -> np.ndarray:
        return self._to_code.inverse(np.arange(65536) / 65535).astype(np.float32)

    @cached_property
    def _light_8(self) -> np.ndarray:
        return self._to_code.inverse(np.arange(256) / 255).astype(np.float32)

    @cached_property
    def _to_light(self) -> Piecewise:
        return Piecewise(self._to_code.inverse(KNOTS))


@dataclass(frozen=True, eq=False)
class ToneCurve:
    """The curve of all channels, or one each for red, green and blue. Safe to share by threads."""

    name: str
    channels: tuple[ChannelCurve, ...] = field(repr=False)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """Return linear light, float32 (1|3, h, w), for codes (h, w, 1|3). White is 1."""
        height, width, count = codes.shape
        light = np.empty((count, height, width), np.float32)
        for rows in _chunks(height, width):
            for channel, curve in enumerate(self._curves(count)):
                curve.decode(codes[rows, :, channel], light[channel, rows])
        return light

    def encode(self, light: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        """Return codes (h, w, 1|3) for linear light (1|3, h, w).

        Integer codes are clipped and rounded. Float codes keep values outside 0..1.
        """
        light = np.asarray(light, np.float32)
        count, height, width = light.shape
        codes = np.empty((height, width, count), dtype)
        for rows in _chunks(height, width):
            for channel, curve in enumerate(self._curves(count)):
                curve.encode(light[channel, rows], codes[rows, :, channel])
        return codes

    def _curves(self, count: int) -> tuple[ChannelCurve, ...]:
        if count == len(self.channels):
            return self.channels
        # Of three curves, green's is the one for a grey picture.
        return (self.channels[len(self.channels) // 2],) * count


def srgb_code(light: np.ndarray) -> np.ndarray:
    """Return the sRGB code of light >= 0 (IEC 61966-2-1)."""
    return np.where(light <= 0.0031308, 12.92 * light, 1 + 1.055 * (light ** (1 / 2.4) - 1))


SRGB = ToneCurve("sRGB", (ChannelCurve(srgb_code(KNOTS)),))
LINEAR = ToneCurve("linear", (ChannelCurve(KNOTS),))


def untagged_curve(dtype: DTypeLike) -> ToneCurve:
    """Return the curve of a file without a profile. HDR and stacking tools write linear floats."""
    return LINEAR if np.dtype(dtype).kind == "f" else SRGB
