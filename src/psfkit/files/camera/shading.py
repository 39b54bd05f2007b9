"""A DNG's gain maps, with which phones undo the shading of their lenses."""

import struct

import numpy as np

from psfkit.errors import PsfkitError
from psfkit.files.camera.opcodes import AREA, GAIN_MAP, GRID, Window, parsed

_MAP = struct.Struct(f">{GRID}L")  # the last is the number of planes


def even_out(light: np.ndarray, opcodes: bytes, window: Window) -> None:
    """Apply the gain maps among some opcodes to the samples (planes, H, W) of a window."""
    try:
        for opcode in parsed(opcodes):
            if opcode.kind == GAIN_MAP:
                _apply(light, opcode.data, window)
    except (struct.error, ValueError, ZeroDivisionError) as error:
        raise PsfkitError("is damaged: its shading correction cannot be read") from error


def _apply(light: np.ndarray, data: bytes, window: Window) -> None:
    *grid, depth = _MAP.unpack_from(data, AREA.size)
    gains = np.frombuffer(data, ">f4", grid[0] * grid[1] * depth, AREA.size + _MAP.size)
    if not (np.isfinite([*grid, gains.sum()]).all() and gains.min() >= 0):
        raise ValueError
    maps = gains.reshape(*grid[:2], depth).astype(np.float32)
    spans = [window.span(data, axis) for axis in (0, 1)]
    down, across = (
        _weights(
            (np.arange(window.shape[axis])[span] + window.start[axis] + 0.5) / window.whole[axis],
            *grid[axis::2],
        )
        for axis, span in enumerate(spans)
    )
    first, planes = AREA.unpack_from(data)[4:6]
    for plane in range(first, min(first + planes, len(light))):
        light[plane][tuple(spans)] *= down @ maps[..., min(plane, depth - 1)] @ across.T


def _weights(places: np.ndarray, count: int, spacing: float, origin: float) -> np.ndarray:
    """Return each node's share (places, count) in a linear interpolation."""
    position = ((places - origin) / (spacing or 1)).clip(0, count - 1)
    return (1 - abs(position[:, None] - np.arange(count))).clip(0).astype(np.float32)
