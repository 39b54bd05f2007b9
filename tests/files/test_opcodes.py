"""The models of DNG's opcodes are written out here, and must give a frame the same correction."""

import struct

import numpy as np
import pytest
import tifffile

import psfkit
from psfkit.files.camera.opcodes import parsed, without_lateral_colour

SAMPLES = np.full((60, 90), 1256, np.uint16)
RGGB = [[0, 1], [1, 2]]
# Sizes and places are x + iy. LibRaw moves the odd corner of this active area.
AREA, CORNER, FRAME = 86 + 58j, 17 + 5j, 60 + 40j
CROP = [(50829, "H", 4, (1, 3, 59, 89)), (50719, "H", 2, (17, 5)), (50720, "H", 2, (60, 40))]
POINTS = np.array([1 + 2j, 58 + 3j, 30 + 38j, 59 + 39j])


def listed(*opcodes):
    headed = (struct.pack(">4L", kind, 0x01030000, 0, len(data)) + data for kind, data in opcodes)
    return struct.pack(">L", len(opcodes)) + b"".join(headed)


def radial(data, size, points):
    """Return an opcode's terms, its unit of radius, and points from its centre in that unit."""
    *terms, x, y = np.frombuffer(data, ">f8")
    centre = complex(x * size.real, y * size.imag)
    unit = max(abs(corner - centre) for corner in (0, size.real, 1j * size.imag, size))
    return np.array(terms), unit, (points - centre) / unit


def warp(data, size, points):
    k, unit, z = radial(data[4:], size, points)
    r, x, y = abs(z), z.real, z.imag
    sideways = k[4] * (2 * x * y + 1j * (r**2 + 2 * y**2)) + k[5] * (r**2 + 2 * x**2 + 2j * x * y)
    return unit * (z * np.polyval(k[3::-1], r**2) + sideways - z)


def warp_2(data, size, points):
    k, unit, z = radial(data[4:-4], size, points)
    return unit * (z * np.polyval(k[14::-1], abs(z).clip(*k[17:])) - z)


def fisheye(data, size, points):
    k, unit, z = radial(data[4:], size, points)
    angle = np.arctan(abs(z))
    return unit * (z / abs(z) * angle * np.polyval(k[::-1], angle**2) - z)


def vignette(data, size, points):
    k, _, z = radial(data, size, points)
    return np.polyval([*k[::-1], 1], abs(z) ** 2)


def place_in_grid(data, size, points, order=">"):
    down, across, top, left = struct.unpack_from(order + "4d", data, 8)
    return (points.real / size.real - left) / across + 1j * (points.imag / size.imag - top) / down


def gain_map(data, size, points):
    return place_in_grid(data[32:], size, points)


def gains(area, steps, values=(1, 2, 1, 2)):
    return struct.pack(">10L4dL4f", *area, 0, 1, *steps, 2, 2, 1, 1, 0, 0, 1, *values)


@pytest.fixture
def rewritten(write_dng, tmp_path):
    def rewrite(tag, data):
        more = [*CROP, (tag, 7, len(data), data)]
        photo = psfkit.read(write_dng(tmp_path / "a.dng", SAMPLES, RGGB, more=more))
        psfkit.write(tmp_path / "b.dng", photo)
        with tifffile.TiffFile(tmp_path / "b.dng") as file:
            assert file.pages[0].shape == (FRAME.imag, FRAME.real, 3)
            return file.pages[0].tags[tag].value

    return rewrite


@pytest.mark.parametrize(
    ("kind", "model", "data"),
    [
        (1, warp, struct.pack(">L8d", 1, 0.98, -0.2, 0.05, 0.01, 0.02, -0.03, 0.45, 0.52)),
        (2, fisheye, struct.pack(">L6d", 1, 1, 0.1, -0.02, 0, 0.5, 0.5)),
        (3, vignette, struct.pack(">7d", 0.8, 0.3, -0.1, 0.2, 0.1, 0.5, 0.48)),
        (9, gain_map, gains((0, 0, 58, 86), (1, 1))),
        (14, warp_2, struct.pack(">L21dL", 1, 1, 0.1, -0.2, *[0] * 15, 0.6, 0.5, 0.5, 0)),
    ],
    ids=["warp", "fisheye", "vignette", "gain map", "warp 2"],
)
def test_an_opcode_does_the_same_to_the_frame_without_its_margins(kind, model, data, rewritten):
    (opcode,) = parsed(rewritten(51022, listed((kind, data))))
    wanted = model(data, AREA, POINTS + CORNER)
    assert np.allclose(model(opcode.data, FRAME, POINTS), wanted, atol=0.002)


def test_areas_move_with_the_frame_and_those_outside_it_go(rewritten):
    stated = listed((9, gains((0, 0, 30, 86), (2, 2))), (9, gains((0, 0, 58, 10), (1, 1))))
    (opcode,) = parsed(rewritten(51022, stated))
    assert struct.unpack_from(">4L", opcode.data) == (1, 1, 25, 60)


def test_a_map_of_local_tones_moves_with_the_frame(rewritten):
    stated = struct.pack("<2L4dL9f", 2, 2, 0.5, 0.5, 0.25, 0.25, 1, *[1] * 9)
    placed = place_in_grid(rewritten(52525, stated), FRAME, POINTS, "<")
    assert np.allclose(placed, place_in_grid(stated, AREA, POINTS + CORNER, "<"))


@pytest.mark.parametrize(
    ("area", "steps", "wanted"),
    [((0, 0, 58, 86), (2, 2), (2, 1, 1)), ((0, 0, 0, 0), (1, 1), (2, 2, 2))],
    ids=["red", "empty means all"],
)
def test_shading_lands_on_the_colours_of_its_area(area, steps, wanted, write_dng, tmp_path):
    stated = listed((9, gains(area, steps, [2] * 4)))
    more = [*CROP, (51009, 7, len(stated), stated)]
    photo = psfkit.read(write_dng(tmp_path / "a.dng", SAMPLES, RGGB, white=4256, more=more))
    assert np.allclose(np.median(photo.tone.decode(photo.colour), (1, 2)) * 4, wanted, atol=0.01)


def test_the_second_kind_of_warp_loses_its_lateral_colour_too():
    def stating(*scales):
        terms = [term for scale in scales for term in (scale, *[0] * 17, 1)]
        return listed((14, struct.pack(">L59dL", 3, *terms, 0.5, 0.5, 1)))

    assert without_lateral_colour(stating(1.002, 1, 0.997)) == stating(1, 1, 1)
