"""A DNG's gain maps, with which phones even out a lens's shading before demosaicing."""

import struct
from collections.abc import Iterator

import numpy as np

from psfkit.errors import PsfkitError

_GAIN_MAP = 9
_OPCODE, _MAP = struct.Struct(">4L"), struct.Struct(">10L4dL")


def _gain_maps(opcodes: bytes) -> Iterator[bytes]:
    at = 4
    for _ in range(int.from_bytes(opcodes[:4])):
        kind, _, _, length = _OPCODE.unpack_from(opcodes, at)
        at += _OPCODE.size + length
        if kind == _GAIN_MAP:
            yield opcodes[at - length : at]


def _weights(places: np.ndarray, count: int, spacing: float, origin: float) -> np.ndarray:
    position = ((places - origin) / spacing).clip(0, count - 1) if count > 1 else 0 * places
    return (1 - abs(position[:, None] - np.arange(count))).clip(0).astype(np.float32)


def even_out(light: np.ndarray, opcodes: bytes, margins_px: tuple[int, int, int, int]) -> None:
    """Apply the gain maps to samples (planes, H, W), which lack so much of the active area on the
    left, at the top, on the right and at the bottom."""
    (left, top, right, bottom), (_, height, width) = margins_px, light.shape
    try:
        for data in _gain_maps(opcodes):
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
