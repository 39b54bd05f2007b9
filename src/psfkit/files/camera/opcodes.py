"""A DNG's opcodes: the corrections that its maker asks a developer for.

They are placed on the sensor's active area, of which the photo's frame may be only a part.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from psfkit.errors import PsfkitError

WARP, FISHEYE, VIGNETTE, GAIN_MAP, WARP_2 = 1, 2, 3, 9, 14
_OF_AREA = (7, 8, GAIN_MAP)  # a table, a polynomial and a map of gains
# The power of the radius that each of a colour's coefficients stands before.
_POWERS = {
    WARP: (0, 2, 4, 6, 1, 1),
    WARP_2: (*range(15), 1, 1, -1, -1),  # the last two are radii themselves
    VIGNETTE: (2, 4, 6, 8, 10),
}
_FISHEYE_POWERS = np.array([1, 3, 5, 7])  # of the radius's arctangent
_HEADER = struct.Struct(">L8sL")
AREA = struct.Struct(">4l4L")  # top, left, bottom, right; first plane, planes; steps down, across
GRID = "2L4d"  # of a map: rows and columns, their spacing, their origin
_COUNT_BYTES, _CENTRE_BYTES = 4, 16
_DAMAGED = "is damaged: its lens corrections cannot be read"


class Opcode(NamedTuple):
    kind: int
    flags: bytes  # with the version that it needs
    data: bytes


@dataclass(frozen=True)
class Window:
    """Where a frame lies in the active area. Each is rows, then columns."""

    start: tuple[int, int]
    shape: tuple[int, int]
    whole: tuple[int, int]

    def span(self, area: bytes, axis: int) -> slice:
        """Return the frame's rows or columns that an opcode's area takes."""
        top, left, bottom, right, _, _, *steps = AREA.unpack_from(area)
        if bottom <= top or right <= left:  # an empty area means all of it
            return slice(0, self.shape[axis], 1)
        first, stop = (edge - self.start[axis] for edge in (top, left, bottom, right)[axis::2])
        first = first if first >= 0 else first % steps[axis]
        return slice(first, min(max(stop, first), self.shape[axis]), steps[axis])

    def grid(self, data: bytes, order: str = ">") -> bytes:
        """Return a map of gains with its grid, which it begins with, in shares of the frame."""
        layout = struct.Struct(order + GRID)
        counts, spacing, origin = np.reshape(layout.unpack_from(data), (3, 2))
        spacing, origin = spacing * self.whole, origin * self.whole - self.start
        grid = layout.pack(*counts.astype(int), *spacing / self.shape, *origin / self.shape)
        return grid + data[layout.size :]


def parsed(opcodes: bytes) -> Iterator[Opcode]:
    at = _COUNT_BYTES
    for _ in range(int.from_bytes(opcodes[:_COUNT_BYTES])):
        if at + _HEADER.size > len(opcodes):
            raise PsfkitError(_DAMAGED)
        kind, flags, length = _HEADER.unpack_from(opcodes, at)
        at += _HEADER.size + length
        yield Opcode(kind, flags, opcodes[at - length : at])


def _packed(opcodes: list[Opcode]) -> bytes:
    return len(opcodes).to_bytes(_COUNT_BYTES) + b"".join(
        _HEADER.pack(kind, flags, len(data)) + data for kind, flags, data in opcodes
    )


def _radial_parts(opcode: Opcode) -> tuple[bytes, bytes, bytes, bytes]:
    """Return a radial opcode's count of colours, coefficients, centre and what follows that."""
    data, start = opcode.data, 0 if opcode.kind == VIGNETTE else _COUNT_BYTES
    end = len(data) - (_COUNT_BYTES if opcode.kind == WARP_2 else 0)
    centre = end - _CENTRE_BYTES
    return data[:start], data[start:centre], data[centre:end], data[end:]


def without_lateral_colour(opcodes: bytes) -> bytes:
    """Return opcodes whose warps move red and blue as they move green."""
    result = []
    for opcode in parsed(opcodes):
        count, terms, *rest = _radial_parts(opcode)
        if opcode.kind in (WARP, FISHEYE, WARP_2) and int.from_bytes(count) == 3:
            green = terms[len(terms) // 3 :][: len(terms) // 3]
            opcode = opcode._replace(data=b"".join([count, 3 * green, *rest]))
        result.append(opcode)
    return _packed(result)


def rebased(opcodes: bytes, window: Window) -> bytes:
    """Return opcodes that do to a frame alone what these do to it within the active area.

    Those that cannot be said of the frame are left out.
    """
    result = []
    for opcode in parsed(opcodes):
        try:
            if opcode.kind in _OF_AREA:
                data = _area_rebased(opcode, window)
            else:
                radial = opcode.kind in (FISHEYE, *_POWERS)
                data = _radial_rebased(opcode, window) if radial else b""
        except (struct.error, ValueError, ZeroDivisionError) as error:
            raise PsfkitError(_DAMAGED) from error
        if data:
            result.append(opcode._replace(data=data))
    return _packed(result)


def _area_rebased(opcode: Opcode, window: Window) -> bytes:
    rows, columns = (window.span(opcode.data, axis) for axis in (0, 1))
    if rows.stop <= rows.start or columns.stop <= columns.start:
        return b""
    rest, planes = opcode.data[AREA.size :], AREA.unpack_from(opcode.data)[4:6]
    area = AREA.pack(
        rows.start, columns.start, rows.stop, columns.stop, *planes, rows.step, columns.step
    )
    return area + (window.grid(rest) if opcode.kind == GAIN_MAP else rest)


def _radial_rebased(opcode: Opcode, window: Window) -> bytes:
    """A radius is 1 at the corner furthest from the centre, which must lie within the picture."""
    count, terms, centre, rest = _radial_parts(opcode)
    old = np.frombuffer(centre, ">f8")[::-1] * window.whole
    new = old - window.start
    if not ((new >= 0) & (new <= window.shape)).all():
        return b""
    scale = np.hypot(*np.maximum(new, window.shape - new))
    scale /= np.hypot(*np.maximum(old, window.whole - old))
    stated = np.frombuffer(terms, ">f8")
    if opcode.kind == FISHEYE:  # an arctangent does not scale, so the curve is fitted again
        radii = np.linspace(0, 1, 32)[:, None]
        before, after = (np.arctan(one * radii) ** _FISHEYE_POWERS for one in (scale, 1))
        fitted = np.linalg.lstsq(after, before @ stated.reshape(-1, 4).T / scale)[0].T
    else:
        powers = np.array(_POWERS[opcode.kind])
        fitted = stated.reshape(-1, len(powers)) * scale**powers
        if opcode.kind == WARP_2:
            fitted[:, -2:] = fitted[:, -2:].clip(max=1)
    values = np.append(fitted, (new / window.shape)[::-1])
    return count + values.astype(">f8").tobytes() + rest
