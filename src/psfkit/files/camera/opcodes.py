"""A DNG's opcodes: the corrections that its maker asks a developer for."""

import struct
from collections.abc import Iterator

import numpy as np

from psfkit.errors import PsfkitError

_WARPS, _GAIN_MAP = (1, 2), 9  # rectilinear and fisheye
_OPCODE, _MAP = struct.Struct(">4L"), struct.Struct(">10L4dL")
_COUNT_BYTES, _CENTRE_BYTES = 4, 16


def _parameters(opcodes: bytes, *kinds: int) -> Iterator[slice]:
    """Yield where the parameters of each opcode of some kinds lie."""
    at = _COUNT_BYTES
    for _ in range(int.from_bytes(opcodes[:_COUNT_BYTES])):
        if at + _OPCODE.size > len(opcodes):
            raise PsfkitError("is damaged: its lens corrections cannot be read")
        kind, _, _, length = _OPCODE.unpack_from(opcodes, at)
        at += _OPCODE.size + length
        if kind in kinds:
            yield slice(at - length, at)


def without_lateral_colour(opcodes: bytes) -> bytes:
    """Return opcodes whose warps move red and blue as they move green."""
    result = bytearray(opcodes)
    for place in _parameters(opcodes, *_WARPS):
        planes = slice(place.start + _COUNT_BYTES, place.stop - _CENTRE_BYTES)
        if int.from_bytes(opcodes[place][:_COUNT_BYTES]) == 3:
            each = len(opcodes[planes]) // 3
            result[planes] = 3 * opcodes[planes][each : 2 * each]
    return bytes(result)


def _weights(places: np.ndarray, count: int, spacing: float, origin: float) -> np.ndarray:
    position = ((places - origin) / spacing).clip(0, count - 1) if count > 1 else 0 * places
    return (1 - abs(position[:, None] - np.arange(count))).clip(0).astype(np.float32)


def even_out(light: np.ndarray, opcodes: bytes, margins_px: tuple[int, int, int, int]) -> None:
    """Apply the gain maps to samples (planes, H, W), which lack so much of the active area on the
    left, at the top, on the right and at the bottom."""
    (left, top, right, bottom), (_, height, width) = margins_px, light.shape
    try:
        for data in (opcodes[place] for place in _parameters(opcodes, _GAIN_MAP)):
            *area, plane, planes, down, across, rows, columns = _MAP.unpack_from(data)[:10]
            *grid, depth = _MAP.unpack_from(data)[10:]
            gains = np.frombuffer(data, ">f4", rows * columns * depth, _MAP.size)
            if not (np.isfinite([*grid, gains.sum()]).all() and gains.min() >= 0):
                raise ValueError
            spans, weights = [], []
            for axis, (start, step, count, length, whole) in enumerate(
                (
                    (top, down, rows, height, top + height + bottom),
                    (left, across, columns, width, left + width + right),
                )
            ):
                first = area[axis] - start
                span = slice(
                    first if first >= 0 else first % step, max(area[axis + 2] - start, 0), step
                )
                places = (np.arange(length)[span] + start + 0.5) / whole
                spans.append(span)
                weights.append(_weights(places, count, grid[axis] or 1, grid[axis + 2]))
            maps = gains.reshape(rows, columns, depth).astype(np.float32)
            for number, samples in enumerate(light[plane : plane + planes]):
                samples[tuple(spans)] *= (
                    weights[0] @ maps[..., min(number, depth - 1)] @ weights[1].T
                )
    except (struct.error, ValueError, ZeroDivisionError) as error:
        raise PsfkitError("is damaged: its shading correction cannot be read") from error
