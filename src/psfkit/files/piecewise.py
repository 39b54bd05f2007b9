"""Increasing functions of a float32, tabulated by the float's leading bits.

Those bits are a logarithmic scale, so one small table is as fine in the deepest shadows as in
the highlights, and finding a value's place in it takes a shift, not a search.
"""

from functools import cached_property

import numpy as np

# 256 knots an octave follow a power law to 0.03 of a 16-bit code.
_KNOT_SHIFT = 15
# 2048 bins an octave put a rounding threshold within 0.07 of an 8-bit code of its true place.
_BIN_SHIFT = 12
# The bits of 1.0, and of 2**16, past which a function continues as a straight line.
_ONE_BITS = 0x3F800000
_LAST_KNOT_BITS = _ONE_BITS + (16 << 23)


def _floats(bits: np.ndarray) -> np.ndarray:
    return bits.astype(np.int32).view(np.float32).astype(np.float64)


KNOTS = _floats(np.arange(0, _LAST_KNOT_BITS + 1, 1 << _KNOT_SHIFT))


class Piecewise:
    """The odd, piecewise linear function that has the given values at `KNOTS`."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = values
        slope = np.diff(values) / np.diff(KNOTS)
        self._slope = slope.astype(np.float32)
        self._intercept = (values[:-1] - slope * KNOTS[:-1]).astype(np.float32)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Return the function of a float32 array."""
        size = np.abs(x)
        piece = (size.view(np.int32) >> _KNOT_SHIFT).astype(np.intp)
        size *= self._slope.take(piece, mode="clip")
        size += self._intercept.take(piece, mode="clip")
        return np.copysign(size, x, out=size)

    def to_uint8(self, x: np.ndarray) -> np.ndarray:
        """Return 255 times the function of a float32 array, clipped and rounded."""
        # A negative float is a negative integer too, so it is clipped to the first bin.
        return self._bins.take(x.view(np.int32) >> _BIN_SHIFT, mode="clip")

    def inverse(self, y: np.ndarray) -> np.ndarray:
        """Return, in float64, the x >= 0 at which the function has the values y."""
        return np.interp(y, self.values, KNOTS)

    @cached_property
    def _bins(self) -> np.ndarray:
        width = 1 << _BIN_SHIFT
        centres = _floats(np.arange(0, _ONE_BITS + 1, width) + width // 2)
        return np.rint(255 * np.interp(centres, KNOTS, self.values).clip(0, 1)).astype(np.uint8)
