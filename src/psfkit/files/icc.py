"""The tone curves of an ICC profile."""

import struct
from functools import lru_cache

import numpy as np
import pyvips

from psfkit.files import vips
from psfkit.files.piecewise import KNOTS
from psfkit.files.tone import LINEAR, SRGB, ChannelCurve, ToneCurve, srgb_code

# The 16-bit codes that are sampled: closer together in the shadows, where curves bend most.
_RAMP = np.array(sorted(set(np.rint(np.linspace(0, 1, 2048) ** 1.5 * 65535))), np.uint16)
_CODES = _RAMP / 65535
# Curves this close, in codes, are one curve: profiles store sRGB's with errors of this size.
_SAME_CURVE = 0.25 / 255
# The least rise of log(light) over the range of codes. A flat stretch could not be inverted.
_LEAST_RISE = 0.5
# Light under this is rounding error.
_DARKEST = 1e-12
# A curve continues past white as the power law that passes through this code.
_HIGHLIGHT_CODE = 0.9
_TAG_TABLE_AT = 128
# How many parameters each kind of parametric curve has (ICC.1, parametricCurveType).
_PARAMETER_COUNTS = (1, 3, 4, 5, 7)
_PARAMETER_DEFAULTS = (1, 1, 0, 0, 0, 0, 0)


def describes(icc: bytes, channels: int) -> bool:
    """Tell whether a profile is for pictures with this many colour channels."""
    return icc[16:20] == (b"GRAY" if channels == 1 else b"RGB ")


def srgb_profile(channels: int) -> bytes:
    """Return a profile that has the sRGB curve."""
    return bytes(pyvips.Image.profile_load("sgrey" if channels == 1 else "srgb"))


@lru_cache(maxsize=16)
def tone_curve(icc: bytes, channels: int) -> ToneCurve | None:
    """Return a profile's curves, or None if it is damaged or for another kind of picture."""
    if not describes(icc, channels):
        return None
    try:
        with np.errstate(all="ignore"):
            light = _sample(icc, channels)
    except pyvips.Error, struct.error, ArithmeticError, LookupError, ValueError:
        return None
    light -= light[:, :1]
    if not (np.isfinite(light).all() and (light[:, -1] > 0).all()):
        return None
    light /= light[:, -1:]
    if np.abs(light - _CODES).max() < _SAME_CURVE:
        return LINEAR
    if np.abs(srgb_code(light.clip(0)) - _CODES).max() < _SAME_CURVE:
        return SRGB
    return ToneCurve("ICC", tuple(_invert(channel) for channel in light))


def _sample(icc: bytes, channels: int) -> np.ndarray:
    """Return each channel's light at `_CODES`."""
    (count,) = struct.unpack_from(">L", icc, _TAG_TABLE_AT)
    entries = struct.iter_unpack(">4sLL", icc[_TAG_TABLE_AT + 4 :][: 12 * count])
    tags = {name: slice(start, start + size) for name, start, size in entries}
    if b"A2B0" in tags:
        return _measure(icc, channels)
    # Stated curves are exact, where the colour engine's tables are off by a code in the shadows.
    names = (b"kTRC",) if channels == 1 else (b"rTRC", b"gTRC", b"bTRC")
    return np.stack([_evaluate(icc[tags[name]]) for name in names])


def _evaluate(curve: bytes) -> np.ndarray:
    """Return a curveType or parametricCurveType at `_CODES`, with the standard's letters."""
    if curve.startswith(b"curv"):
        table = np.frombuffer(curve, ">u2", count=int.from_bytes(curve[8:12]), offset=12)
        if len(table) < 2:
            return _CODES ** (table[0] / 256 if len(table) else 1)
        return np.interp(_CODES, np.linspace(0, 1, len(table)), table / 65535)
    kind = int.from_bytes(curve[8:10])
    stated = np.frombuffer(curve, ">i4", count=_PARAMETER_COUNTS[kind], offset=12) / 65536
    g, a, b, c, d, e, f = np.concatenate([stated, _PARAMETER_DEFAULTS[len(stated) :]])
    # With d = 0 this is the first three kinds too, less an offset that goes with the black level.
    return np.where(d <= _CODES, (a * _CODES + b).clip(0) ** g + e, c * _CODES + f)


def _measure(icc: bytes, channels: int) -> np.ndarray:
    """Return how much of each primary the ramp's greys hold, for a profile made of tables."""
    primaries = np.eye(channels, dtype=np.uint16) * 65535
    patches = np.concatenate([primaries, _RAMP[:, None].repeat(channels, axis=1)])
    image = vips.from_array(patches[None], {"icc-profile-data": icc})
    # By way of Lab, whose 16 bits resolve the shadows better than XYZ's.
    xyz = vips.to_array(image.icc_import(embedded=True, intent="relative").Lab2XYZ())[0]
    xyz = xyz.astype(np.float64) - xyz[channels]
    return np.linalg.lstsq(xyz[:channels].T, xyz[channels:].T)[0]


def _invert(light: np.ndarray) -> ChannelCurve:
    lit = light > _DARKEST
    codes = _CODES[lit]
    rise = _LEAST_RISE * codes
    light = np.exp(np.minimum.accumulate((np.log(light[lit]) - rise)[::-1])[::-1] + rise)
    codes, light = np.r_[0, codes], np.r_[0, light]
    exponent = np.log(_HIGHLIGHT_CODE) / np.log(np.interp(_HIGHLIGHT_CODE, codes, light))
    return ChannelCurve(np.where(KNOTS < 1, np.interp(KNOTS, light, codes), KNOTS**exponent))
